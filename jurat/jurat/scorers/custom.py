"""Users' own dimensions, which score all their rows in one call."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any

from msgspec import ValidationError, convert

from jurat import jsonio
from jurat.datasets.row import Row
from jurat.errors import RegistryError
from jurat.results import cause, worst
from jurat.scorers.base import Message, Scorer
from jurat.scorers.policy import Policy
from jurat.scorers.results import DimensionResult, RowResult

CONTROLS = "controls"
_MODULE_NAMES = {"threshold": "DIMENSION_THRESHOLD"}
_HOOKS = ("score", "validate_row", "is_labeled", "autolabel")


@dataclass
class ScorerSpec:
    dimension: str
    mode: str
    threshold: float
    score: Callable[..., DimensionResult]
    summary: str = ""
    answer_key: Sequence[str] = ()
    requires: Sequence[str] = ("agent_output",)
    label_hint: str = ""
    validate_row: Callable[..., Any] | None = None
    is_labeled: Callable[..., bool] | None = None
    autolabel: Callable[..., dict[str, Any] | None] | None = None
    autolabel_note: str = ""

    @classmethod
    def of_module(cls, module: object) -> "ScorerSpec":
        names = {each.name: _MODULE_NAMES.get(each.name, each.name.upper()) for each in fields(cls)}
        names |= {hook: hook for hook in _HOOKS}
        if missing := [names[each] for each in ("dimension", "threshold", "score") if not hasattr(module, names[each])]:
            raise RegistryError(f"{getattr(module, '__name__', 'The scorer')} lacks {', '.join(missing)}. Define it.")
        given = {name: getattr(module, spelt) for name, spelt in names.items() if hasattr(module, spelt)}
        given.setdefault("mode", "deterministic")
        return cls(**given)


class Custom(Scorer):
    scale = (None, None)
    misses = "Whatever its author says."

    def __init__(self, spec: ScorerSpec) -> None:
        if spec.mode not in ("deterministic", "llm-judge"):
            raise RegistryError(f'The mode of "{spec.dimension}" must be "deterministic" or "llm-judge".')
        if not (jsonio.is_number(spec.threshold) and 0 <= spec.threshold <= 1):
            raise RegistryError(f'The threshold of "{spec.dimension}" must be from 0 to 1: write 90% as 0.9.')
        if not callable(spec.score) or spec.dimension == CONTROLS:
            raise RegistryError(f'A scorer needs a `score` function, and a name other than "{CONTROLS}".')
        self.spec = spec
        self.name, self.mode, self.threshold = spec.dimension, spec.mode, float(spec.threshold)
        self.requires, self.answer_key = _names(spec.requires), _names(spec.answer_key)
        self.hint = spec.label_hint or f"Give {' or '.join(f'`{name}`' for name in self.answer_key) or 'its label'}."
        self.__doc__ = spec.summary

    def labels(self, row: Row, fields: dict[str, Any], policy: Policy) -> Sequence[str]:
        filled = super().labels(row, fields, policy)
        if self.spec.is_labeled is None:
            return filled
        return (filled or ("",)) if self.spec.is_labeled(fields, policy.scorer_options) else ()

    def faults(self, row: Row, fields: dict[str, Any], policy: Policy) -> list[Message]:
        said = self.spec.validate_row(fields, policy.scorer_options) if self.spec.validate_row else None
        try:
            parts = (
                dict(zip(Message.__struct_fields__, [part or "" for part in each], strict=False)) for each in said or ()
            )
            return convert(list(parts), list[Message])
        except (TypeError, ValidationError):
            raise TypeError("`validate_row` must give (level, code, message, field, fix) tuples") from None

    def score(self, rows: list[dict[str, Any]], judge: object, policy: Policy) -> DimensionResult:
        """One result for each row, in order. A row that the scorer leaves out, or throws on, is an ERROR."""
        ids = [row["id"] for row in rows]
        result = DimensionResult(self.name, self.mode, policy.thresholds.get(self.name, self.threshold))
        found: dict[str, RowResult] = {}
        reason = "the scorer gave no result for this row"
        try:
            given = self.spec.score(deepcopy(rows), judge, policy.scorer_options)
            result.skipped, result.skip_reason, result.notes = given.skipped, given.skip_reason, str(given.notes)
            for each in given.rows:
                each, other = each.checked(), found.get(str(each.row_id))
                found[each.row_id] = other if other and worst((other.status, each.status)) == other.status else each
        except Exception as error:
            found, reason = {}, f"the scorer could not run: {cause(error)}"
        if not result.skipped:
            result.rows = [found.get(name) or RowResult(name, False, reason, status="ERROR") for name in ids]
        return result


def _names(given: Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())
