"""Ways in which evaluation tools have failed their users, where no one part's tests rule them out."""

import json
import os
import re
import subprocess
import sys
import tracemalloc
import zipfile
from contextlib import closing
from functools import partial
from itertools import pairwise

import pytest
from sqlalchemy import exc, insert, select, update

import jurat
from jurat.builder.models import model_from
from jurat.calls.sharing import Declared, Pool, settle
from jurat.checks import CHECKS
from jurat.judges.duel import Preference
from jurat.judges.quotes import Quotable
from jurat.judges.vote import cast_vote
from jurat.results import Answer
from jurat_models import schema, tables
from jurat_models.store import Store, _parse
from jurat_sandbox.jail import Jail
from tests.library.test_judges import SCALE, vote
from tests.library.test_sharing import START, report
from tests.models.test_ledger import Ledger
from tests.sandbox.test_generated import MINE, PASSES, source, verdicts
from tests.support.builder import Script
from tests.support.pipelines import HAS_WINDOW, HELPFUL, counts, write_pipeline
from tests.support.processes import ROOT
from tests.support.provider import ANSWER, refuses, says, votes
from tests.support.services import until
from tests.support.team import Team, calling, recorded

RECORDED = {"adapter": "recorded"}
KEY = "sk-test-0123456789abcdefghij"


def exported(client, kind):
    return b"".join(client.export(1, kind)).decode("utf-8-sig")


# Errors and scores


def test_a_failed_call_passes_no_check_that_silence_would_pass_and_asks_no_judge(run, provider, quick_retries):
    provider.models["target"] = lambda call: refuses(500 if call.text == "question 1" else 429)
    checks = [
        {"uses": "latency_bound", "with": {"max_ms": 60_000}},
        {"uses": "refusal_detector", "with": {"expect_refusal": False}},
        HELPFUL,
    ]
    summary, _ = run(provider.target(), checks, 2, judges={"j": provider.judge()})
    assert [counts(summary, name) for name in ("latency_bound", "refusal_detector", "helpful")] == [(0, 0, 2)] * 3
    assert provider.to("judge") == []


def test_each_retry_waits_longer(run, provider):
    provider.models["target"] = lambda call: ANSWER if provider.calls[2:] else refuses(500)
    assert run(provider.target(), rows=1)[0]["decision"] == "PASS"
    first, second = (later.at - earlier.at for earlier, later in pairwise(provider.calls))
    assert (first >= 0.1, second >= 0.2) == (True, True)


def test_no_export_holds_a_number_that_is_not_finite(run, client, provider):
    provider.models["judge"] = votes(float("nan"))
    rows = [{"input": "q", "agent_output": "a", "latency_ms": float(each)} for each in ("nan", "inf")]
    checks = [HELPFUL, {"uses": "latency_bound", "with": {"max_ms": 5}}]
    summary, trials = run(RECORDED, checks, rows, judges={"j": provider.judge()})
    assert counts(summary, "helpful") == counts(summary, "latency_bound") == (0, 0, 2)
    assert all(check["detail"] for trial in trials for check in trial["checks"])
    for text in (exported(client, "json"), *exported(client, "jsonl").splitlines()):
        json.loads(text, parse_constant=pytest.fail)
    for kind in ("md", "html"):
        assert not re.search(r"\b(nan|inf)\b", exported(client, kind))


# Judges


@pytest.mark.parametrize("threshold", [None, 0.1])
def test_a_reply_that_scores_only_some_criteria_is_an_error_under_any_threshold(threshold):
    criteria = [{"id": name, "question": "Is it so?", "scale": SCALE} for name in "abcde"]
    found = vote(votes(2, name="a"), dimensions=criteria, threshold=threshold)
    assert (found.status, found.score, 'no score for "b"' in found.detail) == ("ERROR", None, True)


def test_an_unreadable_vote_is_kept_costs_one_call_and_spoils_only_its_own_row_and_check(run, provider):
    provider.models["judge"] = lambda call: "GRADE: CI" if "question 2" in call.text else votes(1)
    summary, trials = run(provider.target(), [HAS_WINDOW, HELPFUL], judges={"j": provider.judge()})
    assert (summary["state"], counts(summary, "window"), counts(summary, "helpful")) == (
        "complete",
        (4, 0, 0),
        (3, 0, 1),
    )
    assert (trials[1]["checks"][1]["votes"][0]["reply"], len(provider.to("judge"))) == ("GRADE: CI", 4)


