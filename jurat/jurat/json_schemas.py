"""Checking a value against a user's JSON Schema."""

from collections.abc import Iterator
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple
from urllib.parse import unquote

from jurat import jsonio
from jurat.errors import clip
from jurat.results import Verdict

MAX_REFERENCES = 2000
MAX_EXPANDED = 100_000
# The keywords that apply further schemas to the same value.
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


class Compiled(NamedTuple):
    validator: Any
    branches: int  # the most ways in which a recursive schema may try one value


@lru_cache(maxsize=256)
def validator(schema: bytes, strict: bool = False) -> Compiled:
    """Raises ValueError if the schema is unusable. A `strict` one is draft 2020-12, with formats checked."""
    import jsonschema_rs

    try:
        document = jsonio.loads(schema)
        targets = _targets(document)
        _check_expansion(document, targets)
        branches = _branches(document) if _is_recursive(targets) else 1
        # Offline, so that a `$ref` reaches neither a URL nor a file.
        if strict:
            return Compiled(jsonschema_rs.Draft202012Validator(document, validate_formats=True, offline=True), branches)
        return Compiled(jsonschema_rs.validator_for(document, offline=True), branches)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"not a usable JSON Schema ({clip(str(error).splitlines()[0])}).") from None


def _references(schema: Any) -> set[str]:
    return {node["$ref"] for node in _objects(schema) if isinstance(node.get("$ref"), str)}


def _targets(document: Any) -> dict[str, Any]:
    """What each `$ref` leads to."""
    nodes, references = list(_objects(document)), _references(document)
    if len(references) > MAX_REFERENCES:
        raise ValueError(f"it has over {MAX_REFERENCES:,} different $refs")
    named = {str(node["$id"]): node for node in nodes if "$id" in node}
    named |= {f"#{node['$anchor']}": node for node in nodes if "$anchor" in node}
    return {each: named.get(each) or _pointed_at(document, each) for each in references}


def _check_expansion(document: Any, targets: dict[str, Any]) -> None:
    """Validation cannot be interrupted, and a few `$ref`s that each name the next twice would never end."""
    waiting = [(node, frozenset[str]()) for node in (document, *targets.values())] if targets else []
    for _ in range(MAX_EXPANDED):
        if not waiting:
            return
        node, followed = waiting.pop()
        if isinstance(node, list):
            waiting += [(each, followed) for each in node]
        elif isinstance(node, dict):
            waiting += [(node[key], followed) for key in _IN_PLACE if key in node]
            if isinstance(reference := node.get("$ref"), str) and reference not in followed:
                waiting.append((targets[reference], followed | {reference}))
        if len(waiting) > MAX_EXPANDED or len(followed) > jsonio.MAX_DEPTH:
            break
    raise ValueError(f"its $refs expand to over {MAX_EXPANDED:,} parts or {jsonio.MAX_DEPTH} levels")


def _is_recursive(targets: dict[str, Any]) -> bool:
    try:
        TopologicalSorter({name: _references(target) for name, target in targets.items()}).prepare()
    except CycleError:
        return True
    return False


def _branches(document: Any) -> int:
    choices = (node.get(key) for node in _objects(document) for key in ("anyOf", "oneOf"))
    return max((sum(map(bool, map(_references, each))) for each in choices if isinstance(each, list)), default=1)


def _depth(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, jsonio.ARRAY) else ()
    return 1 + max(map(_depth, inner)) if inner else 0


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(each)


def _pointed_at(node: Any, reference: str) -> Any:
    try:
        for part in unquote(reference.partition("#")[2]).split("/")[1:]:
            node = node[int(part) if isinstance(node, list) else part.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):  # the validator says what is wrong with it
        return None
    return node


def misfit(compiled: Compiled, value: Any) -> Verdict | None:
    """The first way in which the value does not fit, if any."""
    import jsonschema_rs

    # An error holds those of every branch at every level, and the process ends if they do not fit in memory.
    if compiled.branches > 1 and compiled.branches ** _depth(value) > MAX_EXPANDED:
        fits = compiled.validator.is_valid(value)
        return None if fits else Verdict("FAIL", "$: does not fit the schema, and is nested too deep to say where")
    try:
        compiled.validator.validate(value)  # unlike `iter_errors`, it stops at the first
    except jsonschema_rs.ValidationError as error:
        return _verdict(error)
    return None


def _verdict(error: Any) -> Verdict:
    if type(error.kind).__name__ in ("BacktrackLimitExceeded", "RegexEngineFailure"):
        return Verdict("ERROR", "a pattern in the schema backtracks too much; simplify it")
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error.instance_path)
    return Verdict("FAIL", clip(f"${place}: {error.message}", 300), evidence={"path": list(error.instance_path)})
