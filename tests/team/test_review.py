"""From a complete run to a conclusion."""

import csv
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete, exc, update

import jurat
from jurat_models import filing, tables
from tests.support.pipelines import HELPFUL, counts, write_pipeline
from tests.support.provider import refuses, votes
from tests.support.services import until
from tests.support.team import WINDOW, calling, recorded

BRIEF = {"name": "brief", "uses": "length_bound", "with": {"max": 10}}


def exported(client, kind, run=1):
    return b"".join(client.export(run, kind)).decode("utf-8-sig")


def test_a_complete_run_waits_for_a_person(team_on_each_db):
    team = team_on_each_db
    alice, bot = team.person("alice"), team.bot()
    assert bot.run(recorded())["review"]["state"] == "ready_for_review"
    assert alice.assign(1, "ALICE")["assignee"] == "alice"
    assert [each["id"] for each in alice.reports(state="ready_for_review", assignee="alice")] == [1]
    assert alice.send_back(1, "add more cases")["state"] == "pending"
    with pytest.raises(jurat.Conflict, match="jurat submit 1"):
        alice.approve(1)
    bot.submit(1)
    done = alice.approve(1)
    assert (done["state"], done["verdict"], done["approved_by"], done["covers"]) == (
        "done",
        "pass",
        "alice",
        ["recorded"],
    )
    assert [(each["action"], each["actor"], each["proof"]) for each in done["audit"]] == [
        ("run.started", "bot", "token"),
        ("run.complete", None, "system"),
        ("report.ready_for_review", None, "system"),
        ("report.assigned", "alice", "password"),
        ("report.sent_back", "alice", "password"),
        ("report.ready_for_review", "bot", "token"),
        ("report.approved", "alice", "password"),
    ]
    for table in (tables.audit, tables.seals):
        for statement in (delete(table), update(table).values(run_id=1)):
            with pytest.raises(exc.DatabaseError, match="append-only"), team.store.write() as work:
                work.db.execute(statement)


def test_a_pipeline_or_a_run_opts_out_of_the_queue(client):
    for pipeline, asked, state in [({}, False, "pending"), ({"review": False}, None, "pending"), ({"review": False}, True, "ready_for_review")]:  # fmt: skip
        summary = client.run(recorded(**pipeline), review=asked)
        assert (summary["review"]["state"], summary["report_id"]) == (state, summary["id"])
    assert [each["id"] for each in client.reports(state="ready_for_review")] == [3]


def test_approving_what_did_not_pass_takes_a_reason(client, monkeypatch):
    monkeypatch.setenv("JURAT_ALLOW_MOCK", "1")
    for pipeline in (recorded("no"), recorded(None), calling({"adapter": "mock"})):
        summary = client.run(pipeline)
        with pytest.raises(jurat.InputError, match=f"{summary['decision']}. To approve it, give a reason"):
            client.approve(summary["id"], by="ann")
        with pytest.raises(jurat.InputError, match="blank"):
            client.approve(summary["id"], " \n", by="ann")
        assert client.approve(summary["id"], "accepted risk", by="ann")["decision"] == summary["decision"]


def test_an_approval_may_cover_only_some_targets(client):
    targets = {"good": {"field": "said"}, "bad": {"field": "id"}}
    client.run(recorded(), targets=targets)
    with pytest.raises(jurat.InputError, match='Did you mean "good"'):
        client.approve(1, targets=["god"], by="ann")
    assert client.approve(1, targets=["good"], by="ann")["covers"] == ["good"]
    assert "for good only" in exported(client, "md")


def test_duties_can_be_separated_and_assignment_made_binding(team):
    alice, bob, carol = map(team.person, ("alice", "bob", "carol"))
    team.operator.call("POST", "/projects", name="p", separate_duties=True, binding_assignment=True)
    alice.run(recorded())
    team.bot().run(recorded(), by="Alice")
    for attempt in (
        lambda: alice.approve(1),
        lambda: alice.approve(2),
        lambda: alice.override(1, "fail", "no", case="c1"),
    ):
        with pytest.raises(jurat.Forbidden, match="someone else"):
            attempt()
    with pytest.raises(jurat.Forbidden, match="cannot act as bob"):
        alice.approve(1, by="bob")
    alice.assign(1, "bob")
    for attempt in (lambda: carol.reject(1, "no"), lambda: carol.assign(1, "carol")):
        with pytest.raises(jurat.Forbidden, match="bob"):
            attempt()
    assert bob.approve(1)["approved_by"] == "bob"


