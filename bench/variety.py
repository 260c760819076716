"""Work that nothing was tuned to, and every command on its results. Start it with scripts/bench variety."""

import argparse
import json
import random
import subprocess
import tempfile
import time
from contextlib import ExitStack
from statistics import median

import jurat
from bench.endpoint import ANSWER, QUOTE
from bench.run import peak, timed
from jurat.spec import yamlfile
from tests.support.processes import BenchEndpoint, Site
from tests.support.services import Postgres, Redis

FOREIGN = (
    "お問い合わせありがとうございます。Возврат возможен в течение месяца. يمكنك إرجاع المنتج. Größe, café — “merci”. "
)
RULES = [
    {"uses": "pii_absent", "required": False},  # now and then a random ticket looks like a card
    {"uses": "not_contains", "with": {"value": "as an ai", "ignore_case": True}},
    {"uses": "regex_match", "with": {"pattern": r"\d+ days"}},
    {"uses": "length_bound", "with": {"max": 10**5, "unit": "words"}},
    {"uses": "task_completion", "with": {"must_include": ["{{ expected }}"]}},
    {"uses": "refusal_detector", "with": {"expect_refusal": False}},
    {"uses": "token_f1", "threshold": 0, "with": {"value": ANSWER}},
    {"uses": "rouge", "threshold": 0, "with": {"value": ANSWER}},
]
FIELDS = {f"field_{n}": {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}} for n in range(500)}


def long_text():
    return " ".join(random.Random(0).choices(ANSWER.split(), k=4000))


def with_checks(checks):
    return lambda pipeline: pipeline["suites"][0]["checks"].extend(checks)


def many_targets(pipeline):
    pipeline["targets"] = {f"m{n}": pipeline["targets"]["target"] | {"model": f"m{n}"} for n in range(50)}


# What targets say, and the change to the panel workload.
WORKLOADS = {
    "plain": (None, with_checks([])),
    "answers of 22 kB, 8 rules": (f"{long_text()} {QUOTE} DIGEST", with_checks(RULES)),
    "not English, 8 rules": (f"{FOREIGN * 6}{QUOTE} DIGEST", with_checks(RULES)),
    "TLS": (None, with_checks([])),
    "40 rules": (None, with_checks([each | {"name": f"r{n}"} for n, each in enumerate(RULES * 5)])),
    "50 targets": (None, many_targets),
    "a schema of 500 fields": (
        json.dumps({"text": QUOTE, "ticket": "DIGEST"} | {name: {"n": 1} for name in FIELDS}),
        with_checks([{"uses": "json_schema", "with": {"schema": {"properties": FIELDS, "required": list(FIELDS)}}}]),
    ),
}
COMMANDS = [
    *(f"export 1 --out out.{kind}" for kind in ("jsonl", "csv", "parquet", "html", "md", "xml")),
    "status 1",
    "regressions 1",
    "approve 1 --by someone",
    "export 1 --out out.zip",
    "verify out.zip",
    "attest out.zip",
    "rescore 1",
    "run --dry-run",
]


def prepare(stack, name, trials):
    site, (answer, change) = (
        stack.enter_context(Site(stack.enter_context(tempfile.TemporaryDirectory()))),
        WORKLOADS[name],
    )
    options = ["--latency", 0.05]
    if answer:
        (site.folder / "answer").write_text(answer)
        options += ["--answer", site.folder / "answer"]
    if name == "TLS":
        request = (
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1 -keyout -"
        )
        (pem := site.folder / "tls.pem").write_bytes(
            subprocess.check_output(request.split(), stderr=subprocess.DEVNULL)
        )
        options, site.env["SSL_CERT_FILE"] = [*options, "--tls", pem], str(pem)
    stack.enter_context(BenchEndpoint(*options)).write_workload(
        site.folder, trials // (50 if name == "50 targets" else 1)
    )
    text = (path := site.folder / "jurat.yaml").read_text()
    change(pipeline := yamlfile.parse(text.replace("http:", "https:") if name == "TLS" else text, "panel").value)
    path.write_text(json.dumps(pipeline))
    return site


def command(site, words):
    seconds, megabytes, status = timed(lambda: site.service(*words.split()))
    assert status == 0, (site.folder / "services.log").read_text()[-2000:]
    return seconds, megabytes


def through_the_sdk(stack, site):
    site.env["JURAT_DB_URL"] = stack.enter_context(Postgres()).new_database()
    site.env["JURAT_BROKER_URL"] = stack.enter_context(Redis()).url
    stack.push(site)
    client, began = stack.enter_context(jurat.Client(site.serve(workers=2).url)), time.perf_counter()
    assert client.run(site.folder / "jurat.yaml")["decision"] == "PASS"
    return time.perf_counter() - began, max(map(peak, site.workers))


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench variety", description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--only", nargs="+", default=list(WORKLOADS), choices=WORKLOADS)
    options = parser.parse_args()
    print("| Work | Trials | Command: a second | MB | SDK, two workers: a second | MB |\n|---|--:|--:|--:|--:|--:|")
    after = {words: [] for words in COMMANDS}
    for name, trials in ((name, trials) for name in options.only for trials in options.trials):
        with ExitStack() as stack:
            timings = [command(site := prepare(stack, name, trials), "run")]
            for words in COMMANDS if name == "plain" else ():
                after[words].append("{:.2f} s, {:.0f} MB".format(*command(site, words)))
            timings.append(through_the_sdk(stack, site))
        cells = " | ".join(f"{trials / seconds:,.0f} | {megabytes:.0f}" for seconds, megabytes in timings)
        print(f"| {name} | {trials:,} | {cells} |", flush=True)
    print("", *(f"| `{words}` | {' | '.join(cells)} |" for words, cells in after.items() if cells), sep="\n")
    with tempfile.TemporaryDirectory() as folder, Site(folder) as site:
        print(f"\n`jurat --help`: {median(command(site, '--help')[0] for _ in range(9)) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
