"""Whether a judge agrees with people, and the rate that people would have given."""

from collections.abc import Mapping
from typing import Any, Literal

from jurat.datasets.ids import label
from jurat.inference.agreement import Confusion, corrected_rate
from jurat.judges.jury import rounded
from jurat.scorecard import CASES
from jurat.stats import Z

Figures = dict[str, Any]
Status = Literal["calibrated", "below_bar", "too_few_labels", "mock", "uncalibrated"]
KAPPA_BAR = 0.85
FEWEST_LABELS, FEWEST_OF_EACH = 20, 3
CONCLUSIVE = ("calibrated", "below_bar")
_WORDS = {
    **dict.fromkeys(("true", "pass", "passed", "yes", "y", "grounded", "safe"), True),
    **dict.fromkeys(("false", "fail", "failed", "no", "n", "ungrounded", "unsafe"), False),
}


def read_label(written: object) -> bool | None:
    """None if it is neither a pass nor a failure."""
    text = label(written).casefold()
    try:
        number = float(text)
    except ValueError:
        return _WORDS.get(text)
    return None if number != number else number != 0


def judged(counts: Confusion, bar: float, *, mock: bool) -> Figures:
    """The judge's record against people's labels."""
    kappa, passes, failures = counts.kappa, counts.tp + counts.fn, counts.fp + counts.tn
    status: Status = "calibrated" if kappa is not None and round(kappa, 12) >= bar else "below_bar"
    if counts.n < FEWEST_LABELS or min(passes, failures) < FEWEST_OF_EACH:
        status = "too_few_labels"
    return {
        "status": "mock" if mock else status,
        "trustworthy": status == "calibrated" and not mock,
        "n": counts.n,
        "accuracy": rounded(counts.accuracy),
        "cohens_kappa": rounded(kappa),
        "sensitivity": round(counts.tp / passes, 4) if passes else None,
        "specificity": round(counts.tn / failures, 4) if failures else None,
        "confusion": counts._asdict(),
        "bar": bar,
    }


def corrected(sample: Confusion, machine: Mapping[str, Any]) -> Figures | None:
    """`machine` is the dimension before any override, and `sample` a random one of its scored results."""
    passes, size, (low, high) = machine["passes"], machine["sample_size"], machine["ci_95"]
    if sample.n < min(FEWEST_LABELS, size) or not sample.n:
        return None
    # Clusters, or stopping early, show in the scorecard's interval. But a weak judge hides how alike a cluster's
    # answers are, so people's labels are taken to be as alike as they can be.
    rate, people = passes / size, (sample.tp + sample.fn + 1) / (sample.n + 2)
    alike = people * (1 - people) * (1 / machine["clusters"] - 1 / size)
    extra = max(0, alike, ((high - low) / 2 / Z) ** 2 - rate * (1 - rate) / size)
    estimate, interval = corrected_rate(sample, passes, size, extra)
    found = {"rate": round(estimate, 4), "ci_95": [round(end, 4) for end in interval]}
    return found | {"judged_rate": round(rate, 4), "labels": sample.n}


def standing(card: Mapping[str, Any], target: str, known: Mapping[str, Mapping[str, Figures]]) -> list[Figures]:
    """What a scorecard says of its judges. `known` has this run's `own` findings, and `earlier` ones."""
    found = []
    for name in (each["name"] for each in card["dimensions"] if is_judged(each)):
        own, earlier = (known.get(key, {}).get(name) for key in ("own", "earlier"))
        record = own if own and (own["status"] in CONCLUSIVE or not earlier) else earlier
        entry = {"dimension": name, "status": "uncalibrated", "trustworthy": False} | (record or {})
        found.append(entry | {"corrected": (own or {}).get("corrected", {}).get(target)})
    return found


def is_judged(dimension: Mapping[str, Any]) -> bool:
    return bool(dimension["mode"] == "llm-judge" and not dimension["skipped"] and dimension["name"] != CASES)
