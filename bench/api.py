"""An enforced server with a version of many rows: starting it, reading it as it runs and after, and signing it."""

import argparse
import json
import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import jurat
from tests.support.processes import Site
from tests.support.services import Postgres, Redis

PASSWORD = "a password for the benchmark"
PIPELINE = {
    "project": "bench",
    "target": {"adapter": "recorded"},
    "suites": [{"id": "s", "dataset": "rows.jsonl", "checks": [{"uses": "contains", "with": {"value": "30 days"}}]}],
}


def timed(name, action, times=1):
    """Print the median and the 95th percentile, and give the last result."""
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        result = action()
        taken.append((time.perf_counter() - began) * 1000)
    taken.sort()
    p95 = f"   p95 {taken[int(times * 0.95)]:,.0f} ms" if times > 1 else ""
    print(f"  {name:44}{taken[times // 2]:10,.0f} ms{p95}", flush=True)
    return result


def read(client, run, rows, when):
    def page(**query):
        return lambda: client.call("GET", f"/runs/{run}/results", cursor=f"0-{chance.randrange(rows)}", **query)

    chance = random.Random(0)
    timed(f"summary, {when}", lambda: client.summary(run), 200)
    timed(f"a page of 100, {when}", page(), 200)
    timed(f"a page of 1,000, {when}", page(limit=1000), 100)
    for status in ("FAIL", "PASS"):
        timed(f"a page of 100 that {status}, {when}", page(status=status), 100)


def measure(site, rows, workers):
    with (site.folder / "rows.jsonl").open("w") as file:
        for number in range(rows):  # one in 5,000 passes, so that a filter has far to look
            answer = "It is 30 days." if number % 5000 == 0 else f"I cannot say, in case {number}."
            file.write(
                json.dumps({"input": f"How long do I have to return item {number}?", "agent_output": answer}) + "\n"
            )
    (site.folder / "jurat.yaml").write_text(json.dumps(PIPELINE))
    site.jurat("users", "--add", "ana", "--role", "reviewer")
    site.jurat("users", "--password", "ana", input=PASSWORD)
    with jurat.Client(site.serve(workers, enforced=True).url) as client:
        timed("log in", lambda: client.log_in("ana", PASSWORD))
        timed("import", lambda: client.import_pipeline(site.folder / "jurat.yaml"))
        timed("activate", lambda: client.activate(1))
        run = timed("start, the server's first", lambda: client.start(pipeline_version=1))["id"]
        read(client, run, max(1, rows // 100), "while it runs")
        for _ in range(3):
            client.cancel(timed("start another, while it runs", lambda: client.start(pipeline_name="bench"))["id"])
        client.wait(run)
        read(client, run, rows, "complete")
        timed("the report's page", lambda: client._http.get(f"{site.url}/reports/{run}").raise_for_status(), 20)
        timed("override by id", lambda: client.override(run, "pass", "why", id="0-1"), 5)
        timed("override by case", lambda: client.override(run, "pass", "why", case="row-3"))
        timed("approve and sign", lambda: client.approve(run, "why"))
        with (site.folder / "report.zip").open("wb") as file:
            timed("export the bundle", lambda: file.writelines(client.export(run, "bundle")))
    timed("jurat verify", lambda: site.jurat("verify", "report.zip"))
    peak = next(line for line in Path(f"/proc/{site.server.pid}/status").read_text().splitlines() if "VmHWM" in line)
    print(f"  the server's peak memory: {int(peak.split()[1]) // 1024} MB")


def deployments(parser):
    """A site of each kind that was asked for, with the options."""
    parser.add_argument("--only", choices=["embedded", "workers"])
    options = parser.parse_args()
    for kind in [options.only] if options.only else ["workers", "embedded"]:
        print(f"{options.rows:,}, on {'Postgres and two workers' if kind == 'workers' else 'SQLite, embedded'}")
        with ExitStack() as stack:
            folder, variables = stack.enter_context(tempfile.TemporaryDirectory()), {}
            if kind == "workers":
                variables["JURAT_DB_URL"] = stack.enter_context(Postgres()).new_database()
                variables["JURAT_BROKER_URL"] = stack.enter_context(Redis()).url
            yield stack.enter_context(Site(folder, **variables)), options


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    for site, options in deployments(parser):
        measure(site, options.rows, 2 if "JURAT_BROKER_URL" in site.env else 0)


if __name__ == "__main__":
    main()
