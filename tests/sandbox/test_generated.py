"""Generated checks in a run, and while they are written."""

import asyncio
import json
import re
import subprocess
import sys
from collections import Counter
from contextlib import closing
from textwrap import indent

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jurat
from jurat import PipelineError
from jurat.generated import batching, patience, replies, sandbox
from jurat_sandbox import rules, wire
from jurat_sandbox.jail import Jail, Limits
from tests.library.test_datasets import VALUES
from tests.support.pipelines import HAS_WINDOW, counts, dimension, write_pipeline
from tests.support.processes import ROOT

RECORDED = {"adapter": "recorded"}
MINE = {"type": "generated", "uses": "mine.py"}
PASSES = "return {'passed': True}"


def source(body, top=""):
    return f"{top}\ndef check(response, context):\n{indent(body, '    ')}\n".lstrip()


@pytest.fixture(scope="module", params=[True, False], ids=["forked", "spawned"])
def jail(request):
    with closing(Jail(forking=request.param)) as jail:
        yield jail


def verdicts(jail, code, texts=("x",)):
    reply = jail.run(wire.pack({"source": code}, [json.dumps([{"text": text}, {}]) for text in texts]))
    return [replies.verdict(line, keeps_prints=False) for line in replies.split(reply, len(texts))[1]]


@pytest.fixture
def impatient(monkeypatch):
    with closing(Jail(Limits(seconds=1, wall_seconds=1))) as jail:
        monkeypatch.setattr(sandbox, "_jail", lambda: jail)
        monkeypatch.setattr(patience, "WASTED_SECONDS", 4)
        yield


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ("return {'passed': False, 'message': 'no date', 'severity': 'warn', 'score': 0}", "FAIL", "no date"),
        ("return {'passed': 'false'}", "ERROR", "`passed` must be True or False"),
        ("return {'passed': 1}", "ERROR", "not a int"),
        ("import re; return {'passed': re.search('x', 'x')}", "ERROR", "not a Match"),
        ("return {'score': 1}", "ERROR", "missing required field `passed`"),
        ("import fractions; return {'passed': True, 'score': fractions.Fraction(1, 2)}", "PASS", "passed"),
        ("return {'passed': True, 'score': 1.0000000000000002}", "PASS", "passed"),
        ("return {'passed': False, 'evidence': {(1, 2): float('inf')}}", "FAIL", "failed"),
        (
            "import json\ntry: json.loads('x')\nexcept json.decoder.JSONDecodeError: return {'passed': False}",
            "FAIL",
            "failed",
        ),
        ("print('😀' * 9000); raise ValueError('😀' * 9000)", "ERROR", "ValueError"),
        ("return True", "ERROR", "it returned a bool"),
        ("return {'passed': True, 'score': 7}", "ERROR", "$.score"),
        ("return {'passed': True, 'score': float('nan')}", "ERROR", "not JSON"),
        ("return {'passed': True, 'message': '\\ud800\\n\\0', 'evidence': {'a': {1}}}", "PASS", "\ufffd\n\0"),
        ("return {'passed': False, 'message': 'm' * 10**6, 'evidence': {'a': 'e' * 10**6}}", "FAIL", "m" * 500),
        ('print(\'{"result": {"passed": true}}\\nPASSED\\n\' * 10**5)', "ERROR", "returned a NoneType"),
        ("return {'passed': True, 'evidence': ['x'] * 9000}", "ERROR", "malformed"),
        ("print('PASSED'); raise SystemExit(0)", "ERROR", "SystemExit on line 2"),
        ("x = 1\nreturn response['nope']", "ERROR", "KeyError on line 3: 'nope'"),
        ("return check(response, context)", "ERROR", "RecursionError"),
        ("import os", "ERROR", 'cannot import "os"'),
        ("from json import codecs", "ERROR", "ImportError"),
        ("import json; json.codecs", "ERROR", "AttributeError"),
        ("import re; re.search = None", "ERROR", "cannot change the module"),
        ("open('x')", "ERROR", "NameError"),
    ],
    ids=lambda value: value[:40],
)
def test_only_a_well_formed_result_is_a_verdict(jail, body, status, said):
    [found] = verdicts(jail, source(body))
    assert (found.status, said in found.detail) == (status, True), found.detail


def test_the_guards_hold_from_the_modules_first_line(jail):
    assert 'line 1: a check cannot import "socket"' in verdicts(jail, source(PASSES, "import socket"))[0].detail


