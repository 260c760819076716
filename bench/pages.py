"""Each page of a run of a million trials, with ten targets and with one."""

import argparse
import json
import random
import time

import httpx

import jurat
from bench.api import deployments, timed

CHECKS = [
    {"name": "window", "uses": "contains", "with": {"value": "30 days"}},
    {"name": "rare", "uses": "not_contains", "with": {"value": "never"}},
]
FILTERS = (
    "", "after={last}", "show=failed", "show=failed&dimension=rare", "show=errored", "show=split", "show=flipped",
    "show=changed", "show=overridden", "tag=t3", "tag=lone", "tag=t3&show=failed&dimension=rare&after={middle}",
)  # fmt: skip


def write(folder, rows, targets):
    chance, names = random.Random(0), [f"m{number}" for number in range(targets)]
    answers = ["It is 30 days from delivery.", "I cannot say.", "It is never.", None]
    with (folder / "rows.jsonl").open("w") as file:
        for number in range(rows):
            row = {"input": f"How long do I have to return item {number}?", "tags": [f"t{number % 20}"]}
            row["tags"] += ["lone"] * (number == rows - 5)
            file.write(
                json.dumps(row | {name: chance.choices(answers, [8000, 2000, 1, 1])[0] for name in names}) + "\n"
            )
    pipeline = {"project": f"of-{targets}", "targets": {name: {"adapter": "recorded", "field": name} for name in names}}
    pipeline |= {
        "suites": [{"id": "s", "dataset": "rows.jsonl", "checks": CHECKS}],
        "thresholds": {"window": 0.5, "rare": 0.5},
    }
    (folder / "jurat.yaml").write_text(json.dumps(pipeline))


def measure(site, client, http, rows, targets):
    def page(path, times=5):
        taken = []
        for _ in range(times):
            began = time.perf_counter()
            http.get(path).raise_for_status()
            taken.append((time.perf_counter() - began) * 1000)
        print(f"  {path:72} median {sorted(taken)[times // 2]:5.0f} ms, slowest {max(taken):5.0f}", flush=True)

    print(f" {rows:,} cases, {targets} targets")
    write(site.folder, rows, targets)
    timed("its baseline", lambda: client.run(site.folder / "jurat.yaml"))
    run = client.start(site.folder / "jurat.yaml")["id"]
    time.sleep(10)
    page(f"/runs/{run}")
    page(f"/runs/{run}/cases?show=failed")
    client.wait(run)
    for path in (
        "/",
        "/runs",
        f"/project?project=of-{targets}",
        f"/runs/{run}",
        f"/reports/{run}",
        f"/runs/{run}/compare",
    ):
        page(path)
    for query in FILTERS:
        page(f"/runs/{run}/cases?{query.format(last=rows - 30, middle=rows // 2)}")
    page(f"/runs/{run}/trial?id=0-{rows // 2}&show=changed&tag=t3")
    ruling = {"verdict": "pass", "reason": "why", "by": "ana"}
    timed("an override", lambda: http.post(f"/reports/{run}/override?id=0-1", data=ruling), 5)
    page(f"/reports/{run}")
    if targets > 1:
        page(f"/reports/{run}/standings")
        page(f"/runs/{run}/difference?a=m0&b=m1")
    page(f"/runs/{run}/cases?q=item+{rows - 9}", 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="trials")
    for site, options in deployments(parser):
        site.serve(2 if "JURAT_BROKER_URL" in site.env else 0)
        with jurat.Client(site.url) as client, httpx.Client(base_url=site.url, timeout=60) as http:
            for targets in (10, 1):
                measure(site, client, http, options.rows // targets, targets)


if __name__ == "__main__":
    main()
