import json
from xml.etree import ElementTree

import httpx
import pytest

import jurat
from tests.support.pipelines import HAS_WINDOW, write_pipeline
from tests.support.processes import Site
from tests.support.services import free_port, until

PIPELINE = """
project: p
target: {adapter: recorded}
suites: [{id: s, dataset: rows.jsonl, checks: [{name: ok, uses: json_schema, with: {schema_ref: shape.json}}]}]
"""
ROWS = "".join(json.dumps({"agent_output": "{}" if number % 5 else "[]"}) + "\n" for number in range(250))
FILES = {"shape.json": '{"type": "object"}'}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("server")) as site:
        yield site.serve()


@pytest.fixture
def http(server):
    with httpx.Client(base_url=f"{server.url}/api/v1", trust_env=False) as client:
        yield client


def finished(http, reply):
    assert reply.status_code == 202, reply.text
    return until(lambda: (summary := http.get(f"/runs/{reply.json()['id']}").json())["decision"] and summary)


def test_a_platform_uploads_starts_follows_and_pages(http):
    upload = http.post(
        "/datasets?name=rows.jsonl", content=ROWS, headers={"Content-Type": "application/x-www-form-urlencoded"}
    )
    assert (upload.status_code, upload.json()["rows"]) == (201, 250)
    started = http.post(
        "/runs", json={"pipeline": PIPELINE, "files": FILES, "datasets": {"rows.jsonl": upload.json()["id"]}}
    )
    summary = finished(http, started)
    assert started.headers["Location"] == f"/api/v1/runs/{summary['id']}"
    assert (summary["state"], summary["decision"], summary["report_id"]) == ("complete", "FAIL", summary["id"])
    for query, expected in [({}, range(1, 251)), ({"status": "FAIL", "limit": 25}, range(1, 251, 5))]:
        cases, cursor = [], {}
        while cursor is not None:
            page = http.get(f"/runs/{summary['id']}/results", params=query | cursor).json()
            cases += [each["case"] for each in page["items"]]
            cursor = page["next"] and {"cursor": page["next"]}
        assert cases == [f"row-{number}" for number in expected]
    assert http.post(f"/runs/{summary['id']}/cancel").status_code == 409


def test_a_small_dataset_may_come_among_the_files(http):
    summary = finished(http, http.post("/runs", json={"pipeline": PIPELINE, "files": FILES | {"rows.jsonl": ROWS}}))
    assert summary["progress"] == {"done": 250, "total": 250}


def test_a_pipeline_can_name_no_file_of_the_servers(http, server):
    (server.folder / "shape.json").write_text("{}")
    (server.folder / "rows.jsonl").write_text(ROWS)
    for files in (FILES, {"rows.jsonl": ROWS}):
        reply = http.post("/runs", json={"pipeline": PIPELINE, "files": files})
        assert reply.status_code == 422
        assert "was not sent" in reply.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "options", "status", "said"),
    [
        ("GET", "/runs/999", {}, 404, "no run 999"),
        ("GET", f"/runs/{10**30}", {}, 404, "not found"),
        ("GET", "/runs/999/results", {}, 404, "no run 999"),
        ("GET", "/runs/999/export", {}, 404, "no run 999"),
        ("POST", "/runs/999/resume", {}, 404, "no run 999"),
        ("GET", "/runs/1/export?format=pdf", {}, 400, "Choose from"),
        ("GET", "/runs?limit=0", {}, 400, "limit"),
        ("GET", "/runs/1/results?cursor=x", {}, 400, "cursor"),
        ("DELETE", "/runs", {}, 405, "not allowed"),
        ("POST", "/runs", {"content": "{"}, 400, "must be a JSON object"),
        ("POST", "/runs", {"content": "[" * 100_000}, 400, "nested"),
        ("POST", "/runs", {"json": {"pipeline": 3}}, 400, "YAML text"),
        ("POST", "/runs", {"json": {"pipeline": PIPELINE, "file": {}}}, 400, 'Did you mean "files"'),
        ("POST", "/runs", {"json": {"pipeline": "project: p\ntargetz: 1"}}, 422, "line 2"),
        ("POST", "/runs", {"json": {"pipeline": PIPELINE, "files": FILES, "datasets": {"rows.jsonl": 99}}}, 404, "no dataset 99"),
        ("POST", "/datasets?name=r.jsonl", {"content": "{}\n{"}, 422, "r.jsonl, line 2"),
        ("POST", "/datasets", {"files": {"file": b"{}"}}, 400, "not a form"),
        ("GET", "/runs", {"headers": {"Host": "other.example"}}, 403, "loopback"),
        ("POST", "/runs/1/cancel", {"headers": {"Origin": "http://other.example"}}, 403, "other sites"),
        ("POST", "/runs/1/cancel", {"headers": {"Origin": "null"}}, 403, "other sites"),
    ],
    ids=lambda value: str(value)[:30],
)  # fmt: skip
def test_an_error_is_a_problem_document(http, method, path, options, status, said):
    reply = http.request(method, path, **options)
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert said in reply.json()["detail"]