def test_the_allowed_modules_work_without_a_disk(jail):
    top = "from __future__ import annotations\n" + "\n".join(f"import {name}" for name in rules.MODULES[:-1])
    body = """
from typing import *
from collections.abc import Mapping
class Pair(NamedTuple):
    left: int
@functools.singledispatch
def double(x): return x * 2
found = [
    datetime.datetime.strptime("2 May 2026", "%d %B %Y").strftime("%a"), datetime.datetime.fromtimestamp(0).hour,
    datetime.datetime.now(datetime.timezone.utc).year > 2000, collections.Counter("aab").most_common(1)[0][0],
    hashlib.sha3_256(b"").hexdigest()[:4], hashlib.md5(b"").hexdigest()[:4], base64.b85encode(b"a").decode(),
    "é".encode("utf-16-le").hex(), "bücher".encode("idna").decode(), unicodedata.name("é")[:5], "\\N{BULLET}",
    bool(re.match(r"\\N{BULLET}[[a]", "•a")), str(decimal.Decimal(1) / 4), str(fractions.Fraction("0.5")),
    statistics.NormalDist().cdf(0), string.Template("$a").substitute(a=1), collections.namedtuple("P", "x")(1).x,
    Pair(2).left, double(2), isinstance({}, collections.abc.Mapping), len(str(10**4000)), json.dumps([1], indent=0),
]
return {"passed": True, "evidence": {"found": found}}
"""
    code = source(body.replace("from typing import *\n", ""), top + "\nfrom typing import *")
    assert rules.problems(code) == []
    [found] = verdicts(jail, code)
    assert found.evidence == {"found": [
        "Sat", 0, True, "a", "a7ff", "d41d", "VE", "e900", "xn--bcher-kva", "LATIN", "•", True, "0.25", "1/2", 0.5, "1", 1, 2, 4, True, 4001, "[\n1\n]",
    ]}, found.detail  # fmt: skip


