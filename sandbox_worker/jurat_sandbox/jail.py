"""The jail, from outside: give a cell one batch, hold it to its limits, and say what came of it."""

import json
import os
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic, sleep
from typing import Any

from jurat_sandbox import wire
from jurat_sandbox.launching import Cell, Forker, Spawner

_STARTING_SECONDS = 30
_PAUSES = (0, 0, 0.3, 1.5)  # before each try to start a cell
_OUT_OF_TIME = -getattr(signal, "SIGXCPU", 24)
_FEW_BYTES = 2**14


@dataclass(frozen=True)
class Limits:
    """For one row."""

    seconds: int = 5  # of processor time
    wall_seconds: float = 15
    megabytes: int = 256


class Jail:
    """Several threads may use one. `guarded=False` takes the Python-level guards off, to test the kernel's alone."""

    def __init__(
        self,
        limits: Limits | None = None,
        *,
        process_tier: bool = False,
        forking: bool | None = None,
        guarded: bool = True,
    ) -> None:
        self._limits = limits = limits or Limits()
        terms = {"seconds": limits.seconds, "megabytes": limits.megabytes, "process_tier": process_tier}
        self._terms = json.dumps(terms | {"guarded": guarded}).encode() + b"\n"
        self._process_tier = process_tier
        self._cells = Forker() if (sys.platform == "linux" if forking is None else forking) else Spawner()

    @classmethod
    def from_environment(cls) -> "Jail":
        """Raises ValueError if the setting is unknown."""
        if (tier := os.environ.get(wire.SWITCH) or "kernel") not in ("kernel", "process"):
            raise ValueError(f'{wire.SWITCH} must be "kernel" or "process"')
        return cls(process_tier=tier == "process")

    def close(self) -> None:
        self._cells.close()

    def probe(self) -> tuple[list[str], str | None]:
        """The layers that hold here, and why checks cannot run, if they cannot."""
        head = json.loads(self.run(wire.pack({"source": ""}, [])))
        return head["layers"], head["refused"]

    def run(self, batch: str) -> str:
        """The results of the batch's first rows. The reply's head says what `stopped` the next one, if anything did.

        Rows after that were not tried, and can be sent again. If the head says `refused`, no check can run here.
        """
        for pause in _PAUSES:
            sleep(pause)
            try:
                head, results, surely = self._run(batch)
                if not surely:  # the rows before it may have used up the memory, so it gets a cell to itself
                    first, *rows = batch.split("\n")
                    head, again, _ = self._run(f"{first}\n{rows[len(results)]}")
                    results += again
                return wire.pack(head, results)
            except OSError as error:  # the warm process was killed, or the machine is out of something
                cause = str(error)
        return wire.pack({"layers": [], "stopped": None, "refused": f"the sandbox could not start ({cause})"}, [])

    def _run(self, batch: str) -> tuple[dict[str, Any], list[str], bool]:
        """The head, the results, and whether a row that was stopped is surely to blame."""
        cell, rows = self._cells.launch(), batch.count("\n")
        with _Watch(cell, self._limits.wall_seconds) as watch:
            with suppress(OSError), open(cell.given, "wb") as file:  # noqa: PTH123
                file.write(self._terms + batch.encode(errors="replace"))
            lines, overflowed = _read(cell.results, watch, rows + 2)
        if not lines:
            raise OSError(f"its process ended with status {watch.status}")
        # The first line is written before any of the check runs, so it can be believed.
        layers, results = json.loads(lines[0]), lines[1 : rows + 1]
        head = {"layers": layers, "stopped": None, "refused": None}
        if "" in results:
            results = results[: results.index("")]
        if not self._process_tier and wire.tier_of(layers) != "kernel":
            head["refused"] = wire.too_weak(layers)
        elif len(results) < rows and (not results or lines[-1] != ""):
            head["stopped"] = "it gave too much output" if overflowed else self._cause(watch)
        return head, results, not (head["stopped"] and results) or watch.expired or watch.status == _OUT_OF_TIME

    def _cause(self, watch: "_Watch") -> str:
        if watch.expired:
            return f"it gave no result within {self._limits.wall_seconds:g} s"
        if watch.status == wire.OUT_OF_MEMORY:
            return f"it needed over {self._limits.megabytes} MiB of memory"
        if watch.status == _OUT_OF_TIME:
            return f"it ran for over {self._limits.seconds} s"
        return f"its process crashed or exited early (status {watch.status})"


class _Watch:
    """Ends the cell when a row is overdue, and in any case on leaving."""

    def __init__(self, cell: Cell, seconds: float) -> None:
        self.expired = False
        self.status: int | None = None
        self._cell, self._seconds = cell, seconds
        self._due = monotonic() + _STARTING_SECONDS
        self._left = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="jurat-watch", daemon=True)

    def __enter__(self) -> "_Watch":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        self._thread.join()
        os.close(self._cell.results)
        if self.status is None:
            raise OSError("its warm process has gone")

    def renew(self) -> None:
        self._due = monotonic() + self._seconds

    def _watch(self) -> None:
        while not self._left.wait(0.25) and not self.expired:
            self.expired = monotonic() > self._due
        with suppress(OSError):
            self.status = self._cell.end()


def _read(results: int, watch: _Watch, most_lines: int) -> tuple[list[str], bool]:
    """The whole lines that a cell writes, and whether it had to be cut off."""
    lines: list[bytes] = []
    rest = b""
    overflowed = False
    while not overflowed and len(lines) < most_lines and (block := os.read(results, 2**16)):
        *whole, rest = (rest + block).split(b"\n")
        fitting = next((index for index, line in enumerate([*whole, rest]) if len(line) > wire.MAX_RESULT), None)
        lines += whole[:fitting]
        overflowed = fitting is not None
        if whole:
            watch.renew()
        if len(block) < _FEW_BYTES and len(lines) < most_lines:
            sleep(0.002)  # waking for each row would cost more than the row
    return [line.decode(errors="replace") for line in lines], overflowed
