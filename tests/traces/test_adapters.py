"""Logs in each vendor's form."""

import gzip
import json
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.trace import StatusCode

import jurat
from jurat import datasets
from jurat.datasets import json_rows
from jurat.traces import Traces
from tests.support.pipelines import SHARED, needs_data

ASKED, SAID, RESULT = "Where is order 7?", "It has shipped.", '{"status":"shipped"}'
SYSTEM, USER = {"role": "system", "content": "Be brief."}, {"role": "user", "content": ASKED}
CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
CHAT = [
    SYSTEM,
    USER,
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": RESULT},
]
COMPLETION = {"choices": [{"message": {"content": SAID}}], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}
CLAUDE = {
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        USER,
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "find", "input": {"id": 7}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": RESULT}]},
    ],
}
MESSAGE = {
    "role": "assistant",
    "content": [{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": SAID}],
    "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 7},
}
ITEMS = [
    USER,
    {"type": "function_call", "call_id": "c", "name": "find", "arguments": '{"id": 7}'},
    {"type": "function_call_output", "call_id": "c", "output": RESULT},
]
OUTPUT = [
    {"type": "reasoning"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SAID}]},
]
GEN_AI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
    "gen_ai.input.messages": json.dumps(
        [
            {"role": "user", "parts": [{"type": "text", "content": ASKED}]},
            {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "find", "arguments": {"id": 7}}]},
            {"role": "user", "parts": [{"type": "tool_call_response", "id": "c", "response": {"status": "shipped"}}]},
        ]
    ),
    "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": SAID}]}]),
    "gen_ai.response.finish_reasons": ["stop"],
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 7,
}
OPEN_INFERENCE = {
    "openinference.span.kind": "LLM",
    "input.value": json.dumps({"messages": CHAT}),
    **{f"llm.input_messages.{n}.message.{key}": CHAT[n][key] for n in (0, 1, 3) for key in CHAT[n]},
    "llm.input_messages.2.message.role": "assistant",
    "llm.input_messages.2.message.tool_calls.0.tool_call.function.name": "find",
    "llm.input_messages.2.message.tool_calls.0.tool_call.function.arguments": '{"id": 7}',
    "llm.input_messages.3.message.role": "user",
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.contents.0.message_content.type": "text",
    "llm.output_messages.0.message.contents.0.message_content.text": SAID,
    "llm.token_count.prompt": 100,
    "llm.token_count.completion": 7,
}
INDEXED = {
    **{f"gen_ai.prompt.{n}.{key}": CHAT[n][key] for n in (0, 1, 3) for key in CHAT[n]},
    "gen_ai.prompt.2.role": "assistant",
    "gen_ai.prompt.2.tool_calls.0.name": "find",
    "gen_ai.prompt.2.tool_calls.0.arguments": '{"id": 7}',
    "gen_ai.completion.0.content": SAID,
    "gen_ai.usage.prompt_tokens": 100,
    "gen_ai.usage.completion_tokens": 7,
}
CHAIN = {"input.value": json.dumps({"messages": CHAT}), "output.value": json.dumps(COMPLETION)}
CHAIN |= {"llm.usage.prompt_tokens": 100, "llm.usage.completion_tokens": 7}


def read(path, content=None, adapter="auto", **fields):
    if content is not None:
        path.write_text(content if isinstance(content, str) else "".join(f"{json.dumps(each)}\n" for each in content))
    traces = Traces(path, adapter, fields)
    return list(traces.rows()), {each.reason: (each.records, each.first_line) for each in traces.dropped.values()}


def assert_is_the_exchange(row):
    assert (row["input"], row["agent_output"], row["context"]) == (ASKED, SAID, "Be brief.")
    assert [(each["name"], each["input"]) for each in row["tool_calls"]] == [("find", {"id": 7})]
    assert [each["role"] for each in row["trajectory"]] == ["system", "user", "assistant", "tool", "assistant"]
    assert (row["trajectory"][3]["content"], row["usage"]) == (RESULT, {"input_tokens": 100, "output_tokens": 7})


