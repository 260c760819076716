"""Forms that are stale, sent twice or ambiguous."""

import json
import re
import threading

import pytest

import jurat
from jurat_api import trying
from jurat_api.web import advice, plots
from jurat_models import settings
from tests.support.pipelines import HELPFUL, SAYS_YES, write_results
from tests.support.processes import ROOT
from tests.support.provider import votes
from tests.support.team import recorded


@pytest.fixture
def http(team):
    return team.http(team.login("ann", "admin"))


def hidden(http, path, action):
    form = re.search(rf'action="{action}".*?</form>', http.get(path).text, re.DOTALL)[0]
    return dict(re.findall('type="hidden" name="(.*?)" value="(.*?)"', form))


def test_a_field_left_alone_does_not_undo_what_changed_meanwhile(team, http):
    team.login("bob", "admin")
    team.operator.run(recorded())
    account = hidden(http, "/settings", "/settings/account") | {"role": "admin", "disabled": "false"}
    project = hidden(http, "/project?project=p", "/projects")
    team.operator.call("PATCH", "/accounts", name="bob", role="viewer", disabled=True)
    team.operator.call("POST", "/projects", name="p", max_cost=5, separate_duties=True)
    assert http.post("/settings/account", data=account | {"password": "a wholly new password"}).status_code == 303
    assert http.post("/projects", data=project | {"binding_assignment": "true"}).status_code == 303
    bob, [found] = (team.operator.call("GET", each)["items"] for each in ("/accounts", "/projects"))
    assert (bob[1]["role"], bob[1]["disabled"]) == ("viewer", True)
    assert (found["max_cost"], found["separate_duties"], found["binding_assignment"]) == (5, True, True)
    http.post("/projects", data=hidden(http, "/project?project=p", "/projects"))
    [found] = team.operator.call("GET", "/projects")["items"]
    assert (found["max_cost"], found["separate_duties"], found["binding_assignment"]) == (None, False, False)


def test_the_builders_other_settings_stay_with_its_model(team, http, provider):
    team.allow("endpoint", provider.url.removesuffix("/v1"))
    shown = provider.judge()
    team.operator.call("POST", "/settings/builder", builder=shown | {"params": {"seed": 1}})
    for model, kept in ((shown["model"], True), ("another", False)):
        assert http.post("/settings/builder", data=shown | {"model": model}).status_code == 303
        assert ("params" in settings.get(team.store, settings.BUILDER)) == kept


@pytest.mark.parametrize("copies", [1, 2])
def test_files_with_one_name_are_not_mixed_up(http, copies):
    suites = [{"id": each, "dataset": f"{each}/rows.jsonl", "checks": [SAYS_YES]} for each in "ab"]
    pipeline = json.dumps({"project": "p", "target": {"adapter": "recorded"}, "suites": suites})
    files = [("files", ("jurat.yaml", pipeline)), *[("files", ("rows.jsonl", '{"agent_output": "yes"}'))] * copies]
    assert "Two files are called" in http.post("/pipelines/import", files=files).json()["detail"]


def test_a_form_sent_twice_starts_one_run(team, http):
    team.operator.call("POST", "/versions", pipeline=recorded())
    http.post("/versions/1/activate")
    first, second = (hidden(http, "/versions/1", "/versions/1/run") for _ in range(2))
    places = [http.post("/versions/1/run", data=form).headers["Location"] for form in (first, first, second)]
    assert places == ["/runs/1", "/runs/1", "/runs/2"]


def test_reviewers_block_each_other_only_on_the_same_trial(team, http, tmp_path):
    team.login("bob")
    team.operator.run(write_results(tmp_path, {"a": "FFF"}))
    ruling = {"revision": team.operator.report(1)["revision"], "verdict": "pass", "reason": "fine"}
    team.operator.override(1, "pass", "fine", id="0-0", by="bob")
    assert [http.post(f"/reports/1/override?id=0-{n}", data=ruling).status_code for n in (1, 0)] == [303, 409]
    team.operator.send_back(1, "Look at the tone.", by="bob")
    assert "bob sent it back: Look at the tone." in http.get("/reports/1").text
    team.operator.submit(1)
    assert http.post("/reports/1/override?id=0-2", data=ruling).status_code == 409


def test_a_try_that_takes_too_long_is_charged_for(team, provider, monkeypatch):
    monkeypatch.setattr(trying, "_DEADLINE", 1)
    monkeypatch.setattr(trying, "_PATIENCE", 1)
    done = threading.Event()
    provider.models["judge"] = lambda call: ("slow" not in call.text or done.wait(30)) and votes(1)
    judge = provider.judge(price={"input": 1000, "output": 1000})
    team.operator.call("POST", "/versions", pipeline=recorded(judges={"j": judge}))
    with pytest.raises(jurat.JuratError, match="took over"):
        team.operator.call(
            "POST",
            "/versions/1/try",
            check=HELPFUL,
            examples=[{"answer": each, "row": {"input": "q"}} for each in ("ok", "slow")],
        )
    done.set()
    assert team.operator.call("GET", "/projects")["items"][0]["spent_usd"] > 0


def test_all_advice_replaces_something_that_is_said():
    said = "".join(path.read_text() for top in ("jurat", "models") for path in (ROOT / top).rglob("*.py"))
    assert [each for each in advice.INSTEAD if each not in said] == ["pipeline: target.", "form: "]
    assert advice.for_a_page("There is no run 9. `jurat runs` lists them.").endswith("9. The Runs page lists them.")


def test_many_targets_are_all_plotted_and_the_failing_ones_have_trends(team, tmp_path):
    run = team.operator.run(write_results(tmp_path, {f"m{n}": "PP" if n < 28 else "FF" for n in range(30)}))
    for number, card in enumerate(run["targets"].values()):
        card["latency_ms"] = {"p50": 10 + number}
    [plot] = plots.quality_against_cost(run["targets"])
    assert (len(plot["points"]), plot["points"][28]["label"] is None) == (30, False)
    assert [each["name"] for each in plots.trends([run], None)[0]["lines"][:2]] == ["m28", "m29"]
