"""Rows that name their own dimension."""

import json
from pathlib import Path

import jurat

CASES = Path(__file__).parents[1] / "cases"
ROWS = [json.loads(line) for line in (CASES / "scorecard_rows.jsonl").read_text().splitlines()]
EXPECTED = json.loads((CASES / "scorecard_expected.json").read_text())
CLEAN = {"id": "clean", "dimension": "pii", "agent_output": "Your parcel is on its way."}
GROUNDED = {"id": "g", "dimension": "grounding", "context": "Returns take 30 days.", "agent_output": "30 days."}


def score(*rows, **options):
    """Rows without an id are numbered."""
    numbered = [{"id": f"r{number}"} | row for number, row in enumerate(rows, 1)]
    return jurat.evaluate(numbered, **{"config": {}} | options)


def only_row(card):
    [dimension] = card.dimensions
    [row] = dimension.rows
    return row


def verdicts(card):
    return {row.row_id: row.passed for each in card.dimensions for row in each.rows if row.status in ("PASS", "FAIL")}


def tasks(*outcomes, **fields):
    """Rows of task_completion that pass or fail as told."""
    key = {"dimension": "task_completion", "must_include": ["done"]} | fields
    return [key | {"id": f"t{n}", "agent_output": "done" if good else "no"} for n, good in enumerate(outcomes, 1)]


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def mixed(count):
    """Distinct rows in the mix of the labelled ones, each with the verdict of the one that it was made from."""
    lines = [json.dumps(row) for row in ROWS]
    for number in range(count):
        row = json.loads(lines[number % len(lines)])
        row["id"] += f"/{number}"
        mark = "".join(chr(ord("g") + int(digit)) for digit in str(number))
        row["input"] = f"Request {mark}"
        if "agent_output" in row:
            row["agent_output"] += f" Reference {mark}."
        yield row