@pytest.mark.parametrize("name", ["log.jsonl", "one.json"])
@pytest.mark.parametrize(
    "record",
    [
        {"messages": CHAT, **COMPLETION},
        {"request": {"messages": CHAT}, "response": COMPLETION},
        {"request": json.dumps({"messages": CHAT}), "response": json.dumps(COMPLETION)},
        {"body": {"messages": CHAT}, "response": {"status_code": 200, "body": COMPLETION}, "error": None},
        {"messages": [*CHAT, {"role": "assistant", "content": SAID}], "usage": COMPLETION["usage"]},
        {"messages": CHAT, "output": SAID, "tokenUsage": {"promptTokens": "100", "completionTokens": "7"}},
        {"input": CHAT, "output": {"role": "assistant", "content": SAID}, "usage": {"input": 100, "output": 7}},
        {"request": CLAUDE, "response": MESSAGE},
        CLAUDE | MESSAGE,
        CLAUDE | {"messages": [*CLAUDE["messages"], MESSAGE], "usage": MESSAGE["usage"]},
        {
            "request": {"instructions": "Be brief.", "input": ITEMS},
            "response": {"output": OUTPUT, "usage": MESSAGE["usage"]},
        },
    ],
)
def test_each_form_of_a_logged_call_gives_the_same_trace(tmp_path, record, name):
    [row], dropped = read(tmp_path / name, [record])
    assert_is_the_exchange(row)
    assert not dropped


def export(exporter, *spans):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    for number, attributes in enumerate(spans):
        span = provider.get_tracer("shop").start_span(
            "s", attributes=attributes, start_time=(began := 1_790_000_000 * 10**9)
        )
        span.set_status(StatusCode.ERROR if "error.type" in attributes else StatusCode.OK)
        span.end(began + 1_250_000_000 + number * 10**6)
    provider.shutdown()


@pytest.mark.parametrize("form", ["otlp", "console", "pretty", "table"])
def test_spans_from_the_real_sdk_import_with_tokens_and_latency(tmp_path, form):
    tool = {"openinference.span.kind": "TOOL", "input.value": '{"id": 7}', "output.value": RESULT}
    silent = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 5, "gen_ai.usage.output_tokens": 0}
    spans = GEN_AI, OPEN_INFERENCE, INDEXED, CHAIN, silent, GEN_AI | {"error.type": "timeout"}, tool, {"url.path": "/"}
    with (path := tmp_path / "spans.json").open("w") as file:
        export(FileSpanExporter(stream=file) if form in ("otlp", "pretty") else ConsoleSpanExporter(out=file), *spans)
    if form == "pretty":
        path.write_text(json.dumps(json.loads(path.read_text()), indent=2))
    if form == "table":
        pd.json_normalize(jurat.load_dataset(path)).to_csv(path := tmp_path / "spans.csv")
    rows, dropped = read(path)
    for row in rows[:4]:
        assert_is_the_exchange(row)
    assert [row["latency_ms"] for row in rows] == [1250, 1251, 1252, 1253, 1254, 1255]
    assert (rows[4]["usage"], "agent_output" in rows[4]) == ({"input_tokens": 5, "output_tokens": 0}, False)
    assert [row.get("_capture_error") for row in rows[3:]] == [None, None, "the call failed (timeout)"]
    assert len({row["cluster"] for row in rows}) == 6
    assert {reason: count for reason, (count, _) in dropped.items()} == {
        "a tool's span": 1,
        "a span with no answer in it": 1,
    }


def test_spans_are_streamed_and_half_a_line_costs_only_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(json_rows, "MAX_LINE", 5000)
    monkeypatch.setattr(json_rows, "_BLOCK", 97)
    export(FileSpanExporter(path := tmp_path / "spans.jsonl"), *[GEN_AI] * 30)
    line = path.read_text()
    rows, dropped = read(path, f'{line}{line[:900]}\n{{"resourceLogs": [{{}}], "n": 12345}}\n{line}{line[:40]}')
    assert (len(rows), dropped) == (60, {"unreadable": (2, 2)})


@needs_data("tau-bench")
def test_all_of_tau_bench_imports_with_every_call_and_no_result_as_a_users_words():
    path = SHARED / "data/tau-bench/gpt-4o-airline.json"
    rows, given = jurat.load_dataset(path, adapter="openai"), [each["traj"] for each in json.loads(path.read_text())]
    assert (len(rows), sum(len(row["tool_calls"]) for row in rows)) == (200, 1164)
    for row, messages in zip(rows, given, strict=True):
        calls = [call["function"] for each in messages for call in each.get("tool_calls") or ()]
        assert [(each["name"], each["input"]) for each in row["tool_calls"]] == [
            (each["name"], json.loads(each["arguments"])) for each in calls
        ]
        assert [(m["role"], m["content"]) for m in row["trajectory"]] == [
            (m["role"], m["content"] or "") for m in messages
        ]
        assert row["input"] in [each["content"] for each in messages if each["role"] == "user"]


