"""`jurat up`: starting the services as processes, and starting again any that ends."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from ctypes import CDLL
from dataclasses import dataclass
from functools import partial

from jurat_cli.exits import COULD_NOT_RUN, PASSED

log = logging.getLogger(__name__)

SANDBOX_URL = "JURAT_SANDBOX_BROKER_URL"
# All that a sandbox worker is given, since any other variable may be a key.
_FOR_THE_SANDBOX = ("PATH", "LANG", "LC_ALL", "TMPDIR", "PYTHONPATH", "JURAT_SANDBOX", "JURAT_LOG_FORMAT")
_SETTLED = 10  # seconds after which a service has started well
_LONGEST_PAUSE = 10
_GRACE = 30
_PR_SET_PDEATHSIG = 1
# So that none is left running if `jurat up` itself is killed.
_WITH_ITS_PARENT = partial(CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGTERM) if sys.platform == "linux" else None


@dataclass
class Service:
    arguments: Sequence[str]
    environment: Mapping[str, str]
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0
    due_at: float = 0
    failures: int = 0

    def start(self) -> None:
        command = [sys.executable, "-P", "-m", "jurat_cli", *self.arguments]
        # In a session of its own, so that Ctrl-C reaches it only as an orderly stop.
        self.process = subprocess.Popen(
            command, env=self.environment, stdin=subprocess.DEVNULL, start_new_session=True, preexec_fn=_WITH_ITS_PARENT
        )
        self.started_at = time.monotonic()


def services(host: str, port: int, workers: int, sandbox_workers: int) -> list[Service]:
    bare = {name: os.environ[name] for name in _FOR_THE_SANDBOX if name in os.environ}
    bare["JURAT_BROKER_URL"] = os.environ.get(SANDBOX_URL) or os.environ["JURAT_BROKER_URL"]
    return [
        Service(["serve", "--host", host, "--port", str(port)], os.environ),
        *(Service(["worker"], os.environ) for _ in range(workers)),
        *(Service(["sandbox-worker"], bare) for _ in range(sandbox_workers)),
    ]


def keep_running(wanted: Sequence[Service]) -> int:
    """Until a signal comes. One that refuses to start at first, as on a port that is taken, stops them all."""
    began = time.monotonic()
    signal.signal(getattr(signal, "SIGHUP", signal.SIGTERM), signal.default_int_handler)
    try:
        while True:
            for each in wanted:
                if each.process is None and time.monotonic() >= each.due_at:
                    each.start()
                elif each.process and (status := each.process.poll()) is not None:
                    if (
                        status == COULD_NOT_RUN
                        and each.started_at - began < 1
                        and time.monotonic() - began < 2 * _SETTLED
                    ):
                        log.error("`jurat %s` could not start. Its reason is above.", each.arguments[0])
                        return COULD_NOT_RUN
                    _put_off(each, status)
            time.sleep(0.1)
    except KeyboardInterrupt:
        return PASSED
    finally:
        _stop(wanted)


def _put_off(service: Service, status: int) -> None:
    service.failures = 0 if time.monotonic() - service.started_at > _SETTLED else service.failures + 1
    pause = min(_LONGEST_PAUSE, 2 ** min(service.failures, 10) - 1)
    log.warning("`jurat %s` ended with status %s. It starts again in %s s.", service.arguments[0], status, pause)
    service.process, service.due_at = None, time.monotonic() + pause


def _stop(wanted: Sequence[Service]) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    # The sandbox workers go last, since the others may be waiting for their verdicts.
    for last in (False, True):
        going = [each.process for each in wanted if each.process and (each.arguments[0] == "sandbox-worker") == last]
        for process in going:
            process.terminate()
        for process in going:
            try:
                process.wait(_GRACE)
            except subprocess.TimeoutExpired:
                process.kill()
