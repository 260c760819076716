"""Every route is closed, by credential, role and project."""

import re

import pytest
from flask import Response

import jurat
from jurat_api.mode import Mode
from jurat_api.server import whole_app
from jurat_models.actors import ROLES
from tests.support.pipelines import write_pipeline
from tests.support.team import Team, recorded

PUBLIC = {"GET /healthz", "GET /readyz", "GET /login", "POST /login", "POST /api/v1/login", "GET /static/1"}
# What each route takes. Any that is not here must be a GET, which a viewer may do.
NEEDS = {
    "viewer": "POST /logout, POST @logout, PATCH @accounts, POST @tokens, DELETE @tokens/1, "
    "POST /settings/account, POST /settings/tokens, POST /settings/tokens/1/revoke",
    "runner": "POST @datasets, POST @runs, POST @pings, POST /hooks/run, POST @runs/1/pause, POST @runs/1/cancel, "
    "POST @runs/1/resume, POST @runs/1/pairwise, POST @builds, POST @builds/1/cancel, POST @versions, DELETE @versions/1, POST @reports/1/submit, "
    "POST @versions/1/try, GET @settings/builder, GET /pipelines/new, POST /runs/1/pause, POST /runs/1/cancel, "
    "POST /runs/1/resume, POST /runs/1/pairwise, POST /reports/1/submit, POST /versions/1/delete, POST /versions/1/edit, "
    "POST /versions/1/run, POST /versions/1/check, POST /versions/1/rebuild, POST /pipelines/import, POST /datasets, "
    "POST /builds, POST /builds/preview, POST /builds/ping, POST /builds/1/cancel",
    "reviewer": "POST @versions/1/activate, POST @versions/1/archive, POST @reports/1/assign, POST @reports/1/overrides, "
    "POST @reports/1/sample, POST @reports/1/labels, POST @reports/1/calibration, "
    "POST @reports/1/send-back, POST @reports/1/approve, POST @reports/1/reject, POST @reports/1/withdraw, GET @accounts, "
    "POST /reports/1/assign, POST /reports/1/conclude, POST /reports/1/override, POST /reports/1/sample, "
    "POST /reports/1/labels, POST /versions/1/activate, POST /versions/1/archive",
    "admin": "POST @accounts, POST @projects, POST @webhooks, DELETE @webhooks/1, POST @webhooks/1/retry, GET @callback-secret, "
    "POST @settings/builder, POST /projects, POST /settings/accounts, POST /settings/builder, POST /settings/webhooks, "
    "GET @doctor, POST @curbs, DELETE @curbs/1, POST @prune, POST @runs/1/erase, POST @datasets/1/erase, "
    "POST /settings/webhooks/1/remove, POST /settings/webhooks/1/retry",
    "operator": "POST @permits, DELETE @permits/1",
}
ROLE_OF = {name.replace("@", "/api/v1/"): role for role, names in NEEDS.items() for name in names.split(", ")}


def walk(app):
    """Flask's own table, so that a route which was added in any way is here."""
    for rule in app.url_map.iter_rules():
        for method in rule.methods - {"HEAD"}:
            yield method, re.sub("<[^>]+>", "1", rule.rule), app.extensions["jurat.routes"][rule.endpoint], rule


@pytest.fixture
def furnished(team, tmp_path, receiver):
    """Project p has a dataset, version, run, report, webhook and build, each with the id 1."""
    team.operator.import_pipeline(write_pipeline(tmp_path, {"adapter": "recorded", "field": "input"}))
    team.operator.activate(1)
    team.operator.run(pipeline_version=1)
    team.operator.call("POST", "/webhooks", url=receiver.url, project="p")
    team.operator.call("POST", "/builds", requirements="Answers are JSON.", name="p", offline=True)
    return team


def test_without_a_credential_only_health_and_login_answer(furnished):
    asserted = {"X-Assay-User": "alice", "X-Assay-Token": "guess", "Cookie": "jurat_login=alice; assay_user=alice"}
    for headers in ({}, asserted, {"Authorization": "Bearer jurat_token_guess"}, {"Accept": "text/html"}):
        for method, path, _, _ in walk(furnished.app):
            status = furnished.http().request(method, path, headers=headers).status_code
            assert f"{method} {path}" in PUBLIC or status == 401, (method, path, status)
    assert {f"{method} {path}" for method, path, route, _ in walk(furnished.app) if not route.needs.role} == PUBLIC


def test_a_role_below_a_routes_own_is_refused(furnished):
    logins = {role: furnished.http(furnished.login(role, role)) for role in ROLES}
    for method, path, _, _ in walk(furnished.app):
        if (name := f"{method} {path}") not in PUBLIC:
            needed = ROLE_OF.get(name, "viewer") if method == "GET" else ROLE_OF[name]
            for role in ROLES[: (*ROLES, "operator").index(needed)]:
                assert logins[role].request(method, path).status_code == 403, (name, role)
            assert method != "GET" or logins[needed].get(path).status_code != 403, name


