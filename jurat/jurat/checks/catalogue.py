"""Every installed check, as `jurat checks` lists it."""

from collections.abc import Iterator
from typing import Any

from pydantic.fields import FieldInfo

from jurat.checks import CHECKS
from jurat.jsonio import as_text
from jurat.registry import load_plugins
from jurat.scorers import SCORERS, in_report_order

_KINDS = {"": "rule", "judge": "needs a judge", "embedder": "needs an embeddings endpoint"}


def catalogue() -> Iterator[dict[str, Any]]:
    """`settings` gives each one's default, "required", or nothing."""
    load_plugins()
    for name, check in sorted(CHECKS.items()):
        settings = {field.alias or key: _default(field) for key, field in check.model_fields.items()}
        passes = " ".join((check.__doc__ or "").split())
        yield {
            "name": name,
            "kind": _KINDS[check.needs],
            "passes": passes,
            "settings": settings,
            "misses": check.misses,
        }
    for scorer in map(SCORERS.__getitem__, in_report_order(SCORERS)):
        kind = f"dimension, threshold {scorer.threshold:g}" + (", needs a judge" if scorer.mode == "llm-judge" else "")
        settings = dict.fromkeys(scorer.settings, "the row's")
        yield {
            "name": scorer.name,
            "kind": kind,
            "passes": scorer.summary,
            "settings": settings,
            "misses": scorer.misses,
        }


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "" if field.default is None or field.default_factory else as_text(field.default)
