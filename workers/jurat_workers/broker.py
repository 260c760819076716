"""The `runs` queue on Celery and Redis. A message holds one chunk's id, and nothing else."""

import logging
from collections.abc import Sequence

from celery import Celery, signals

from jurat.errors import InputError
from jurat_models.store import Store, Wake
from jurat_workers.pools import RedisPools
from jurat_workers.runner import SLOTS, Runner

log = logging.getLogger(__name__)

QUEUE = "runs"
_TASK = "jurat.run_chunk"
_URGENT, _ROUTINE = 0, 3


class CeleryQueue:
    def __init__(self, url: str) -> None:
        if not url.startswith(("redis://", "rediss://", "redis+socket://")):
            raise InputError("JURAT_BROKER_URL must look like redis://host:6379/0.")
        self._url = url
        self._app = Celery("jurat", broker=url, set_as_current=False)
        self._app.conf.update(
            task_default_queue=QUEUE,
            task_ignore_result=True,
            # Late, so that a full worker leaves messages in Redis for the others.
            task_acks_late=True,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_pool_limit=4,
            broker_transport_options={
                "global_keyprefix": "jurat:",
                "socket_timeout": 3,
                "socket_connect_timeout": 3,
                "socket_keepalive": True,
            },
        )

    def publish(self, wakes: Sequence[Wake]) -> None:
        with self._app.producer_or_acquire() as producer:
            # The sweep is the retry; waiting here would hold up a flush and its heartbeat.
            producer.connection.ensure_connection(max_retries=0)
            for wake in wakes:
                priority = _URGENT if wake.urgent else _ROUTINE
                self._app.send_task(_TASK, (wake.chunk_id,), producer=producer, priority=priority, retry=False)

    def close(self) -> None:
        self._app.close()

    def serve(self, store: Store) -> None:
        """Be a worker, until a signal ends it."""
        runner = Runner(store, RedisPools(self._url))

        @self._app.task(name=_TASK, shared=False)
        def run_chunk(chunk_id: int) -> None:
            runner.work(chunk_id)

        signals.setup_logging.connect(lambda **_: None, weak=False)  # leaves logging as the command set it
        signals.worker_shutting_down.connect(lambda **_: runner.stop(), weak=False)
        runner.start()
        log.info("The worker is ready, on the %s queue.", QUEUE)
        self._app.Worker(
            pool_cls="threads",
            concurrency=SLOTS,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