def test_rulings_and_assignees_are_validated_and_a_done_report_is_locked(team):
    alice = team.person("alice")
    team.bot().run(recorded("no", None))
    for attempt, error, said in [
        (lambda: alice.override(1, "banana", "why", case="c1"), jurat.InputError, "verdict"),
        (lambda: alice.override(1, "pass", "  ", case="c1"), jurat.InputError, "blank"),
        (lambda: alice.override(1, "pass", case="c1"), jurat.InputError, "needs a reason"),
        (lambda: alice.override(1, "pass", "why", case="C1"), jurat.NotFound, "no such trial"),
        (lambda: alice.override(1, "pass", "why", id="3-0"), jurat.NotFound, "no trial 3-0"),
        (lambda: alice.override(1, "pass", "why", case="c1", dimensions=["widow"]), jurat.InputError, '"window"'),
        (lambda: alice.override(1, "pass", "why", case="c2"), jurat.Conflict, "no answer"),
        (lambda: alice.override(1, None, case="c1"), jurat.Conflict, "no such override"),
        (lambda: alice.assign(1, "nobody"), jurat.InputError, "no account"),
        (lambda: alice.assign(1, "bot"), jurat.InputError, "cannot review"),
        (lambda: alice.withdraw(1, "why"), jurat.Conflict, "no conclusion"),
        (lambda: alice.report(2), jurat.NotFound, "no report 2"),
    ]:
        with pytest.raises(error, match=said):
            attempt()
    alice.approve(1, "accepted")
    before = exported(alice, "json")
    for attempt in (
        lambda: alice.approve(1, "again"),
        lambda: alice.reject(1, "no"),
        lambda: alice.assign(1, "alice"),
        lambda: alice.send_back(1, "no"),
        lambda: alice.submit(1),
        lambda: alice.override(1, "pass", "why", case="c1"),
        lambda: alice.resume(1),
        lambda: alice.cancel(1),
        lambda: alice.pause(1),
    ):
        with pytest.raises(jurat.Conflict):
            attempt()
    assert exported(alice, "json") == before


def test_an_override_counts_everywhere_and_the_machines_verdict_stays(client_on_each_db, tmp_path):
    client = client_on_each_db
    before = client.run(recorded("30 days", "a month", checks=[WINDOW, BRIEF], pass_policy={"type": "all_required"}))
    trial = client.override(1, "pass", "a month is as good", case="c2", by="ann")["trial"]
    ruled, untouched = trial["checks"]
    assert (trial["status"], ruled["status"], ruled["override"]["machine"]["status"]) == ("PASS", "PASS", "FAIL")
    assert "override" not in untouched

    after = client.summary(1)
    assert (after["decision"], after["review"]["machine"]["decision"]) == ("PASS", "FAIL")
    assert (counts(after, "window"), counts(after, "cases")) == ((2, 0, 0), (2, 0, 0))
    assert (list(client.results(1, status="FAIL")), len(list(client.runs(decision="PASS")))) == ([], 1)
    assert [row["window.status"] for row in csv.DictReader(exported(client, "csv").splitlines())] == ["PASS", "PASS"]
    assert 'failures="0"' in exported(client, "junit")
    files = [(tmp_path / f"reports/run_1/report.{kind}").read_text() for kind in ("json", "md", "html")]
    for text in (*files, *(exported(client, kind) for kind in ("json", "md", "html"))):
        assert "a month is as good" in text

    client.override(1, None, case="c2", by="ann")
    cleared = client.summary(1)
    assert (cleared["targets"], cleared["review"]["machine"]) == (before["targets"], None)


def test_overrides_in_any_order_leave_figures_equal_to_a_recount(client):
    chance, answers = random.Random(6), ["30 days", "a month", "30 days, at the very most", "some weeks, I believe"]
    client.run(recorded(*answers, checks=[WINDOW, BRIEF]))
    machine = {(each["id"], check["name"]): check["status"] for each in client.results(1) for check in each["checks"]}
    ruled = {}
    for _ in range(30):
        key = chance.choice(list(machine))
        verdict = chance.choice(["pass", "fail", *([None] if key in ruled else [])])
        client.override(1, verdict, "why", id=key[0], dimensions=[key[1]], by="ann")
        ruled = {k: v.upper() for k, v in (ruled | {key: verdict}).items() if v}
        summary = client.summary(1)
        for name in ("window", "brief"):
            statuses = [status for (_, each), status in (machine | ruled).items() if each == name]
            assert counts(summary, name) == (statuses.count("PASS"), statuses.count("FAIL"), 0)
        assert summary["review"]["override_count"] == len(ruled)


def test_a_person_can_settle_what_a_judge_could_not(client, provider):
    provider.models["judge"] = "nonsense"
    pipeline = recorded(checks=[HELPFUL], judges={"j": provider.judge()})
    assert client.run(pipeline)["decision"] == "INCOMPLETE"
    assert client.override(1, "fail", "it is rude", case="c1", by="ann")["report"]["decision"] == "FAIL"
    with pytest.raises(jurat.Conflict, match="overrides"):
        client.resume(1)
    client.override(1, None, case="c1", by="ann")
    provider.models["judge"] = votes(1)
    client.resume(1)
    assert client.wait(1)["decision"] == "PASS"


def test_a_datasets_scorecard_follows_an_override(site):
    rows = [{"id": "a", "dimension": "task_completion", "input": "q", "agent_output": "no", "must_include": ["yes"]}]
    (site.folder / "rows.jsonl").write_text(json.dumps(rows[0]))
    site.serve().jurat("run", "--dataset", "rows.jsonl", exits=1)
    site.jurat("override", 1, "a", "pass", "--reason", "no was right", "--by", "ann")
    with jurat.Client(site.url) as client:
        assert (client.scorecard(1).decision, client.scorecard(1).failures()) == ("PASS", [])


