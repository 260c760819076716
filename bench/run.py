"""The panel workload for Jurat and its peers, in one go. Start it with scripts/bench."""

import argparse
import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from jurat.spec import yamlfile
from tests.support import services
from tests.support.processes import ROOT, BenchEndpoint, Site

PEERS = ROOT / ".peers"
PROMPTFOO, INSPECT = "0.126.0", "0.3.299"
CONCURRENCIES = (64, 256)
SMALL, SCRAPE_EVERY = 20, 5


class Timing(NamedTuple):
    system: str
    rows: int
    seconds: float
    megabytes: dict[str, float]


def install_peers():
    node = services.conda_prefix("node", "nodejs 22.*") / "bin"
    os.environ["PATH"] = os.pathsep.join([str(PEERS / "node_modules/.bin"), str(node), os.environ["PATH"]])
    if not (PEERS / f"{PROMPTFOO}-{INSPECT}").exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", PEERS, f"promptfoo@{PROMPTFOO}"], check=True)
        subprocess.run([sys.executable, "-m", "venv", PEERS / "python"], check=True)
        subprocess.run([PEERS / "python/bin/pip", "install", "-q", f"inspect-ai=={INSPECT}", "openai"], check=True)
        (PEERS / f"{PROMPTFOO}-{INSPECT}").touch()


def isolate(module="bench.run"):
    """Start again in a network namespace that has only loopback, so that no peer can call home."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] and not os.environ.get("BENCH_ISOLATED"):
        as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
        os.environ["BENCH_ISOLATED"] = "1"
        os.execvp("unshare", ["unshare", "--net", *as_user, sys.executable, "-m", module, *sys.argv[1:]])
    if os.environ.get("BENCH_ISOLATED"):
        set_interface_flags, up = 0x8914, 1
        with socket.socket() as control:
            fcntl.ioctl(control, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def timed(start):
    """The seconds, peak megabytes and exit status of a whole command."""
    began = time.perf_counter()
    process = start()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return time.perf_counter() - began, usage.ru_maxrss / 1024, process.returncode


def peak(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def check_calls(endpoint, rows):
    calls = endpoint.stats("reset")["calls"]
    assert sorted(calls.values()) == [rows] * 4, f"expected {rows} calls to each of four models: {calls}"


@contextmanager
def scraping(site):
    def scrape():
        while not over.wait(SCRAPE_EVERY):
            site.metric("jurat_database_up")

    over = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        scraper = thread.submit(scrape)
        try:
            yield
        finally:
            over.set()
        scraper.result()


def time_jurat(endpoint, rows, *, distributed, check=None):
    with ExitStack() as stack:
        site = stack.enter_context(Site(stack.enter_context(tempfile.TemporaryDirectory())))
        endpoint.write_workload(site.folder, rows)
        pipeline = yamlfile.parse((site.folder / "jurat.yaml").read_text(), "panel").value
        pipeline["suites"][0]["checks"] += [{"uses": str(check)}] if check else []
        for model in (*pipeline["targets"].values(), *pipeline["judges"].values()):
            model["price"] = {"input": 1, "output": 4}
        (site.folder / "jurat.yaml").write_text(json.dumps(pipeline))
        if distributed:
            site.env["JURAT_DB_URL"] = stack.enter_context(services.Postgres()).new_database()
            site.env["JURAT_BROKER_URL"] = stack.enter_context(services.Redis()).url
            if check:
                site.sandbox_worker()
            site.jurat("allow", "--endpoint", f"127.0.0.1:{endpoint.port}")
            site.jurat("users", "--add", "bench", "--role", "runner")
            token = site.jurat("tokens", "--add", "bench").stdout.strip()
            site.serve(workers=2, enforced=True).env["JURAT_TOKEN"] = token
            stack.push(site)  # its processes end before their services do
            stack.enter_context(scraping(site))
        seconds, megabytes, status = timed(lambda: site.service("run"))
        assert status == 0, (site.folder / "services.log").read_text()
        check_calls(endpoint, rows)
        assert site.json("status", 1)["targets"]["target"]["spend"]["judges"]["usd"] > 0
        memory = {"command": megabytes}
        if distributed:
            memory |= {"server": peak(site.server), "worker": max(map(peak, site.workers))}
        assert sum(1 for _ in site.spawn("export", 1).stdout) == rows, "not every result was stored"
    return Timing("Jurat, two workers" if distributed else "Jurat, embedded", rows, seconds, memory)


def time_peer(endpoint, peer, rows, concurrency):
    python = PEERS / "python/bin/python" if peer == "inspect" else sys.executable
    with tempfile.TemporaryDirectory() as folder:
        endpoint.write_workload(Path(folder), rows)
        command = [python, ROOT / f"bench/peers/{peer}_panel.py", "rows.jsonl", str(endpoint.port), str(concurrency)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        seconds, megabytes, status = timed(lambda: subprocess.Popen(command, cwd=folder, **quiet))
    assert status == 0, f"{peer} exited with {status}"
    check_calls(endpoint, rows)
    name = f"promptfoo {PROMPTFOO}" if peer == "promptfoo" else f"Inspect AI {INSPECT}"
    return Timing(name, rows, seconds, {"command": megabytes})


def measure(options):
    def middle(run):
        timings = [run() for _ in range(options.repeats)]
        return timings[0]._replace(
            seconds=median(timing.seconds for timing in timings),
            megabytes={name: max(timing.megabytes[name] for timing in timings) for name in timings[0].megabytes},
        )

    with BenchEndpoint("--latency", options.latency) as endpoint:
        for peer, rows in () if options.no_peers else (("promptfoo", options.peer_rows), ("inspect", 1000)):
            yield min((time_peer(endpoint, peer, rows, each) for each in CONCURRENCIES), key=lambda t: t.seconds)
            yield middle(lambda peer=peer: time_peer(endpoint, peer, SMALL, CONCURRENCIES[0]))
        for distributed in (False, True):
            for rows in (SMALL, options.rows):
                yield middle(lambda rows=rows, far=distributed: time_jurat(endpoint, rows, distributed=far))
            if options.large_rows:
                yield time_jurat(endpoint, options.large_rows, distributed=distributed)


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--large-rows", type=int, default=200_000, help="0 leaves this size out")
    parser.add_argument("--peer-rows", type=int, default=4000, help="rows for promptfoo")
    parser.add_argument("--latency", type=float, default=0.05, help="mean seconds a call")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    services.install()
    if not options.no_peers:
        install_peers()
        isolate()
    print("| System | Rows | Seconds | Rows a second | Times promptfoo | Peak MB |\n|---|--:|--:|--:|--:|---|")
    peer = {}
    for system, rows, seconds, megabytes in measure(options):
        rate = rows / seconds
        if system.startswith("promptfoo"):
            peer[rows == SMALL] = rate
        ratio = f"{rate / peer[rows == SMALL]:.1f}" if peer else "-"
        memory = ", ".join(f"{name} {size:.0f}" for name, size in megabytes.items())
        print(f"| {system} | {rows:,} | {seconds:.2f} | {rate:,.0f} | {ratio} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