@pytest.mark.parametrize(
    ("label", "status"),
    [("A", "PASS"), ("B", "FAIL"), (" b", "FAIL"), *[(each, "ERROR") for each in ("AB", "not A", "A\u200b", "", None)]],
)
def test_a_label_is_read_whole_from_its_own_field_whatever_the_reason_names(label, status):
    reply = Answer(json.dumps({"reason": "better: A. Or better: B.", "better": label}))
    assert cast_vote("j", Preference("Which?", swapped=False), [reply], Quotable(Answer("x")), None).status == status


def test_a_judge_sees_no_reasoning_and_a_verdict_in_its_own_does_not_count(run, provider):
    finals = {"question 1": votes(0), "question 2": "I cannot tell."}
    provider.models = {
        "target": f"<think>MUSING</think>{ANSWER}",
        "judge": lambda call: f"<think>{votes(1)}</think>{finals[re.search('question .', call.text)[0]]}",
    }
    _, trials = run(provider.target(), [HELPFUL], 2, judges={"j": provider.judge()})
    assert [trial["status"] for trial in trials] == ["FAIL", "ERROR"]
    assert not any(b"MUSING" in call.raw for call in provider.to("judge"))


def test_a_judge_with_a_wrong_setting_is_called_once(run, provider):
    provider.models["judge"] = refuses(401, "bad key")
    summary, _ = run(provider.target(), [HELPFUL], 20, judges={"j": provider.judge()})
    assert (summary["state"], len(provider.to("judge")), counts(summary, "helpful")) == ("paused", 1, (0, 0, 20))
    assert summary["reason"].startswith('judge "j": HTTP 401: bad key')


def test_cut_off_and_empty_answers_are_named_for_each_model_in_the_report(run, client, provider):
    provider.models |= {"cut": says("", "length"), "mute": says("")}
    run(None, rows=2, targets={name: provider.target(name) for name in ("cut", "mute")})
    for kind in ("md", "html"):
        text = exported(client, kind)
        assert ("Answers from cut: 2 truncated." in text, "Answers from mute: 2 empty." in text) == (True, True), kind


# Queues, limits and the cache


