"""Each model API. Our requests and the stand-in's replies are validated against the vendors' own SDK types."""

import json
from collections.abc import Iterator

import anthropic.types as claude
import ollama
import pytest
from anthropic.types.message_create_params import MessageCreateParams
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion, ChatCompletionChunk, CompletionCreateParams
from openai.types.responses import Response, ResponseCreateParams, ResponseStreamEvent
from pydantic import TypeAdapter

from jurat import InputError
from jurat.adapters import ADAPTERS
from jurat.calls import streams as parser
from tests.support.pipelines import HAS_WINDOW, HELPFUL, counts
from tests.support.provider import ANSWER, Reply, refuses, streams, votes

TOOL = {
    "name": "lookup",
    "description": "Find an order.",
    "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}},
}
KEY = "sk-test-0123456789abcdefghij"


def consumed(value):
    """The SDKs type lists as iterables, which pydantic validates only as they are read."""
    if isinstance(value, dict):
        return {key: consumed(item) for key, item in value.items()}
    return [consumed(item) for item in value] if isinstance(value, list | Iterator) else value


class Chat:
    adapter, path, ends = (
        "openai_compat",
        "/v1/chat/completions",
        {"ok": "stop", "truncated": "length", "filtered": "content_filter"},
    )
    request, reply_type, event_type = CompletionCreateParams, ChatCompletion, ChatCompletionChunk
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 7,
        "total_tokens": 107,
        "prompt_tokens_details": {"cached_tokens": 60},
    }

    def reply(self, text, end="ok", rich=False):
        message = {"role": "assistant", "content": text}
        if end == "refused":
            message = {"role": "assistant", "content": None, "refusal": text}
        if rich:
            message |= {
                "reasoning": "hmm",
                "tool_calls": [
                    {"id": "c", "type": "function", "function": {"name": "lookup", "arguments": '{"id": 7}'}}
                ],
            }
        choice = {"index": 0, "message": message, "finish_reason": self.ends.get(end, "stop")}
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": "served",
            "choices": [choice],
            "usage": self.usage,
        }

    def events(self):
        deltas = [
            {"role": "assistant", "content": ""},
            {"reasoning": "hmm"},
            {"content": ANSWER[:9]},
            {"content": ANSWER[9:]},
            {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "lookup", "arguments": '{"id"'}}]},
            {"tool_calls": [{"index": 0, "function": {"arguments": ": 7}"}}]},
        ]
        base = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "served"}
        chunks = [base | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        return [
            *chunks,
            base | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
            base | {"choices": [], "usage": self.usage},
        ]


class Responses:
    adapter, path, ends = (
        "openai_responses",
        "/v1/responses",
        {"truncated": "max_output_tokens", "filtered": "content_filter"},
    )
    request, reply_type, event_type = ResponseCreateParams, Response, ResponseStreamEvent

    def reply(self, text, end="ok", rich=False):
        part = (
            {"type": "refusal", "refusal": text}
            if end == "refused"
            else {"type": "output_text", "text": text, "annotations": []}
        )
        output = [{"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}]
        if rich:
            output.insert(0, {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "hmm"}]})
            output.append({"type": "function_call", "call_id": "c", "name": "lookup", "arguments": '{"id": 7}'})
        usage = {
            "input_tokens": 100,
            "output_tokens": 7,
            "total_tokens": 107,
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        usage["input_tokens_details"] = {"cached_tokens": 60, "cache_write_tokens": 0}
        reply = {
            "id": "1",
            "object": "response",
            "created_at": 1,
            "model": "served",
            "output": output,
            "usage": usage,
            "error": None,
        }
        reply |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "status": "completed"}
        return reply | (
            {"status": "incomplete", "incomplete_details": {"reason": self.ends[end]}} if end in self.ends else {}
        )

    def events(self):
        delta = {
            "type": "response.output_text.delta",
            "item_id": "m",
            "output_index": 0,
            "content_index": 0,
            "logprobs": [],
            "delta": "T",
        }
        events = [
            {"type": "response.created", "response": self.reply("")},
            delta,
            delta,
            {"type": "response.completed", "response": self.reply(ANSWER, rich=True)},
        ]
        return [event | {"sequence_number": number} for number, event in enumerate(events)]


class Anthropic:
    adapter, path, ends = (
        "anthropic",
        "/v1/messages",
        {"ok": "end_turn", "truncated": "max_tokens", "refused": "refusal"},
    )
    request, reply_type, event_type = MessageCreateParams, claude.Message, claude.RawMessageStreamEvent

    def reply(self, text, end="ok", rich=False):
        content = [{"type": "text", "text": text}]
        if rich:
            content = [
                {"type": "thinking", "thinking": "hmm", "signature": "s"},
                *content,
                {"type": "tool_use", "id": "c", "name": "lookup", "input": {"id": 7}},
            ]
        usage = {"input_tokens": 40, "output_tokens": 7, "cache_read_input_tokens": 60}
        return {
            "id": "1",
            "type": "message",
            "role": "assistant",
            "model": "served",
            "content": content,
            "stop_reason": self.ends[end],
            "usage": usage,
        }

    def events(self):
        start = self.reply("") | {"content": [], "stop_reason": None}
        start["usage"]["output_tokens"] = 1
        blocks = [
            ({"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", ["hmm"]),
            ({"type": "text", "text": ""}, "text_delta", "text", [ANSWER[:9], ANSWER[9:]]),
            (
                {"type": "tool_use", "id": "c", "name": "lookup", "input": {}},
                "input_json_delta",
                "partial_json",
                ['{"id"', ": 7}"],
            ),
        ]
        events = [{"type": "message_start", "message": start}]
        for index, (block, kind, key, pieces) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [
                {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}} for piece in pieces
            ]
        return [
            *events,
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}},
            {"type": "message_stop"},
        ]


