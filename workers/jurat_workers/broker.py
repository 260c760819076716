"""The `runs` queue on Celery and Redis. A message holds one chunk's or build's id, and nothing else."""

import logging
import os
import signal
from collections.abc import Sequence

from celery import signals

from jurat.errors import InputError, WrongSchema
from jurat_models.store import Store, Wake
from jurat_sandbox import channel
from jurat_workers.pools import RedisPools
from jurat_workers.runner import Capacity, Runner
from jurat_workers.sandbox import QueuedSandbox

log = logging.getLogger(__name__)

QUEUE = "runs"
_TASK, _BUILD_TASK = "jurat.run_chunk", "jurat.build"
_URGENT, _ROUTINE = 0, 3


class CeleryQueue:
    def __init__(self, url: str) -> None:
        self._url = url
        try:
            self._app = channel.celery_app("jurat", url, QUEUE, "jurat:")
        except ValueError as error:
            raise InputError(str(error)) from None

    def publish(self, wakes: Sequence[Wake]) -> None:
        with self._app.producer_or_acquire() as producer:
            # The sweep is the retry; waiting here would hold up a flush and its heartbeat.
            producer.connection.ensure_connection(max_retries=0)
            for wake in wakes:
                priority = _URGENT if wake.urgent else _ROUTINE
                task = _BUILD_TASK if wake.is_build else _TASK
                self._app.send_task(task, (wake.id,), producer=producer, priority=priority, retry=False)

    def close(self) -> None:
        self._app.close()

    def serve(self, store: Store, capacity: Capacity) -> None:
        """Be a worker, until a signal ends it."""
        runner = Runner(store, RedisPools(self._url), QueuedSandbox(self._url), capacity)
        refusals: list[WrongSchema] = []

        def leave(error: WrongSchema) -> None:
            """It can store nothing more, so its supervisor should put a newer one in its place."""
            if not refusals:
                refusals.append(error)
                os.kill(os.getpid(), signal.SIGTERM)

        runner.on_wrong_schema = leave

        @self._app.task(name=_TASK, shared=False)
        def run_chunk(chunk_id: int) -> None:
            runner.work(chunk_id)

        @self._app.task(name=_BUILD_TASK, shared=False)
        def build(build_id: int) -> None:
            runner.build(build_id)

        signals.worker_shutting_down.connect(lambda **_: runner.stop(), weak=False)
        runner.start()
        log.info("The worker is ready, on the %s queue.", QUEUE)
        channel.work(self._app, capacity.slots)
        if refusals:
            raise refusals[0]
