"""The processes inside the jail: the warm one, which never sees a check, and its forks, which each see one batch."""

import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import NoReturn

from jurat_sandbox import kernel, runtime
from jurat_sandbox.wire import FORK, NEEDED, NUMBER, OUT_OF_MEMORY

# A cell takes no more rows after this long, so each row has nearly all of the limit on processor time.
SHIFT_SECONDS = 1
_FOR_DECODING = 12  # times a batch's size, on top of the check's own memory
_FEWEST_BYTES = 64 * 2**20  # for the interpreter, where its size cannot be read


class _Cell:
    def __init__(self) -> None:
        """Everything that can be done once, for all forks."""
        os.environ.clear()
        if hasattr(time, "tzset"):
            os.environ["TZ"] = "UTC"
            time.tzset()
            del os.environ["TZ"]
        runtime.warm_up()
        sys.path.clear()
        self._own_bytes = kernel.address_space() or _FEWEST_BYTES
        self._layers = {"namespaces": kernel.namespaces(), "no_new_privs": kernel.no_new_privileges()}
        self._layers["landlock"] = kernel.landlock()

    def serve(self, given: int, results: int) -> NoReturn:
        status = 1
        try:
            with open(given, "rb") as file:
                terms, batch = json.loads(file.readline()), file.read()
            memory = self._own_bytes + _FOR_DECODING * len(batch) + terms["megabytes"] * 2**20
            layers = self._layers | {"rlimits": kernel.rlimits(memory, terms["seconds"] + SHIFT_SECONDS)}
            layers["seccomp"] = kernel.seccomp()
            _write(results, json.dumps([name for name, held in layers.items() if held]))
            if terms["process_tier"] or all(layers[name] for name in NEEDED):
                _score(batch, results, terms["guarded"])
            status = 0
        except MemoryError:
            status = OUT_OF_MEMORY
        finally:
            os._exit(status)


def _score(batch: bytes, results: int, guarded: bool) -> None:
    head, *rows = batch.split(b"\n")
    run, until = runtime.runner(json.loads(head)["source"], guarded=guarded), time.monotonic() + SHIFT_SECONDS
    for row in rows:
        # Each is written at once, so that after a crash the row to blame is the next one.
        _write(results, run(row))
        if time.monotonic() > until:
            break
    _write(results, "")


def _write(descriptor: int, line: str) -> None:
    data = f"{line}\n".encode()
    while data:
        data = data[os.write(descriptor, data) :]


def _silence(nowhere: int) -> None:
    for standard in range(3):
        os.dup2(nowhere, standard)


def once() -> NoReturn:
    """Be one cell, on standard input and output. This is for systems where forking is unsafe or absent."""
    given, results = os.dup(0), os.dup(1)
    _silence(2)
    _Cell().serve(given, results)


def keep_warm() -> None:
    """Fork a cell for each pair of pipes that comes over standard input, until that is closed."""
    control, cell, own_id = socket.socket(fileno=os.dup(0)), _Cell(), os.getpid()
    _silence(1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if the host ignores it, a fork's status would be lost
    with suppress(OSError):
        while (message := socket.recv_fds(control, NUMBER.size, 2))[0]:
            if message[0] != FORK:
                [child] = NUMBER.unpack(message[0])
                os.kill(child, signal.SIGKILL)  # it has not been waited for, so the id is still its own
                control.send(NUMBER.pack(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
                continue
            given, results = message[1]
            if (child := os.fork()) == 0:
                control.close()
                kernel.die_with(own_id)
                cell.serve(given, results)
            os.close(given)
            os.close(results)
            control.send(NUMBER.pack(child))
