"""Passwords, logins and tokens."""

import http.client
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

import jurat
from jurat_models import tables
from tests.support.team import PASSWORD, SECRET, recorded


def works(team, secret):
    return {200: True, 401: False}[team.http(secret).get("/api/v1/me").status_code]


def log_in(team, name, password):
    return team.http().post("/api/v1/login", json={"name": name, "password": password})


def change(team, table, **values):
    with team.store.write() as work:
        work.db.execute(update(table).values(**values))


def test_a_login_needs_the_password(team):
    team.login("alice")
    team.token("no-password", "reviewer")
    tried = [log_in(team, *each) for each in (("alice", ""), ("alice", "wrong"), ("no-password", ""), ("ghost", "x"))]
    assert {(each.status_code, each.text) for each in tried} == {(401, tried[0].text)}
    assert team.http().post("/login", data={"username": "alice"}).status_code == 401
    assert log_in(team, "ALICE", PASSWORD).json()["account"] == "alice"


def test_only_hashes_are_stored(team):
    secrets = [team.login("alice"), team.token("bot"), PASSWORD]
    log_in(team, PASSWORD, "typed into the wrong field")
    stored = team.everything_stored()
    assert "$argon2id$" in stored
    assert not any(secret in stored for secret in secrets)


def test_logins_and_tokens_expire_and_can_be_revoked(team_on_each_db):
    team, root = team_on_each_db, team_on_each_db.operator
    first, token = team.login("alice"), team.token("alice", days=1)
    second = log_in(team, "alice", PASSWORD).json()["token"]
    team.client(first).call("POST", "/logout")
    assert [works(team, each) for each in (first, second, token)] == [False, True, True]

    root.call("PATCH", "/accounts", name="alice", password="another long password")
    assert [works(team, each) for each in (second, token)] == [False, True]
    third = log_in(team, "alice", "another long password").json()["token"]

    root.call("PATCH", "/accounts", name="alice", disabled=True)
    assert [works(team, each) for each in (third, token)] == [False, False]
    assert log_in(team, "alice", "another long password").status_code == 401
    root.call("PATCH", "/accounts", name="alice", disabled=False)
    assert [works(team, each) for each in (third, token)] == [False, True]

    [live] = root.items("/tokens")
    root.call("DELETE", f"/tokens/{live['id']}")
    assert not works(team, token)
    fourth = log_in(team, "alice", "another long password").json()["token"]
    change(team, tables.credentials, expires_at=tables.credentials.c.expires_at - 3601)
    assert not works(team, fourth)


def test_a_change_of_role_holds_at_once(team):
    bot = team.bot()
    team.operator.call("PATCH", "/accounts", name="bot", role="viewer")
    with pytest.raises(jurat.Forbidden, match="role runner"):
        bot.start(recorded())


def test_guesses_are_throttled_even_side_by_side(team_on_each_db):
    team = team_on_each_db
    team.login("alice")
    team.login("bob")
    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(lambda n: log_in(team, "alice", f"guess {n}").status_code, range(12)))
    assert sorted(statuses) == [401] * 5 + [429] * 7
    refused = log_in(team, "alice", PASSWORD)
    assert (refused.status_code, 0 < int(refused.headers["Retry-After"]) <= 5) == (429, True)
    assert log_in(team, "bob", PASSWORD).status_code == 200
    change(team, tables.attempts, last_at=tables.attempts.c.last_at - 6)
    assert log_in(team, "alice", PASSWORD).status_code == 200


def test_people_manage_only_their_own_credentials(team):
    alice, bobs = (
        team.person("alice"),
        team.operator.call("POST", "/tokens", account=team.person("bob").call("GET", "/me")["name"]),
    )
    for refused in ({"name": "bob", "password": "x" * 12}, {"name": "alice", "role": "admin"}):
        with pytest.raises(jurat.Forbidden):
            alice.call("PATCH", "/accounts", **refused)
    with pytest.raises(jurat.Forbidden):
        alice.call("POST", "/tokens", account="bob")
    with pytest.raises(jurat.NotFound):
        alice.call("DELETE", f"/tokens/{bobs['id']}")
    assert {each["account"] for each in alice.items("/tokens")} == {"alice"}
    with pytest.raises(jurat.Unauthorized):
        alice.call("PATCH", "/accounts", name="alice", password="x" * 12)
    with pytest.raises(jurat.InputError, match="12 characters"):
        alice.call("PATCH", "/accounts", name="alice", password="short", current_password=PASSWORD)
    alice.call("PATCH", "/accounts", name="alice", password="x" * 12, current_password=PASSWORD)
    assert log_in(team, "alice", "x" * 12).status_code == 200


def test_names_that_look_alike_are_one_account(team):
    team.token("Alice")
    for name in ("alice", " ALICE ", "Ａlice"):
        with pytest.raises(jurat.Conflict):
            team.operator.call("POST", "/accounts", name=name)
    for body in ({"name": "al\u200bice"}, {"name": " "}, {"name": "eve", "role": "owner"}):
        with pytest.raises(jurat.InputError):
            team.operator.call("POST", "/accounts", **body)


def test_a_cookie_alone_changes_nothing(team):
    team.login("alice")
    team.operator.run(recorded())
    browser, form = team.http(), {"username": "alice", "password": PASSWORD, "then": "//other.example"}
    assert browser.post("/login", data=form, headers={"Origin": "http://other.example"}).status_code == 403
    reply = browser.post("/login", data=form)
    assert (reply.status_code, reply.headers["Location"]) == (303, "/")
    assert all(each in reply.headers["Set-Cookie"] for each in ("HttpOnly", "SameSite=Lax"))
    token = {"X-CSRF-Token": browser.get("/api/v1/me").json()["csrf_token"]}
    for headers in ({}, {"X-CSRF-Token": "guess"}, token | {"Origin": "http://other.example"}):
        assert browser.post("/api/v1/reports/1/approve", headers=headers).status_code == 403
    assert browser.post("/api/v1/reports/1/approve", headers=token).json()["approved_by"] == "alice"


@pytest.mark.parametrize("variables", [{"JURAT_AUTH": "enforcd", "JURAT_SECRET_KEY": SECRET}, {"JURAT_AUTH": "enforced"}, {"JURAT_AUTH": "enforced", "JURAT_SECRET_KEY": "dev"}])  # fmt: skip
def test_the_server_never_falls_back_to_open_mode(site, variables):
    assert "JURAT_AUTH" in site.jurat("serve", "--port", 0, env=variables, exits=2).stderr


def test_a_strangers_huge_body_is_refused_before_it_is_sent(site):
    connection = http.client.HTTPConnection(site.serve(enforced=True).url.removeprefix("http://"), timeout=10)
    connection.request("POST", "/api/v1/datasets", headers={"Content-Length": str(2**30)})
    assert connection.getresponse().status == 413
    connection.close()
