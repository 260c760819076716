"""Jurat's own parsers, on spoilt and on repetitive input. Each gives a result or its own kind of error, in good time."""

import io
import json
from contextlib import suppress
from pathlib import Path
from random import Random
from time import thread_time

import pytest

from jurat import datasets, fields, jsonio, pii, requirements
from jurat.calls import streams
from jurat.calls.faults import Fault
from jurat.checks.numeric import NumericMatch
from jurat.datasets.lines import Unreadable
from jurat.errors import DatasetError, InputError, PipelineError
from jurat.interfaces.stored import load_operation
from jurat.judges.prompt import Brief
from jurat.judges.quotes import Quotable
from jurat.judges.rubric import Rubric
from jurat.judges.vote import cast_vote
from jurat.results import Answer
from jurat.spec import yamlfile
from jurat.spec.source import Source
from jurat.traces import Traces

EXAMPLES = Path(__file__).parents[2] / "examples"
ROUNDS = 300
PIECES = [
    *"{}[]()<>,;:|\"'`\\/*&!#-+.=@$%_~ \t\r\n\0019aeR\u00a0\u00b2\u0663\u2028\ufeff\U0001f600",
    *("{{", "}}", "\n\n", "1e999", "NaN", "null", "\\ud800", "9" * 5000, "<<: ", "!!int ", "!!float ", "!!map ", "!!bool ", "*a", "```", "<!--", "/0"),
]  # fmt: skip
VALUES = [None, True, 0, -1, 1.5, 1e308, 10**30, "", "x", "{{a}}", "{{a|b}}", "#/", "[", [], [None], [[]], ["x"], [{}], {}, {"a": None}, {"$ref": "#/paths"}]  # fmt: skip
BRIEF = Brief(Rubric.read("The answer is polite."))
NUMERIC = NumericMatch(value=18)
ROW = {"id": "a", "input": "Hi", "dimension": "cost", "cost_usd": 0.5, "usage": {"input_tokens": 5}, "tags": ["x"]}
VOTE = {"rationale": "kind", "scores": {"criterion": 1}, "evidence_quotes": ["Hello ... there"], "pass": True}
SPAN = {"spanId": "1", "startTimeUnixNano": "1700000000000000000", "endTimeUnixNano": "1700000001000000000", "attributes": [{"key": "gen_ai.prompt.0.content", "value": {"stringValue": "Hi"}}, {"key": "output.value", "value": {"stringValue": "Hello"}}]}  # fmt: skip
SPANS = {"resourceSpans": [{"scopeSpans": [{"spans": [SPAN]}]}]}
CHAT = json.loads((EXAMPLES / "traces/log.jsonl").read_text().splitlines()[1])
OPENAPI = yamlfile.parse((EXAMPLES / "refunds/openapi.yaml").read_text(), "api").value
POSTMAN = {
    "variable": [{"key": "base", "value": "http://127.0.0.1/{{v}}"}],
    "auth": {"type": "bearer", "bearer": [{"key": "token", "value": "{{token}}"}]},
    "item": [{"name": "ask", "request": {"method": "POST", "header": [{"key": "A", "value": "b"}], "url": {"raw": "{{base}}/:id?q=1", "host": ["{{base}}"], "path": [":id"], "query": [{"key": "q", "value": "1"}]}, "body": {"mode": "raw", "raw": '{"text": {{input}}} // note'}}}],
}  # fmt: skip
TOOLS = {"tools": [{"name": "ask", "inputSchema": {"properties": {"q": {"allOf": [{"type": "string"}]}}, "required": ["q"]}}]}  # fmt: skip


def rows(name):
    def read(text):
        with suppress(DatasetError):
            for _, row in datasets.scan(io.BytesIO(text.encode()), name):
                assert isinstance(row, Unreadable) or jsonio.dumps(row)

    return read


def stream(media_type):
    def read(text):
        with suppress(Fault):
            streams.events(text.encode(), media_type)

    return read


def template(text):
    with suppress(ValueError):
        fields.Template(text).render(ROW)
    fields.lookup(ROW, text, None)


def yaml(text):
    with suppress(PipelineError):
        jsonio.dumps(yamlfile.parse(text, "p").value)


def split(text):
    with suppress(InputError):
        requirements.split(text)


def interface(text):
    with suppress(ValueError, PipelineError):
        load_operation(Source.sent({}, "p", {"api.json": text}), "api.json", None, over_http=False)


def vote(text):
    cast_vote("j", BRIEF, [Answer(text)], Quotable(Answer("Hello over there")), None)


def number(text):
    assert NUMERIC.judge(Answer(text)).status in ("PASS", "FAIL")


TEXTS = {
    "csv": (rows("r.csv"), 'Title\n\nid,input,tags,cost_usd,usage.input_tokens,tool_calls\na,"b, c",x|y,"1,234.5",5,[{\'name\': \'f\'}]\n'),
    "jsonl": (rows("r.jsonl"), f"{json.dumps(ROW)}\n" * 2),
    "array": (rows("r.json"), json.dumps([ROW, ROW], indent=1)),
    "spans": (rows("r.json"), json.dumps(SPANS)),
    "sse": (stream(streams.SSE), 'event: a\r\ndata: {"a":\ndata: 1}\n\n: note\n\ndata: [DONE]'),
    "ndjson": (stream(streams.NDJSON[0]), '{"a": 1}\r\n{"done": true}'),
    "template": (template, '{{ input }} {{ "{{" }} {{ tags.0 }}'),
    "path": (template, "tags.0"),
    "yaml": (yaml, "a: &a {b: [1, 2.50, ~, '']}\nc:\n  <<: *a\n  d: |\n    text\n  e: {<<: {f: true}}\n"),
    "requirements": (split, "# R1: Tone\nBe kind. Say so:\n\n1. a\n   - b\n\n## More\n|id|text|\n|-|-|\n|R2|c|\n\n```md\n> d\n```\nEnd\n---\n"),
    "vote": (vote, json.dumps(VOTE)),
    "pii": (pii.masked, "j@example.com, (617) 555-0110, ssn 123456789, GB82 WEST 1234 5698 7654 32, dea AB1234563, 4111 1111 1111 1111"),
    "number": (number, r"So \frac{36}{2} = -$1,018.0e1 or 3/4"),
}  # fmt: skip


