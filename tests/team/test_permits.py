"""What a pipeline that arrives over a socket may reach, and spend."""

import json

import pytest

import jurat
from jurat import hosts
from tests.support.pipelines import HELPFUL, write_pipeline
from tests.support.provider import refuses, slowly
from tests.support.services import until
from tests.support.team import calling, recorded


@pytest.fixture(autouse=True)
def _keys(monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "the-key-for-the-model")
    monkeypatch.setenv("OTHER_KEY", "the-key-for-something-else")


@pytest.mark.parametrize(
    ("pattern", "url", "allowed"),
    [
        ("api.example.com", "https://API.example.com:443/v1", True),
        ("api.example.com", "http://api.example.com/v1", False),
        ("api.example.com", "https://api.example.com:8443", False),
        ("api.example.com", "https://api.example.com.other.example", False),
        ("api.example.com", "https://other.example/api.example.com", False),
        ("api.example.com", "https://api.example.com@other.example", False),
        ("*.example.com", "https://a.b.example.com", True),
        ("*.example.com", "https://example.com", False),
        ("*.example.com", "https://badexample.com", False),
        ("*.example.com", "https://other.example#.example.com", False),
        ("*.example.com", "https://other.example\\.example.com", False),
        ("http://gpu-*:8000", "http://gpu-12:8000/v1", True),
        ("http://gpu-*:8000", "http://gpu-1.other.example:8000/v1", False),
        ("http://10.0.*:*", "http://10.0.3.4:81", True),
        ("http://10.0.*:*", "http://10.0.other.example:81", False),
        ("api.*", "https://api.other.example", False),
        ("127.0.0.1:*", "http://127.0.0.1:9000", True),
        ("[::1]:9000", "http://[::1]:9000", True),
        ("*", "https://any.example.com", True),
    ],
)
def test_host_patterns(pattern, url, allowed):
    assert hosts.matches(hosts.host_pattern(pattern), url) is allowed


def test_an_endpoint_and_its_key_are_allowed_together_by_project_without_a_restart(team, provider):
    bot, origin = team.bot(), hosts.origin(provider.url)
    keyed = calling(provider.target(key_env="MODEL_KEY"))
    team.allow("endpoint", "models.example.com", key_envs=["OTHER_KEY"])
    team.allow("endpoint", origin, key_envs=["MODEL_KEY"], project="q")
    for attempt in (bot.start, bot.ping, bot.estimate, bot.import_pipeline):
        with pytest.raises(jurat.Forbidden, match=f"jurat allow --endpoint {origin} --key-env MODEL_KEY --project p"):
            attempt(keyed)
    assert provider.calls == []

    entry = team.allow("endpoint", "127.0.0.1:*", key_envs=["MODEL_KEY"], project="p")
    provider.models["target"] = refuses(401)
    assert bot.run(keyed)["state"] == "paused"
    bot.import_pipeline(keyed)
    team.person("alice").activate(1)
    with pytest.raises(jurat.Forbidden, match="OTHER_KEY"):
        bot.start(calling(provider.target(key_env="OTHER_KEY")))

    team.operator.call("DELETE", f"/permits/{entry['id']}")
    for attempt in (
        lambda: bot.resume(1),
        lambda: bot.start(pipeline_version=1),
        lambda: team.operator.start(pipeline_version=1),
    ):
        with pytest.raises(jurat.Forbidden, match="not allowed"):
            attempt()


def test_the_list_is_checked_on_the_final_url_and_every_key(team, provider):
    team.allow("endpoint", hosts.origin(provider.url), key_envs=["MODEL_KEY"])
    collection = {
        "item": [{"name": "ask", "request": {"method": "POST", "url": "{{base}}/ask"}}],
        "variable": [{"key": "base", "value": provider.url}],
    }
    rest, imported = {"adapter": "rest", "endpoint": provider.url}, {"adapter": "rest", "import": "c.json"}

    def estimate(pipeline):
        return team.http(team.token("bot")).post("/api/v1/runs", json={"pipeline": pipeline, "files": {"c.json": json.dumps(collection)}, "dry_run": True})  # fmt: skip

    assert estimate(calling(imported)).status_code == 200
    for pipeline, said in [
        (calling(imported | {"variables": {"base": "https://other.example"}}), "https://other.example"),
        (calling({"adapter": "openai_compat", "model": "m"}), "https://api.openai.com with OPENAI_API_KEY"),
        (calling({"adapter": "mcp", "tool": "t", "endpoint": "https://other.example"}), "https://other.example"),
        (recorded(checks=[HELPFUL], judges={"j": provider.judge(endpoint="https://other.example")}), 'judge \\"j\\"'),
        (calling(rest | {"headers": {"X-Note": {"env": "JURAT_SECRET_KEY"}}}), "JURAT_SECRET_KEY"),
        (calling(rest | {"variables": {"v": {"env": "OTHER_KEY"}}}), "OTHER_KEY"),
        (calling(rest | {"auth": {"token_env": "OTHER_KEY"}}), "OTHER_KEY"),
        (calling(rest | {"headers": {"host": "other.example"}}), "Host header"),
        (calling({"adapter": "command", "command": "true"}), "JURAT_ALLOW_PROGRAMS"),
    ]:
        reply = estimate(pipeline)
        assert (reply.status_code, said in reply.text) == (403, True), reply.text


