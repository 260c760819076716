"""A run's review in words: where it stands, the overrides, and the audit trail."""

from collections.abc import Sequence
from typing import Any

from jurat.errors import clip, counted

Figures = dict[str, Any]
VERDICTS = {"pass": "Approved", "fail": "Rejected", "withdrawn": "Approval withdrawn"}
_MOST_ROWS = 100
_QUEUEING = ("report.sent_back", "run.complete")


def moment(timestamp: str) -> str:
    return f"{timestamp[:16].replace('T', ' ')} UTC"


def standing(summary: Figures) -> list[str]:
    """What people have made of it. It is empty if it has no report."""
    if not (review := summary.get("review")):
        return []
    if review["state"] == "done":
        word, some = VERDICTS[review["verdict"]], review["covers"]
        scope = "" if len(some) == len(summary["targets"]) else f", for {clip(', '.join(some), 300)} only"
        reason = f" Reason: {clip(review['reason'], 600)}" if review["reason"] else ""
        said = [f"{word} by {review['by']} at {moment(review['at'])}{scope}.{reason}"]
    elif review["state"] == "ready_for_review":
        said = [f"Report {summary['id']} awaits review{f' by {who}' if (who := review['assignee']) else ''}."]
    else:
        said = [f"Report {summary['id']} is pending: it is not in the review queue."]
        for entry in [each for each in review.get("audit", ()) if each["action"] in _QUEUEING][-1:]:
            if entry["action"] == "report.sent_back":
                said.append(f"{_who(entry)} sent it back: {clip(entry['detail']['reason'], 600)}")
    if count := review["override_count"]:
        also = " too" * (review["machine"]["decision"] == summary["decision"])
        said.append(
            f"Reviewers overrode {counted(count, 'result')}. "
            f"Without that, the decision is {review['machine']['decision']}{also}."
        )
    return said


def terms(summary: Figures) -> list[str]:
    """What was run, where that is not simply a pipeline file as it stands."""
    replaced, said = summary.get("replaced") or {"targets": [], "datasets": {}}, []
    if erased := summary.get("erased"):
        said.append(
            f"Its inputs, answers and reasons were erased at {moment(erased['at'])}. Its figures are as they were."
        )
    if summary.get("pipeline_version"):
        said.append(f"It ran version {summary['pipeline_version']}, of {summary['pipeline_name']}.")
    if replaced["targets"]:
        said.append(f"Targets given for this run, in place of the pipeline's: {clip(', '.join(replaced['targets']))}.")
    for path, count in replaced["datasets"].items():
        own = f", which has {count['of']:,}" if count["of"] else ""
        said.append(f"Other rows were given for this run: {count['rows']:,} in place of {path}{own}.")
    if labels := summary.get("labels"):
        said.append(f"Labels: {', '.join(f'{name}={value}' for name, value in labels.items())}.")
    return said


def tables(summary: Figures) -> list[tuple[str, tuple[str, ...], Sequence[tuple[str, ...]]]]:
    review = summary.get("review") or {}
    overrides = [
        (
            f"{each['target']}: {clip(each['case'], 80)}",
            each["dimension"],
            each["machine"],
            each["status"],
            each["by"],
            clip(each["reason"], 300),
        )
        for each in review.get("overrides", ())
    ]
    trail = [audit_row(each) for each in review.get("audit", ())]
    return [
        (
            _titled("Overrides", review.get("override_count", 0)),
            ("Trial", "Dimension", "Machine", "Now", "By", "Reason"),
            overrides[-_MOST_ROWS:],
        ),
        (_titled("Audit trail", len(trail)), AUDIT_HEADINGS, trail[-_MOST_ROWS:]),
    ]


AUDIT_HEADINGS = ("When", "Who", "What", "Detail")


def audit_row(entry: Figures) -> tuple[str, ...]:
    detail = {key: value for key, value in entry["detail"].items() if value not in (None, "", [])}
    shown = (
        f"{key}: {_plain(detail[key])}" for key in sorted(detail, key="reason".__eq__) if key not in ("from", "to")
    )
    action = entry["action"].removeprefix("report.").replace("_", " ").replace(".", " ")
    return moment(entry["at"]), _who(entry), action, clip("; ".join(shown), 400)


def _who(entry: Figures) -> str:
    return str(entry["actor"] or ("(no name given)" if entry["proof"] == "assertion" else f"({entry['proof']})"))


def _plain(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _titled(title: str, count: int) -> str:
    return title if count <= _MOST_ROWS else f"{title}: the last {_MOST_ROWS}"