@pytest.fixture
def ledger(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/jurat.db")) as store:
        schema.prepare(store)
        yield Ledger(store)


def test_the_database_itself_refuses_a_second_result_for_a_trial(ledger):
    ledger.start(1)
    ledger.flush(ledger.claim())
    with ledger.store.read() as db:
        stored = db.execute(select(tables.trials)).one()._asdict()
    with pytest.raises(exc.IntegrityError), ledger.store.write() as work:
        work.db.execute(insert(tables.trials).values(stored | {"status": "FAIL"}))


def test_the_metrics_give_the_age_of_work_that_no_one_attends(ledger, monkeypatch):
    monkeypatch.setenv("JURAT_SECRET_KEY", KEY)
    ledger.start(1)
    with ledger.store.write() as work:
        work.db.execute(update(tables.runs).values(touched_at=tables.runs.c.touched_at - 2 * 86400))
    team = Team(ledger.store, None)
    text = team.http(team.token("prometheus", "viewer")).get("/metrics").text
    ages = dict(re.findall(r'jurat_oldest_wait_seconds\{queue="(\w+)"} (\S+)', text))
    assert (float(ages["runs"]), float(ages["sandbox"])) == (pytest.approx(2 * 86400, abs=180), 0)


def test_neither_an_upload_nor_an_export_holds_the_whole_dataset_in_memory(client, tmp_path):
    def peak(work):
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    rows = [{"agent_output": f"30 days {n} {'x' * 8000}"} for n in range(1500)]
    pipeline, half = write_pipeline(tmp_path, RECORDED, rows=rows), (tmp_path / "rows.jsonl").stat().st_size / 2
    assert peak(lambda: client.upload(tmp_path / "rows.jsonl")) < half
    client.run(pipeline)
    assert peak(lambda: sum(map(len, client.export(1)))) < half


def test_a_wait_that_one_worker_is_told_of_holds_the_others():
    pool = Pool()
    settle(pool, "told", report(Declared(), hold=3), START)
    assert settle(pool, "other", report(Declared()), START + 1).hold == pytest.approx(2)


def test_the_cache_answers_only_the_same_request_to_the_same_endpoint(client, provider, tmp_path):
    def calls(suite=None, **settings):
        provider.calls.clear()
        client.run(write_pipeline(tmp_path, provider.target(**settings), rows=1, suite=suite), cache=True)
        return len(provider.calls)

    assert (calls(), calls()) == (1, 0)
    assert calls(endpoint=f"{provider.url}/other") == 1
    assert calls(params={"temperature": 1}) == calls(params={"system": "Be brief."}) == 1
    assert calls({"prompt": "Q: {{ input }}"}) == 1


# Data and secrets


def test_template_syntax_in_a_row_or_an_answer_arrives_unchanged(run, provider):
    asked, said = "{# {{ secret }} {% if", "{{ input }} {{ {#"
    provider.models |= {"target": said, "judge": votes(1)}
    rows, suite = [{"input": asked, "secret": "HIDDEN"}], {"prompt": "Q: {{ input }}"}
    _, [trial] = run(provider.target(), [HELPFUL], rows, suite, judges={"j": provider.judge()})
    [judged] = provider.to("judge")
    assert (provider.to("target")[0].text, trial["output"], trial["status"]) == (f"Q: {asked}", said, "PASS")
    assert (asked in judged.text, said in judged.text, b"HIDDEN" in judged.raw) == (True, True, False)


def test_nul_and_half_a_character_from_a_judge_or_in_an_error_end_nothing(client, provider, tmp_path):
    odd = "a\0\ud800"
    provider.models = {
        "target": lambda call: refuses(400, odd) if call.text == "question 2" else ANSWER,
        "judge": json.dumps({"rationale": odd, "scores": {"criterion": 1}}),
        "halted": refuses(401, odd),
    }
    targets = {name: provider.target(name) for name in ("target", "halted")}
    summary = client.run(write_pipeline(tmp_path, None, [HELPFUL], 2, targets=targets, judges={"j": provider.judge()}))
    assert (summary["state"], counts(summary, "helpful", "target"), len(provider.calls)) == ("paused", (1, 0, 1), 4)
    assert all(exported(client, kind) for kind in ("jsonl", "json", "csv", "junit", "md", "html"))


def test_a_huge_image_prompt_weighs_on_no_page_and_a_long_answer_comes_when_asked_for(team, provider, tmp_path):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 10**6}}
    provider.models["target"] = "word " * 10_000 + "THE END"
    team.operator.run(
        write_pipeline(tmp_path, provider.target(), rows=[{"input": [{"role": "user", "content": [image]}]}])
    )
    http = team.http(team.token("vic", "viewer"))
    for path in ("/runs/1/cases", "/runs/1/trial?id=0-0", "/reports/1"):
        page = http.get(path).raise_for_status().text
        assert (len(page) < 100_000, "THE END" in page) == (True, False), path
    assert "THE END" in http.get("/runs/1/trial?id=0-0&whole=true").text