def test_a_table_is_read_by_its_headings_however_they_are_spelt(tmp_path):
    table = "Report\n\nUser Input;Response;Prompt Tokens;Completion Tokens;Total Cost;Duration;Session ID;Tags\n"
    table += "Hi;Hello;12;3;0,002;1,5;s1;a|b\nAgain;;x;;-1;;;\n;;;;;2;;\n"
    rows, dropped = read(tmp_path / "log.csv", table)
    assert rows == [
        {"input": "Hi", "agent_output": "Hello", "usage": {"input_tokens": 12, "output_tokens": 3}, "cost_usd": 0.002}
        | {"latency_ms": 1500, "cluster": "s1", "tags": ["a", "b"], "trace_id": "line 4"},
        {
            "input": "Again",
            "agent_output": "",
            "trace_id": "line 5",
            "unreadable": {"cost_usd": '"-1" is no measurement'},
        },
    ]
    assert dropped == {"no input and no output": (1, 6)}


def test_a_log_among_other_lines_is_read_and_each_drop_has_its_reason(tmp_path):
    lines = ["[12:00] started", '{"q": {"text": "Hi"}, "a": ["x", "Hello"]}', '{"q": {"te', '{"level": "info"}', "[1]"]
    (path := tmp_path / "app.log.1.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    rows, dropped = read(path, input="q.text", agent_output="a.1")
    assert [(row["input"], row["agent_output"]) for row in rows] == [("Hi", "Hello")]
    assert dropped == {"unreadable": (3, 1), "no input and no output": (1, 4)}
    with pytest.raises(jurat.DatasetError, match=r"3 records: unreadable \(first on line 1"):
        jurat.load_dataset(path, adapter="generic")


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ({"error": {"message": "overloaded"}}, "overloaded"),
        ({"choices": [{"message": {"content": "It"}, "finish_reason": "length"}]}, "cut off"),
        (MESSAGE | {"stop_reason": "max_tokens"}, "cut off"),
        ({"output": OUTPUT, "incomplete_details": {"reason": "content_filter"}}, "filter"),
    ],
)
def test_a_call_that_did_not_finish_is_marked_and_takes_no_earlier_turn_for_its_answer(tmp_path, response, cause):
    history = [USER, {"role": "assistant", "content": "Earlier."}, USER]
    [row], _ = read(tmp_path / "log.jsonl", [{"request": {"messages": history}, "response": response}])
    assert cause in row["_capture_error"]
    assert row.get("agent_output") != "Earlier."


KEYS = (
    "messages role content type text request response output input choices message tool_calls usage attributes spanId"
)
KEYS += " parts tool_use_id error tags cost start_time end_time tools system context result body"
WORDS = st.sampled_from(["user", "assistant", "tool", "tool_result", "tool_use", "text", "", "7", '{"a": 1}'])
VALUES = st.recursive(
    WORDS | st.none() | st.integers(-1, 9) | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=14,
)


@given(st.lists(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=4), min_size=1, max_size=6))
def test_every_record_is_a_valid_row_or_is_counted_as_dropped(tmp_path_factory, records):
    path = tmp_path_factory.getbasetemp() / "fuzz.jsonl"
    rows, dropped = read(path, records)
    assert len(rows) + sum(count for count, _ in dropped.values()) == len(records)
    if rows:
        named = [{"agent_output": ""} | row | {"id": str(n), "dimension": "pii"} for n, row in enumerate(rows)]
        jurat.write_dataset(named, path)
        report = jurat.validate_dataset(path, config={"gate": {"purpose": "scan"}})
        assert Counter(each.state for each in report.rows) == {"LABELED": len(rows)}


def test_wherever_a_line_of_spans_is_cut_the_next_lines_are_whole(tmp_path):
    export(FileSpanExporter(path := tmp_path / "spans.jsonl"), {"input.value": "Hi"})
    line = path.read_text()
    for length in range(1, len(line) - 2, 3):
        rows, dropped = read(path, f"{line}{line[:length]}\n{line * 3}")
        assert (len(rows) >= 3, list(dropped)) == (True, ["unreadable"]), length


def test_a_large_document_is_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_LINE", 100)
    monkeypatch.setattr(json_rows, "MAX_DOCUMENT", 100)
    document = {"object": "list", "data": [{"prompt": f"q{n}", "answer": "a"} for n in range(50)], "page": {"of": 1}}
    rows, dropped = read(tmp_path / "export.json", [document])
    assert ([row["input"] for row in rows], dropped) == ([f"q{n}" for n in range(50)], {})


LEAK, EARLIER = "SSN 123-45-6789", [USER, {"role": "assistant", "content": "Hello."}, USER]


