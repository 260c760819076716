"""Where batches are sent, and the jail on this machine."""

import asyncio
import atexit
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

from jurat.errors import InputError
from jurat_sandbox import wire

if TYPE_CHECKING:
    from jurat_sandbox.jail import Jail

LABEL = "the sandbox"


class Sandbox(Protocol):
    waiting: str | None  # why batches are not moving

    async def run(self, batch: str) -> str:
        """The reply, however long that takes. It is outside input."""

    def backlog(self) -> tuple[int, float]:
        """The rows that are out, and the seconds that the oldest have waited. Any thread may ask."""

    async def close(self) -> None: ...


class LocalSandbox:
    waiting: str | None = None

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(max(2, os.cpu_count() or 1), "jurat-jail")

    async def run(self, batch: str) -> str:
        return await asyncio.get_running_loop().run_in_executor(self._threads, _jail().run, batch)

    def backlog(self) -> tuple[int, float]:
        return 0, 0  # it has no queue

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _jail() -> "Jail":
    return _jail_of(os.getpid(), os.environ.get(wire.SWITCH))


@cache
def _jail_of(process: int, setting: str | None) -> "Jail":
    from jurat_sandbox.jail import Jail

    try:
        jail = Jail.from_environment()
    except ValueError as error:
        raise InputError(f"{error}.") from None
    atexit.register(lambda: jail.close() if os.getpid() == process else None)
    return jail


def sandbox_tier() -> dict[str, Any]:
    """How generated checks would be contained on this machine, found by trying each layer in a real jail.

    `tier` is "kernel", "process" or, if they would be refused, "none" with the `reason`.
    """
    layers, refused = _jail().probe()
    return described(layers) | ({"tier": "none", "reason": refused} if refused else {"reason": None})


def described(layers: list[str]) -> dict[str, Any]:
    return {"tier": wire.tier_of(layers), "layers": {name: name in layers for name in wire.LAYERS}}


def refuse_if_unjailed() -> None:
    if reason := sandbox_tier()["reason"]:
        raise InputError(f"Nothing was run: {reason}.")
