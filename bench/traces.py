"""`jurat scan` against Assevra's, and on a gigabyte of each kind of log. Start it with scripts/bench traces."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from itertools import count, islice

from bench.run import isolate, timed
from bench.scorecards import install_peer
from tests.support.processes import Site

WORDS = "the order parcel refund days café 返品 thanks your we have shipped account week sorry delay 4471 store".split()  # noqa: SIM905
BUDGETS = "budgets:\n  latency_ms: 2000\n  cost_usd: 0.01\n  price:\n    input_per_mtok: 1\n    output_per_mtok: 4\n"
TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"properties": {"id": {"type": "integer"}}}}}]


def calls():
    chance = random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=chance.randrange(10, 200))) for _ in range(5000)]
    for number in count():
        system, asked, said = chance.choices(texts, k=3)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": asked}]
        reply = {"role": "assistant", "content": said + " bo@example.com" * (number % 500 == 0)}
        if number % 4 == 0:
            reply["tool_calls"] = [{"id": "c", "function": {"name": "find", "arguments": f'{{"id": {number}}}'}}]
        usage = {"prompt_tokens": len(asked) // 4, "completion_tokens": len(said) // 4}
        yield {"messages": messages, "choices": [{"message": reply}], "usage": usage, "latency_ms": number % 2050}


def as_span(number, call):
    texts = {"gen_ai.input.messages": call["messages"], "gen_ai.output.messages": [call["choices"][0]["message"]]}
    attributes = [{"key": key, "value": {"stringValue": json.dumps(value)}} for key, value in texts.items()]
    attributes += [{"key": f"gen_ai.usage.{key}", "value": {"intValue": str(n)}} for key, n in call["usage"].items()]
    times = {"startTimeUnixNano": str(began := 18 * 10**17), "endTimeUnixNano": str(began + call["latency_ms"] * 10**6)}
    return {"traceId": f"{number // 3:032x}", "spanId": f"{number:016x}", **times, "attributes": attributes}


def write(path, records, size, opening="", between="\n", closing=""):
    with path.open("w", encoding="utf-8") as file:
        written = file.write(opening)
        for number, record in enumerate(records, 1):
            written += file.write(between * (number > 1) + json.dumps(record, ensure_ascii=False))
            if written > size:
                break
        file.write(closing)
    return number


def scan(site, name, records):
    seconds, megabytes, status = timed(lambda: site.service("scan", "--from", name, "--tools", "tools.json"))
    assert status == 0, (site.folder / "services.log").read_text()
    assert site.json("runs")[0]["rows"]["survey"]["scored"]["pii"] == records
    return seconds, megabytes


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench traces", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024, help="of the large logs; 0 leaves them out")
    options, peer = parser.parse_args(), install_peer().with_name("assevra")
    isolate("bench.traces")
    with tempfile.TemporaryDirectory() as folder, Site(folder) as site:
        (site.folder / ".assevra.yml").write_text(BUDGETS)
        (site.folder / "tools.json").write_text(json.dumps(TOOLS))
        for records in (40, 20_000):
            write(site.folder / "log.jsonl", islice(calls(), records), sys.maxsize)
            command = [peer, "scan", "--from", "log.jsonl", "--tools", "tools.json", "--judge-provider", "none"]
            theirs = timed(lambda c=command: subprocess.Popen(c, cwd=folder, stdout=subprocess.DEVNULL))
            assert theirs[2] == 0
            ours = scan(site, "log.jsonl", records)
            print(
                "{:,} records: Assevra {:.1f} s, {:.0f} MB; Jurat {:.1f} s, {:.0f} MB".format(
                    records, *theirs[:2], *ours
                )
            )
        frame = '{"resourceSpans":[{"scopeSpans":[{"spans":[', ",", "]}]}]}"
        for name, records, marks in (("log.jsonl", calls(), ()), ("otlp.json", map(as_span, count(), calls()), frame)):
            if options.megabytes:
                written = write(site.folder / name, records, options.megabytes * 2**20, *marks)
                seconds, megabytes = scan(site, name, written)
                print(
                    f"{name}, {options.megabytes} MB, {written:,} records: {seconds:.0f} s, {megabytes:.0f} MB",
                    flush=True,
                )
                (site.folder / name).unlink()


if __name__ == "__main__":
    main()
