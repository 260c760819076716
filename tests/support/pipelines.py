"""Small pipelines and datasets for tests."""

import json
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"
GSM8K = SHARED / "data/gsm8k"
needs_gsm8k = pytest.mark.skipif(not GSM8K.exists(), reason="the public GSM8K data is not beside the checkout")

HAS_WINDOW = {"name": "window", "uses": "contains", "with": {"value": "30 days"}}
HELPFUL = {"name": "helpful", "rubric": "The answer is helpful."}


def write_pipeline(folder, target, checks=(HAS_WINDOW,), rows=4, suite=None, **top):
    """jurat.yaml and rows.jsonl. `rows` is a count or the rows; `target` may be None beside `targets`."""
    if isinstance(rows, int):
        rows = [{"input": f"question {number}"} for number in range(1, rows + 1)]
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    suites = [{"id": "s", "dataset": "rows.jsonl", "checks": list(checks)} | (suite or {})]
    pipeline = {"project": "p", **({"target": target} if target else {}), "suites": suites} | top
    (folder / "jurat.yaml").write_text(json.dumps(pipeline, indent=1, ensure_ascii=False))
    return folder / "jurat.yaml"


def dimension(summary, name, target=None):
    card = summary["targets"][target or next(iter(summary["targets"]))]
    return next(each for each in card["dimensions"] if each["name"] == name)


def counts(summary, name, target=None):
    """Passed, failed and unscored."""
    found = dimension(summary, name, target)
    return found["passes"], found["sample_size"] - found["passes"], found["evaluation_errors"]


def needs_data(name):
    return pytest.mark.skipif(
        not (SHARED / "data" / name).exists(), reason=f"the public {name} data is not beside the checkout"
    )


SAYS_YES = {"name": "ok", "uses": "contains", "with": {"value": "yes"}}


def write_results(folder, results, fields=None, checks=(SAYS_YES,), **top):
    """Recorded targets, from a string for each: P passes, F fails and E has no answer. `fields` gives a row more."""
    said = {"P": "yes", "F": "no", "E": None}
    rows = [
        {
            "input": f"q{n}",
            **{name: said[mark] for name, mark in zip(results, marks, strict=True)},
            **(fields(n) if fields else {}),
        }
        for n, marks in enumerate(zip(*results.values(), strict=True))
    ]
    targets = {name: {"adapter": "recorded", "field": name} for name in results}
    return write_pipeline(folder, None, checks, rows, targets=targets, **top)