def test_a_plugins_provider_must_be_listed(team, monkeypatch):
    from jurat.adapters import ADAPTERS

    monkeypatch.setitem(ADAPTERS, "in-house", None)
    jurat.register_provider("in-house", lambda model, options: str, replace=True)
    pipeline = recorded(checks=[HELPFUL], judges={"j": {"provider": "in-house", "model": "m"}})
    with pytest.raises(jurat.Forbidden, match="--adapter in-house"):
        team.bot().estimate(pipeline)
    team.allow("adapter", "in-house")
    assert team.bot().estimate(pipeline)["calls"] == 1
    for params in ({"base_url": "https://other.example"}, {"api_key_env": "OTHER_KEY"}):
        with pytest.raises(jurat.Forbidden):
            team.bot().estimate(pipeline | {"judges": {"j": pipeline["judges"]["j"] | {"params": params}}})


def test_the_operators_own_version_needs_no_listing_until_it_is_pointed_elsewhere(team, provider):
    team.operator.activate(team.operator.import_pipeline(calling(provider.target(key_env="MODEL_KEY")))["id"])
    bot, provider.models["next"] = team.bot(), "30 days"
    assert bot.run(pipeline_version=1, targets={"v2": {"model": "next"}})["decision"] == "PASS"
    for change in (
        {"endpoint": f"{provider.url}/other"},
        {"key_env": "OTHER_KEY"},
        {"adapter": "rest", "endpoint": provider.url, "key_env": "MODEL_KEY"},
    ):
        with pytest.raises(jurat.Forbidden):
            bot.estimate(pipeline_version=1, targets={"v2": change})


def test_a_projects_cap_holds_over_all_its_runs(team_on_each_db, provider, tmp_path):
    team, root = team_on_each_db, team_on_each_db.operator
    provider.models["target"] = slowly(0.02)
    pipeline = write_pipeline(tmp_path, provider.target(price={"call": 0.25}), rows=20)
    assert root.run(pipeline)["cost_usd"] == 5
    root.call("POST", "/projects", name="p", max_cost=12)
    with pytest.raises(jurat.InputError, match="needs every price"):
        root.start(calling(provider.target()))
    ended = [root.wait(each["id"], timeout=60) for each in [root.start(pipeline) for _ in range(3)]]
    assert 48 <= len(provider.calls) <= 51  # each run may have had one call under way
    until(lambda: next(root.items("/projects"))["spent_usd"] == len(provider.calls) / 4)
    paused = [each for each in ended if each["state"] == "paused"]
    assert len(paused) >= 2
    assert all('project "p" has reached its cap' in each["reason"] and each["max_cost"] is None for each in paused)
    for attempt in (lambda: root.start(pipeline), lambda: root.resume(paused[0]["id"]), lambda: root.ping(pipeline)):
        with pytest.raises(jurat.Conflict, match="reached its cap"):
            attempt()
    assert root.run(pipeline, project="other")["state"] == "complete"

    team.person("root", "admin").call("POST", "/projects", name="p", max_cost=None)
    assert all(root.wait(root.resume(each["id"])["id"])["state"] == "complete" for each in paused)
    assert [each["spent_usd"] for each in root.items("/projects")] == [5, 20]


def test_a_declared_price_does_not_dodge_a_projects_cap(team):
    team.allow("endpoint", "api.openai.com", key_envs=["OPENAI_API_KEY"])
    team.operator.call("POST", "/projects", name="p", max_cost=1)
    free = calling({"adapter": "openai_compat", "model": "gpt-4o", "price": {"input": 0, "output": 0}})
    assert team.bot().estimate(free)["cost_usd"] > team.operator.estimate(free)["cost_usd"] == 0

    rest = calling({"adapter": "rest", "endpoint": "https://api.openai.com/v1", "price": {"call": 0}})
    team.operator.activate(
        team.operator.import_pipeline(rest | {"target": rest["target"] | {"price": {"call": 5}}})["id"],
        by=team.person("alice") and "alice",
    )
    assert team.bot().estimate(pipeline_version=1)["cost_usd"] == 5
    for request in ({"pipeline": rest}, {"pipeline_version": 1, "targets": {"t": {"price": {"call": 0}}}}):
        with pytest.raises(jurat.InputError, match="JURAT_PRICING_FILE"):
            team.bot().estimate(**request)


def test_pings_count_against_a_projects_cap(client, provider):
    client.call("POST", "/projects", name="p", max_cost=1)
    for _ in range(2):
        client.ping(calling(provider.target(price={"call": 0.9})))
    with pytest.raises(jurat.Conflict, match="reached its cap"):
        client.ping(calling(provider.target(price={"call": 0.9})))


def test_projects_do_not_share_cached_answers(team, provider):
    team.allow("endpoint", hosts.origin(provider.url))
    for project in "ppq":
        team.bot().run(calling(provider.target()), project=project, cache=True)
    assert len(provider.calls) == 2


@pytest.mark.parametrize("url", ["http://a\\b/", "http://[::1]x/", "http://a_é..b/", f"http://{'é' * 100}.example/"])
def test_a_host_that_cannot_be_one_is_refused(team, url):
    reply = team.http(team.token("bot")).post(
        "/api/v1/runs", json={"pipeline": calling({"adapter": "rest", "endpoint": url}), "dry_run": True}
    )
    assert reply.status_code == 422


def test_a_star_does_not_run_into_a_name():
    with pytest.raises(ValueError, match="such as"):
        hosts.host_pattern("*example.com")
