"""A Python function, plain or async, that is given the case's input and returns the answer."""

import asyncio
import inspect
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from jurat import jsonio
from jurat.adapters.base import Ask, Connection, Link, Request, Target
from jurat.adapters.extract import Extract
from jurat.adapters.programs import hide_inherited_keys
from jurat.calls.faults import Fault, Kind
from jurat.results import Answer


def _reference(text: str) -> str:
    module, _, name = text.rpartition(":")
    if not module or not name.replace(".", "").isidentifier() or "{{" in text:
        raise ValueError("must look like package.module:function, or path/to/file.py:function.")
    return text


class Python(Target, kind="python"):
    most_at_once = 8

    callable: Annotated[str, AfterValidator(_reference)]
    extract: Extract = Field(default_factory=Extract)

    def program(self) -> str:
        return self.callable

    def request(self, ask: Ask, secrets: Mapping[str, str]) -> Request:
        # As JSON, so that a function which changes its argument spoils no other trial.
        return Request(jsonio.dumps(ask.given()))

    def connect(self, link: Link) -> Connection:
        return _Caller(self, link)


class _Caller(Connection):
    def __init__(self, target: Python, link: Link) -> None:
        self._target = target
        self._link = link
        self._function: Callable[[Any], Any] | None = None
        hide_inherited_keys(link.secrets)

    async def open(self) -> None:
        if self._function is None:
            self._function, error = await _in_thread(_load, self._target.callable, self._link.folder)
            if error:
                raise Fault(
                    Kind.FATAL,
                    f"cannot load {self._target.callable}: {self._link.secrets.cause(error)}. Check `callable`",
                )

    async def send(self, request: Request) -> Answer:
        assert self._function
        result, error = await call_anywhere(self._function, jsonio.trusted(request.body))
        if error:
            raise Fault(
                Kind.PASSING if isinstance(error, ConnectionError | TimeoutError) else Kind.REJECTED,
                self._link.secrets.cause(error),
            )
        if result is None:
            raise Fault(Kind.REJECTED, "the function returned None")
        try:
            plain = jsonio.loads(self._link.secrets.out_of_answer(jsonio.dumps(_plain(result))))
        except (TypeError, ValueError, RecursionError) as error:
            raise Fault(Kind.REJECTED, f"the function must return text or JSON values: {error}") from None
        return self._target.extract.read(jsonio.as_text(plain))


Outcome = tuple[Any, BaseException | None]


def _plain(result: Any) -> Any:
    return result.model_dump(mode="json") if hasattr(result, "model_dump") else result


def _load(reference: str, folder: Path) -> Callable[[Any], Any]:
    module, _, name = reference.rpartition(":")
    if module.endswith(".py"):
        folder, module = (folder / module).parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    loaded = import_module(module)
    # A long-lived process may have imported another pipeline's file of the same name.
    ours = folder / f"{module}.py"
    if ours.exists() and not ours.samefile(loaded.__file__ or folder):
        raise ImportError(f"the name {module} is taken by {loaded.__file__}; rename {ours.name}")
    function = attrgetter(name)(loaded)
    if not callable(function):
        raise TypeError(f"{name} is not a function")
    return function  # type: ignore[no-any-return]


async def call_anywhere(function: Callable[..., Any], *arguments: Any) -> Outcome:
    """Call a user's function, plain or async, off the event loop. Gives its result or its exception."""
    result, error = await _in_thread(function, *arguments)
    if inspect.isawaitable(result):
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_awaited(result), _their_loop()))
    return result, error


async def _in_thread(function: Callable[..., Any], *arguments: Any) -> Outcome:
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
