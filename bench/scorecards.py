"""`evaluate` against Assevra, and `jurat run --dataset` on a large file. Start it with scripts/bench scorecards."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench.run import PEERS, isolate, timed
from tests.support.processes import Site
from tests.support.rows import EXPECTED, mixed, save

ASSEVRA = "0.6.0.post1"
# A fresh process for each timing, and the import is counted, so that loading late hides nothing.
PROGRAM = """
import json, sys, time
rows = [json.loads(line) for line in open(sys.argv[2])]
began = time.perf_counter()
library = __import__(sys.argv[1])
imported = time.perf_counter()
card = library.evaluate(config={}, **({"records": rows} if sys.argv[3] == "records" else {"dataset": sys.argv[2]}))
card.overall_pass
scored = time.perf_counter()
card.to_json()
verdicts = {row.row_id.partition("/")[0]: row.passed for each in card.dimensions for row in each.rows}
print(json.dumps([imported - began, scored - began, time.perf_counter() - began, verdicts]))
"""
FILLER = "Thanks for waiting while I looked into order 4471 for you; here is what our records show today. " * 5


def install_peer():
    prefix = PEERS / f"assevra-{ASSEVRA}"
    if not (prefix / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
        subprocess.run([prefix / "bin/pip", "install", "-q", f"assevra=={ASSEVRA}"], check=True)
        (prefix / "installed").touch()
    return prefix / "bin/python"


def compare(pythons, title, path, source, repeats):
    runs = {name: [] for name in pythons}
    for _ in range(repeats):
        for name, python in pythons.items():
            command = [python, "-c", PROGRAM, name, path, source]
            runs[name].append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))
    ours, theirs = ([median(run[part] for run in runs[name]) for part in range(3)] for name in ("jurat", "assevra"))
    right = [sum(runs[name][0][3].get(row) == truth for row, truth in EXPECTED.items()) for name in runs]
    cells = [f"{theirs[1]:.3f}", f"{ours[1]:.3f}", f"{theirs[1] / ours[1]:.1f}", f"{theirs[2] / ours[2]:.1f}"]
    print(f"| {title} | {' | '.join(cells)} | {right[1]}, {right[0]} |", flush=True)
    return ours[0]


def time_command(folder, rows):
    with Site(folder) as site:
        with (site.folder / "large.jsonl").open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in mixed(rows))
        options = ["--dataset", "large.jsonl", "--threshold", "pii=0", "--history", "history.jsonl"]
        for label, more in (("first", []), ("second", ["--baseline", "first"])):
            seconds, megabytes, status = timed(lambda m=more, n=label: site.service("run", *options, "--label", n, *m))
            assert status == 1, (site.folder / "services.log").read_text()
            html = (site.folder / "scorecard.html").stat().st_size
            print(f"{rows:,} rows, {label} run: {seconds:.0f} s, {megabytes:.0f} MB, {html >> 10} kB of HTML")
        passes = sum(each["passes"] for each in site.json("status", 1)["targets"]["recorded"]["dimensions"])
        assert passes == rows // len(EXPECTED) * sum(EXPECTED.values())


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench scorecards", description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--large-rows", type=int, default=1_000_000, help="a multiple of 40; 0 leaves this out")
    parser.add_argument("--repeats", type=int, default=5, help="the median is shown")
    options = parser.parse_args()
    pythons = {"jurat": sys.executable, "assevra": install_peer()}
    isolate("bench.scorecards")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        wordy = (row | {"agent_output": FILLER + row.get("agent_output", "")} for row in mixed(options.rows))
        usual, small = save(Path("usual.jsonl"), mixed(options.rows)), save(Path("small.jsonl"), mixed(40))
        print(
            "| Rows | Assevra, s | Jurat, s | Times faster | With `to_json` | Right of 40 |\n|---|--:|--:|--:|--:|---|"
        )
        for title, path, source in [
            (f"{options.rows:,} in memory", usual, "records"),
            (f"{options.rows:,} in a file", usual, "dataset"),
            (f"{options.rows:,}, answers of 500 characters", save(Path("wordy.jsonl"), wordy), "records"),
            ("40 in memory", small, "records"),
        ]:
            importing = compare(pythons, title, path, source, options.repeats)
        print(f"\n`import jurat`: {importing * 1000:.0f} ms")
        if options.large_rows:
            time_command(folder, options.large_rows)


if __name__ == "__main__":
    main()