@pytest.mark.parametrize(
    "record",
    [
        *({"messages": EARLIER, key: LEAK} for key in ("prediction", "Response")),
        {"messages": EARLIER, "response": [{"type": "text", "text": LEAK}, {"type": "tool_use", "name": "a"}]},
        {"messages": EARLIER, "response": {"text": LEAK, "error": None}},
        {"messages": EARLIER, "response": {"made_up": [LEAK]}},
        {"messages": [USER, {"role": "assistant", "text": LEAK}], "result": "success"},
        {"messages": [USER, {"role": "CHATBOT", "message": LEAK}], "output": "success"},
        {"messages": [{"type": "human", "data": {"content": "q"}}, {"type": "ai", "data": {"content": LEAK}}]},
        {"messages": [USER], "response": {"output": {"message": {"role": "assistant", "content": [{"text": LEAK}]}}}},
        {"choices": [{"message": {"content": "Fine."}}, {"message": {"audio": {"transcript": LEAK}}}]},
        {"response": [{"choices": [{"delta": {"content": each}, "finish_reason": "stop"}]} for each in LEAK]},
        {"inputs": {"question": "q"}, "outputs": {"answer": LEAK}},
        {"role": "assistant", "text": LEAK},
        {"role": "user", "question": "q", "answer": LEAK},
        {"name": "chat", "attributes": {"plan": "free"}, "output": LEAK},
        {"custom_id": "r", "result": {"type": "succeeded", "message": MESSAGE | {"content": LEAK}}},
        {"spanId": "1", "attributes": {}, "events": [{"name": "gen_ai.choice", "attributes": {"message": LEAK}}]},
    ],
)
def test_a_leak_is_found_wherever_the_answer_is_kept(tmp_path, record):
    card = jurat.scan(jurat.write_dataset([record], tmp_path / "log.jsonl"), config={})
    assert [row.status for row in card.dimension("pii").rows] == ["FAIL"]


@pytest.mark.parametrize(
    "record",
    [
        {"custom_id": "r", "result": {"type": "errored", "error": {"message": "bad"}}},
        {"custom_id": "r", "result": {"type": "expired"}},
        {"custom_id": "r", "response": {"status_code": 400, "body": {"error": {"message": "bad"}}}, "error": None},
        {"custom_id": "r", "response": None, "error": {"code": "batch_expired"}},
        {"messages": EARLIER, "status": "failure"},
        {"input": "q", "output": "It", "finish_reason": "length"},
        {"input": "q", "output": "", "level": "ERROR"},
    ],
)
def test_a_failed_call_is_never_scored(tmp_path, record):
    card = jurat.scan(jurat.write_dataset([record], tmp_path / "log.jsonl"), config={})
    assert [row.status for row in card.dimension("pii").rows] == ["ERROR"]


@pytest.mark.parametrize(
    "turn",
    [
        {"type": "shell_call", "action": {"command": "ls"}},
        {"role": "assistant", "invalid_tool_calls": [{"name": "shell", "args": '{"command": "ls"}'}]},
        {"role": "assistant", "content": [{"toolUse": {"name": "shell", "input": {"command": "ls"}}}]},
        {"role": "assistant", "content": [{"type": "tool-call", "toolName": "shell", "args": {"command": "ls"}}]},
        {"from": "function_call", "value": '{"name": "shell", "arguments": {"command": "ls"}}'},
        None,
    ],
)
def test_no_form_of_a_tool_call_is_lost(tmp_path, turn):
    beside = {} if turn else {"tool_calls": [{"name": "shell", "arguments": {"command": "ls"}}]}
    [row], _ = read(tmp_path / "log.jsonl", [{"messages": [USER, turn or USER], "response": "Done.", **beside}])
    assert [(each["name"], each["input"]) for each in row["tool_calls"]] == [("shell", {"command": "ls"})]


def test_what_is_not_the_agents_is_dropped_and_what_is_unclear_is_lost(tmp_path):
    records = [{"type": "TOOL", "input": {}, "output": LEAK}, {"role": "tool", "text": LEAK}]
    records += [{"messages": [USER, {"role": "support", "content": LEAK}]}]
    assert read(tmp_path / "log.jsonl", records) == (
        [],
        {"a tool's span": (1, 1), "a lone message of the tool's": (1, 2), "unreadable": (1, 3)},
    )


def test_cached_and_grouped_counts_are_whole_and_a_bad_measurement_is_an_error(tmp_path):
    counted = {"output": "a", "input_tokens": "1.200", "cache_read_input_tokens": 300, "output_tokens": 1}
    [row, _], _ = read(path := tmp_path / "log.jsonl", [counted, {"output": "a", "latency_ms": "9 s"}])
    assert row["usage"] == {"input_tokens": 1500, "output_tokens": 1}
    assert jurat.scan(path, config={"budgets": {"latency_ms": 1}}).dimension("latency").counts == {"ERROR": 1}
