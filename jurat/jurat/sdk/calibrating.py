"""`calibrate`: a judge against the labels that people wrote in a dataset's rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jurat.analysis.calibration import Figures, judged, read_label
from jurat.datasets.ids import case_id
from jurat.errors import BadArgument, ConfigError, DatasetError, JuratError, clip
from jurat.fields import MissingField, lookup
from jurat.inference.agreement import Confusion
from jurat.judges import jury
from jurat.reports import judging
from jurat.scorers.examining import examine
from jurat.scorers.policy import Policy
from jurat.scorers.results import DimensionResult
from jurat.sdk import documents
from jurat.sdk.config import Config, as_config
from jurat.sdk.evaluation import evaluate
from jurat.sdk.files import load_dataset
from jurat.sdk.records import IN_MEMORY, scan_records
from jurat.sdk.validation import validate_dataset


@dataclass(repr=False)
class Calibration:
    dataset: str
    judge_model: str
    judge_provider: str
    label_field: str
    bar: float
    overall: Figures
    per_dimension: dict[str, Figures]
    unlabelled: int  # judged rows with no label that could be read

    @property
    def trustworthy(self) -> bool:
        """Every dimension must meet the bar."""
        return all(each["trustworthy"] for each in self.per_dimension.values())

    def sentences(self) -> list[str]:
        said = [judging.sentence(name, each) for name, each in self.per_dimension.items()]
        left = f'Left out, with no pass or fail in "{self.label_field}": {self.unlabelled:,} of the judged rows.'
        return said + [left] * bool(self.unlabelled)

    def to_dict(self) -> dict[str, Any]:
        found = vars(self) | {"trustworthy": self.trustworthy, "sentences": self.sentences()}
        return documents.heading("calibration", documents.now()) | found

    def to_json(self, indent: int | None = 2) -> str:
        return documents.as_json(self.to_dict(), indent)

    def __repr__(self) -> str:
        return "\n".join(self.sentences())


def calibrate(
    records: Iterable[Mapping[str, Any]] | Any = None,
    dataset: str | Path | None = None,
    config: Config | Mapping[str, Any] | str | Path | None = None,
    judge: Any = None,
    judge_provider: str | None = None,
    judge_model: str | None = None,
    judge_panel: Sequence[str] | str | None = None,
    label_field: str | None = None,
    bar: float | None = None,
    *,
    progress: bool = True,
) -> Calibration:
    """Judge the rows that have a label and need a judge. If any cannot be judged, it raises JuratError."""
    if (records is None) == (dataset is None):
        raise BadArgument("Give either `records` or `dataset`, and not both.")
    try:
        settings = as_config(config).with_arguments(judge_provider, judge_model, judge_panel)
        settings = settings.overridden({"calibration": {"label_field": label_field, "kappa_bar": bar, "report": ""}})
    except ConfigError as error:
        raise BadArgument(str(error)) from None
    field, bar = settings.get("calibration.label_field"), settings.get("calibration.kappa_bar")
    rows, labels, unlabelled = _labelled(_rows(records, dataset, settings), field, settings.policy())
    if not rows:
        raise DatasetError(
            f'No row that needs a judge has a label in "{field}". Write pass or fail there, or name another field.'
        )
    ungated = settings.overridden(
        {"history.path": "", "gate": {"fail_on_regression": False, "required_dimensions": []}}
    )
    card = evaluate(rows, config=ungated, judge=judge, progress=progress)
    if not card.judge_model:
        raise ConfigError("There is no judge to calibrate. Name one, with --judge-provider or `judge` in .jurat.yml.")
    mock = "mock" in card.judge_provider.split(",")
    counts = {each.name: _confusion(each, labels) for each in card.dimensions}
    per_dimension = {name: judged(each, bar, mock=mock) for name, each in counts.items()}
    for each in card.dimensions:
        ballots = ((jury.ballot(each.name, row.votes or (), None), labels[row.row_id]) for row in each.rows)
        per_dimension[each.name]["independent_votes"] = jury.worth_by_mistakes(ballots)
    overall = judged(Confusion(*map(sum, zip(*counts.values(), strict=True))), bar, mock=mock)
    overall["trustworthy"] &= all(each["trustworthy"] for each in per_dimension.values())
    name = IN_MEMORY if dataset is None else str(dataset)
    return Calibration(name, card.judge_model, card.judge_provider, field, bar, overall, per_dimension, unlabelled)


def _rows(records: Any, dataset: str | Path | None, settings: Config) -> list[Any]:
    """All are validated, so that a fault is given with its own line."""
    if dataset is not None:
        if not (report := validate_dataset(dataset, False, settings)).ok:
            raise report.refusal()
        return load_dataset(dataset)
    return [row for _, row in scan_records(records)]


def _labelled(rows: list[Any], field: str, policy: Policy) -> tuple[list[Any], dict[str, bool], int]:
    kept, labels, unlabelled = [], {}, 0
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise DatasetError(f"Row {number}: {row.message}")
        examined = examine(dict(row), policy, recorded=True)
        if examined.scorer and not (examined.has_question or examined.scorer.mode == "llm-judge"):
            continue
        try:
            label = read_label(lookup(row, field))
        except MissingField:
            label = None
        if label is None and examined.scorer:
            unlabelled += 1
        else:
            kept.append(row | {"id": (name := case_id(row, "id", number))})
            labels[name] = bool(label)
    return kept, labels, unlabelled


def _confusion(result: DimensionResult, labels: Mapping[str, bool]) -> Confusion:
    if lost := [row for row in result.rows if row.status not in ("PASS", "FAIL")]:
        raise JuratError(
            f"{len(lost):,} rows of {result.name} got no verdict, and leaving them out would flatter the judge. "
            f"The first is {lost[0].row_id}: {clip(lost[0].detail)}"
        )
    return Confusion.of((row.passed, labels[row.row_id]) for row in result.rows)
