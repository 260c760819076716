"""The in-process queue, for when there is no broker."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from queue import PriorityQueue

from jurat_models.store import Store, Wake
from jurat_workers.runner import SLOTS, Runner

log = logging.getLogger(__name__)


class LocalQueue:
    def __init__(self, store: Store) -> None:
        self._runner = Runner(store)
        self._runner.start()
        self._wakes: PriorityQueue[tuple[bool, int, Wake]] = PriorityQueue()
        self._arrivals = count()
        self._slots = ThreadPoolExecutor(SLOTS, "jurat-chunk")
        self._closed = False

    def publish(self, wakes: Sequence[Wake]) -> None:
        for wake in () if self._closed else wakes:
            self._wakes.put((not wake.urgent, next(self._arrivals), wake))
            self._slots.submit(self._work_on_next)

    def close(self) -> None:
        self._closed = True
        self._runner.stop()
        self._slots.shutdown(cancel_futures=True)
        self._runner.close()

    def _work_on_next(self) -> None:
        try:
            wake = self._wakes.get()[2]
            (self._runner.build if wake.is_build else self._runner.work)(wake.id)
        except Exception:
            log.exception("Work could not be claimed")
