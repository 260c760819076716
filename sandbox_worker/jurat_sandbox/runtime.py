"""Running a check on rows, inside the jail: fresh globals for each, and the Python-level guards."""

import builtins
import codecs
import decimal
import hashlib
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any, NoReturn

from jurat_sandbox.rules import MODULES, REMOVED, refusal
from jurat_sandbox.wire import MAX_RESULT

# Nothing can be read from a disk later, so what the allowed modules load on first use is loaded now.
_LOADED_LATE = ("_strptime", "_pylong", "_pydecimal", "annotationlib", "copy", "heapq", "time", "warnings", "weakref")
_ENCODINGS = (
    "ascii", "cp1252", "idna", "latin-1", "punycode", "raw-unicode-escape", "unicode-escape", "utf-8-sig",
    "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le",
)  # fmt: skip
_MOST_PRINTED = 1000
_LONGEST_MESSAGE = 500
_FILE = "<check>"


def warm_up() -> None:
    for name in MODULES:
        import_module(name)
    for name in _LOADED_LATE:
        with suppress(ImportError):  # of another version of Python
            import_module(name)
    for name in _ENCODINGS:
        codecs.lookup(name)
    for name in hashlib.algorithms_guaranteed:
        with suppress(ValueError):
            hashlib.new(name)
    _VIEWS.update({name: _view(sys.modules[name]) for name in MODULES})


class _View(ModuleType):
    """A module without the modules that it imports. It is read-only, so that no row leaves a mark for the next."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a check cannot change the module {self.__name__}")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)


_VIEWS: dict[str, ModuleType] = {}


def _view(module: ModuleType) -> ModuleType:
    view = _View(f"{module.__name__} ")  # the space keeps `from x import y` from looking in sys.modules
    for name in {*dir(module), *getattr(module, "__all__", ())}:
        value = getattr(module, name, None)
        if f"{module.__name__}.{name}" in MODULES:
            vars(view)[name] = _view(sys.modules[f"{module.__name__}.{name}"])
        elif (name == "__all__" or not name.startswith("_")) and not isinstance(value, ModuleType):
            vars(view)[name] = value
    return view


def _import(name: str, _globals: object = None, _locals: object = None, fromlist: Any = None, level: int = 0) -> Any:
    # C code, such as strptime's, imports with an empty list, and then takes the module from sys.modules.
    if fromlist == [] and name in sys.modules:
        return None
    if level or name not in _VIEWS:
        raise ImportError(refusal(name))
    return _VIEWS[name if fromlist else name.partition(".")[0]]


class _Printed:
    """Stands in for stdout and stderr."""

    text = ""

    def write(self, text: str) -> int:
        if len(self.text) < _MOST_PRINTED:
            self.text += text[: _MOST_PRINTED - len(self.text)]
        return len(text)

    def flush(self) -> None:
        pass


def _plain(value: object) -> object:
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)


_decode = json.JSONDecoder().decode
_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=_plain).encode


def runner(source: str, *, guarded: bool) -> Callable[[str], str]:
    """A function from a row's line to its result's. MemoryError passes through: the process is then unfit."""
    allowed = {
        name: value
        for name, value in vars(builtins).items()
        if not (guarded and name in (*REMOVED, "__loader__", "__spec__"))
    }
    allowed.setdefault("__import__", _import)
    printed = sys.stdout = sys.stderr = _Printed()
    code: list[CodeType] = []
    uses_decimal = "decimal" in source

    def run(row: str) -> str:
        scope: dict[str, Any] = {"__builtins__": allowed.copy(), "__name__": "check"}
        printed.text = ""
        if uses_decimal:
            decimal.setcontext(decimal.Context())
        try:
            if not code:
                code.append(compile(source, _FILE, "exec", dont_inherit=True))
            exec(code[0], scope)
            line = _line(scope["check"](*_decode(row)), printed.text)
        except MemoryError:
            raise
        except BaseException as error:  # sys.exit() included
            line = _encode({"error": _describe(error), "printed": printed.text})
        scope.clear()
        return line

    return run


def _line(result: Any, printed: str) -> str:
    if not isinstance(result, dict):
        said = f'it returned a {type(result).__name__}; return a dict such as {{"passed": True}}'
        return _encode({"error": said, "printed": printed})
    try:
        line = _encode({"result": result, "printed": printed})
    except (TypeError, ValueError, RecursionError) as error:
        return _encode({"error": f"its result is not JSON ({str(error)[:100]})", "printed": printed})
    if len(line) < MAX_RESULT:
        return line
    kept = {name: result[name] for name in ("passed", "score", "severity") if name in result}
    kept["message"] = str(result.get("message") or "")[:_LONGEST_MESSAGE]
    return _encode({"result": kept | {"evidence": {"left_out": f"the result was over {MAX_RESULT:,} bytes"}}})


def _describe(error: BaseException) -> str:
    place, frame = "", error.__traceback__
    while frame:
        place = f" on line {frame.tb_lineno}" if frame.tb_frame.f_code.co_filename == _FILE else place
        frame = frame.tb_next
    return f"it raised {type(error).__name__}{place}: {error}"[:_LONGEST_MESSAGE]
