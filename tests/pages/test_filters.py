"""The grid's filters, against a plain reading of every trial."""

import html
import json
import random
import re
from collections import defaultdict

import httpx
import pytest

from jurat_models import strips
from tests.support.pipelines import HELPFUL, SAYS_YES, write_pipeline, write_results
from tests.support.provider import votes
from tests.support.team import PASSWORD, recorded


@pytest.fixture
def http(team_on_each_db):
    return team_on_each_db.http(team_on_each_db.login("ann"))


def shown(http, run, **query):
    """The cases on every page of the grid."""
    found, path = [], str(httpx.URL(f"/runs/{run}/cases", params=query))
    while path:
        page = http.get(path).raise_for_status().text
        found += re.findall(r'<th scope="row"><b><bdi>(.*?)</bdi>', page)
        path = (more := re.search(r'data-key="j" href="([^"]*)"', page)) and html.unescape(more[1])
    return found


def test_each_filter_finds_just_its_trials(team_on_each_db, http, provider, tmp_path, monkeypatch):
    monkeypatch.setattr(strips, "_BLOCK_BYTES", 100)
    client, chance = team_on_each_db.operator, random.Random(0)
    said = ["yes", "yes, Übel", "no", "yes 100%_", "no, split", "yes, split", None]
    rows = [
        {"input": f"q{n}", "tags": chance.sample("xyz", n % 3), "a": chance.choice(said), "b": chance.choice(said)}
        for n in range(130)
    ]
    provider.models |= {"one": votes(1), "two": lambda call: votes(int("split" not in call.text))}
    judges = {"j": provider.judge("one"), "k": provider.judge("two"), "l": provider.judge("two")}
    terms = {"targets": {name: {"adapter": "recorded", "field": name} for name in "ab"}, "judges": judges}
    client.run(
        write_pipeline(
            tmp_path, None, [SAYS_YES, HELPFUL | {"judge": "p"}], rows, panels={"p": {"judges": list(judges)}}, **terms
        )
    )
    overridden = next(client.results(1, target="b", status="FAIL"))
    client.override(1, "pass", "why", id=overridden["id"], by="ann")
    by_case = defaultdict(list)
    for trial in client.results(1):
        by_case[trial["case"]].append(trial)
    for query, wanted in [
        ({}, lambda t: True),
        ({"show": "failed"}, lambda t: t["status"] == "FAIL"),
        (
            {"show": "failed", "dimension": "helpful", "target": "b"},
            lambda t: (t["target"], t["checks"][1]["status"]) == ("b", "FAIL"),
        ),
        ({"show": "errored", "tag": "y"}, lambda t: t["error"] and "y" in t["tags"]),
        ({"show": "split"}, lambda t: "split" in (t["output"] or "")),
        ({"show": "flipped"}, lambda t: {each["status"] for each in by_case[t["case"]]} == {"PASS", "FAIL"}),
        ({"show": "overridden"}, lambda t: t["id"] == overridden["id"]),
        ({"q": "üBEL"}, lambda t: "Übel" in (t["output"] or "")),
        ({"q": "0%_", "show": "passed"}, lambda t: "100%" in (t["output"] or "")),
        ({"q": "q12"}, lambda t: t["input"].startswith("q12")),
    ]:
        expected = [case for case, trials in by_case.items() if any(map(wanted, trials))]
        assert shown(http, 1, **query) == expected != [], query
    assert shown(http, 1, q="status") == shown(http, 1, tag="none") == []


def test_flips_since_the_baseline_are_found_when_the_rows_have_moved(team_on_each_db, http, tmp_path):
    client = team_on_each_db.operator
    for order, failing in ((1, ()), (1, (2,)), (-1, (3, 7))):
        rows = [{"id": f"c{n}", "agent_output": "no" if n in failing else "yes"} for n in range(10)][::order]
        client.run(write_pipeline(tmp_path, {"adapter": "recorded"}, [SAYS_YES], rows))
    assert [shown(http, run, show="changed") for run in (1, 2, 3)] == [[], ["c2"], ["c7", "c3"]]
    assert client.summary(3)["targets"]["recorded"]["comparison"] is None


def test_next_walks_the_wanted_trials_row_by_row(team, tmp_path):
    team.operator.run(write_results(tmp_path, {"a": "FPFP", "b": "FPPF"}))
    http, path, seen = team.http(team.login("ann")), "/runs/1/trial?show=failed&id=0-0", []
    while path:
        seen.append(path.rpartition("=")[2])
        path = (more := re.search(r'data-key="j" href="([^"]*)"', http.get(path).text)) and html.unescape(more[1])
    assert seen == ["0-0", "1-0", "0-2", "1-3"]


def test_quotes_are_marked_where_they_stand(team, provider, tmp_path):
    provider.models["judge"] = votes(1, ["the REFUND  window ... 30 days", "window is <b>"])
    rows = [{"input": "q", "agent_output": "So: The refund window is <b> 30 days."}]
    team.operator.run(
        write_pipeline(tmp_path, {"adapter": "recorded"}, [HELPFUL], rows, judges={"j": provider.judge()})
    )
    page = team.http(team.login("ann")).get("/runs/1/trial?id=0-0").text
    answer = re.search(r'class="text answer" dir="auto">(.*?)</pre>', page)[1]
    assert (
        re.sub("<mark[^>]*>", "[", answer).replace("</mark>", "]")
        == "So: [The refund ][window][ is &lt;b&gt;] [30 days]."
    )