def test_another_projects_things_do_not_exist(furnished):
    outsider, insider = (furnished.http(furnished.token("root", "admin", projects=[each])) for each in "qp")
    for method, path, _, rule in walk(furnished.app):
        if rule.arguments and f"{method} {path}" not in PUBLIC:
            assert outsider.request(method, path).status_code in (403, 404), (method, path)
            if method == "GET":
                assert insider.get(path).status_code in (200, 400, 422), path
        elif (
            method == "GET" and (reply := outsider.get(path)).text.startswith('{"items"') and "signing-keys" not in path
        ):
            assert reply.json()["items"] == [], path
    for path in ("/", "/runs", "/projects", "/pipelines", "/datasets"):
        assert ("<table" in outsider.get(path).text, "<table" in insider.get(path).text) == (False, True), path
    for path in ("/project?project=p", "/pipelines/new?build=1"):
        assert (outsider.get(path).status_code, insider.get(path).status_code) == (404, 200), path
    assert outsider.get("/metrics").status_code == 403
    assert outsider.get("/api/v1/callback-secret?project=p").status_code == 403


def test_a_route_that_declares_nothing_is_closed(team):
    team.app.add_url_rule("/forgotten", "forgotten", lambda: Response("open"))
    assert team.http().get("/forgotten").status_code == 401
    assert team.http(team.login("root", "admin")).get("/forgotten").status_code == 403


def test_ids_inside_a_body_are_checked_too(furnished):
    outsider = furnished.bot("q-bot", projects=["q"])
    own = recorded(project="q")
    borrowing = own | {
        "suites": [{"id": "s", "dataset": "d", "checks": [{"uses": "valid_json"}]}],
        "target": {"adapter": "recorded", "field": "input"},
    }
    mine = outsider.import_pipeline(own)["id"]
    for attempt in (
        lambda: outsider.call("POST", "/runs", pipeline=borrowing, datasets={"d": 1}),
        lambda: outsider.call("POST", "/versions", pipeline=borrowing, datasets={"d": 1}),
        lambda: outsider.call("POST", "/pings", pipeline_version=1),
        lambda: furnished.bot().call("POST", "/runs", pipeline=borrowing, datasets={"d": 1}),
        lambda: outsider.start(pipeline_version=1),
        lambda: outsider.start(pipeline_name="p"),
        lambda: outsider.start(own, rescore_of=1),
        lambda: outsider.diff(mine, 1),
    ):
        with pytest.raises(jurat.NotFound):
            attempt()
    for attempt in (
        lambda: outsider.start(recorded()),
        lambda: outsider.start(own, project="p"),
        lambda: outsider.import_pipeline(own, project="p"),
        lambda: outsider.call("POST", "/datasets?project=p"),
    ):
        with pytest.raises(jurat.Forbidden, match="only for q"):
            attempt()
    assert outsider.run(own)["decision"] == "PASS"


def test_an_upload_belongs_to_the_tokens_projects(team, tmp_path):
    pipeline = write_pipeline(tmp_path, {"adapter": "recorded", "field": "input"})
    for uploader, may_use in ((team.bot(projects=["q"]), False), (team.bot(), False), (team.bot(projects=["p"]), True)):
        body = {
            "pipeline": pipeline.read_text(),
            "datasets": {"rows.jsonl": uploader.upload(tmp_path / "rows.jsonl")["id"]},
        }
        reply = team.http(team.token("bot", projects=["p"])).post("/api/v1/runs", json=body)
        assert reply.status_code == (202 if may_use else 404)


def test_a_token_never_concludes_nor_makes_itself_a_person(furnished):
    furnished.login("alice")
    token = furnished.token("root", "admin")
    for client in (furnished.http(token), _open_mode(furnished).http(token)):
        client.headers["X-Assay-User"] = "alice"
        for path in ("approve", "reject", "withdraw", "overrides", "send-back"):
            reply = client.post(f"/api/v1/reports/1/{path}", json={"by": "alice", "reason": "because"})
            assert (reply.status_code, "jurat login" in reply.text) == (403, True)
        for method, path in (("POST", "accounts"), ("PATCH", "accounts"), ("POST", "tokens"), ("POST", "projects")):
            assert client.request(method, f"/api/v1/{path}", json={"name": "alice"}).status_code == 403
    assert furnished.operator.report(1)["state"] == "ready_for_review"


def _open_mode(team):
    other = Team(team.store, None)
    other.app, other.host = whole_app(team.store, Mode()), "localhost"
    return other


def test_a_run_is_by_its_token_whatever_name_comes_with_it(team):
    reply = team.http(team.token("ci")).post(
        "/hooks/run", json={"pipeline": recorded()}, headers={"X-Assay-User": "alice"}
    )
    assert (reply.json()["triggered_by"], reply.json()["on_behalf_of"]) == ("ci", "alice")


def test_open_mode_takes_a_name_on_trust_but_checks_its_role(furnished):
    client = _open_mode(furnished).http()
    approve = "/api/v1/reports/1/approve"
    assert "--by" in client.post(approve).json()["detail"]
    furnished.token("bot")
    furnished.token("zoe", "reviewer")
    assert [client.post(approve, json={"approver": name}).status_code for name in ("bot", "nobody")] == [403, 403]
    assert client.post("/api/v1/permits", json={"kind": "endpoint", "pattern": "*"}).status_code == 403
    done = client.post(approve, json={"note": "seen"}, headers={"X-Assay-User": "ZOE"}).json()
    assert (done["approved_by"], done["audit"][-1]["proof"]) == ("zoe", "assertion")
