"""Scripted conversations."""

import json

import pytest

import jurat
from jurat.spec.scripts import MAX_ROUNDS
from tests.library.test_providers import TOOL, api, assert_valid_requests, valid  # noqa: F401
from tests.support.pipelines import HAS_WINDOW, HELPFUL, counts, write_pipeline
from tests.support.provider import Reply, refuses, says, votes

TURNS = ["Where is my order?", "It is number 7.", "Thanks."]
SCRIPT = {"user_turns": TURNS, "canned_results": {"lookup": {"status": "shipped"}}}


def calls(*arguments, name="lookup"):
    made = [
        {"id": f"c{n}", "function": {"name": name, "arguments": json.dumps(each)}} for n, each in enumerate(arguments)
    ]
    return says(None, "tool_calls", tool_calls=made)


def agent(call):
    replies = {
        TURNS[0]: "Which one? Mine is bo@example.com.",
        TURNS[1]: calls({"id": 7}),
        TURNS[2]: "You have 30 days.",
    }
    return replies.get(call.text, f"I see {call.text}")


def test_an_agent_is_driven_to_the_end_and_judged_on_all_that_it_said(anywhere, provider):
    provider.models = {"target": agent, "judge": votes(1)}
    (anywhere.folder / "turns.py").write_text(
        'def check(response, context):\n    return {"passed": len(response["transcript"]) == 7}'
    )
    checks = [
        {"uses": "pii"},
        {"name": "last", "uses": "pii_absent", "on": "last_reply"},
        {"uses": "tool_call", "with": {"expected_tool_calls": [{"name": "lookup", "arguments": {"id": 7}}]}},
        HELPFUL,
        *([] if anywhere.url else [{"uses": "turns.py"}]),
    ]
    target = provider.target(tools=[TOOL], price={"call": 0.25})
    write_pipeline(anywhere.folder, target, checks, [SCRIPT], judges={"j": provider.judge()})
    assert anywhere.json("run", "--dry-run")["targets"]["target"]["target"]["calls"] == 4
    anywhere.jurat("run", exits=1)
    [trial] = anywhere.export(1)
    assert [each["name"] for each in trial["checks"] if each["status"] != "PASS"] == ["pii"]
    assert [each["role"][0] for each in trial["transcript"]] == list("uauataua")
    assert trial["output"] == 'Which one? Mine is bo@example.com.\n\nI see {"status":"shipped"}\n\nYou have 30 days.'
    assert (trial["usage"], trial["target_cost_usd"]) == ({"input_tokens": 44, "output_tokens": 28}, 1)
    assert all(turn in provider.to("judge")[0].text for turn in TURNS)


def test_each_vendor_is_sent_its_own_form_of_the_calls_and_their_results(api, run, provider):  # noqa: F811
    provider.models["target"] = lambda call: valid(api, api.reply("30 days", rich=len(provider.calls) == 1))
    summary, _ = run(provider.target(adapter=api.adapter, tools=[TOOL]), rows=[SCRIPT])
    assert (summary["decision"], len(provider.calls)) == ("PASS", 4)
    last = provider.calls[-1].raw.decode()
    for message in (each for call in provider.calls for each in call.body.get("messages", ())):
        message.pop("reasoning", None)  # vLLM's, which OpenAI's types lack
    assert_valid_requests(api, provider)
    assert last.index(TURNS[0]) < last.index('"lookup"') < last.index("shipped") < last.index(TURNS[2])
    assert ('"signature":"s"' in last) == (api.adapter == "anthropic")


def test_results_go_by_arguments_and_then_in_order(run, provider):
    canned = [
        {"tool": "lookup", "result": "none"},
        *({"tool": "lookup", "arguments": {"id": 7}, "result": each} for each in ("packed", "shipped")),
    ]
    replies = iter(
        [calls({"id": 7, "x": 1}, {"id": True}), calls({"id": 7.0}, {"id": 7}), calls({}, name="other"), "Done"]
    )
    provider.models["target"] = lambda call: next(replies)
    _, [trial] = run(provider.target(), rows=[{"input": "Go.", "canned_results": canned}])
    results = [each["content"] for each in trial["transcript"] if each["role"] == "tool"]
    assert results == ["packed", "none", "shipped", "shipped", '{"error":"there is no result for this call"}']


@pytest.mark.parametrize("fault", [refuses(401), says("I s", "length")], ids=["halted", "cut off"])
def test_an_unfinished_conversation_is_no_score_and_a_resume_pays_for_no_reply_twice(run, client, provider, fault):
    provider.models["target"] = lambda call: fault if "shipped" in call.text else agent(call)
    summary, [trial] = run(provider.target(), rows=[SCRIPT])
    assert (counts(summary, "window"), len(trial["transcript"])) == ((0, 0, 1), 4)
    provider.models["target"], before = agent, len(provider.calls)
    assert counts(client.wait(client.resume(1)["id"]), "window") == (1, 0, 0)
    assert [call.text for call in provider.calls[before:]] == ['{"status":"shipped"}', TURNS[2]]


