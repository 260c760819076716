"""JSONPath, as checks and adapters use it."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator

from jurat import patterns


def _matches(value: object, pattern: str) -> bool:
    return isinstance(value, str) and patterns.first(patterns.compiled(pattern), value) is not None


@lru_cache(maxsize=256)
def _compiled(path: str) -> Any:
    from jsonpath_ng.ext import filter as filters
    from jsonpath_ng.ext.parser import parse

    # The library has two uses of `re`, which cannot be interrupted. One is replaced, and one refused.
    filters.OPERATOR_MAP["=~"] = _matches
    if "`sub(" in path:
        raise ValueError("`sub` is not supported in a JSONPath. Use regex_match, or a filter with =~.")
    try:
        return parse(path)
    except Exception as error:  # its lexer, parser and extensions share no base class
        hint = "Write it like $.items[0].name, with quotes around unusual keys: $['größe']."
        raise ValueError(f"not a valid JSONPath ({str(error).strip()}). {hint}") from None


def _valid(path: str) -> str:
    _compiled(path)
    return path


JsonPath = Annotated[str, AfterValidator(_valid)]


def find(path: str, document: Any) -> list[Any]:
    return [] if document is None else [match.value for match in _compiled(path).find(document)]
