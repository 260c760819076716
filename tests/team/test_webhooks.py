"""Events reach their receivers, signed, whatever fails on the way."""

import json
import threading

import pytest
from sqlalchemy import update
from standardwebhooks import Webhook

import jurat
from jurat import hosts
from jurat_models import runs, tables
from tests.support.provider import Provider, Reply, refuses, slowly
from tests.support.services import free_port, until
from tests.support.team import calling, recorded


def heard(receiver, secret, count):
    until(lambda: len(receiver.calls) >= count, seconds=40)
    return [Webhook(secret).verify(call.raw, call.headers) for call in receiver.calls]


def subscribe(team, receiver, **terms):
    return team.operator.call("POST", "/webhooks", url=f"{receiver.url}/hook?token=hush-hush", **terms)


def deliveries(team, hook=1):
    return list(team.operator.items(f"/webhooks/{hook}/deliveries"))


def test_each_step_of_a_review_is_sent(team_on_each_db, receiver, monkeypatch):
    monkeypatch.setenv("JURAT_PUBLIC_URL", "https://jurat.example.com/")
    team, alice = team_on_each_db, team_on_each_db.person("alice")
    secret = subscribe(team, receiver, project="p")["secret"]
    alice.run(recorded(project="other"))
    alice.run(recorded("a private answer"), labels={"model": "m2"})
    alice.assign(2, "alice")
    alice.send_back(2, "look again")
    alice.submit(2)
    alice.reject(2, "it is wrong")
    alice.run(recorded(), review=False)
    alice.submit(3)
    alice.approve(3)
    alice.withdraw(3, "too soon")
    messages = heard(receiver, secret, 10)
    assert [each["type"].partition(".")[2] for each in messages] == [
        "complete", "ready_for_review", "assigned", "sent_back", "ready_for_review", "rejected",
        "complete", "ready_for_review", "approved", "withdrawn",
    ]  # fmt: skip
    wanted = {
        "run_id": 2,
        "decision": "FAIL",
        "verdict": "fail",
        "actor": "alice",
        "reason": "it is wrong",
        "labels": {"model": "m2"},
    }
    assert {key: messages[5]["data"][key] for key in wanted} == wanted
    assert messages[5]["data"]["links"]["report"] == "https://jurat.example.com/reports/2"
    assert receiver.calls[0].path == "/v1/hook?token=hush-hush"
    assert "private answer" not in json.dumps(messages)
    shown = team.everything_stored() + json.dumps(list(team.operator.items("/webhooks")))
    assert "hush-hush" not in shown
    assert secret.removeprefix("whsec_") not in shown


def test_a_callback_hears_of_each_way_its_run_stops(team, provider, receiver):
    bot, callback = team.bot(), {"callback_url": receiver.url}
    team.allow("endpoint", hosts.origin(provider.url))
    with pytest.raises(jurat.Forbidden, match="jurat allow --webhook"):
        bot.start(recorded(), **callback)
    team.allow("webhook", hosts.origin(receiver.url), project="p")
    provider.models["target"] = refuses(401)
    bot.run(calling(provider.target()), **callback)
    bot.run(recorded())
    bot.cancel(1)
    bot.cancel(1)
    provider.models["target"] = slowly(1)
    bot.resume(1)
    runs.stop(team.store, 1, "error", "the worker could not go on")
    bot.wait(bot.resume(1)["id"])
    messages = heard(receiver, team.operator.call("GET", "/callback-secret", project="p")["secret"], 5)
    assert [(each["type"], each["data"]["decision"]) for each in messages] == [
        ("run.paused", "INCOMPLETE"), ("run.cancelled", "INCOMPLETE"), ("run.error", "INCOMPLETE"),
        ("run.complete", "PASS"), ("report.ready_for_review", "PASS"),
    ]  # fmt: skip
    assert "401" in messages[0]["data"]["reason"]
    assert messages[0]["data"]["links"]["run"] == "http://jurat/api/v1/runs/1"


def test_a_failure_is_retried_under_the_same_id_and_holds_up_no_other_receiver(team, receiver, provider):
    replies = iter([Reply(status=500), Reply(status=302, headers={"Location": provider.url})])
    receiver.service, provider.service = lambda call: next(replies, Reply()), Reply()
    secret = subscribe(team, receiver, events=["run.complete"])["secret"]
    subscribe(team, provider, events=["run.complete"])
    team.operator.run(recorded())
    assert len(heard(receiver, secret, 3)) == 3
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 1
    assert (len(provider.calls), provider.calls[0].at < receiver.calls[1].at) == (1, True)
    until(lambda: [(each["state"], each["attempts"]) for each in deliveries(team)] == [("delivered", 3)])