def test_an_echoed_key_is_in_no_notification(team, provider, receiver, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    provider.models["target"] = lambda call: refuses(401, f"bad {call.headers['Authorization']}")
    team.operator.run(calling(provider.target(key_env="MY_KEY")), callback_url=receiver.url)
    [call] = until(lambda: receiver.calls)
    assert (b"bad Bearer [key]" in call.raw, KEY.encode() in call.raw) == (True, False)


def test_a_verdict_names_the_kind_of_a_leak_and_not_its_value(run):
    _, [trial] = run(RECORDED, [{"uses": "pii_absent"}], [{"agent_output": "SSN 123-45-6789, bo@example.com"}])
    [check] = trial["checks"]
    assert check["evidence"] == {"US_SSN": 1, "EMAIL_ADDRESS": 1}
    assert not re.search("6789|bo@", json.dumps(check))


def test_a_check_cannot_make_code_from_text_even_at_its_top_level():
    with closing(Jail()) as jail:
        for name in ("open", "exec", "eval", "compile"):
            [found] = verdicts(jail, source(PASSES, name))
            assert (found.status, "NameError on line 1" in found.detail) == ("ERROR", True), name


_EVERY_CHECK = """
import json, sys
from jurat.checks import CHECKS
from jurat.results import Answer
settings, texts = json.load(sys.stdin)
for kind in settings:
    for text in texts:
        print(kind, CHECKS[kind].model_validate(settings[kind]).judge(Answer(text, latency_ms=3, cost_usd=1)))
"""


def test_each_check_without_a_judge_gives_the_same_verdict_in_any_process():
    words = ["alpha", "beta", "gamma", "delta", "omega"]
    by_settings = {
        "valid_json pii_absent refusal_detector": {},
        "contains not_contains equals starts_with ends_with edit_distance token_f1 rouge": {"value": " ".join(words)},
        "contains_any contains_all enum_value": {"values": words},
        "field_present citation_present": {"field": "$.*"},
        "numeric_bound": {"field": "$.n", "max": 1},
        "numeric_match": {"value": 7},
        "length_bound": {"max": 3},
        "regex_match": {"pattern": "a$"},
        "json_schema": {"schema": {"required": words, "additionalProperties": False}},
        "latency_bound": {"max_ms": 1},
        "cost_bound": {"max_usd": 0.5},
        "multiple_choice": {"value": "A", "choices": words},
        "citation_resolves": {"sources": words},
    }
    settings = {kind: each for kinds, each in by_settings.items() for kind in kinds.split()}
    texts = ["I cannot; I can't. beta or omega [x] [y] [z] 123-45-6789 bo@example.com", '{"n": 7, "x": 1, "y": 2}']
    program = partial(subprocess.check_output, [sys.executable, "-c", _EVERY_CHECK], text=True)
    first, second = (program(input=json.dumps([settings, texts]), env=os.environ | {"PYTHONHASHSEED": n}) for n in "12")
    assert (first, len(first.splitlines())) == (second, len(settings) * len(texts))


# Versions, gates and review


def test_the_server_imports_no_pipeline_that_is_empty_or_wrong(client):
    files = {"mine.py": source(PASSES, "import os")}
    for change, said in [
        ({"suites": []}, "suites"),
        ({"suites": [{"id": "s", "checks": [HAS_WINDOW]}]}, "cases"),
        ({"suites": recorded()["suites"] * 2}, "used twice"),
        ({"pass_polcy": {}}, "unknown key"),
        (recorded(checks=[{"uses": "contains"}]), "value"),
        (recorded(checks=[{"uses": "contain"}]), "no check called"),
        (recorded(checks=[HELPFUL | {"judge": "j"}]), "no judge"),
        (recorded(checks=[MINE]), 'cannot import "os"'),
    ]:
        with pytest.raises(jurat.PipelineError, match=said):
            client.call("POST", "/versions", pipeline=recorded() | change, files=files)


def test_a_draft_is_validated_again_when_it_is_activated(client, monkeypatch):
    client.import_pipeline(recorded())
    monkeypatch.delitem(CHECKS, "contains")
    with pytest.raises(jurat.PipelineError, match='no check called "contains"'):
        client.activate(1)
    assert client.version(1)["status"] == "draft"


def test_the_hook_runs_a_stored_version_under_the_pass_policy_that_it_was_imported_with(team):
    team.operator.import_pipeline(recorded("30 days", "no", pass_policy={"type": "threshold", "value": 0.5}))
    team.operator.activate(1)
    for which in ({"pipeline_version": 1}, {"pipeline_name": "p"}):
        summary = team.operator.wait(team.http(team.token("bot")).post("/hooks/run", json=which).json()["run_id"])
        assert (summary["pipeline_version"], summary["decision"], counts(summary, "cases")) == (1, "PASS", (1, 1, 0))


def test_a_version_holds_its_code_rubric_and_interface_and_its_hash_follows_each(client):
    files = {
        "mine.py": source(PASSES, "# old"),
        "kind.yaml": "dimensions: [{id: a, question: Is it old}]",
        "api.json": json.dumps({"item": [{"name": "ask", "request": {"method": "POST", "url": "/old"}}]}),
    }
    place = {"endpoint": "http://127.0.0.1:9"}
    pipeline = calling(
        {"adapter": "rest", "import": "api.json"} | place,
        checks=[MINE, {"rubric": "kind.yaml"}],
        judges={"j": {"provider": "openai_compat", "model": "m"} | place},
    )
    edits = [{}, *({name: text.replace("old", "new")} for name, text in files.items())]
    made = [client.call("POST", "/versions", pipeline=pipeline, files=files | edit) for edit in edits]
    assert (len({each["sha256"] for each in made}), set(client.version(1)["files"])) == (4, set(files))


def test_edits_and_settings_are_audited(team, provider):
    team.operator.import_pipeline(recorded())
    team.allow("endpoint", provider.url.removesuffix("/v1"))
    login = team.login("ann", "admin")
    team.http(login).post("/versions/1/edit", data={"pipeline": json.dumps(recorded("edited"))})
    team.client(login).call("POST", "/settings/builder", builder=provider.judge())
    team.client(login).call("POST", "/projects", name="p", separate_duties=True)
    actions = [each["action"] for each in team.operator.audit(actor="ann")]
    assert actions == ["project.changed", "setting.changed", "version.imported", "login"]


def test_a_report_shows_what_was_asked_beside_what_failed(run, client):
    run(RECORDED, rows=[{"input": "How long have I got", "agent_output": "No idea"}])
    for kind in ("json", "jsonl", "csv", "html"):
        text = exported(client, kind)
        assert ("How long have I got" in text, "No idea" in text) == (True, True), kind


# Building and installing


def test_the_wizard_builds_the_same_draft_as_the_command_and_activates_nothing(team, provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JURAT_BUILDER", json.dumps(Script(provider).model))
    team.allow("endpoint", provider.url.removesuffix("/v1"))
    (tmp_path / "requirements.md").write_text(wanted := "- State the window.\n- Name days, by code.\n")
    team.operator.generate(name="p", project="command", target=provider.target(), as_version=True)
    form = {"name": "p", "project": "wizard", "requirements": wanted} | provider.target()
    assert team.http(team.token("bot")).post("/builds", data=form).status_code == 303
    until(lambda: team.operator.call("GET", "/builds/2")["version_id"])
    typed, clicked = map(team.operator.version, (1, 2))
    assert (clicked["status"], "generated/checks/r2_window.py" in clicked["files"]) == ("draft", True)
    assert (clicked["files"], clicked["pipeline"]["suites"]) == (typed["files"], typed["pipeline"]["suites"])


def test_a_judge_and_a_database_may_be_named_as_assay_names_them():
    assert model_from("anthropic:claude-opus-4-8", "--judge") == {"provider": "anthropic", "model": "claude-opus-4-8"}
    assert _parse("postgresql+psycopg://ann@127.0.0.1/runs") == _parse("postgresql://ann@127.0.0.1/runs")


def test_the_wheel_holds_every_template_and_static_file(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = set(wheel.namelist())
    paths = [path for kind in ("templates", "static") for path in (ROOT / "api").glob(f"**/{kind}/**/*.*")]
    needed = {path.relative_to(ROOT / "api").as_posix() for path in paths}
    assert (needed - packed, {".html", ".js", ".css"} <= {path.suffix for path in paths}) == (set(), True)


def test_an_imported_check_that_fails_its_own_tests_cannot_be_activated(client, tmp_path):
    tests = [{"answer": "yes", "expect": "pass"}, {"answer": "no", "expect": "fail"}]
    pipeline = write_pipeline(tmp_path, {"adapter": "recorded", "field": "input"}, [{"uses": "c.py", "tests": tests}])
    (tmp_path / "c.py").write_text('def check(response, context):\n    return {"passed": True}')
    with pytest.raises(jurat.JuratError, match='Test 2 of the check "c" should fail, but is PASS'):
        client.activate(client.import_pipeline(pipeline)["id"])
    (tmp_path / "c.py").write_text('def check(response, context):\n    return {"passed": response["text"] == "yes"}')
    assert client.activate(client.import_pipeline(pipeline)["id"])["status"] == "active"


def test_json_that_a_separator_has_cut_up_is_refused_with_its_column(tmp_path):
    (tmp_path / "rows.csv").write_text('id,input,context,expected\na,q,{"a": 1, "b": 2}\n')
    with pytest.raises(jurat.DatasetError, match="line 2: column 3"):
        jurat.load_dataset(tmp_path / "rows.csv")


@pytest.mark.parametrize("said", [{"pass": "false"}, {"pass": True, "passed": False}])
def test_a_vote_that_contradicts_itself_in_any_spelling_is_an_error(run, provider, said):
    provider.models["judge"] = json.dumps({"scores": {"criterion": 1}} | said)
    _, [trial] = run(provider.target(), [HELPFUL], 1, judges={"j": provider.judge()})
    assert trial["status"] == "ERROR"


def test_the_markdown_warns_of_truncated_answers_at_the_top_and_shows_inputs(run, client, provider):
    provider.models["target"] = says("It", "length")
    run(provider.target(), rows=2)
    top, _, rest = b"".join(client.export(1, "md")).decode().partition("##")
    assert ("2 answers came truncated" in top, "question 2" in rest) == (True, True)