def test_each_row_starts_afresh_and_gets_the_same_result_every_time(jail):
    body = "seen.append(1); third = str(decimal.Decimal(1) / 3); decimal.getcontext().prec = decimal.DefaultContext.prec = 2\n"
    body += "return {'passed': len(seen) == 1 and len(third) > 9, 'message': ''.join(set('abcdefghij'))}"
    code = source(body, "import decimal\nseen = []")
    with closing(Jail()) as another:
        found = verdicts(jail, code, "abc") + verdicts(another, code)
    assert {(each.status, each.detail) for each in found} == {("PASS", found[0].detail)}


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def check(response, context)\n", "line 1: not valid Python"),
        ("def test(response, context): pass", "no `def check"),
        ("\nasync def check(response, context): pass", "line 2: write exactly"),
        ("def check(answer): pass", "write exactly"),
        (source("import os.path"), 'line 2: a check cannot import "os.path". It may import: base64'),
        (source("from . import json"), 'cannot import "."'),
        (source("eval('1')"), "cannot use `eval`"),
        (source("().__class__"), "cannot use `__class__`"),
        (source("getattr(check, '__globals__')"), "cannot use `__globals__`"),
        ("(" * 10**4, "not valid Python"),
        ("a" + "+a" * 10**5, "nested too deep"),
        ("#" * 2**19, "at most"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_check_is_refused_with_its_line_before_any_call(run, provider, tmp_path, code, said):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(PipelineError, match=f"mine.py.*{re.escape(said)}"):
        run(provider.target(), [MINE])
    assert provider.calls == []


def test_an_authors_own_names_are_not_mistaken_for_builtins():
    assert rules.problems(source("input = context['input']\nreturn compile(input)", "from re import compile")) == []


@given(st.text(max_size=40) | st.lists(st.sampled_from(["def check(response, context):", "\n", " ", "import os", "(", ")", "x", "\0", "return"])).map("".join))  # fmt: skip
def test_any_text_is_accepted_or_explained(code):
    assert all(line >= 1 and problem.endswith(".") for line, problem in rules.problems(code))


@given(VALUES, st.text(max_size=20))
def test_nothing_but_passed_true_is_a_pass(value, noise):
    for line in (json.dumps({"result": {"passed": value}}), json.dumps({"result": value}), noise):
        assert replies.verdict(line, keeps_prints=False).status != "PASS" or value is True


@pytest.mark.parametrize("reply", ["", "{}", '{"layers": [], "stopped": null, "refused": null}', '{"layers": [], "stopped": null, "refused": null}' + '\n{"result": {"passed": true}}' * 3])  # fmt: skip
def test_a_reply_that_does_not_fit_its_batch_scores_nothing(reply):
    class Odd:
        async def run(self, batch):
            return reply

    async def score():
        batcher = batching.Batcher("", Odd(), Counter())
        return await asyncio.gather(batcher.score("a"), batcher.score("b"))

    assert [each.status for each in asyncio.run(score())] == ["ERROR", "ERROR"]


def test_a_check_sees_the_answer_and_its_case(run, provider, tmp_path):
    provider.models["target"] = '{"days": 30}'
    (tmp_path / "mine.py").write_text(
        "\ufeff" + source("return {'passed': True, 'score': 0.5, 'evidence': {'r': response, 'c': context}}")
    )
    row = {"id": "a", "input": {"prompt": "q"}, "context": ["passage"], "limit": 3}
    checks = [
        MINE | {"with": {"most": "{{ limit }}"}},
        MINE | {"name": "cut", "threshold": 0.6},
        MINE | {"name": "not", "negate": True},
    ]
    summary, [trial] = run(provider.target(), checks, [row])
    assert [(each["name"], each["status"]) for each in trial["checks"]] == [
        ("mine", "PASS"),
        ("cut", "FAIL"),
        ("not", "FAIL"),
    ]
    response, context = trial["checks"][0]["evidence"].values()
    assert context == {
        "input": row["input"],
        "context": ["passage"],
        "suite": "s",
        "case": "a",
        "tags": [],
        "row": row,
        "with": {"most": 3},
    }
    assert (response["json"], response["usage"], response["status"]) == (
        {"days": 30},
        {"input_tokens": 11, "output_tokens": 7},
        "ok",
    )
    assert dimension(summary, "mine")["mean"] == 0.5
    assert summary["sandbox"] == {key: jurat.sandbox_tier()[key] for key in ("tier", "layers")}
    assert (summary["sandbox"]["tier"], run(provider.target())[0]["sandbox"]) == ("kernel", None)


@pytest.mark.parametrize(
    ("fault", "said"), [("while True: pass", "stopped: it gave no result"), ("'x' * 10**10", "over 256 MiB")]
)
def test_one_bad_row_in_a_thousand_leaves_999_verdicts(run, tmp_path, impatient, fault, said):
    (tmp_path / "mine.py").write_text(
        source(f"n = int(response['text'])\nif n == 500:\n    {fault}\nreturn {{'passed': n % 2 == 1}}")
    )
    summary, trials = run(RECORDED, [MINE], [{"agent_output": str(n)} for n in range(1000)])
    assert counts(summary, "mine") == (500, 499, 1)
    assert [trial["status"] for trial in trials] == [
        "ERROR" if n == 500 else ("FAIL", "PASS")[n % 2] for n in range(1000)
    ]
    assert said in trials[500]["checks"][0]["detail"]


def test_bad_rows_that_come_first_do_not_give_the_check_up(run, tmp_path):
    (tmp_path / "mine.py").write_text(source(f"if int(response['text']) < 8: 'x' * 10**10\n{PASSES}"))
    assert counts(run(RECORDED, [MINE], [{"agent_output": str(n)} for n in range(400)])[0], "mine") == (392, 0, 8)


def test_a_check_that_loops_on_every_row_is_given_up(run, tmp_path, impatient):
    (tmp_path / "mine.py").write_text(source("while True: pass"))
    summary, trials = run(RECORDED, [MINE, HAS_WINDOW], [{"agent_output": "30 days"}] * 1000)
    assert (summary["decision"], counts(summary, "mine"), counts(summary, "window")) == (
        "INCOMPLETE",
        (0, 0, 1000),
        (1000, 0, 0),
    )
    assert sum("was given up, since" in trial["checks"][0]["detail"] for trial in trials) > 990


def test_a_row_is_not_blamed_for_what_earlier_ones_left_in_memory(jail):
    body = "ring = [bytearray(100 * 2**20)]; ring.append(ring)\n" + PASSES
    reply = jail.run(wire.pack({"source": source(body)}, ["[{}, {}]"] * 6))
    head, lines = replies.split(reply, 6)
    assert (head.stopped, len(lines) >= 3) == (None, True)


def test_a_check_that_was_given_up_for_one_target_comes_back_with_a_verdict(monkeypatch):
    monkeypatch.setattr(patience, "WASTED_SECONDS", 0)
    monkeypatch.setattr(patience, "TRY_AGAIN_AFTER", 0)

    class StopsBadRows:
        async def run(self, batch):
            bad = batch.endswith("bad")
            head = {"layers": [], "stopped": "it looped" if bad else None, "refused": None}
            return wire.pack(head, [] if bad else ['{"result": {"passed": true}}'])

    async def score_in_turn():
        batcher = batching.Batcher("", StopsBadRows(), Counter())
        found = [await batcher.score(row, "a") for row in ["bad"] * 6 + ["good"] * 2]
        monkeypatch.setattr(patience, "TRY_AGAIN_AFTER", 60)
        found += [await batcher.score(*each) for each in [("bad", "b")] * 4 + [("good", "b"), ("good", "c")]]
        return "".join(each.status[0] for each in found)

    assert asyncio.run(score_in_turn()) == "EEEEEEPP" + "EEEEEP"


def test_one_file_with_other_settings_is_another_check(run, tmp_path, impatient):
    (tmp_path / "mine.py").write_text(source(f"while context['with']['loop']: pass\n{PASSES}"))
    checks = [MINE | {"name": str(loop), "with": {"loop": loop}} for loop in (True, False)]
    summary, _ = run(RECORDED, checks, [{"agent_output": "x"}] * 100)
    assert (counts(summary, "True"), counts(summary, "False")) == ((0, 0, 100), (100, 0, 0))


def test_a_slow_check_is_not_cut_short_by_its_batch(run, tmp_path):
    wait = "end = datetime.now() + timedelta(seconds=0.3)\nwhile datetime.now() < end: pass\n"
    (tmp_path / "mine.py").write_text(source(wait + PASSES, "from datetime import datetime, timedelta"))
    assert counts(run(RECORDED, [MINE], [{"agent_output": "x"}] * 25)[0], "mine") == (25, 0, 0)


def without_seccomp(site, *arguments, **variables):
    host = [
        sys.executable,
        ROOT / "tests/support/host.py",
        ROOT / "sandbox_worker",
        "seccomp,unshare,landlock_create_ruleset",
    ]
    command = [*host, sys.executable, "-m", "jurat_cli", *arguments]
    return subprocess.run(
        command, cwd=site.folder, env=site.env | variables, capture_output=True, text=True, timeout=60
    )


def test_without_the_kernels_layers_it_refuses_until_the_weaker_tier_is_allowed(site, provider):
    (site.folder / "mine.py").write_text(source(PASSES))
    write_pipeline(site.folder, provider.target(), [MINE])
    for command in (["run"], ["run", "--dry-run"], ["check", "try", "mine.py", "--answer", "x"], ["sandbox-worker"]):
        refused = without_seccomp(
            site, *command, **{"JURAT_BROKER_URL": "redis://127.0.0.1:1"} if "sandbox-worker" in command else {}
        )
        assert (refused.returncode, "lacks seccomp" in refused.stderr, "JURAT_SANDBOX=process" in refused.stderr) == (
            2,
            True,
            True,
        )
    assert provider.calls == []
    allowed = json.loads(without_seccomp(site, "run", "--json", JURAT_SANDBOX="process").stdout)
    assert (allowed["decision"], allowed["sandbox"]["tier"], allowed["sandbox"]["layers"]["seccomp"]) == (
        "PASS",
        "process",
        False,
    )
    assert "without the kernel's sandbox" in site.jurat("export", 1, "--format", "md").stdout
    assert site.json("run", env={"JURAT_SANDBOX": "process"})["sandbox"]["tier"] == "kernel"
    assert "must be" in site.jurat("run", exits=2, env={"JURAT_SANDBOX": "off"}).stderr
    write_pipeline(site.folder, provider.target())
    assert without_seccomp(site, "run").returncode == 0


def test_a_check_can_be_tried_while_it_is_written(site):
    body = "print('saw', response['text'])\nreturn {'passed': context['row']['want'] in response['text'], 'evidence': context['with']}"
    (site.folder / "mine.py").write_text(source(body))
    (site.folder / "rows.csv").write_text("reply,want\nyes,y\nno,y\n")
    shown = site.jurat(
        "check", "try", "mine.py", "--answer", "yes", "--row", '{"want": "y"}', "--with", '{"a": 1}'
    ).stdout
    assert shown == 'PASS  row-1: the check passed it\n      > yes\n      evidence: {"a":1}\n      printed: saw yes\n'
    tried = site.json("check", "try", "mine.py", "--dataset", "rows.csv", "--field", "reply", exits=1)
    assert [each["status"] for each in tried] == ["PASS", "FAIL"]
    assert "KeyError on line 3" in site.jurat("check", "try", "mine.py", "--answer", "x", exits=1).stdout
    assert "cannot read" in site.jurat("check", "try", "absent.py", "--answer", "x", exits=2).stderr
    assert not (site.folder / ".jurat").exists()
