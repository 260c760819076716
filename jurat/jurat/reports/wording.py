"""A scorecard in words, for the terminal and for Markdown alike."""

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


def headline(summary: dict[str, Any]) -> str:
    done, total = summary["progress"]["done"], summary["progress"]["total"]
    state = "stopped by an error" if summary["state"] == "error" else summary["state"]
    return f"Run {summary['id']} of {summary['project']} is {state}: {done:,} of {total:,} trials done."


def remarks(summary: dict[str, Any]) -> list[str]:
    """What a reader must know beside the figures."""
    said = [*(summary["reason"] or "").splitlines(), *summary["halted"], *(summary["waiting"] or "").splitlines()]
    for target, card in summary["targets"].items():
        odd = [f"{count:,} {outcome}" for outcome, count in card["answers"].items() if count]
        said += [f"Answers from {target}: {', '.join(odd)}."] if odd else []
        said += [dimension["notes"] for dimension in card["dimensions"] if dimension["notes"]]
    return list(dict.fromkeys(said))
