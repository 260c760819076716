"""Running a check on rows, inside the jail: fresh globals for each, and the Python-level guards."""

import builtins
import codecs
import decimal
import hashlib
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any, NoReturn

from jurat_sandbox.rules import MODULES, REMOVED, refusal
from jurat_sandbox.wire import MAX_RESULT

# Nothing can be read from a disk later, so what the allowed modules load on first use is loaded now.
_LOADED_LATE = (
    "_pydecimal", "_pylong", "_strptime", "annotationlib", "array", "ast", "copy", "heapq", "inspect", "time",
    "warnings", "weakref",
)  # fmt: skip
_ENCODINGS = (
    "ascii", "cp1252", "idna", "latin-1", "punycode", "raw-unicode-escape", "unicode-escape", "utf-8-sig",
    "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le",
)  # fmt: skip
_MOST_PRINTED = 800  # with the longest message, it fits a result even if every character is escaped
_LONGEST_MESSAGE = 500
_FILE = "<check>"
_FIRST_CONTEXT = decimal.Context()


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
    view = _View(module.__name__)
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
    if isinstance(value, decimal.Decimal | Fraction):
        return float(value)
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)


_decode = json.JSONDecoder().decode
_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=_plain).encode


def runner(source: str, *, guarded: bool) -> Callable[[bytes], str]:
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

    def run(row: bytes) -> str:
        scope: dict[str, Any] = {"__builtins__": allowed.copy(), "__name__": "check"}
        printed.text = ""
        if uses_decimal:
            decimal.setcontext(_FIRST_CONTEXT.copy())
        try:
            if not code:
                code.append(compile(source, _FILE, "exec", dont_inherit=True))
            exec(code[0], scope)
            line = _line(scope["check"](*_decode(row.decode())), printed.text)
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
    elif not isinstance(result.get("passed", False), bool):
        said = f"`passed` must be True or False, not a {type(result['passed']).__name__}"
    else:
        # A verdict is not lost to its evidence.
        for form in (dict, _shortened):
            with suppress(TypeError, ValueError, RecursionError):
                if len(line := _encode({"result": form(result), "printed": printed})) < MAX_RESULT:
                    return line
        said = f"its result is malformed: it is not JSON, or is over {MAX_RESULT:,} bytes"
    return _encode({"error": said[:_LONGEST_MESSAGE], "printed": printed})


def _shortened(result: dict[str, Any]) -> dict[str, Any]:
    kept = {
        name: value for name, value in result.items() if name in ("passed", "score", "severity", "message", "evidence")
    }
    if isinstance(kept.get("message"), str):
        kept["message"] = kept["message"][:_LONGEST_MESSAGE]
    if isinstance(kept.get("evidence"), dict):
        kept["evidence"] = {"left_out": f"it was not JSON, or the result was over {MAX_RESULT:,} bytes"}
    return kept


def _describe(error: BaseException) -> str:
    place, frame = "", error.__traceback__
    while frame:
        place = f" on line {frame.tb_lineno}" if frame.tb_frame.f_code.co_filename == _FILE else place
        frame = frame.tb_next
    return f"it raised {type(error).__name__}{place}: {error}"[:_LONGEST_MESSAGE]
