"""Starting a cell and ending it: by a fork of the warm process, or as a new interpreter."""

import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from jurat_sandbox.wire import FORK, NUMBER

_PATIENCE = 30
_FOR_PYTHON_ITSELF = ("LD_LIBRARY_PATH", "SYSTEMROOT")  # a cell clears these too, once it has started


class Cell(NamedTuple):
    given: int  # a pipe to it
    results: int  # and one from it
    end: Callable[[], int]  # kills it if it lives, and gives its exit status


def _interpreter(entry: str, **streams: Any) -> subprocess.Popen[bytes]:
    """A Python that has never held a secret: newly executed, with no site packages and no variables of ours."""
    program = f"import sys; sys.path.append(sys.argv[1]); from jurat_sandbox import cell; cell.{entry}()"
    command = [sys.executable, "-S", "-s", "-P", "-B", "-c", program, str(Path(__file__).parents[1])]
    # A fixed seed, so that a set's order, and so a verdict, is the same every time.
    variables = {name: os.environ[name] for name in _FOR_PYTHON_ITSELF if name in os.environ} | {"PYTHONHASHSEED": "0"}
    root = Path(sys.executable).anchor
    return subprocess.Popen(command, env=variables, cwd=root, start_new_session=True, **streams)


def _with_pipes(start: Callable[[int, int], Callable[[], int]]) -> Cell:
    (its_input, given), (results, its_output) = os.pipe(), os.pipe()
    try:
        return Cell(given, results, start(its_input, its_output))
    except BaseException:
        os.close(given)
        os.close(results)
        raise
    finally:
        os.close(its_input)
        os.close(its_output)


class Spawner:
    def launch(self) -> Cell:
        def start(its_input: int, its_output: int) -> Callable[[], int]:
            process = _interpreter("once", stdin=its_input, stdout=its_output, stderr=subprocess.DEVNULL)

            def end() -> int:
                process.kill()
                return process.wait()

            return end

        return _with_pipes(start)

    def close(self) -> None:
        pass


class Forker:
    """Batches go straight to a fork, by its own pipes, so the warm process holds nothing for the next to inherit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._warm: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def launch(self) -> Cell:
        return _with_pipes(self._fork)

    def _fork(self, its_input: int, its_output: int) -> Callable[[], int]:
        with self._lock:
            if self._warm is None or self._warm[0].poll() is not None:
                self._shut()
                ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
                with theirs:
                    self._warm = (
                        _interpreter("keep_warm", stdin=theirs, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE),
                        ours,
                    )
                ours.settimeout(_PATIENCE)
            control = self._warm[1]
            child = self._ask(control, FORK, [its_input, its_output])

        def end() -> int:
            with self._lock:
                return self._ask(control, NUMBER.pack(child), [])

        return end

    def _ask(self, control: socket.socket, message: bytes, descriptors: list[int]) -> int:
        with suppress(OSError, struct.error):
            socket.send_fds(control, [message], descriptors)
            return int(NUMBER.unpack(control.recv(NUMBER.size))[0])
        last_words = self._shut() if self._warm and self._warm[1] is control else ""
        raise OSError(last_words or "its warm process has gone")

    def _shut(self) -> str:
        """Gives the last line that it wrote while starting, if any."""
        if self._warm is None:
            return ""
        (process, control), self._warm = self._warm, None
        control.close()
        process.kill()  # and with it, its forks
        return process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2][:300]

    def close(self) -> None:
        with self._lock:
            self._shut()