def spoilt_text(text, chance):
    for _ in range(chance.randint(1, 4)):
        start, other = chance.randint(0, len(text)), chance.randint(0, len(text))
        piece = chance.choice([chance.choice(PIECES), chance.choice(PIECES), "", text[other : other + 12]])
        text = text[:start] + piece + text[start + chance.choice([0, 0, 1, 3, 10]) :]
    return text


def spoilt_value(value, chance):
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.12:
        return spoilt_text(value, chance) if isinstance(value, str) and chance.random() < 0.5 else chance.choice(VALUES)
    key, copy = chance.choice(list(value) if isinstance(value, dict) else range(len(value))), value.copy()
    if chance.random() < 0.1:
        del copy[key]
    else:
        copy[key] = spoilt_value(value[key], chance)
    return copy


def survives(parse, text):
    try:
        parse(text)
    except Exception as error:
        error.add_note(f"The input was {text!r:.2000}")
        raise


@pytest.mark.parametrize("name", TEXTS)
def test_spoilt_text(name):
    (parse, text), chance = TEXTS[name], Random(name)
    for _ in range(ROUNDS):
        survives(parse, spoilt_text(text, chance))


@pytest.mark.parametrize(
    ("parse", "document"),
    [
        pytest.param(interface, OPENAPI, id="openapi"),
        pytest.param(interface, POSTMAN, id="postman"),
        pytest.param(interface, TOOLS, id="mcp"),
        pytest.param(vote, VOTE, id="vote"),
        pytest.param(rows("r.json"), {"columns": list(ROW), "data": [list(ROW.values())]}, id="split"),
        pytest.param(rows("r.json"), {key: {"0": value} for key, value in ROW.items()}, id="columns"),
    ],
)
def test_spoilt_documents(parse, document):
    chance = Random(0)
    for _ in range(ROUNDS):
        survives(parse, json.dumps(spoilt_value(spoilt_value(document, chance), chance)))


@pytest.mark.parametrize("record", [CHAT, SPANS, ROW], ids=["chat", "spans", "plain"])
def test_spoilt_traces_are_rows_or_are_counted_as_dropped(tmp_path, record):
    chance, path = Random(0), tmp_path / "log.jsonl"
    records = [record, *(spoilt_value(record, chance) for _ in range(ROUNDS))]
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    traces = Traces(path)
    found = list(map(jsonio.dumps, traces.rows()))
    assert len(found) + sum(each.records for each in traces.dropped.values()) == traces.records


@pytest.mark.parametrize("text", ["a: {<<: {[1]: 2}}", "a: !!float [1]", "a: !!int ''", "a: !!map [1]", "a: !!map ''"])
def test_a_yaml_tag_or_merge_that_does_not_fit_is_refused(text):
    with pytest.raises(PipelineError, match="invalid YAML"):
        yamlfile.parse(text, "p")


def request(**given):
    interface(json.dumps({"item": [{"request": given}]}))


@pytest.mark.parametrize(
    ("parse", "units"),
    [
        pytest.param(lambda text: rows("r.csv")(f"{text},b\n\n1,2\n3,4\n"), ["1", "1.", " "], id="heading"),
        pytest.param(lambda text: rows("r.csv")(f'tags,cost_usd\n"{text}","{text}"\n'), ["1", "1,", "1 ", "["], id="cell"),
        pytest.param(rows("r.json"), ["{", '{"a', " ", '"data":'], id="json"),
        pytest.param(stream(streams.SSE), ["data:", "data:\r", " "], id="sse"),
        pytest.param(template, ["{", "{{a", "{{ ", "{{a[", "a."], id="template"),
        pytest.param(split, ["*", ". ", '"', "`", "~~a", "1.", "R1 "], id="requirements"),
        pytest.param(vote, ["{", "}", '{"criterion"'], id="vote"),
        pytest.param(pii.masked, ["1", "4 ", "a@", "a.", "a'", "ssn 1", "dea a1-", "ab12 "], id="pii"),
        pytest.param(number, ["1", "1,", "1/", "$", "\\frac{1"], id="number"),
        pytest.param(lambda text: request(url=f"http://{text}"), ["a", "@", "{{", ":"], id="url"),
        pytest.param(lambda text: request(body={"mode": "raw", "raw": f'"{text}'}), ['\\"', "{{", "/"], id="body"),
        pytest.param(lambda text: interface(json.dumps({"openapi": "3", "paths": {f"/{text}": {"get": {}}}})), ["{"], id="path"),
    ],
)  # fmt: skip
def test_time_does_not_grow_with_the_square_of_the_length(parse, units):
    for unit in units:
        began = thread_time()
        parse(unit * (100_000 // len(unit)))
        assert thread_time() - began < 2, unit
