"""The in-process queue, for when there is no broker."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from jurat_models.store import Store, Wake
from jurat_workers.runner import SLOTS, Runner


class LocalQueue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._runner: Runner | None = None
        self._starting = threading.Lock()
        self._slots = ThreadPoolExecutor(SLOTS, "jurat-chunk")
        self._closed = False

    def start(self) -> Runner:
        with self._starting:
            if self._runner is None:
                self._runner = Runner(self._store)
                self._runner.start()
            return self._runner

    def publish(self, wakes: Sequence[Wake]) -> None:
        for wake in () if self._closed else wakes:
            self._slots.submit(self.start().work, wake.chunk_id)

    def close(self) -> None:
        self._closed = True
        if self._runner:
            self._runner.stop()
        self._slots.shutdown(cancel_futures=True)
