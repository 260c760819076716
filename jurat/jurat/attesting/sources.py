"""What an agent card is drawn from: a scorecard or a signed report, checked against its signature."""

from collections import defaultdict
from hashlib import sha256
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from msgspec import Struct, ValidationError, convert

from jurat import bundles, signing
from jurat.errors import InputError, suggest
from jurat.scorecard import Decision, Purpose
from jurat.scorers.base import NINE

# The pipeline's checks that measure what one of the nine does.
_ALIKE = {"pii_absent": "pii", "faithfulness": "grounding", "cost_bound": "cost", "latency_bound": "latency"}


class Figures(Struct):
    name: str
    mode: str
    threshold: float
    sample_size: int
    passes: int
    score: float | None
    ci_95: tuple[float, float]
    passed: bool | None
    evaluation_errors: int = 0
    required: bool = True
    skipped: bool = False
    skip_reason: str = ""
    advisory: bool = False
    repeated: bool = False
    warning: str = ""


class Evidence(Struct):
    decision: Decision
    purpose: Purpose
    dimensions: list[Figures]
    dataset: str = ""
    dataset_sha256: str = ""
    required_dimensions: list[str] = []
    judge_provider: str | None = None
    calibration: list[dict[str, Any]] = []
    reliability: list[dict[str, Any]] = []
    sample: dict[str, int] | None = None
    target: str | None = None
    counts_as: dict[str, str | None] = {}  # for checks that a pipeline names in its own way
    review: dict[str, Any] | None = None
    remarks: list[str] = []


class Source(NamedTuple):
    evidence: Evidence
    sha256: str
    signature: dict[str, Any] | None
    is_pinned: bool


def of_a_scorecard(path: Path, signature: Path | None, pinned: list[bytes] | None = None) -> Source:
    """Raises NotVerified if there is a signature, or must be one, and it does not hold."""
    if signature or pinned:
        document, envelope = bundles.verify_scorecard(path, signature, pinned)
    else:
        document, envelope = signing.load(path, InputError), None
    try:
        evidence = convert(_of_a_card(document), Evidence)
    except ValidationError as error:
        raise InputError(f"{path} is not a scorecard ({error}). Give scorecard.json, or a report's bundle.") from None
    return Source(evidence, sha256(signing.canonical(document)).hexdigest(), envelope, bool(pinned))


def of_a_bundle(path: Path, target: str | None, pinned: list[bytes] | None = None) -> Source:
    record, envelope = bundles.verify(path, pinned)
    try:
        evidence = convert(_of_a_report(record, path, target), Evidence)
    except (LookupError, TypeError, AttributeError, ValidationError) as error:
        raise InputError(f"{path} is signed, but is not a report that this Jurat knows ({error}).") from None
    return Source(evidence, envelope["content_sha256"], envelope, bool(pinned))


def _of_a_card(document: dict[str, Any]) -> dict[str, Any]:
    found = {key: value for key, value in document.items() if key not in ("review", "remarks", "counts_as", "target")}
    if isinstance(coverage := document.get("coverage"), dict) and "interactions" in coverage:
        from jurat.traces.coverage import remarks

        found["remarks"] = list(remarks({key: each for key, each in coverage.items() if not key.endswith("_rows")}))
    return found


def _of_a_report(record: dict[str, Any], path: Path, target: str | None) -> dict[str, Any]:
    summary = record["summary"]
    cards = summary["targets"]
    if summary["pairwise"]:
        raise InputError(f"{path} ranks answers, and has no scorecard. Give the bundle of the run that it ranks.")
    if target is None and len(cards) == 1:
        [target] = cards
    if target is None or target not in cards:
        raise InputError(f"A card is of one target. Name it with --target. {suggest(target or '', cards)}")
    card, rows = cards[target], summary["rows"] or {}
    review = {key: record[key] for key in ("report_id", "verdict", "by", "at", "reason", "identified_by")}
    return dict(card) | {
        "purpose": summary["purpose"],
        "dataset": rows.get("dataset") or ", ".join(record["datasets"]) or "inline cases",
        "dataset_sha256": rows.get("dataset_sha256", ""),
        "required_dimensions": [each["name"] for each in card["dimensions"] if each["required"]],
        "judge_provider": "mock" if record["self_test"] else "",
        "sample": record["sample"],
        "target": target,
        "counts_as": _counts_as(bundles.pipeline(path)),
        "review": review | {"covers_target": target in record["covers"]},
        "remarks": bundles.described(record),
    }


def _counts_as(pipeline: dict[str, Any]) -> dict[str, str | None]:
    """What each check measures, by what it uses: a name proves nothing. None stands for none of the nine."""
    kinds = defaultdict[str, set[str | None]](set)
    for suite in pipeline["suites"]:
        for check in (each for owner in (suite, *suite.get("cases", ())) for each in owner.get("checks", ())):
            uses = check.get("uses") or ""
            stem = PureWindowsPath(uses or str(check.get("rubric"))).stem
            name = check.get("name") or stem + ("" if check.get("required", True) else "_optional")
            if check.get("negate") or check.get("on", "answer") not in ("answer", "last_reply"):
                kinds[name].add(None)
            else:
                kinds[name].add(uses if uses in NINE else _ALIKE.get(uses))
    return {name: found.pop() if len(found) == 1 else None for name, found in kinds.items()}
