"""The scorecard of a finished run. Its rows stay on disk, so that it can be of any size."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import Any

import msgspec

from jurat.errors import Conflict, InputError
from jurat.jsonio import whole_lines
from jurat.regression import without_baseline
from jurat.results import Verdict
from jurat.scorers import SCORERS, in_report_order
from jurat.scorers.custom import CONTROLS
from jurat.scorers.results import DimensionResult, RowResult
from jurat.sdk.card import Scorecard, add_notes
from jurat.sdk.spool import Spool


class _Exported(msgspec.Struct, gc=False):
    case: str
    case_id: str | None
    cluster: str | None
    trace_id: str | None
    tags: list[str]
    input: Any
    output: str | None
    checks: list[Verdict]


class _Stored(DimensionResult):
    """Its figures are the run's own, so that its rows need not be read for them."""

    figures: dict[str, Any]

    @cached_property
    def counts(self) -> Counter[str]:
        return super().counts

    def summary(self) -> dict[str, Any]:
        unused = {"attempted": 0, "evaluation_errors": 0} if self.skipped else {}
        return self.figures | unused | {"notes": self.notes}


def scorecard_of(summary: dict[str, Any], export: Iterable[bytes]) -> Scorecard:
    """`export` is the run's JSONL."""
    if not summary["rows"]:
        raise InputError(f"Run {summary['id']} is a pipeline's. Only `jurat run --dataset` makes a Scorecard.")
    if summary["state"] != "complete":
        raise Conflict(f"Run {summary['id']} is {summary['state']}. Finish it first.")
    [card], about = summary["targets"].values(), dict(summary["rows"])
    results = [_empty(figures) for figures in card["dimensions"]]
    spools: dict[str, Any] = {each.name: each.rows for each in results if not each.skipped}
    spools[CONTROLS] = Spool(RowResult)
    for trial in _trials(export):
        if (check := trial.checks[0]).name in spools:
            row = RowResult(trial.case, check.status == "PASS", check.detail, check.score, check.status)
            row.case_id, row.trace_id, row.votes = trial.case_id or trial.case, trial.trace_id or "", check.votes
            row.tags, row.input, row.output, row.private = trial.tags or None, trial.input, trial.output, check.private
            row.cluster = trial.cluster
            spools[check.name].append(row)
    for result in results:
        add_notes(result)
    # A sample may have missed the controls.
    missing = card["missing_dimensions"] + [CONTROLS] * bool(card["controls"] and not spools[CONTROLS])
    unread = without_baseline("missing_history", ["no history file was given"], required=True)
    return Scorecard(
        results,
        purpose=summary["purpose"],
        required_dimensions=in_report_order({*(each.name for each in results), *missing}),
        comparison=unread if about.pop("needs_baseline") else card["comparison"] or {},
        controls=spools[CONTROLS],
        suite=partial(str, about.pop("suite_sha256")),
        input_rows=summary["progress"]["total"],
        sample=summary["sample"],
        judges_record={each["dimension"]: each for each in card["calibration"] if each["status"] != "uncalibrated"},
        **about,
    )


def _empty(figures: dict[str, Any]) -> DimensionResult:
    found = _Stored(figures["name"], figures["mode"], figures["threshold"], Spool(RowResult))  # type: ignore[arg-type]
    found.figures, found.scale = figures, SCORERS[found.name].scale if found.name in SCORERS else None
    found.skipped, found.skip_reason, found.notes = figures["skipped"], figures["skip_reason"], figures["notes"]
    found.advisory = figures["advisory"]
    return found


def _trials(blocks: Iterable[bytes]) -> Iterator[_Exported]:
    return chain.from_iterable(map(msgspec.json.Decoder(_Exported).decode_lines, whole_lines(blocks)))
