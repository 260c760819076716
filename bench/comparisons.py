"""Comparing ten targets: by command and over HTTP, on rates and mean scores, with and without clusters."""

import argparse
import json
import random
from functools import partial

import jurat
from bench.api import deployments, timed

TARGETS = [f"m{number}" for number in range(10)]
CHECKS = [
    {"name": "correct", "uses": "contains", "with": {"value": "30 days"}},
    {"uses": "latency", "with": {"latency_budget_ms": 900}},
]


def write(folder, rows, clustered):
    chance = random.Random(0)
    with (folder / "rows.jsonl").open("w") as file:
        for number in range(rows):
            row = {"input": f"How long do I have to return item {number}?"} | (
                {"cluster": number // 5} if clustered else {}
            )
            for place, name in enumerate(TARGETS):
                said = "It is 30 days." if chance.random() < 0.7 + place / 500 else "I cannot say."
                row[name] = {"text": said if chance.random() > 0.001 else None, "latency_ms": chance.randrange(1000)}
            file.write(json.dumps(row) + "\n")
    targets = {name: {"adapter": "recorded", "field": f"{name}.text"} for name in TARGETS}
    suites = [{"id": "s", "dataset": "rows.jsonl", "checks": CHECKS}]
    (folder / "jurat.yaml").write_text(json.dumps({"project": "bench", "targets": targets, "suites": suites}))


def measure(site, client, rows, clustered):
    print(f" {'clusters of five' if clustered else 'independent cases'}")
    write(site.folder, rows, clustered)
    run = timed("the run", lambda: client.run(site.folder / "jurat.yaml"))["id"]
    # Naming the targets keeps the stored leaderboard from being used.
    timed("jurat compare, all ten", lambda: site.jurat("compare", run, "--target", "m*"), 3)
    timed("the same over HTTP", lambda: client.leaderboard(run, "m*"), 3)
    timed("the stored one over HTTP", lambda: client.leaderboard(run), 3)
    timed("jurat compare, two", lambda: site.jurat("compare", run, "m1", "m9"), 3)
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    for site, options in deployments(parser):
        site.serve(2 if "JURAT_BROKER_URL" in site.env else 0)
        with jurat.Client(site.env.pop("JURAT_SERVER")) as client:
            first, second = (measure(site, client, options.rows, clustered) for clustered in (False, True))
        timed("jurat compare, across the runs", partial(site.jurat, "compare", second, "m1", "--against", first), 3)


if __name__ == "__main__":
    main()