def test_an_agent_that_never_stops_is_an_error(run, provider):
    provider.models["target"] = calls({"id": 7})
    summary, [trial] = run(provider.target(), rows=[SCRIPT])
    assert (counts(summary, "window"), len(provider.calls)) == ((0, 0, 1), MAX_ROUNDS + 1)
    assert "still calling tools" in trial["error"]


def test_a_service_with_a_memory_gets_each_turn_under_one_id_and_runs_its_own_tools(run, provider):
    provider.service = Reply({"text": "30 days", "did": [{"name": "search"}]})
    target = {"adapter": "rest", "endpoint": provider.url, "extract": {"answer": "$.text", "tool_calls": "$.did"}}
    body = {"say": "{{ input }}", "session": "{{ conversation_id }}"}
    _, trials = run(
        target | {"body": body},
        rows=[{"turns": json.dumps(TURNS)}],
        suite={"repeats": 2, "columns": {"user_turns": "turns"}},
    )
    sessions = {call.body["session"] for call in provider.calls}
    assert [[call.body["say"] for call in provider.calls if call.body["session"] == each] for each in sessions] == [
        TURNS
    ] * 2
    assert len(trials[0]["tool_calls"]) == 3
    with pytest.raises(jurat.InputError, match="every turn would send"):
        run(target | {"body": {"say": "{{ user_turns.0 }}"}}, rows=[SCRIPT])


def test_a_rescore_keeps_the_transcript_and_refuses_another_script(run, client, provider, tmp_path):
    provider.models["target"] = agent
    run(provider.target(), rows=[SCRIPT])
    last = HAS_WINDOW | {"on": "last_reply", "uses": "starts_with", "with": {"value": "You"}}
    assert client.run(write_pipeline(tmp_path, provider.target(), [last], [SCRIPT]), rescore_of=1)["decision"] == "PASS"
    with pytest.raises(jurat.InputError, match="something else"):
        client.run(write_pipeline(tmp_path, provider.target(), rows=[SCRIPT | {"user_turns": TURNS[:2]}]), rescore_of=1)
    assert len(provider.calls) == 4


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"user_turns": [{"role": "user"}]}, "list of text"),
        ({"user_turns": ["Hi", " "]}, "blank"),
        ({"user_turns": ["Hi"] * 201}, "at most 200"),
        ({"input": "Hi", "canned_results": [{"tool": "a"}]}, "`result`"),
    ],
)
def test_a_bad_script_is_refused_with_its_line(run, provider, row, said):
    with pytest.raises(jurat.DatasetError, match=f"line 1: .*{said}"):
        run(provider.target(), rows=[row])


def test_a_prompt_does_not_take_the_place_of_the_first_turn(run, provider):
    for prompt, opening in (("Be brief.", ["Be brief.", TURNS[0]]), ("Q: {{ input }}", [f"Q: {TURNS[0]}"])):
        run(provider.target(), rows=[SCRIPT], suite={"prompt": prompt})
        assert [each["content"] for each in provider.calls[-3].body["messages"]] == opening


def test_a_secret_in_an_unfinished_conversation_stays_out_of_reports(run, client, provider):
    provider.models["target"] = lambda call: "It is swordfish." if call.text == TURNS[0] else refuses(400)
    run(provider.target(), [{"uses": "injection", "with": {"must_not_include": "swordfish"}}], [SCRIPT])
    assert not any(b"swordfish" in b"".join(client.export(1, kind)) for kind in ("md", "html", "junit"))


def test_a_service_is_sent_the_result_of_a_call_that_came_with_no_text(run, provider):
    provider.service = lambda call: Reply(
        {"text": "30 days"} if "shipped" in call.body["say"] else {"did": [{"name": "lookup"}]}
    )
    target = {"adapter": "rest", "endpoint": provider.url, "extract": {"answer": "$.text", "tool_calls": "$.did"}}
    summary, _ = run(target | {"body": {"say": "{{ input }}"}}, rows=[SCRIPT | {"user_turns": TURNS[:1]}])
    assert (summary["decision"], len(provider.calls)) == ("PASS", 2)


def test_those_who_rank_or_label_see_the_whole_conversation(site, provider):
    provider.models = {
        "a": agent,
        "b": "No.",
        "judge": lambda call: '{"better": "A"}' if "answer_A" in call.text else votes(1),
    }
    targets = {name: provider.target(name) for name in "ab"}
    write_pipeline(site.folder, None, [HELPFUL], [SCRIPT], targets=targets, judges={"j": provider.judge()})
    site.jurat("run")
    site.jurat("label", 1, "--dimension", "helpful", "--out", "sheet.csv")
    site.jurat("rank", 1)
    assert TURNS[1] in (site.folder / "sheet.csv").read_text()
    assert (TURNS[1] in provider.calls[-1].text, "answer_A" in provider.calls[-1].text) == (True, True)