def test_evidence_that_changed_since_it_was_read_is_not_approved(team, provider):
    alice, bob = team.person("alice"), team.person("bob")
    team.bot().run(recorded("30 days", "no"))
    read = alice.report(1)["revision"]
    bob.override(1, "pass", "fine", case="c2")
    for given in (read, None):
        with pytest.raises(jurat.Conflict, match="changed since it was read"):
            alice.approve(1, "ok", revision=given)
    alice.report(1)
    alice.override(1, "pass", "my own changes are no surprise", case="c1")
    assert alice.approve(1)["state"] == "done"

    provider.models["target"] = refuses(400)
    team.operator.run(calling(provider.target()))
    alice.report(2)
    provider.models["target"] = "30 days"
    team.bot().resume(2)
    assert team.bot().wait(2)["review"]["state"] == "ready_for_review"
    with pytest.raises(jurat.Conflict, match="changed since it was read"):
        alice.approve(2)


def test_of_two_approvals_at_once_one_wins(team_on_each_db):
    team = team_on_each_db
    people, bot = [team.http(team.login(name)) for name in ("alice", "bob")], team.bot()
    for _ in range(5):
        run = bot.run(recorded())["id"]
        with ThreadPoolExecutor(2) as pool:
            replies = list(pool.map(lambda each, run=run: each.post(f"/api/v1/reports/{run}/approve"), people))
        assert sorted(each.status_code for each in replies) == [200, 409]
        assert len(list(bot.audit(run_id=run, action="report.approved"))) == 1


@pytest.mark.parametrize(("ending", "word"), [("reject", "Rejected by ann"), ("withdraw", "Approval withdrawn by ann")])
def test_what_is_not_approved_never_reads_as_approved(client, tmp_path, ending, word):
    client.run(recorded("no"))
    if ending == "withdraw":
        client.approve(1, "in haste", by="bob")
    found = getattr(client, ending)(1, "the window is wrong", by="ann")
    filed = json.loads((tmp_path / "reports/run_1/report.json").read_text())
    for report in (found, filed):
        assert (report["state"], report["approved_by"], report["reason"]) == ("done", None, "the window is wrong")
    assert (filed["summary"]["failed"], filed["cases"][0]["output"], filed["audit"]) == (1, "no", found["audit"])
    for kind in ("md", "html"):
        for text in (exported(client, kind), (tmp_path / f"reports/run_1/report.{kind}").read_text()):
            assert word in text
            assert "Approved by" not in text
            assert "Audit trail" in text
    with pytest.raises(jurat.Conflict):
        client.withdraw(1, "again", by="ann")


def test_a_large_runs_files_hold_its_failures_and_say_what_they_leave_out(client, tmp_path, monkeypatch):
    monkeypatch.setattr(filing, "MOST_TRIALS", 10)
    rows = [{"agent_output": "30 days" if n < 98 else "no", "tags": ["t"]} for n in range(100)]
    client.run(write_pipeline(tmp_path, {"adapter": "recorded"}, rows=rows))
    filed = json.loads((tmp_path / "reports/run_1/report.json").read_text())
    assert (filed["abridged"], filed["summary"]["passed"]) == (True, 98)
    assert [each["status"] for each in filed["cases"]] == ["FAIL"] * 2 + ["PASS"] * 5
    page = (tmp_path / "reports/run_1/report.html").read_text()
    assert "part of the trials" in page
    assert "By tag" not in page


def test_a_servers_files_follow_what_other_processes_do(cluster):
    write_pipeline(cluster.folder, {"adapter": "recorded", "field": "input"})
    elsewhere = {"JURAT_SERVER": "", "JURAT_HOME": "elsewhere"}
    cluster.jurat("run", "--detach", env=elsewhere)
    path = cluster.folder / ".jurat/reports/run_1/report.md"
    until(path.exists)
    cluster.jurat("reject", 1, "--by", "ann", "--reason", "no", env=elsewhere)
    until(lambda: "Rejected by ann" in path.read_text())


def test_files_that_cannot_be_written_block_nothing(client, tmp_path):
    (tmp_path / "reports").write_text("in the way")
    client.run(recorded())
    assert client.approve(1, by="ann")["state"] == "done"


@pytest.mark.parametrize("read", [lambda each: None, lambda each: each.summary(1), lambda each: exported(each, "html")])
def test_anothers_override_must_have_been_seen_however_the_report_is_read(team, read):
    alice, bob = team.person("alice"), team.person("bob")
    team.bot().run(recorded("no"))
    read(alice)
    bob.override(1, "pass", "fine", case="c1")
    with pytest.raises(jurat.Conflict, match="Read it again"):
        alice.approve(1)
    exported(alice, "md")
    assert alice.approve(1)["state"] == "done"
