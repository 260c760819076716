import ssl
import subprocess
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import count

import pytest

from jurat.adapters import ADAPTERS
from jurat.calls.faults import classify
from tests.support.pipelines import counts, write_pipeline
from tests.support.provider import ANSWER, Provider, Reply, refuses, says, slowly
from tests.support.services import free_port, until

KEY = "sk-test-0123456789abcdefghij"
LENIENT = [{"uses": "pii_absent"}, {"uses": "not_contains", "with": {"value": "zzz"}}]


def test_only_what_the_user_set_is_sent(run, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    params = {"system": "Be brief.", "max_tokens": 9, "seed": 1, "timeout": 5, "top_p": None}
    _, [trial] = run(provider.target(params=params, endpoint=f"{provider.url}/?v=2"), rows=1)
    [call] = provider.calls
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "question 1"}]
    assert call.body == {"model": "target", "messages": messages, "max_tokens": 9, "seed": 1}
    assert call.path == "/v1/chat/completions?v=2"
    assert "Authorization" not in call.headers
    assert (trial["model"], trial["usage"]) == ("served-1", {"input_tokens": 11, "output_tokens": 7})


@pytest.mark.parametrize(
    ("url", "variable"),
    [(None, "OPENAI_API_KEY"), ("http://api.openai.com/v1", ""), ("https://api.openai.com.example/v1", "")],
)
def test_the_vendors_key_goes_only_to_the_vendor(url, variable):
    assert ADAPTERS["openai_compat"](adapter="", model="m", endpoint=url).secret_names() == variable.split()


def test_an_echoed_key_is_stored_nowhere(run, provider, monkeypatch, tmp_path):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    provider.models["target"] = lambda call: refuses(401, f"bad key {call.headers['Authorization']}")
    summary, _ = run(provider.target(key_env="MY_KEY"))
    assert "bad key Bearer [key]" in summary["reason"]
    assert not [path for path in tmp_path.glob("jurat.db*") if KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "fault",
    [
        refuses(500),
        refuses(429),
        refuses(408),
        Reply("<html>Bad gateway</html>", 502),
        Reply(drop=True),
        refuses(200, "upstream failed", code=502),
        refuses(400, headers={"x-should-retry": "true"}),
    ],
)
def test_a_passing_fault_is_retried(run, provider, fault, quick_retries):
    tries = Counter()
    provider.models["target"] = lambda call: tries.update([call.text]) or (fault if tries[call.text] < 3 else ANSWER)
    assert counts(run(provider.target(), rows=3)[0], "window") == (3, 0, 0)
    assert len(provider.calls) == 9


def test_retry_after_is_honoured(run, provider):
    provider.models["target"] = lambda call: (
        ANSWER if provider.calls[1:] else refuses(429, headers={"Retry-After": 1.5})
    )
    assert run(provider.target(), rows=3)[0]["decision"] == "PASS"
    assert provider.calls[1].at - provider.calls[0].at >= 1.5