def test_retry_after_is_heeded_and_nothing_is_dropped_when_retries_run_out(team, receiver):
    receiver.service = Reply(status=429, headers={"Retry-After": "3600"})
    subscribe(team, receiver, events=["run.complete"])
    team.operator.run(recorded())
    [put_off] = until(lambda: [each for each in deliveries(team) if each["error"] == "HTTP 429"])
    assert put_off["due_at"][:13] > put_off["created_at"][:13]
    with team.store.write() as work:
        work.db.execute(update(tables.deliveries).values(attempts=100, due_at=0))
    until(lambda: deliveries(team)[0]["state"] == "failed")
    for reply, state in ((Reply(status=410), (True, 1)), (Reply(), (False, 0))):
        if reply.status == 200:  # what happens while it is off is kept for it
            team.operator.run(recorded())
            assert len(deliveries(team)) == 2
        receiver.service = reply
        team.operator.call("POST", "/webhooks/1/retry")
        until(
            lambda state=state: (
                [(each["disabled"], each["pending"]) for each in team.operator.items("/webhooks")] == [state]
            )
        )


def test_a_host_that_is_taken_off_the_list_gets_nothing_more(team, receiver):
    entry = team.allow("webhook", hosts.origin(receiver.url))
    team.bot("root", "admin").call("POST", "/webhooks", url=receiver.url)
    team.operator.call("DELETE", f"/permits/{entry['id']}")
    team.operator.run(recorded(), review=False)
    assert "not allowed" in until(lambda: deliveries(team)[0]["error"])
    assert receiver.calls == []


def test_slack_gets_users_text_as_text(team, receiver):
    subscribe(team, receiver, format="slack", events=["report.rejected"])
    team.operator.run(recorded(project="<!channel>"))
    team.operator.reject(1, "*see* <http://other.example|this>", by="ann")
    until(lambda: receiver.calls)
    words, link = (block["text"] for block in receiver.calls[0].body["blocks"])
    assert words["type"] == "plain_text"
    assert words["text"].startswith("ann rejected report 1 of &lt;!channel&gt;.")
    assert "<" not in words["text"] + receiver.calls[0].body["text"]
    assert link["text"] == "<http://127.0.0.1:8000/reports/1|Open it in Jurat>"


def test_a_command_with_no_server_sends_before_it_ends(site, receiver):
    (site.folder / "jurat.yaml").write_text(json.dumps(recorded()))
    secret = site.jurat("webhooks", "--add", receiver.url).stdout.strip()
    site.jurat("run")
    assert len(receiver.calls) == 2
    assert heard(receiver, secret, 2)[0]["data"]["decision"] == "PASS"
    assert site.jurat("webhooks", "--deliveries", 1).stdout.count("delivered") == 2


def test_nothing_is_lost_while_the_receiver_is_down_or_a_worker_is_killed(cluster):
    port, release = free_port(), threading.Event()
    secret = cluster.jurat("webhooks", "--add", f"http://127.0.0.1:{port}", "--event", "run.complete").stdout.strip()
    with jurat.Client(cluster.url) as client:
        for _ in range(5):
            client.run(recorded())
        until(lambda: all(each["error"] for each in client.items("/webhooks/1/deliveries")))
    cluster.server.kill()
    with Provider(port) as receiver:
        receiver.service = lambda call: release.wait() and Reply()
        until(lambda: receiver.calls)
        for worker in cluster.workers:
            worker.kill()
            worker.wait()
        unanswered = len(receiver.calls)
        release.set()
        cluster.service("worker")
        messages = heard(receiver, secret, unanswered + 5)
    assert sorted(each["data"]["run_id"] for each in messages[unanswered:]) == [1, 2, 3, 4, 5]


def test_many_callbacks_to_a_host_that_hangs_hold_up_no_other(team, receiver, provider):
    release = threading.Event()
    provider.service = lambda call: release.wait() and Reply()
    for _ in range(70):
        team.operator.start(recorded(), callback_url=provider.url)
    team.operator.run(recorded(), callback_url=receiver.url)
    until(lambda: len(receiver.calls) == 2, seconds=10)
    release.set()
    until(lambda: len(provider.calls) == 140)


def test_a_webhook_added_without_the_servers_key_is_sent_or_says_why_not(site, receiver):
    (site.folder / "jurat.yaml").write_text(json.dumps(recorded()))
    site.jurat("webhooks", "--add", receiver.url)
    site.jurat("webhooks", "--add", receiver.url, env={"JURAT_SECRET_KEY": "a key that is now lost"})
    site.env["JURAT_SECRET_KEY"] = "the key of the server"
    site.jurat("run")
    assert [(each["has_key"], each["pending"]) for each in site.json("webhooks")] == [(False, 2), (True, 0)]


def test_a_command_beside_a_shared_database_makes_up_no_key(site, postgres, receiver):
    site.env["JURAT_DB_URL"] = postgres.new_database()
    for arguments in (("webhooks", "--add", receiver.url), ("webhooks", "--callback-secret", "p"), ("keys",)):
        site.jurat(*arguments, exits=2)
    assert not (site.folder / ".jurat/keys").exists()