class Ollama:
    adapter, path, ends = "ollama", "/api/chat", {"ok": "stop", "truncated": "length"}
    request, reply_type, event_type = ollama._types.ChatRequest, ollama.ChatResponse, ollama.ChatResponse

    def reply(self, text, end="ok", rich=False):
        message = {"role": "assistant", "content": text}
        if rich:
            message |= {"thinking": "hmm", "tool_calls": [{"function": {"name": "lookup", "arguments": {"id": 7}}}]}
        return {
            "model": "served",
            "message": message,
            "done": True,
            "done_reason": self.ends[end],
            "prompt_eval_count": 40,
            "eval_count": 7,
        }

    def events(self):
        pieces = [self.reply(""), self.reply(ANSWER[:9], rich=True), self.reply(ANSWER[9:])]
        return [*({"model": "served", "message": each["message"], "done": False} for each in pieces), self.reply("")]


@pytest.fixture(params=[Chat(), Responses(), Anthropic(), Ollama()], ids=lambda api: api.adapter)
def api(request):
    return request.param


def valid(api, reply):
    TypeAdapter(api.reply_type).validate_python(reply)
    return Reply(reply)


def assert_valid_requests(api, provider):
    shape = TypeAdapter(api.request)
    for call in provider.calls:
        assert call.path == api.path
        parsed = shape.validate_python(call.body)
        if api.adapter == "ollama":  # its client's type lacks two fields that the server has
            assert parsed.model_dump(exclude_unset=True) | {"truncate": False, "shift": False} == call.body
        else:
            assert consumed(parsed) == call.body, "a key that the SDK does not know was dropped"


