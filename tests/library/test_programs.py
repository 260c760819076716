"""Commands, Python callables and MCP servers as targets."""

import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.pipelines import HELPFUL, counts, write_pipeline
from tests.support.processes import ROOT
from tests.support.provider import refuses
from tests.support.services import free_port, until

NASTY = 'a "b" $(touch x) ; {{ y }} é\nnext 30 days'
MCP_SERVER = [sys.executable, str(ROOT / "tests/support/mcp_server.py")]
AGENT = """
import asyncio, os, sys, time

def plain(question):
    print("chatter")
    os.system("echo more chatter")
    if question == "raise":
        raise KeyError(os.environ["AGENT_API_KEY"])
    if question == "exit":
        sys.exit(0)
    if question == "hang":
        time.sleep(600)
    return None if question == "none" else {"text": question, "docs": ["d"]}

async def later(question):
    if question == "exit":
        raise asyncio.CancelledError
    await asyncio.sleep(600 if question == "hang" else 0)
    return plain(question)
"""


def rows(*inputs):
    return [{"input": each} for each in inputs]


def python_command(code):
    return {"adapter": "command", "command": [sys.executable, "-S", "-c", code]}


def test_a_command_reads_stdin_and_prints_its_answer(run):
    _, trials = run(
        {"adapter": "command", "command": "cat"}, rows=rows(NASTY, {"k": "30 days"}, "x" * 300_000 + "30 days")
    )
    assert [trial["status"] for trial in trials] == ["PASS"] * 3
    assert [trial["output"] for trial in trials[:2]] == [NASTY, '{"k":"30 days"}']


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import sys; print('30 days'); sys.exit('it broke')", "exited with 1: it broke"),
        ("while True: print('x' * 9999)", "larger than 16 MiB"),
    ],
)
def test_a_command_that_fails_is_an_error(run, code, said):
    _, [trial] = run(python_command(code), rows=1)
    assert trial["status"] == "ERROR"
    assert said in trial["error"]


def test_a_command_that_hangs_is_killed_with_its_children(run, tmp_path, quick_retries):
    _, [trial] = run(
        {
            "adapter": "command",
            "command": ["sh", "-c", "sleep 600 & echo $! >> pids; wait"],
            "params": {"timeout": 0.5},
        },
        rows=1,
    )
    assert "timed out after 0.5 s" in trial["error"]
    states = [Path(f"/proc/{pid}/stat") for pid in (tmp_path / "pids").read_text().split()]
    assert len(states) == 3
    until(lambda: all(not path.exists() or " Z " in path.read_text() for path in states), ignoring=OSError)


def test_a_missing_command_pauses_the_run(run):
    summary, _ = run({"adapter": "command", "command": "./no-such-program"})
    assert summary["state"] == "paused"
    assert "cannot run ./no-such-program" in summary["reason"]


@pytest.mark.parametrize("reference", ["agent:plain", "agent.py:later"])
def test_a_callable_may_be_plain_or_async_and_its_failures_are_errors(site, reference):
    (site.folder / "evals").mkdir()
    (site.folder / "evals/agent.py").write_text(AGENT)
    target = {
        "adapter": "python",
        "callable": reference,
        "extract": {"answer": "$.text", "context": "$.docs"},
        "params": {"timeout": 0.5},
    }
    write_pipeline(site.folder / "evals", target, rows=rows(NASTY, "raise", "exit", "none", "hang"))
    summary = site.json("run", "evals", exits=1, env={"AGENT_API_KEY": "hunter2-hunter2"})
    assert counts(summary, "window") == (1, 0, 4)
    good, raised, *_ = site.export(1)
    assert (good["output"], good["context"], raised["error"]) == (NASTY, ["d"], "KeyError: '[key]'")


def test_a_callable_that_cannot_be_loaded_pauses_the_run(run):
    assert "cannot load json:nope: AttributeError" in run({"adapter": "python", "callable": "json:nope"})[0]["reason"]