def test_a_form_needs_its_token_and_a_login_leads_only_to_this_server(team):
    team.operator.run(recorded())
    team.login("ann")
    for then, goes in (
        ("/runs?state=complete", "/runs?state=complete"),
        ("//elsewhere.invalid", "/"),
        ("/\\elsewhere.invalid", "/"),
    ):
        http = team.http()
        assert (
            http.post("/login", data={"username": "ann", "password": PASSWORD, "then": then}).headers["Location"]
            == goes
        )
    assert http.post("/reports/1/conclude", data={"how": "approve"}).status_code == 403
    token = http.get("/api/v1/me").json()["csrf_token"]
    assert http.post("/reports/1/conclude", data={"how": "approve", "csrf": token}).status_code == 303


@pytest.mark.parametrize(
    "path",
    ["/runs/1/cases?target=x", "/runs/1/cases?dimension=x", "/runs/1/cases?show=x", "/runs/1/trial?id=9-0", "/runs/1/trial?id=0-999999999999999999",
     "/runs/1/trial", "/runs/9", "/project?project=x", "/nowhere", "/static/x", "/runs/1/difference", "/reports/9/sample"],
)  # fmt: skip
def test_a_wrong_address_gets_a_page_that_says_so(team, path):
    team.operator.run(recorded())
    reply = team.http(team.login("ann")).get(path, headers={"Accept": "text/html"})
    assert (reply.status_code in (400, 404, 422), 'role="alert"' in reply.text, "review queue" in reply.text) == (
        True,
        True,
        True,
    )


def test_rows_with_no_id_are_paired_by_content_in_the_grid_and_the_report(team, tmp_path):
    def run(numbers, failing):
        rows = [{"input": f"q{n}", "agent_output": "no" if n in failing else "yes"} for n in numbers]
        team.operator.run(
            write_pipeline(tmp_path, {"adapter": "recorded"}, [SAYS_YES], rows), regression_against="last_done"
        )

    run([*range(1, 11), 1], {2, 4, 6, 8})
    team.operator.approve(1, "fine", by="ann")
    run([0, *range(1, 11), 1], {0, 2, 4, 6, 9})
    assert shown(team.http(team.login("ann")), 2, show="changed") == ["row-9", "row-10"]
    [change] = json.loads(b"".join(team.operator.export(2, "json")))["targets"]["recorded"]["comparison"]["dimensions"]
    assert (change["newly_passing"], change["newly_failing"]) == (["row-9"], ["row-10"])


def test_a_filter_looks_through_every_target_and_shows_those_it_found(team, tmp_path):
    results = {f"m{n}": "PPP" for n in range(30)} | {"m12": "FPP", "m25": "PPF"}
    team.operator.run(write_results(tmp_path, results, lambda n: {"m29": "yes, needle"} if n == 1 else {}))
    http = team.http(team.login("ann"))
    for query, cases, columns in (
        ({"show": "failed"}, ["row-1", "row-3"], {"m12", "m25"}),
        ({"show": "flipped"}, ["row-1", "row-3"], {"m12", "m25"}),
        ({"show": "failed", "target": list(results)}, ["row-1", "row-3"], {"m12", "m25"}),
        ({"q": "needle"}, ["row-2"], {"m29"}),
    ):
        assert shown(http, 1, **query) == cases
        assert columns <= set(re.findall('<th scope="col"><bdi>(.*?)<', http.get("/runs/1/cases", params=query).text))


def test_a_target_that_no_approval_covers_has_no_baseline(team, tmp_path):
    team.operator.run(write_results(tmp_path, {"a": "PP", "b": "PF"}))
    team.operator.approve(1, by="ann", targets=["a"])
    team.operator.run(write_results(tmp_path, {"a": "FP", "b": "PP"}))
    assert shown(team.http(team.login("ann")), 2, show="changed") == ["row-1"]


def test_the_count_of_unscored_leads_to_a_split_panel_and_a_long_input_hides_no_answer(
    team_on_each_db, http, provider, tmp_path
):
    provider.models |= {"one": votes(1), "two": votes(0)}
    terms = {
        "judges": {"j": provider.judge("one"), "k": provider.judge("two")},
        "panels": {"p": {"judges": ["j", "k"]}},
    }
    rows = [{"input": 'é "answer":{ ' * 2000, "agent_output": "Quite so."}]
    team_on_each_db.operator.run(
        write_pipeline(tmp_path, {"adapter": "recorded"}, [HELPFUL | {"judge": "p"}], rows, **terms)
    )
    [path] = re.findall('data-label="Unscored"><a href="(.*?)"', http.get("/reports/1").text)
    assert "Quite so." in http.get(html.unescape(path)).text
