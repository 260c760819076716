"""Checking a value against a user's JSON Schema."""

from functools import lru_cache
from typing import Any

from jurat import jsonio
from jurat.errors import clip
from jurat.results import Verdict


@lru_cache(maxsize=256)
def validator(schema: bytes, strict: bool = False) -> Any:
    """Raises ValueError if the schema is unusable. A `strict` one is draft 2020-12, with formats checked."""
    import jsonschema_rs

    try:
        # Offline, so that a `$ref` reaches neither a URL nor a file.
        if strict:
            return jsonschema_rs.Draft202012Validator(jsonio.loads(schema), validate_formats=True, offline=True)
        return jsonschema_rs.validator_for(jsonio.loads(schema), offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"not a usable JSON Schema ({clip(str(error).splitlines()[0])}).") from None


def misfit(compiled: Any, value: Any) -> Verdict | None:
    """The first way in which the value does not fit, if any."""
    error = next(iter(compiled.iter_errors(value)), None)
    if error is None:
        return None
    if type(error.kind).__name__ in ("BacktrackLimitExceeded", "RegexEngineFailure"):
        return Verdict("ERROR", "a pattern in the schema backtracks too much; simplify it")
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error.instance_path)
    return Verdict("FAIL", clip(f"${place}: {error.message}", 300), evidence={"path": list(error.instance_path)})
