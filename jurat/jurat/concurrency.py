"""Awaiting several things at once, and calling users' functions without holding up the event loop."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from functools import cache
from typing import Any

Outcome = tuple[Any, BaseException | None]


async def side_by_side(calls: Sequence[Awaitable[Any]]) -> list[Any]:
    """Await them side by side. All finish before any failure is raised, so none is left running."""
    if len(calls) < 2:
        return [await call for call in calls]
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


async def call_anywhere(function: Callable[..., Any], *arguments: Any) -> Outcome:
    """Call a user's function, plain or async, off the event loop. Gives its result or its exception."""
    result, error = await in_thread(function, *arguments)
    if inspect.isawaitable(result):
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_awaited(result), _their_loop()))
    return result, error


async def in_thread(function: Callable[..., Any], *arguments: Any) -> Outcome:
    """In a thread of its own, so that one which never returns holds up neither a pool nor the exit."""
    outcome: Future[Outcome] = Future()
    outcome.set_running_or_notify_cancel()

    def call() -> None:
        try:
            outcome.set_result((function(*arguments), None))
        except BaseException as error:  # sys.exit() included
            outcome.set_result((None, error))

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def _awaited(result: Any) -> Outcome:
    try:
        return await result, None
    except (Exception, SystemExit, asyncio.CancelledError) as error:  # a cancel of its own making is its failure
        return None, error


@cache
def _their_loop() -> asyncio.AbstractEventLoop:
    """Users' coroutines get their own loop: one that blocks must not stall calls and heartbeats."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="jurat-callables", daemon=True).start()
    return loop
