"""The event loop that carries the SDK's calls. It has its own thread, so a caller's running loop is no obstacle."""

import asyncio
import atexit
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from jurat.calls.network import Network, new_loop

Result = TypeVar("Result")
_starting = threading.Lock()


def submit(work: Callable[[Network], Coroutine[Any, Any, Result]]) -> Future[Result]:
    with _starting:
        loop, network = _started(os.getpid())  # a forked child has lost the thread
    return asyncio.run_coroutine_threadsafe(work(network), loop)


@cache
def _started(process: int) -> tuple[asyncio.AbstractEventLoop, Network]:
    loop, network = new_loop(), Network()
    threading.Thread(target=loop.run_forever, name="jurat-sdk", daemon=True).start()

    def close() -> None:
        if os.getpid() == process:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(network.close(), loop).result(2)

    atexit.register(close)
    return loop, network
