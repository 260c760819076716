"""A trial as the API and the JSON exports give it."""

from collections.abc import Callable, Iterator
from typing import Any

from jurat.conversing import in_order
from jurat.cost.meter import total_usd
from jurat.jsonio import as_text
from jurat.results import Answer, Trial

Summary = dict[str, Any]
# Gives a target's trials: all of them, or those with one status.
Trials = Callable[[str, str | None], Iterator[Trial]]
Writer = Callable[[Summary, Trials], Iterator[str | bytes]]


def record(trial: Trial) -> dict[str, Any]:
    answer = trial.answer or Answer()
    rare = {"transcript": in_order(trial.input, answer), "erased_sha256": trial.erased_sha256}
    return {
        "id": trial.id,
        "target": trial.target,
        "suite": trial.suite,
        "case": trial.case,
        "trial": trial.trial,
        "case_id": trial.case_id,
        "cluster": trial.cluster,
        "trace_id": trial.trace_id,
        "status": trial.status,
        "tags": trial.tags or [],
        "requirements": trial.requirements or [],
        "input": trial.input,
        "output": answer.text,
        "outcome": answer.outcome,
        "error": answer.error,
        "reasoning": answer.reasoning,
        "tool_calls": answer.tool_calls or None,
        "model": answer.model,
        "latency_ms": answer.latency_ms,
        "first_token_ms": answer.first_token_ms,
        "usage": answer.usage,
        "context": answer.context,
        "cached": answer.cached,
        "cost_usd": total_usd([trial.target_spend, trial.judge_spend]),
        "target_cost_usd": total_usd([trial.target_spend]),
        "judge_cost_usd": total_usd([trial.judge_spend]),
        "checks": trial.checks,
    } | {key: value for key, value in rare.items() if value}


def _lines(summary: Summary, trials: Trials) -> Iterator[str]:
    for target in summary["targets"]:
        for trial in trials(target, None):
            line = as_text(record(trial))
            # JSON allows these unescaped, but many readers of JSONL take them for the end of a line.
            yield (
                line
                if line.isascii()
                else line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
            )


def as_jsonl(summary: Summary, trials: Trials) -> Iterator[str]:
    return (line + "\n" for line in _lines(summary, trials))


def as_json(summary: Summary, trials: Trials) -> Iterator[str]:
    yield as_text(summary).removesuffix("}") + ',"results":['
    for index, line in enumerate(_lines(summary, trials)):
        yield f"{',' if index else ''}\n{line}"
    yield "\n]}\n"
