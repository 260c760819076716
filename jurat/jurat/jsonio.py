"""The one boundary at which outside JSON is read, and made safe to store.

A lone surrogate becomes U+FFFD, and NaN and Infinity become null. NUL is kept: JSON escapes it.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NoReturn

import msgspec

MAX_DEPTH = 100
ARRAY = (list, tuple)
_NUMBER = (int, float)
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
# For JSON that Jurat itself wrote.
trusted = msgspec.json.Decoder().decode


def _plain(value: object) -> object:
    if isinstance(value, float):
        return float(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


class TooDeep(ValueError):
    """Well-formed, perhaps, but past the nesting limit."""


def loads(data: str | bytes, *, strict: bool = False, before_cleaning: Callable[[Any], Any] | None = None) -> Any:
    """Parse JSON or raise ValueError. `strict` refuses NaN, Infinity and raw control characters."""
    try:
        try:
            value = trusted(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
            value = json.loads(text, strict=strict, parse_constant=refuse_constant if strict else None)
            value = clean(before_cleaning(value) if before_cleaning else value)
    except RecursionError:
        raise TooDeep(_TOO_DEEP) from None
    if len(data) < 2 * MAX_DEPTH:
        return value
    opened = data.count("{") + data.count("[") if isinstance(data, str) else data.count(123) + data.count(91)
    if opened > MAX_DEPTH:
        _check_depth(value)
    return value


def dumps(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(clean(msgspec.to_builtins(value, enc_hook=_plain)))


def whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """A stream of JSONL, in blocks that end where a line does."""
    rest = bytearray()
    for block in blocks:
        lines, ended, tail = block.rpartition(b"\n")
        if ended:
            yield bytes(rest + lines)
            rest.clear()
        rest += tail


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dumps(value).decode()


def clean(value: object) -> Any:
    text = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return json.loads(text, parse_constant=lambda _: None)


def same(a: object, b: object) -> bool:
    """JSON equality: 1 equals 1.0, but true does not equal 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    if isinstance(a, ARRAY) and isinstance(b, ARRAY):
        return len(a) == len(b) and all(map(same, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and a == b


def scalars(value: object) -> Iterator[str]:
    """Every key and plain value, in order, as text."""
    if isinstance(value, (dict, *ARRAY)):
        for item in chain.from_iterable(value.items()) if isinstance(value, dict) else value:
            yield from scalars(item)
    else:
        yield as_text(value)


def is_number(value: object) -> bool:
    return isinstance(value, _NUMBER) and not isinstance(value, bool)


def refuse_constant(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    raise TooDeep(_TOO_DEEP)