def assert_rich(api, trial):
    assert (trial["output"], trial["reasoning"], trial["model"]) == (ANSWER, "hmm", "served")
    assert [(call["name"], call["input"]) for call in trial["tool_calls"]] == [("lookup", {"id": 7})]
    usage = trial["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (40, 7)
    assert usage.get("cache_read_tokens") == (None if api.adapter == "ollama" else 60)


def test_it_answers_with_tools_and_reasoning_and_sits_as_a_judge(api, run, provider):
    provider.models = {"target": valid(api, api.reply(ANSWER, rich=True)), "judge": valid(api, api.reply(votes(1)))}
    target = provider.target(adapter=api.adapter, tools=[TOOL], params={"system": "Be brief."})
    called = {"name": "called", "uses": "equals", "on": "tool_calls", "with": {"field": "$[0].input.id", "value": 7}}
    summary, [trial] = run(target, [HAS_WINDOW, HELPFUL, called], 1, judges={"j": provider.judge(provider=api.adapter)})
    assert summary["decision"] == "PASS"
    assert_rich(api, trial)
    assert_valid_requests(api, provider)
    asked, judged = (json.dumps(provider.to(model)[0].body) for model in ("target", "judge"))
    assert all(word in asked for word in ("Be brief.", "Find an order.", "question 1"))
    assert '"enum": [0, 1]' in judged
    assert not any(word in asked + judged for word in ("temperature", "top_p", "tool_choice"))
    assert all(None not in call.body.values() for call in provider.calls)


def test_each_way_of_ending_has_its_name(api, run, provider):
    ends = [*api.ends.keys() - {"ok"}, *(["refused"] if api.adapter.startswith("openai") else [])]
    provider.models["target"] = lambda call: valid(
        api, api.reply("30 days", next(e for e in ends if e in str(call.body)))
    )
    _, trials = run(provider.target(adapter=api.adapter), rows=[{"input": end} for end in ends])
    assert [(each["outcome"], each["status"]) for each in trials] == [
        (end, "PASS" if end == "refused" else "ERROR") for end in ends
    ]


def test_a_stream_is_joined_with_its_time_to_first_token(api, run, provider):
    events = api.events()
    for event in events:
        TypeAdapter(api.event_type).validate_python(event)
    provider.models["target"] = streams(0.2, *events[:3], 0.5, *events[3:], ndjson=api.adapter == "ollama")
    summary, [trial] = run(provider.target(adapter=api.adapter, params={"stream": True}), rows=1)
    assert_rich(api, trial)
    assert_valid_requests(api, provider)
    assert 200 <= trial["first_token_ms"] < trial["latency_ms"] - 300
    assert summary["targets"]["target"]["first_token_ms"]["p50"] == pytest.approx(trial["first_token_ms"], rel=0.011)


@pytest.mark.parametrize("ending", ["closed", "dropped", "error"])
def test_a_stream_that_is_cut_short_is_an_error(api, run, provider, quick_retries, ending):
    events = api.events()[:3] + ([{"type": "error", "error": {"message": "overloaded"}}] if ending == "error" else [])
    provider.models["target"] = streams(*events, ndjson=api.adapter == "ollama", drop=ending == "dropped")
    _, [trial] = run(provider.target(adapter=api.adapter, params={"stream": True}), [{"uses": "pii_absent"}], 1)
    assert trial["status"] == "ERROR"
    assert ("overloaded" if ending == "error" else "cut short") in trial["error"]


@given(
    st.lists(st.text(st.characters(exclude_characters="\r", codec="utf-8")), max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_server_sent_events_come_back_as_they_were_sent(texts, newline):
    body = "".join(
        "".join(f"data: {line}{newline}" for line in text.split("\n")) + f":ping{newline * 2}" for text in texts
    )
    assert [event.text for event in parser.events(body.encode(), parser.SSE)] == texts


def test_anthropic_gets_the_version_that_takes_its_parameters(run, provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    provider.models["target"] = Reply(Anthropic().reply(ANSWER))
    for params in ({}, {"temperature": 0, "max_tokens": 9}):
        run(provider.target(adapter="anthropic", params=params, key_env="MY_KEY", endpoint=provider.url[:-3]), rows=1)
    sent = [(call.path, call.headers["anthropic-version"], call.body["max_tokens"]) for call in provider.calls]
    assert sent == [("/v1/messages", "2026-10-21", 4096), ("/v1/messages", "2023-06-01", 9)]
    assert provider.calls[0].headers["Authorization"] == f"Bearer {KEY}"


def test_anthropics_spend_limit_halts_the_run(run, provider):
    provider.models["target"] = refuses(429, "limit", details={"error_code": "enforced_spend_limit_reached"})
    assert "quota or credit is spent" in run(provider.target(adapter="anthropic"))[0]["reason"]


def test_ollama_gets_sampling_under_options_and_may_not_truncate(run, provider):
    provider.models["target"] = Reply({"error": "the input length exceeds the context length"}, 400)
    summary, _ = run(
        provider.target(adapter="ollama", params={"max_tokens": 5, "num_ctx": 64, "think": False}), rows=12
    )
    assert (summary["state"], counts(summary, "window")) == ("complete", (0, 0, 12))
    body = provider.calls[0].body
    assert (body["options"], body["think"], body["truncate"], body["shift"]) == (
        {"num_predict": 5, "num_ctx": 64},
        False,
        False,
        False,
    )


@pytest.mark.parametrize(
    ("adapter", "settings", "url", "variable", "header"),
    [
        ("anthropic", {}, "https://api.anthropic.com/v1/messages", "ANTHROPIC_API_KEY", "Authorization"),
        ("openai_responses", {}, "https://api.openai.com/v1/responses", "OPENAI_API_KEY", "Authorization"),
        ("gemini", {}, "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions", "GEMINI_API_KEY", "Authorization"),
        ("bedrock", {"region": "eu-west-1"}, "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1/chat/completions", "AWS_BEARER_TOKEN_BEDROCK", "Authorization"),
        ("bedrock", {"endpoint": "https://bedrock-runtime.s3.amazonaws.com"}, "https://bedrock-runtime.s3.amazonaws.com/chat/completions", "", "Authorization"),
        ("azure", {"endpoint": "https://r.openai.azure.com/"}, "https://r.openai.azure.com/openai/v1/chat/completions", "AZURE_OPENAI_API_KEY", "Authorization"),
        ("azure", {"endpoint": "https://r.openai.azure.com?api-version=V"}, "https://r.openai.azure.com/openai/deployments/m/chat/completions?api-version=V", "AZURE_OPENAI_API_KEY", "api-key"),
        ("azure", {"endpoint": "https://openai.azure.com.example"}, "https://openai.azure.com.example/openai/v1/chat/completions", "", "Authorization"),
        ("gemini", {"endpoint": "http://127.0.0.1:9/x/"}, "http://127.0.0.1:9/x/chat/completions", "", "Authorization"),
    ],
)  # fmt: skip
def test_each_vendor_has_its_url_and_only_it_gets_its_key(adapter, settings, url, variable, header):
    spec = ADAPTERS[adapter](adapter=adapter, model="m", **settings)
    assert (spec.url, spec.secret_names(), header in spec.headers("k")) == (url, variable.split(), True)


@pytest.mark.parametrize("adapter", ["azure", "gemini", "bedrock"])
def test_the_compatible_vendors_answer_and_judge(run, provider, adapter):
    provider.models["judge"] = votes(1)
    assert (
        run(provider.target(adapter=adapter), [HELPFUL], 1, judges={"j": provider.judge(provider=adapter)})[0][
            "decision"
        ]
        == "PASS"
    )
    assert_valid_requests(Chat(), provider)


def test_a_mock_needs_its_switch_and_makes_the_run_a_self_test(run, provider, monkeypatch):
    rows = [{"input": {"_mock_response": {"days": "30 days"}}}, {"input": "30 days"}]
    with pytest.raises(InputError, match="JURAT_ALLOW_MOCK=1"):
        run({"adapter": "mock"}, rows=rows)
    monkeypatch.setenv("JURAT_ALLOW_MOCK", "1")
    summary, trials = run({"adapter": "mock"}, rows=rows)
    assert (summary["decision"], [trial["output"] for trial in trials]) == (
        "SELF_TEST",
        ['{"days":"30 days"}', '{"echo":"30 days"}'],
    )
    check = {"name": "j", "rubric": {"require_evidence": True, "dimensions": [{"id": "a", "question": "q"}]}}
    summary, _ = run(provider.target(), [check], judges={"j": {"provider": "mock", "model": "mock"}})
    assert (summary["decision"], counts(summary, "j")) == ("SELF_TEST", (4, 0, 0))
