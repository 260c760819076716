"""A scorecard in words, for the terminal and for Markdown alike."""

from math import floor, log10
from typing import Any

HEADINGS = ("Dimension", "Score", "95% interval", "Passed", "Unscored", "Needs", "Result")
_RESULTS = {True: "pass", False: "fail", None: "undecided"}


def percent(rate: float) -> str:
    return f"{rate:.1%}"


def cells(dimension: dict[str, Any]) -> tuple[str, ...]:
    """One dimension, under HEADINGS."""
    passes, size = dimension["passes"], dimension["sample_size"]
    score = interval = "-"
    if size:
        # One failure in thousands must not round to a perfect score, nor one pass to none.
        score = percent(passes / size if passes in (0, size) else min(max(passes / size, 0.001), 0.999))
        interval = " to ".join(map(percent, dimension["ci_95"]))
    result = "skipped" if dimension["skipped"] else _RESULTS[dimension["passed"]]
    return (
        dimension["name"],
        score,
        interval,
        f"{passes:,}/{size:,}",
        f"{dimension['evaluation_errors']:,}",
        f"{dimension['threshold'] * 100:.6g}%",
        result if dimension["required"] else f"{result} (optional)",
    )


USE_HEADINGS = ("Target", "Calls", "p50", "p95", "Tokens in", "Tokens out", "Target cost", "Judges' cost", "Served by")


def dollars(usd: float | None) -> str:
    return (
        "unknown"
        if usd is None
        else f"${usd:,.2f}"
        if usd >= 1 or not usd
        else f"${usd:.{max(4, 1 - floor(log10(usd)))}f}"
    )


def use(summary: dict[str, Any]) -> list[tuple[str, ...]]:
    """What each target took, under USE_HEADINGS. It is empty if no call was made."""
    rows = []
    for name, card in summary["targets"].items():
        target, judges = card["spend"]["target"], card["spend"]["judges"]
        calls, hits = (target[key] + judges[key] for key in ("calls", "cache_hits"))
        latency = [f"{card['latency_ms'][key]:,.0f} ms" if card["latency_ms"] else "-" for key in ("p50", "p95")]
        tokens = ["unknown"] * 2
        if target["input_tokens"] is not None:
            sent = target["input_tokens"] + target["cache_read_tokens"] + target["cache_write_tokens"]
            tokens = [f"{sent:,}", f"{target['output_tokens']:,}"]
        costs = [dollars(each["usd"]) if each["calls"] or each["cache_hits"] else "-" for each in (target, judges)]
        if calls or hits:
            made = f"{calls:,}" + (f" + {hits:,} cached" if hits else "")
            rows.append((name, made, *latency, *tokens, *costs, ", ".join(card["models"]) or "-"))
    return rows


def headline(summary: dict[str, Any]) -> str:
    done, total = summary["progress"]["done"], summary["progress"]["total"]
    state = "stopped by an error" if summary["state"] == "error" else summary["state"]
    return f"Run {summary['id']} of {summary['project']} is {state}: {done:,} of {total:,} trials done."


def remarks(summary: dict[str, Any]) -> list[str]:
    """What a reader must know beside the figures."""
    said = [*(summary["reason"] or "").splitlines(), *summary["halted"], *(summary["waiting"] or "").splitlines()]
    if sample := summary["sample"]:
        said.append("This is a sample of {cases:,} of the {of:,} cases (seed {seed}).".format(**sample))
    if summary["rescore_of"]:
        said.append(f"The answers are those of run {summary['rescore_of']}.")
    if summary["self_test"]:
        said.append("A mock took part, so this run is evidence of nothing.")
    for target, card in summary["targets"].items():
        odd = [f"{count:,} {outcome}" for outcome, count in card["answers"].items() if count]
        said += [f"Answers from {target}: {', '.join(odd)}."] if odd else []
        said += [dimension["notes"] for dimension in card["dimensions"] if dimension["notes"]]
    return list(dict.fromkeys(said))
