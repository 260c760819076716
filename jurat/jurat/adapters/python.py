"""A Python function, plain or async, that is given the case's input and returns the answer."""

import sys
from collections.abc import Callable, Mapping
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
from jurat.concurrency import call_anywhere, in_thread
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
            self._function, error = await in_thread(_load, self._target.callable, self._link.folder)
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