def test_each_form_of_wait_is_read():
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=1000), usegmt=True)
    hints = [{"retry-after-ms": "250", "retry-after": "9"}, {"retry-after": "nan"}, {"retry-after": later}]
    waits = [classify(429, hint, {}).wait for hint in hints]
    assert waits == [0.25, 0, pytest.approx(1000, abs=60)]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (refuses(500, "boom"), "HTTP 500: boom; gave up after 7 tries"),
        (refuses(429, "too big"), "HTTP 429"),
        (refuses(400, "too long", code="context_length_exceeded"), "HTTP 400: too long"),
        (Reply("<html>hello</html>"), "not a model's answer"),
        (Reply({"choices": []}), "not a model's answer"),
        (says("30 da", "length"), "raise `max_tokens`"),
        (says("", "content_filter"), "content filter"),
        (says("<think>30 days"), "inside its reasoning"),
        (says(None, None), "neither text nor a finish reason"),
        (Reply("x" * (16 * 2**20 + 1)), "larger than 16 MiB"),
        (Reply("x" * 500, trickle=0.05), "timed out after 1 s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("bad", ["question 1", "question 6"])
def test_a_bad_row_is_an_error_on_every_check_and_ends_nothing_else(run, provider, quick_retries, reply, said, bad):
    provider.models["target"] = lambda call: reply if call.text == bad else ANSWER
    summary, trials = run(provider.target(params={"timeout": 1}), LENIENT, 6)
    assert (summary["state"], summary["decision"]) == ("complete", "INCOMPLETE")
    assert counts(summary, "pii_absent") == counts(summary, "not_contains") == (5, 0, 1)
    assert said in next(trial for trial in trials if trial["input"] == bad)["checks"][0]["detail"]


@pytest.mark.parametrize("reply", [refuses(500), refuses(400, "invalid content")])
def test_many_bad_rows_among_good_ones_are_not_an_outage(run, provider, quick_retries, reply):
    provider.models["target"] = lambda call: reply if int(call.text.split()[1]) % 2 else slowly(0.05)(call)
    summary, _ = run(provider.target(limits={"concurrency": 64}), rows=60)
    assert (summary["state"], counts(summary, "window")) == ("complete", (30, 0, 30))


def test_refusals_and_empty_answers_are_scored_and_counted(run, provider):
    replies = [says(None, refusal="No."), says(""), says("x", "length"), says("<think>30 days</think>\nNever.")]
    provider.models["target"] = lambda call: replies[int(call.text[-1]) - 1]
    summary, trials = run(provider.target())
    assert [trial["status"] for trial in trials] == ["FAIL", "FAIL", "ERROR", "FAIL"]
    assert (trials[3]["output"], trials[3]["reasoning"]) == ("Never.", "30 days")
    assert summary["targets"]["target"]["answers"] == {"truncated": 1, "filtered": 0, "refused": 1, "empty": 1}


@pytest.mark.parametrize(
    ("reply", "said", "most_calls"),
    [
        (refuses(401, "bad key"), "HTTP 401: bad key. Check the key", 1),
        (refuses(403), "may use this model", 1),
        (refuses(404, "no such model"), "Check `model`", 1),
        (refuses(429, "pay up", type="insufficient_quota"), "quota or credit is spent", 1),
        (refuses(429, "daily limit", {"Retry-After": 86400}), "a wait of 86400 s", 1),
        (refuses(400, "no temperature", code="unsupported_value"), "no temperature", 1),
        (refuses(400, "unknown field"), "every call is rejected", 10),
        (Reply("<html>home</html>"), "every call is rejected", 10),
        (Reply("", 307, {"Location": "/elsewhere"}), "Redirects are not followed", 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_setting_shows_at_once_and_halts_only_its_target(run, client, provider, reply, said, most_calls):
    provider.models["wrong"] = reply
    targets = {"good": provider.target(), "bad": provider.target("wrong", limits={"concurrency": 64})}
    summary, _ = run(None, rows=100, targets=targets)
    assert (summary["state"], summary["decision"], summary["report_id"]) == ("paused", "INCOMPLETE", None)
    assert summary["reason"].startswith('target "bad": ')
    assert said in summary["reason"]
    assert "\n" not in summary["reason"]
    assert len(provider.to("wrong")) <= most_calls
    assert (counts(summary, "window", "good"), counts(summary, "window", "bad")) == ((100, 0, 0), (0, 0, 100))

    provider.models["wrong"] = ANSWER
    summary = client.wait(client.resume(summary["id"])["id"])
    assert (summary["decision"], summary["halted"], len(provider.to("target"))) == ("PASS", [], 100)


def test_a_missing_key_names_its_variable(run, provider):
    summary, _ = run(provider.target(key_env="NO_SUCH_KEY"))
    assert (summary["state"], provider.calls) == ("paused", [])
    assert "NO_SUCH_KEY is not set" in summary["reason"]


def test_a_refused_connection_pauses_the_run(run, provider):
    summary, _ = run(provider.target(endpoint=f"http://127.0.0.1:{free_port()}/v1"))
    assert summary["state"] == "paused"
    assert "connection refused. Check `endpoint`" in summary["reason"]


def test_the_run_says_that_it_waits_for_an_outage_and_goes_on_by_itself(client, provider, tmp_path, quick_retries):
    number = count()
    provider.models["target"] = lambda call: ANSWER if next(number) < 20 else refuses(503, "overloaded")
    run_id = client.start(write_pipeline(tmp_path, provider.target(), rows=200))["id"]
    assert "overloaded" in until(lambda: client.summary(run_id)["waiting"])
    before = len(provider.calls)
    time.sleep(1)
    assert len(provider.calls) - before <= 3
    provider.models["target"] = ANSWER
    assert counts(client.wait(run_id), "window") == (200, 0, 0)


def test_an_outage_past_its_stated_time_pauses_the_run(run, provider):
    provider.models["target"] = refuses(503)
    summary, _ = run(provider.target(outage_seconds=1), rows=50)
    assert (summary["state"], summary["progress"]["done"]) == ("paused", 0)
    assert "still failing after 1 s" in summary["reason"]


def test_declared_concurrency_holds_across_runs(client, provider, tmp_path):
    provider.models["target"] = slowly(0.03)
    path = write_pipeline(tmp_path, provider.target(limits={"concurrency": 3}), rows=30)
    assert [client.wait(each["id"])["decision"] for each in [client.start(path), client.start(path)]] == ["PASS"] * 2
    assert provider.peak == 3


@pytest.mark.parametrize("limits", [{"requests_per_minute": 600}, {"tokens_per_minute": 18 * 600}])
def test_a_declared_rate_is_not_passed(run, provider, limits):
    run(provider.target(limits=limits), rows=12)
    assert provider.calls[-1].at - provider.calls[0].at >= 0.9


def test_undeclared_concurrency_grows_while_the_server_keeps_up(run, provider):
    provider.models["target"] = slowly(0.3)
    assert run(provider.target(), rows=200)[0]["decision"] == "PASS"
    assert provider.peak > 24


def test_a_small_run_overtakes_a_large_one_on_the_same_model(client, provider, tmp_path):
    provider.models["target"] = slowly(0.02)
    target = provider.target(limits={"concurrency": 2})
    large = client.start(write_pipeline(tmp_path, target, rows=5000))["id"]
    until(lambda: provider.calls)
    assert client.run(write_pipeline(tmp_path, target, rows=5))["decision"] == "PASS"
    assert client.cancel(large)["progress"]["done"] < 300


def test_a_private_ca_is_trusted_only_when_named(site):
    key, certificate = site.folder / "key.pem", site.folder / "cert.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Provider()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        write_pipeline(site.folder, server.target(endpoint=server.url.replace("http", "https")))
        assert "set SSL_CERT_FILE" in site.json("run", exits=2)["reason"]
        assert site.json("run", "--resume", 1, env={"SSL_CERT_FILE": str(certificate)})["decision"] == "PASS"


def test_repeats_of_a_bad_row_are_not_an_outage(run, provider, quick_retries):
    provider.models["target"] = lambda call: refuses(500) if call.text in ("question 1", "question 4") else ANSWER
    summary, _ = run(provider.target(), suite={"repeats": 12})
    assert (summary["state"], counts(summary, "window")) == ("complete", (24, 0, 24))


def test_a_block_of_bad_rows_does_not_hold_back_the_good_ones(run, client, provider, quick_retries):
    provider.models["target"] = lambda call: refuses(500) if 20 < int(call.text.split()[1]) <= 40 else ANSWER
    summary, _ = run(provider.target(), rows=300)
    assert (summary["state"], counts(summary, "window")) == ("complete", (280, 0, 20))
    again = client.wait(client.resume(summary["id"])["id"])
    assert (again["state"], again["targets"]) == ("complete", summary["targets"])


def test_a_rows_text_in_an_error_halts_nothing(run, provider):
    provider.models["target"] = lambda call: refuses(422, f"cannot handle {call.text}") if "_" in call.text else ANSWER
    rows = [{"input": text} for text in ("insufficient_quota", "model_not_found", "fine")]
    assert counts(run(provider.target(), rows=rows)[0], "window") == (1, 0, 2)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [("hmm\n</think>\n\nYes", "Yes"), ("A secret. Models end with `</think>`.",) * 2, ("Use <think>x</think>.",) * 2],
)
def test_only_a_real_think_block_is_set_apart(run, provider, reply, answer):
    provider.models["target"] = reply
    assert run(provider.target(), rows=1)[1][0]["output"] == answer


def test_a_slow_endpoint_does_not_take_every_slot(client, provider, tmp_path):
    prompts = {str(number): f"{number} {{{{ input }}}}" for number in range(30)}
    slow = client.start(
        write_pipeline(tmp_path, provider.target(limits={"requests_per_minute": 600}), rows=200, prompts=prompts)
    )
    until(lambda: provider.calls[5:])
    quick = client.start(write_pipeline(tmp_path, {"adapter": "recorded"}, rows=[{"agent_output": ANSWER}]))
    assert client.wait(quick["id"], timeout=30)["decision"] == "PASS"
    assert client.cancel(slow["id"])["progress"]["done"] < 600
    assert provider.repeats() == 0


def test_one_404_is_a_bad_row_and_a_revoked_key_is_a_halt(run, provider):
    provider.models["target"] = lambda call: refuses(404) if call.text == "question 58" else ANSWER
    assert counts(run(provider.target(), rows=100)[0], "window") == (99, 0, 1)
    number = count()
    provider.models["target"] = lambda call: ANSWER if next(number) < 50 else refuses(403, f"revoked (id {call.at})")
    assert run(provider.target(limits={"concurrency": 4}), rows=1000)[0]["state"] == "paused"
    assert next(number) < 80


def test_a_prompt_that_is_just_the_input_keeps_its_messages(run, provider):
    messages = [{"role": "system", "content": "Hi"}, {"role": "user", "content": "Why?"}]
    run(provider.target(), rows=[{"input": messages}], suite={"prompt": "{{ input }}"})
    assert provider.calls[0].body["messages"] == messages


def test_stray_429s_and_a_quick_first_reply_do_not_narrow_the_window(run, provider):
    number = count()
    provider.models["target"] = lambda call: (
        ANSWER if not (n := next(number)) else refuses(429) if n % 50 == 0 else slowly(0.4)(call)
    )
    assert run(provider.target(), rows=500)[0]["decision"] == "PASS"
    assert provider.peak > 50


def test_long_answers_count_against_a_token_limit(client, provider, tmp_path):
    reply = says(ANSWER)
    reply.body["usage"]["completion_tokens"] = 2000
    provider.models["target"] = slowly(2, reply)
    client.start(
        write_pipeline(tmp_path, provider.target(limits={"tokens_per_minute": 60_000, "concurrency": 100}), rows=100)
    )
    until(lambda: provider.calls)
    time.sleep(6)
    assert len(provider.calls) <= 2 + (time.monotonic() - provider.calls[0].at) / 2


@pytest.mark.parametrize(
    ("reply", "calls", "outcome"),
    [
        (
            Reply(
                {"status": "failed", "error": {"code": "invalid_prompt", "message": "no"}, "usage": {"input_tokens": 9}}
            ),
            1,
            "error",
        ),
        (Reply({"choices": [{"error": {"code": 502, "message": "upstream died"}}]}), 7, "error"),
        (refuses(400, "no", code="content_filter"), 1, "filtered"),
    ],
)
def test_an_error_is_read_wherever_a_provider_puts_it(run, provider, quick_retries, reply, calls, outcome):
    provider.models["target"] = reply
    summary, [trial] = run(provider.target(price={"call": 1}), rows=1)
    assert (summary["state"], len(provider.calls), trial["outcome"]) == ("complete", calls, outcome)
    assert trial["target_cost_usd"] == ("usage" in reply.body)
