"""What a webhook says. It holds decisions and links, and never a case or an answer."""

from collections.abc import Mapping
from html import escape
from itertools import islice
from typing import Any

from jurat.errors import clip

_MOST_TARGETS = 40  # which keeps a body under 20 kB
_HEADLINES = {
    "run.complete": "Run {run_id} of {project} is complete",
    "run.paused": "Run {run_id} of {project} is paused",
    "run.cancelled": "Run {run_id} of {project} was cancelled",
    "run.error": "Run {run_id} of {project} was stopped by an error",
    "report.ready_for_review": "Report {run_id} of {project} is ready for review",
    "report.assigned": "Report {run_id} of {project} is assigned to {assignee}",
    "report.sent_back": "{actor} sent back report {run_id} of {project}",
    "report.approved": "{actor} approved report {run_id} of {project}",
    "report.rejected": "{actor} rejected report {run_id} of {project}",
    "report.withdrawn": "{actor} withdrew the approval of report {run_id} of {project}",
}
_COPIED = (
    "report_id", "project", "pipeline_name", "pipeline_version", "state", "decision", "labels", "progress", "cost_usd",
    "trigger", "triggered_by", "sample", "self_test",
)  # fmt: skip


def standard(
    event: str, summary: Mapping[str, Any], actor: str | None, reason: str | None, at: str, base_url: str
) -> dict[str, Any]:
    run_id, review = summary["id"], summary["review"] or {}
    links = {"run": f"{base_url}/api/v1/runs/{run_id}", "results": f"{base_url}/api/v1/runs/{run_id}/results"}
    data = {"run_id": run_id} | {key: summary[key] for key in _COPIED}
    data |= {
        "targets": {name: card["decision"] for name, card in islice(summary["targets"].items(), _MOST_TARGETS)},
        "report_state": review.get("state"),
        "assignee": review.get("assignee"),
        "verdict": review.get("verdict"),
        "covers": (review.get("covers") or [])[:_MOST_TARGETS] or None,
        "actor": actor,
        "reason": reason and clip(reason, 1000),
        "links": links | {"report": f"{base_url}/reports/{run_id}" if review else None},
    }
    return {"type": event, "timestamp": at, "data": data}


def for_slack(message: Mapping[str, Any]) -> dict[str, Any]:
    """Users' text goes in a plain-text block, where it cannot mention, link or format."""
    data, links = message["data"], message["data"]["links"]
    headline = _HEADLINES[message["type"]].format(**data | {"assignee": data["assignee"] or "no one"})
    facts = [
        f"Decision: {data['decision']}" + " (a sample)" * bool(data["sample"]),
        data["reason"],
        ", ".join(f"{name}={value}" for name, value in data["labels"].items()),
    ]
    text = escape(clip("\n".join(filter(None, [f"{headline}.", *facts])), 550), quote=False)
    link = f"<{escape(links['report'] or links['run'], quote=False)}|Open it in Jurat>"
    blocks = [{"type": "plain_text", "text": text, "emoji": False}, {"type": "mrkdwn", "text": link}]
    return {"text": text, "mrkdwn": False, "blocks": [{"type": "section", "text": each} for each in blocks]}
