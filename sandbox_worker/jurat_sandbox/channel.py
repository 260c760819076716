"""The `sandbox` queue: its names in Redis, and its Celery app. Both of its ends use this."""

import gc
import logging
import os
import re
import sys
from typing import Any

from celery import Celery, signals

log = logging.getLogger(__name__)

QUEUE = "sandbox"
TASK = "jurat.run_batch"
# Everything that a sandbox worker touches starts with this, so that a Redis user can be confined to it.
PREFIX = "jurat-sandbox:"
ALIVE = f"{PREFIX}alive"  # exists while any sandbox worker lives
WORKERS = f"{PREFIX}workers"  # each one's name and memory, scored by when it last said so
# And a batch's token: exists while its sender wants it, and says whether a worker has taken it.
WANTED, UNTAKEN, TAKEN = f"{PREFIX}wanted:", b"0", b"1"
BUSY = f"{PREFIX}busy:"  # and a batch's token: exists while a live one has that batch
REPLIES = f"{PREFIX}replies:"  # and the sender's name: a list of "token\nreply"
_CELERYS_OWN = ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL", "CELERY_RESULT_BACKEND")
BEAT_SECONDS, SIGN_SECONDS = 0.5, 3
WANTED_SECONDS, REPLY_SECONDS = 10, 60


def celery_app(name: str, url: str, queue: str, prefix: str, **transport: Any) -> Celery:
    """An app with no results and no remote control, which waits for Redis rather than giving up."""
    if not url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise ValueError("JURAT_BROKER_URL must look like redis://host:6379/0.")
    if taken := [each for each in _CELERYS_OWN if os.environ.get(each)]:
        raise ValueError(f"Celery would obey {taken[0]} in place of JURAT_BROKER_URL. Unset it.")
    if url.startswith("rediss://") and "ssl_cert_reqs" not in url:  # left to itself, Celery trusts any certificate
        url += f"{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    app = Celery(name, broker=url, set_as_current=False)
    timeouts = {"socket_timeout": 3, "socket_connect_timeout": 3, "socket_keepalive": True}
    app.conf.update(
        task_default_queue=queue,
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
        broker_transport_options={"global_keyprefix": prefix, **timeouts, **transport},
    )
    return app


def sandbox_app(url: str) -> Celery:
    # The timeout only clears away what a killed worker held. Senders do not wait for it.
    return celery_app("jurat-sandbox", url, QUEUE, PREFIX, visibility_timeout=300)


def work(app: Celery, slots: int) -> None:
    """Be a worker, until a signal ends it."""
    signals.setup_logging.connect(lambda **_: None, weak=False)  # leaves logging as the command set it
    quiet: dict[str, Any] = {"quiet": True, "without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    worker = app.Worker(pool_cls="threads", concurrency=slots, **quiet)
    sys.__stdout__ = None  # type: ignore[misc]  # Celery announces a shutdown there, in a line that is not JSON
    signals.worker_shutting_down.connect(lambda **_: log.info("Stopping, as a signal asked."), weak=False)
    gc.freeze()  # or each full collection would walk every module, and stall all calls meanwhile
    worker.start()


def redis_url(broker_url: str) -> str:
    """Celery's URL, as redis-py spells it."""
    url = re.sub(r"(?<=ssl_cert_reqs=)CERT_(\w+)", lambda found: found[1].lower(), broker_url)
    return url.replace("redis+socket://", "unix://").replace("virtual_host=", "db=")
