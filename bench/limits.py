"""How much of a provider's rate limit is used, and how slow targets affect a run."""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from jurat import Client
from tests.support import services
from tests.support.pipelines import write_pipeline
from tests.support.processes import BenchEndpoint, Site


@contextmanager
def cluster(workers) -> Iterator[Site]:
    with (
        tempfile.TemporaryDirectory() as folder,
        services.Postgres() as postgres,
        services.Redis() as redis,
        Site(folder, JURAT_DB_URL=postgres.new_database(), JURAT_BROKER_URL=redis.url) as site,
    ):
        yield site.serve(workers=workers)


def target(endpoint, model, **more):
    return {"adapter": "openai_compat", "model": model, "endpoint": f"http://127.0.0.1:{endpoint.port}/v1"} | more


def rate_limited(rows, rps, limits):
    with BenchEndpoint("--latency", 0.05, "--rps", rps) as endpoint, cluster(2) as site:
        endpoint.write_workload(site.folder, rows)
        pipeline = site.folder / "jurat.yaml"
        pipeline.write_text(pipeline.read_text().replace("{concurrency: 512}", json.dumps(limits)))
        began = time.perf_counter()
        site.jurat("run")
        seconds, refused = time.perf_counter() - began, endpoint.stats()["refused"]
    return f"{rows / seconds / rps:.1%} of the limit used, {refused / (4 * rows + refused):.2%} of calls refused"


def beside_a_hanging_target(rows):
    seconds = []
    with BenchEndpoint("--latency", 0.2) as quick, BenchEndpoint("--latency", 3000) as hanging, cluster(2) as site:
        three = {name: target(quick, name, limits={"concurrency": 64}) for name in "abc"}
        for targets in (three, three | {"d": target(hanging, "d", limits={"concurrency": 64})}):
            with Client(site.url) as client:
                began = time.perf_counter()
                run_id = client.start(write_pipeline(site.folder, None, rows=rows, targets=targets))["id"]
                services.until(lambda run=run_id: client.summary(run)["progress"]["done"] == 3 * rows, 300)
                seconds.append(time.perf_counter() - began)
    return f"{seconds[1] / seconds[0]:.2f} times as long as without it"


def slow_calls():
    with BenchEndpoint("--latency", 5) as endpoint, cluster(1) as site:
        write_pipeline(site.folder, target(endpoint, "m", limits={"concurrency": 2000}), rows=10_000)
        site.jurat("run")
        return f"{endpoint.stats()['peak_in_flight']:,} calls in flight"


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench limits", description=__doc__)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--rps", type=int, default=50)
    options = parser.parse_args()
    services.install()
    print("| Case | Result |\n|---|---|")
    for case, limits in [
        ("Rate declared", {"concurrency": 512, "requests_per_minute": 60 * options.rps}),
        ("Only concurrency declared", {"concurrency": 512}),
        ("Nothing declared", {}),
    ]:
        print(f"| {case} | {rate_limited(options.rows, options.rps, limits)} |", flush=True)
    print(f"| Three targets, beside one that hangs | {beside_a_hanging_target(options.rows)} |", flush=True)
    print(f"| One worker, 5 s a call, concurrency 2,000 | {slow_calls()} |", flush=True)


if __name__ == "__main__":
    main()
