"""A million trials, small runs beside and among them, and how the rate grows with the workers."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import psycopg

import jurat
from jurat.spec import yamlfile
from tests.support.pipelines import write_pipeline
from tests.support.processes import BenchEndpoint, Site
from tests.support.services import Postgres, Redis, until

TARGETS, USUAL, SMALL_RUNS = 10, 20_000, 200
SLOW_CALL, AT_ONCE, ROUNDS = 1.0, 32, 25


@contextmanager
def deployment(latency):
    with ExitStack() as stack:
        postgres, redis, endpoint = map(stack.enter_context, (Postgres(), Redis(), BenchEndpoint("--latency", latency)))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        site = stack.enter_context(Site(folder, JURAT_DB_URL=postgres.new_database(), JURAT_BROKER_URL=redis.url))
        yield site, endpoint, {"Postgres": postgres.pid, "Redis": redis.pid}


def cpu_seconds(pid):
    """With its children, living and dead."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def peaks(site):
    found = [
        re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{p.pid}/status").read_text()) for p in (site.server, *site.workers)
    ]
    return "server {} MB, workers {} and {} MB".format(*(int(each[1]) // 1024 for each in found))


def workload(site, endpoint, cases, targets):
    folder = Path(tempfile.mkdtemp(dir=site.folder))
    endpoint.write_workload(folder, cases)
    pipeline = yamlfile.parse((folder / "jurat.yaml").read_text(), "panel").value
    pipeline["targets"] = {f"m{n}": pipeline["targets"]["target"] | {"model": f"m{n}"} for n in range(targets)}
    (folder / "jurat.yaml").write_text(json.dumps(pipeline))
    return folder / "jurat.yaml"


def finish(client, pipeline):
    began, summary = time.perf_counter(), client.run(pipeline)
    assert summary["decision"] == "PASS", summary["reason"]
    return time.perf_counter() - began, summary["id"]


def million(trials):
    with (
        deployment(0.05) as (site, endpoint, stores),
        jurat.Client(site.serve(2).url) as client,
        ThreadPoolExecutor(SMALL_RUNS) as threads,
    ):

        def stored():
            with psycopg.connect(site.env["JURAT_DB_URL"]) as db:
                return db.execute("SELECT pg_database_size(current_database())").fetchone()[0]

        sizes = (20, 1), (USUAL // TARGETS, TARGETS), (trials // TARGETS, TARGETS)
        small, usual, large = (workload(site, endpoint, *each) for each in sizes)
        finish(client, small)
        rate = median(rates := [USUAL / finish(client, usual)[0] for _ in range(3)])
        print(f"{USUAL:,} trials: {rate:,.0f} a second; {peaks(site)}", flush=True)
        before, used, waits = stored(), {name: cpu_seconds(pid) for name, pid in stores.items()}, []
        going = threads.submit(finish, client, large)
        while not wait([going], trials / rate / 60).done:
            waits.append(finish(client, small)[0])
            if len(waits) % 10 == 0:
                print(f"  after {client.summary(5)['progress']['done']:,}: {peaks(site)}", flush=True)
        seconds, run_id = going.result()
        print(f"{trials:,} trials: {trials / seconds:,.0f} a second; {peaks(site)}")
        print(f"20 rows meanwhile, {len(waits)} times: {median(waits):.1f} s, at worst {max(waits):.1f}")
        print(f"Stored: {(stored() - before) / trials:,.0f} bytes a trial")
        for name, pid in stores.items():
            print(
                f"{name}: {(cpu_seconds(pid) - used[name]) / trials * 1e6:.0f} microseconds of CPU a trial", flush=True
            )
        # Before and after, since a shared machine's speed drifts.
        rate = median(rates := rates + [USUAL / finish(client, usual)[0] for _ in range(3)])
        print(f"That is {trials / seconds / rate:.0%} of the median of {[round(each) for each in rates]} a second")
        began, export = time.perf_counter(), site.spawn("export", run_id)
        lines = int(subprocess.check_output(["wc", "-l"], stdin=export.stdout))
        own = os.wait4(export.pid, 0)[2].ru_maxrss // 1024
        print(
            f"Export: {lines:,} lines in {time.perf_counter() - began:.0f} s; command {own} MB, {peaks(site)}",
            flush=True,
        )
        waits = [seconds for seconds, _ in threads.map(finish, [client] * SMALL_RUNS, [small] * SMALL_RUNS)]
        print(f"{SMALL_RUNS} runs of 20 rows at once: all passed, the last after {max(waits):.1f} s; {peaks(site)}")


def workers():
    with deployment(SLOW_CALL) as (site, endpoint, _), jurat.Client(site.serve().url) as client:
        target = {"adapter": "openai_compat", "model": "m", "endpoint": f"http://127.0.0.1:{endpoint.port}/v1"}
        rates = []
        for count in (1, 2, 4, 8):
            site.workers += [site.service("worker", "--max-calls", AT_ONCE) for _ in range(count - len(site.workers))]
            until(lambda count=count: site.metric('jurat_live_workers{queue="runs"}') == count)
            pipeline = write_pipeline(
                site.folder, target | {"limits": {"concurrency": 1000}}, rows=count * AT_ONCE * ROUNDS
            )
            rates.append(count * AT_ONCE * ROUNDS / finish(client, pipeline)[0])
            print(
                f"{count} workers: {rates[-1]:.1f} trials a second, {rates[-1] / rates[0] / count:.0%} of linear",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["million", "workers"])
    options = parser.parse_args()
    if options.only != "workers":
        million(options.trials)
    if options.only != "million":
        workers()


if __name__ == "__main__":
    main()