@pytest.mark.parametrize(
    "target",
    [
        {"adapter": "command", "command": "cat -u"},
        {"adapter": "python", "callable": "json:dumps"},
        {"adapter": "mcp", "command": MCP_SERVER, "tool": "answer"},
    ],
    ids=lambda target: target["adapter"],
)
def test_over_a_socket_a_program_runs_only_if_the_operator_lists_it(site, target):
    write_pipeline(site.folder, target, rows=rows("30 days"))
    site.env["JURAT_ALLOW_PROGRAMS"] = "cat; json:loads"
    site.serve()
    for command in (["run"], ["target", "ping"]):
        assert "JURAT_ALLOW_PROGRAMS" in site.jurat(*command, exits=2).stderr
    site.env["JURAT_ALLOW_PROGRAMS"] = f"cat -u; json:dumps; {shlex.join(MCP_SERVER)}"
    assert site.serve().json("run")["decision"] == "PASS"


@pytest.fixture(params=["stdio", "http"])
def mcp(request):
    if request.param == "stdio":
        yield {"adapter": "mcp", "command": MCP_SERVER}
        return
    port = free_port()
    with subprocess.Popen([*MCP_SERVER, str(port)]) as server:
        until(lambda: socket.create_connection(("127.0.0.1", port)).close() or True, ignoring=OSError)
        yield {"adapter": "mcp", "endpoint": f"http://127.0.0.1:{port}/mcp"}
        server.kill()


def test_a_real_mcp_server_answers_over_both_transports(run, mcp, quick_retries):
    answering = mcp | {"tool": "answer", "extract": {"answer": "$.reply", "context": "$.sources"}}
    _, trials = run(answering, rows=rows(NASTY, {"question": "hi", "tone": "kind"}, "fail", {"wrong": 1}))
    assert [trial["output"] for trial in trials] == [f"plain: {NASTY} 30 days", "kind: hi 30 days", None, None]
    assert trials[0]["context"] == ["policy.md"]
    assert "the tool failed" in trials[2]["error"]

    adding = mcp | {"tool": "add", "arguments": {"a": "{{ x }}", "b": 1}}
    summary, trials = run(
        adding,
        [{"name": "sum", "uses": "equals", "with": {"value": "{{ y }}"}}],
        [{"x": n, "y": n + 1} for n in range(60)],
    )
    assert (counts(summary, "sum"), trials[0]["input"]) == ((60, 0, 0), '{"a":0,"b":1}')

    assert run(mcp | {"tool": "document"}, rows=rows({"prompt": "30 days"}))[1][0]["output"] == "30 days"
    assert 'no tool called "answr". Did you mean "answer"' in run(mcp | {"tool": "answr"})[0]["reason"]


def test_an_mcp_server_that_crashes_is_started_again(run):
    summary, _ = run({"adapter": "mcp", "command": MCP_SERVER, "tool": "answer"}, rows=rows("a", "crash", "b", "c"))
    assert counts(summary, "window") == (4, 0, 0)


def test_an_mcp_server_that_is_not_there_pauses_the_run(run, provider):
    provider.service = refuses(401)
    for target, said in [
        ({"command": [sys.executable, "-c", "raise SystemExit('no config')"]}, "did not start: no config"),
        ({"command": "./no-such-program"}, "did not start"),
        ({"endpoint": f"http://127.0.0.1:{free_port()}/mcp"}, "cannot open an MCP session"),
        ({"endpoint": provider.url}, "HTTP 401"),
    ]:
        summary, _ = run({"adapter": "mcp", "tool": "answer"} | target)
        assert summary["state"] == "paused"
        assert said in summary["reason"]


def test_ping_calls_each_target_and_judge_once(site, provider):
    provider.models["judge"] = "nonsense"
    targets = {
        "model": provider.target(),
        "wrong": provider.target("nope"),
        "cat": {"adapter": "command", "command": "cat"},
    }
    write_pipeline(site.folder, None, [HELPFUL], targets=targets, judges={"j": provider.judge()})
    found = {each["name"]: each["ok"] for each in site.json("target", "ping", exits=2)}
    assert found == {'target "model"': True, 'target "wrong"': False, 'target "cat"': True, 'judge "j"': False}
    assert (len(provider.calls), site.json("runs")) == (3, [])
    flags = ["--adapter", "openai_compat", "--endpoint", provider.url, "--model", "target"]
    assert "The refund window" in site.jurat("target", "ping", *flags).stdout