def test_health_and_metrics(server, http):
    assert [http.get(f"{server.url}/{path}").status_code for path in ("healthz", "readyz")] == [200, 200]
    before = server.metric('jurat_runs{state="complete"}')
    finished(http, http.post("/runs", json={"pipeline": PIPELINE, "files": FILES | {"rows.jsonl": ROWS}}))
    assert server.metric('jurat_runs{state="complete"}') == before + 1
    assert server.metric('jurat_http_request_seconds_count{route="starting.start",status="202"}') >= 1


def test_a_run_without_workers_says_so_and_shows_as_backlog(site, broker):
    site.env["JURAT_BROKER_URL"] = broker.url
    write_pipeline(site.folder, {"adapter": "recorded", "field": "input"})
    summary = site.serve().json("run", "--detach")
    assert (summary["state"], summary["decision"], summary["report_id"]) == ("queued", None, None)
    assert "No worker is alive" in summary["waiting"]
    assert site.metric('jurat_backlog_trials{queue="runs"}') == 4


def test_open_mode_binds_only_loopback():
    from jurat_api.mode import Mode
    from jurat_api.server import check_exposure

    with pytest.raises(jurat.InputError, match="only loopback"):
        check_exposure(Mode(), "0.0.0.0")


def test_the_client_raises_the_servers_errors_as_its_own(server):
    with jurat.Client(server.url) as client, pytest.raises(jurat.NotFound):
        client.summary(999)
    with (
        jurat.Client(f"http://127.0.0.1:{free_port()}") as client,
        pytest.raises(jurat.Unavailable, match="jurat serve"),
    ):
        client.wait(1)


def test_every_export_holds_users_text_as_text(run, client):
    nasty = "<b>|[x](http://a.b) `y` ]]> \x1b[2J\0\n# z"
    rows = [{"id": nasty, "agent_output": nasty}, {"agent_output": "30 days"}, {"agent_output": None}]
    summary, trials = run({"adapter": "recorded"}, [HAS_WINDOW], rows)
    exported = {
        kind: b"".join(client.export(summary["id"], kind)).decode() for kind in ("jsonl", "json", "md", "junit")
    }

    assert [json.loads(line) for line in exported["jsonl"].splitlines()] == trials
    assert trials[0]["output"] == nasty
    whole = json.loads(exported["json"])
    assert whole == summary | {"results": trials, "review": whole["review"] | summary["review"]}

    [suite] = ElementTree.fromstring(exported["junit"])
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[child.tag for child in case] for case in suite.iter("testcase")] == [["failure"], [], ["error"]]

    from markdown_it import MarkdownIt

    page = MarkdownIt("commonmark").enable("table").render(exported["md"])
    assert "&lt;b&gt;|[x](http://a.b) `y`" in page
    assert "<td>50.0%</td>" in page
    assert not any(tag in page for tag in ("<b>", "<a ", "<code>", "\x1b"))


def test_junit_of_an_unfinished_run_is_not_green(run, client, provider):
    summary, _ = run(provider.target(key_env="NO_SUCH_KEY"))
    [suite] = ElementTree.fromstring(b"".join(client.export(summary["id"], "junit")))
    assert (suite.get("errors"), len(list(suite.iter("error")))) == ("1", 1)
