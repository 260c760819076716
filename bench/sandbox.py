"""The jail's rate, and what a generated check costs the panel workload. Start it with scripts/bench sandbox."""

import argparse
import json
import subprocess
import sys
import time
from contextlib import closing
from statistics import median

from bench.run import time_jurat
from jurat.generated import replies
from jurat_sandbox import wire
from jurat_sandbox.jail import Jail
from tests.support import services
from tests.support.processes import ROOT, BenchEndpoint

CHECK = ROOT / "examples/generated/names_a_deadline.py"


def row(number):
    response = {"text": f"Returns close after {number % 60} days (ticket {number}).", "json": None, "usage": {}}
    return json.dumps([response, {"input": f"Question {number}", "suite": "s", "case": f"row-{number}", "row": {}}])


def rate(jail, count, batch_size):
    """Rows a second, from encoding each row to its validated verdict."""
    source, passes, done, began = CHECK.read_text(), 0, 0, time.perf_counter()
    while done < count:
        batch = [row(number) for number in range(done, min(count, done + batch_size))]
        head, lines = replies.split(jail.run(wire.pack({"source": source}, batch)), len(batch))
        assert wire.tier_of(head.layers) == "kernel"
        passes += sum(replies.verdict(line, keeps_prints=False).status == "PASS" for line in lines)
        done += len(lines)
    assert passes == sum(number % 60 <= 30 for number in range(count))
    return count / (time.perf_counter() - began)


def bare_rate(count):
    """The least that any interpreter per call could cost: no jail, and no check."""
    began = time.perf_counter()
    for _ in range(count):
        subprocess.run([sys.executable, "-I", "-S", "-c", "import json, re"], check=True)
    return count / (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench sandbox", description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000, help="of the panel workload; 0 leaves it out")
    parser.add_argument("--repeats", type=int, default=5, help="the median is shown")
    options = parser.parse_args()
    services.install()
    with closing(Jail()) as warm, closing(Jail(forking=False)) as cold:
        trials = [
            (rate(warm, 100_000, wire.MAX_ROWS), rate(cold, 50, 1), bare_rate(50)) for _ in range(options.repeats)
        ]
    ours, jailed, bare = map(median, zip(*trials, strict=True))
    print(f"Warm jail, one batch at a time: {ours:,.0f} rows a second")
    print(f"A new jailed interpreter for each: {jailed:.1f}, so {ours / jailed:,.0f} times")
    print(f"A new bare interpreter for each: {bare:.1f}, so {ours / bare:,.0f} times", flush=True)
    with BenchEndpoint("--latency", 0.05) as endpoint:
        for distributed in (False, True) if options.rows else ():
            pairs = [
                [time_jurat(endpoint, options.rows, distributed=distributed, check=each) for each in (None, CHECK)]
                for _ in range(options.repeats)
            ]
            plain, checked = (options.rows / median(each.seconds for each in side) for side in zip(*pairs, strict=True))
            cost = (
                f"{plain:,.0f} rows a second, and {checked:,.0f} with a generated check: {1 - checked / plain:.0%} less"
            )
            print(f"{pairs[0][0].system}: {cost}", flush=True)


if __name__ == "__main__":
    main()
