"""Pointing a pipeline at other targets, for one run."""

from collections.abc import Mapping
from typing import Any

from jurat.errors import Refused, suggest


def retargeted(pipeline: Mapping[str, Any], given: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The pipeline with just these targets. One without an `adapter` changes its namesake, or the only target."""
    own = pipeline.get("targets") or {"": pipeline.get("target")}
    if not isinstance(own, dict):
        return dict(pipeline)  # which is refused in its own right
    targets = {}
    for name, settings in given.items():
        base = own.get(name, next(iter(own.values())) if len(own) == 1 else None)
        if "adapter" not in settings and not isinstance(base, dict):
            raise Refused(f'targets: "{name}" needs an `adapter`, or the name of a target. {suggest(name, own)}')
        targets[name] = dict(settings) if "adapter" in settings else _merged(base, settings)
    return {key: value for key, value in pipeline.items() if key != "target"} | {"targets": targets}


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, Mapping)):
        return changes
    # A price belongs to its model.
    kept = {key: value for key, value in base.items() if key != "price" or "model" not in changes}
    return kept | {key: _merged(base.get(key), value) for key, value in changes.items()}
