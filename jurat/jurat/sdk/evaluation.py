"""`evaluate`: score recorded rows in this process, with no database."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from operator import length_hint
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jurat import datasets
from jurat.datasets.ids import SeenIds, label
from jurat.errors import BadArgument, ConfigError
from jurat.results import NOT_YET, Verdict
from jurat.scorers import SCORERS, in_report_order
from jurat.scorers.custom import CONTROLS, Custom
from jurat.scorers.examining import LABELED, Examined, as_control
from jurat.scorers.policy import Policy
from jurat.scorers.results import DimensionResult, RowResult
from jurat.sdk import history, judges_record
from jurat.sdk.card import Scorecard, add_notes
from jurat.sdk.config import Config, as_config
from jurat.sdk.progress import Progress
from jurat.sdk.records import IN_MEMORY, Snapshot, scan_records
from jurat.sdk.validation import ValidationReport, Validator

if TYPE_CHECKING:
    from jurat.sdk.judging import Panel

_PENDING = Verdict("ERROR", NOT_YET)


def evaluate(
    records: Iterable[Mapping[str, Any]] | Any = None,
    dataset: str | Path | None = None,
    config: Config | Mapping[str, Any] | str | Path | None = None,
    judge: Any = None,
    judge_provider: str | None = None,
    judge_model: str | None = None,
    judge_panel: Sequence[str] | str | None = None,
    pass_k: int | None = None,
    thresholds: Mapping[str, float] | None = None,
    options: Mapping[str, Any] | None = None,
    validate: bool | None = None,
    strict: bool | None = None,
    purpose: str | None = None,
    required_dimensions: Sequence[str] | None = None,
    *,
    progress: bool = True,
) -> Scorecard:
    """Score `records` (any rows, or a DataFrame) or the file `dataset`. Arguments override the config.

    Every row is validated before any judge is called. An unusable dataset raises DatasetError.
    """
    if (records is None) == (dataset is None):
        raise BadArgument("Give either `records` or `dataset`, and not both.")
    try:
        settings = as_config(config).with_arguments(
            judge_provider, judge_model, judge_panel, pass_k, thresholds, validate, strict, purpose, required_dimensions
        )
        policy, panel = settings.policy(options), panel_for(judge, settings)
        record = judges_record.configured(settings)
    except ConfigError as error:
        raise BadArgument(str(error)) from None
    scoring, snapshot = _Scoring(policy, panel), Snapshot()
    report = ValidationReport(IN_MEMORY if dataset is None else str(dataset), policy.strict and policy.validate)
    validator = Validator(report, policy, SeenIds(on_disk=False))
    with ExitStack() as stack:
        bar = stack.enter_context(Progress("Scoring", length_hint(records) or None, progress))
        if dataset is None:
            rows = scan_records(records)
        else:
            file = stack.enter_context(datasets.opened(dataset))
            report.dataset_sha256 = datasets.digest(file)
            rows = datasets.scan(file, str(dataset))
        for batch in snapshot.batches(rows):
            for line, fields in batch:
                examined = validator.examine(line, fields)
                if examined and not validator.refused:
                    scoring.add(examined, len(report.rows))
            bar.at(len(report.rows))
    report.dataset_sha256 = report.dataset_sha256 or snapshot.sha256()
    if validator.refused:
        raise report.refusal()
    card = scoring.finish(judge or panel, progress)
    card.dataset, card.dataset_sha256, card.suite = report.dataset, report.dataset_sha256, snapshot.suite_sha256
    card.pass_k = settings.get("reliability.pass_k")
    card.judges_record = record.of(card.judge_model, card.judge_provider)
    history.compare_as_configured(card, settings)
    return card


def panel_for(judge: Any, settings: Config) -> "Panel | None":
    if judge is None and not settings.given("judge"):
        return None
    from jurat.sdk.judging import Panel, panel_of

    return panel_of(settings) if judge is None else Panel.of(judge)


class _Scoring:
    """Rules are applied as the rows come. Judges and users' scorers wait until every row has been validated."""

    def __init__(self, policy: Policy, panel: "Panel | None") -> None:
        self._policy = policy
        self._panel = panel
        self._rows: defaultdict[str, list[RowResult]] = defaultdict(list)
        self._questions = Counter[str]()
        self._for_judges: list[tuple[RowResult, dict[str, Any]]] = []
        self._for_scorers: defaultdict[Custom, list[tuple[RowResult, dict[str, Any]]]] = defaultdict(list)

    def add(self, examined: Examined, number: int) -> None:
        row, scorer, later = examined.row, examined.scorer, None
        assert scorer
        name, control = scorer.name, row.tags is not None and examined.is_control
        if asks := scorer.briefs and examined.has_question:
            self._questions[name] += 1
        if examined.state != LABELED or row.capture_error:
            verdict = examined.unscored()
        elif asks and self._panel:
            verdict, later = _PENDING, self._for_judges
        elif type(scorer) is Custom:
            verdict, later = _PENDING, self._for_scorers[scorer]
        else:
            verdict = examined.judge(examined.answer, self._policy)
        if control:
            name, verdict = CONTROLS, as_control(verdict)
        row_id, status = (row.id or "").strip() or f"row-{number}", verdict.status
        case, trace = label(row.case_id) if row.case_id else "", label(row.trace_id) if row.trace_id else ""
        result = RowResult(row_id, status == "PASS", verdict.detail, verdict.score, status, case or row_id, trace)
        result.tags, result.input, result.output, result.private = (
            row.tags,
            row.input,
            row.agent_output,
            verdict.private,
        )
        if row.cluster is not None:
            result.cluster = label(row.cluster) or None
        self._rows[name].append(result)
        if later is not None:
            later.append((result, examined.fields | {"id": row_id}))

    def finish(self, judge: Any, progress: bool) -> Scorecard:
        policy, panel = self._policy, self._panel
        controls = self._rows.pop(CONTROLS, [])
        results: dict[str, DimensionResult] = {}
        for name in in_report_order(self._rows):
            rows = self._rows[name]
            terms = SCORERS[name].dimension(policy, panel.model if panel else "", len(rows), self._questions[name])
            results[name] = DimensionResult.of(terms)
            results[name].rows = [] if terms.skip_reason else rows
        if panel and self._for_judges:
            self._hear(panel, progress)
        for scorer, waiting in self._for_scorers.items():
            _delegate(scorer, waiting, results[scorer.name], judge if hasattr(judge, "score_json") else panel, policy)
        for member in panel.judges if panel else ():
            member.rest()
        for result in results.values():
            add_notes(result)
        card = Scorecard(list(results.values()), controls=controls, validation=policy.validation)
        card.purpose = "self_test" if panel and panel.is_mock else policy.purpose
        card.judge_model, card.judge_provider = (panel.model, panel.provider) if panel else ("", "")
        card.required_dimensions = in_report_order({*results, *policy.required})
        card.input_rows = len(controls) + sum(map(len, self._rows.values()))
        card.policy_sha256 = policy.sha256({name: each.threshold for name, each in results.items()})
        return card

    def _hear(self, panel: "Panel", progress: bool) -> None:
        from jurat.sdk.hearings import hear

        with Progress("Judging", len(self._for_judges), progress) as bar:
            verdicts = hear([fields for _, fields in self._for_judges], self._policy, panel, bar.at)
        for (result, _), verdict in zip(self._for_judges, verdicts, strict=True):
            result.status, result.passed = verdict.status, verdict.status == "PASS"
            result.detail, result.raw_score, result.votes = verdict.detail, verdict.score, verdict.votes


def _delegate(
    scorer: Custom, waiting: list[tuple[RowResult, dict[str, Any]]], into: DimensionResult, judge: Any, policy: Policy
) -> None:
    given = scorer.score([fields for _, fields in waiting], judge, policy)
    into.skipped, into.skip_reason, into.notes = given.skipped, given.skip_reason, given.notes
    if given.skipped:
        into.rows = []
    for (result, _), found in zip(waiting, given.rows, strict=False):
        result.status, result.passed, result.detail = found.status, found.passed, found.detail
        result.raw_score, result.case_id = found.raw_score, found.case_id or result.case_id
        result.trace_id = found.trace_id or result.trace_id
