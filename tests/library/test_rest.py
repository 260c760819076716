import json
from base64 import b64encode
from email import message_from_bytes
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurat import DatasetError, InputError, PipelineError, interfaces
from jurat.interfaces.filling import Filler
from jurat.interfaces.operation import Operation
from jurat.spec.source import Source
from jurat.spec.yamlfile import read_text
from tests.support.pipelines import HELPFUL, SHARED, counts, write_pipeline
from tests.support.provider import ANSWER, Provider, Reply, refuses, says, streams, votes

NASTY = "a \"b\" 'c' {{ x }} {y} \\ / ? # & = % + <é> .."
MULTILINE = NASTY + "\n\r\ttwo"
KEY = "tok/en+0123456789abcdefghij"
DATA = SHARED / "data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="the public data is not beside the checkout")


@pytest.fixture
def service(provider):
    provider.service = Reply(ANSWER)
    provider.origin = provider.url.removesuffix("/v1")
    return provider


def rest(service, path="", **settings):
    return {"adapter": "rest", "endpoint": service.origin + path} | settings


def imported(tmp_path, service, document, **settings):
    (tmp_path / "api.json").write_text(json.dumps(document))
    return rest(service, **{"import": "api.json"}, **settings)


def collection(request, **more):
    return {"item": [{"name": "ask", "request": request}]} | more


def test_with_only_an_endpoint_the_input_is_posted_as_json(run, service):
    summary, _ = run(rest(service, "/ask", auth={}), rows=[{"input": {"q": MULTILINE, "n": 1}}])
    [call] = service.calls
    assert (summary["decision"], call.method, call.path, call.body) == (
        "PASS",
        "POST",
        "/ask",
        {"q": MULTILINE, "n": 1},
    )


def test_a_rows_text_arrives_unchanged_in_url_header_and_body(run, service):
    target = rest(
        service, "/a/{{ long }}/b?q={{ long }}&fixed=1%202", method="put", headers={"X-Note": "<{{ short }}>"}
    )
    target["body"] = {"text": "{{ long }}", "said": "Q: {{ prompt }}", "n": "{{ n }}"}
    run(target, rows=[{"input": MULTILINE, "long": MULTILINE, "short": NASTY, "n": 3}])
    [call] = service.calls
    url = urlsplit(call.path)
    assert [unquote(part) for part in url.path.split("/")] == ["", "a", MULTILINE, "b"]
    assert parse_qsl(url.query) == [("q", MULTILINE), ("fixed", "1 2")]
    assert call.headers["X-Note"].encode("latin-1").decode() == f"<{NASTY}>"
    assert (call.method, call.body) == ("PUT", {"text": MULTILINE, "said": f"Q: {MULTILINE}", "n": 3})


@given(st.text(st.characters(codec="utf-8")))
def test_no_text_can_leave_its_place(text):
    operation = Operation(
        "",
        path="/a/{{x}}/b",
        query=[("k", "{{x}}")],
        body={"f": "{{x}}"},
        media_type="application/x-www-form-urlencoded",
    )
    url, _, body = Filler(operation, {}).fill({"x": text}, {}, {})
    parts = urlsplit(url)
    assert [unquote(part) for part in parts.path.split("/")] == ["", "a", text, "b"]
    assert not {".", ".."} & set(parts.path.split("/"))
    assert parse_qsl(parts.query, True) == [("k", text)]
    assert parse_qsl(body.decode(), True) == [("f", text)]


def test_a_line_break_cannot_go_in_a_header_and_is_refused_before_any_call(run, service):
    with pytest.raises(DatasetError, match="line 2: the header X-Note would hold a line break"):
        run(rest(service, headers={"X-Note": "{{ input }}"}), rows=[{"input": "a"}, {"input": "b\r\nX-Other: 1"}])
    assert service.calls == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"endpoint": "http://{{ host }}/ask"}, "cannot fill in a scheme, host or port"),
        ({"headers": {"Authorization": "Bearer abc"}}, "looks like a credential"),
        ({"variables": {"api_key": "abc"}}, "looks like a credential"),
        ({"body": {"password": "abc"}}, "looks like a credential"),
        ({"body": {"list": [{"clientSecret": "abc"}]}}, "looks like a credential"),
        ({"body": '{"api_key": "abc"}'}, "looks like a credential"),
        ({"extract": {"answer": "$.["}}, "not a valid JSONPath"),
        ({"extract": {"anser": "$.a"}}, 'Did you mean "answer"'),
        ({"import": "missing.json"}, "cannot read"),
    ],
)
def test_unsafe_or_broken_settings_are_refused(run, service, settings, said):
    with pytest.raises(PipelineError, match=said):
        run(rest(service) | settings)


def test_a_request_that_ignores_the_case_is_refused(run, service):
    with pytest.raises(DatasetError, match="the same request"):
        run(rest(service, method="GET"))


@pytest.mark.parametrize(
    ("settings", "where", "value"),
    [
        ({"auth": {"type": "bearer", "token_env": "T"}}, "Authorization", f"Bearer {KEY}"),
        ({"auth": {"type": "basic", "username": "me", "token_env": "T"}}, "Authorization", f"Basic {b64encode(f'me:{KEY}'.encode()).decode()}"),
        ({"auth": {"type": "api_key", "name": "k", "in": "query", "token_env": "T"}}, "k", KEY),
        ({"headers": {"X-Api-Key": {"env": "T"}}}, "X-Api-Key", KEY),
        ({"headers": {"Authorization": "Token {{ t }}"}, "variables": {"t": {"env": "T"}}}, "Authorization", f"Token {KEY}"),
    ],
)  # fmt: skip
def test_secrets_are_sent_by_variable_and_never_stored(run, service, monkeypatch, tmp_path, settings, where, value):
    monkeypatch.setenv("T", KEY)
    service.service = lambda call: Reply({"echo": [call.path, call.headers]}, 400 if "1" in call.body else 200)
    _, trials = run(rest(service, **settings), rows=2)
    call = service.calls[0]
    assert (call.headers | dict(parse_qsl(urlsplit(call.path).query)))[where] == value
    assert [trial["status"] for trial in trials] == ["ERROR", "FAIL"]
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("jurat.db*"))
    assert b"0123456789abcdefghij" not in stored
    assert value.split()[-1].encode() not in stored


def test_passages_tool_calls_and_usage_come_beside_the_answer_for_checks_and_judges(run, service):
    data = {
        "text": ANSWER,
        "docs": [{"body": "PASSAGE"}, {"body": "other"}],
        "calls": [{"tool": "search", "args": {"q": 1}}],
    }
    service.service = Reply(data | {"usage": {"prompt_tokens": 1000, "completion_tokens": 500}})
    extract = {"answer": "$.text", "context": "$.docs[*].body", "tool_calls": "$.calls", "usage": "$.usage"}
    checks = [
        HELPFUL,
        {"name": "found", "uses": "contains", "on": "context", "with": {"value": "PASSAGE"}},
        {"name": "searched", "uses": "equals", "on": "tool_calls", "with": {"field": "$[0].name", "value": "search"}},
        {"uses": "cost_bound", "with": {"max_usd": 0.002}},
    ]
    with Provider() as judges:
        judges.models["judge"] = votes(1)
        target = rest(service, extract=extract, price={"input": 1, "output": 2})
        summary, [trial] = run(target, checks, 1, judges={"j": judges.judge()})
    assert (summary["decision"], trial["output"], trial["context"], trial["target_cost_usd"]) == (
        "PASS",
        ANSWER,
        ["PASSAGE", "other"],
        0.002,
    )
    assert "PASSAGE" in judges.calls[0].text
    assert "search" in judges.calls[0].text


@pytest.mark.parametrize("part", ["context", "tool_calls", "usage"])
def test_a_check_on_a_part_that_was_not_extracted_is_an_error(run, service, part):
    summary, _ = run(rest(service), [{"name": "c", "uses": "pii_absent", "on": part}], 1)
    assert counts(summary, "c") == (0, 0, 1)


@pytest.mark.parametrize(
    "reply", [Reply({"other": 1}), Reply({"text": None}), Reply("<html>"), refuses(404), refuses(500)]
)
def test_a_reply_without_its_answer_is_an_error(run, service, quick_retries, reply):
    service.service = reply
    summary, _ = run(rest(service, extract={"answer": "$.text"}), [{"uses": "pii_absent"}], 2)
    assert (summary["state"], counts(summary, "pii_absent")) == ("complete", (0, 0, 2))


@pytest.mark.parametrize(
    ("reply", "extract", "output"),
    [
        (streams("30", " days", "[DONE]"), {}, "30 days"),
        (streams("30 days ", '"so"'), {}, '30 days "so"'),
        (streams({"txt": "30 days"}), {"answer": "$.t", "tool_calls": "$.calls"}, None),
        (streams({"t": "30"}, {"t": " days"}, {"docs": ["d"]}), {"answer": "$.t", "context": "$.docs"}, "30 days"),
        (streams({"t": "30", "done": False}, {"t": " days", "done": True}, ndjson=True), {"answer": "$.t"}, "30 days"),
        (streams({"t": "30 days", "done": False}, ndjson=True), {"answer": "$.t"}, None),
        (streams({"t": "30 days"}, '{"t": "and', ndjson=True), {"answer": "$.t"}, None),
        (streams({"t": "30 days"}, drop=True), {"answer": "$.t"}, None),
        (streams({"t": "30 days"}), {"answer": "$.t", "done": "$.last"}, None),
        (streams({"t": "30 days"}, {"error": "boom"}), {"answer": "$.t"}, None),
    ],
)
def test_a_stream_is_joined_unless_it_was_cut_short(run, service, quick_retries, reply, extract, output):
    service.service = reply
    _, [trial] = run(rest(service, extract=extract), rows=1)
    assert (trial["output"], trial["status"]) == (output, "PASS" if output else "ERROR")
    assert (trial["first_token_ms"] is None) == (output is None)


def test_a_collections_variables_are_filled_and_escaped(run, service, tmp_path):
    raw = '{\n  // a comment\n  "q": "Q: {{question}}", "n": {{count}}, "lang": "{{lang}}", "url": "http://x"}'
    url = {
        "host": ["{{base}}"],
        "path": ["ask", ":id"],
        "query": [{"key": "a", "value": "1"}, {"key": "b", "value": "2", "disabled": True}],
    }
    request = {
        "method": "POST",
        "url": url,
        "body": {"mode": "raw", "raw": raw},
        "header": [{"key": "X-Off", "value": "1", "disabled": True}],
    }
    variables = [
        {"key": "lang", "value": "en"},
        {"key": "lang", "value": "xx", "disabled": True},
        {"key": "base", "value": "{{origin}}/v2"},
        {"key": "origin", "value": service.origin},
    ]
    target = imported(tmp_path, service, collection(request, variable=variables), variables={"count": 2})
    del target["endpoint"]
    run(target, rows=[{"input": {"question": MULTILINE, "id": "a/b"}, "base": "http://elsewhere.invalid"}])
    [call] = service.calls
    assert (call.path, call.body) == (
        "/v2/ask/a%2Fb?a=1",
        {"q": f"Q: {MULTILINE}", "n": 2, "lang": "en", "url": "http://x"},
    )
    assert (call.headers["Content-Type"], "X-Off" in call.headers) == ("application/json", False)


@pytest.mark.parametrize("given", [MULTILINE, {"user_message": MULTILINE}])
def test_the_input_replaces_the_sample_in_a_literal_body(run, service, tmp_path, given):
    request = {
        "method": "POST",
        "url": "{{base}}/ask",
        "body": {"mode": "raw", "raw": '{"mode": "fast", "user_message": "sample"}'},
    }
    run(imported(tmp_path, service, collection(request)), rows=[{"input": given}])
    assert service.calls[0].body == {"mode": "fast", "user_message": MULTILINE}


def test_forms_and_xml_are_escaped_in_their_own_ways(run, service, tmp_path):
    for body in (
        {"mode": "formdata", "formdata": [{"key": "q", "value": "{{input}}"}]},
        {"mode": "raw", "raw": '<q a="{{input}}">{{input}}</q>', "options": {"raw": {"language": "xml"}}},
    ):
        run(
            imported(tmp_path, service, collection({"method": "POST", "url": "/ask", "body": body})),
            rows=[{"input": NASTY}],
        )
    form, xml = service.calls
    [part] = message_from_bytes(f"Content-Type: {form.headers['Content-Type']}\n\n".encode() + form.raw).get_payload()
    element = ElementTree.fromstring(xml.raw)
    assert part.get_payload(decode=True).decode() == element.text == element.get("a") == NASTY


def test_a_collections_credentials_are_neither_sent_nor_stored(run, service, tmp_path):
    headers = [{"key": "X-Api-Key", "value": "SECRET1"}, {"key": "Cookie", "value": "{{jar}}"}]
    request = {"method": "POST", "url": "https://me:SECRET2@host.invalid/ask?key=SECRET3", "header": headers}
    auth = {"type": "bearer", "bearer": [{"key": "token", "value": "{{jwt}}"}]}
    variables = [{"key": name, "value": "SECRET4"} for name in ("jwt", "jar", "unused")]
    document = collection(request, auth=auth, variable=variables, event=[{"script": "SECRET5"}])
    assert run(imported(tmp_path, service, document), rows=1)[0]["decision"] == "PASS"
    assert "SECRET" not in repr(service.calls)
    assert not [path for path in tmp_path.glob("jurat.db*") if b"SECRET" in path.read_bytes()]


def test_a_row_cannot_supply_a_collections_host(run, service, tmp_path):
    target = imported(tmp_path, service, collection({"method": "POST", "url": "http://{{host}}/ask"}))
    del target["endpoint"]
    with pytest.raises(PipelineError, match="a row may not supply one"):
        run(target, rows=[{"input": {"host": service.origin[7:]}}])


def test_cyclic_and_composed_schemas_are_flattened():
    node = {
        "allOf": [{"$ref": "#/components/schemas/Named"}],
        "properties": {f"child{n}": {"$ref": "#/components/schemas/Node"} for n in range(30)},
    }
    schemas = {
        "Node": node,
        "Named": {"oneOf": [{"required": ["name"], "properties": {"name": {"type": "string"}}}, {}]},
    }
    content = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Node"}}}}
    document = {
        "openapi": "3.1.0",
        "components": {"schemas": schemas},
        "paths": {"/n": {"get": {}, "post": {"requestBody": content, "responses": {"404": {}, "201": content}}}},
    }
    operation = interfaces.parse(document).operation()
    assert (operation.method, len(operation.input_fields)) == ("POST", 31)
    assert operation.text_field == "name"
    assert "$.child0.name" in operation.response_paths


@pytest.mark.parametrize(
    "wrap", [lambda t: t, lambda t: [t], lambda t: {"tools": [t]}, lambda t: {"result": {"tools": [t]}}]
)
def test_mcp_tools_are_read_in_each_wrapping(wrap):
    tool = {
        "name": "ask",
        "inputSchema": {"properties": {"query": {"type": "string"}}},
        "outputSchema": {"properties": {"a": {}}},
    }
    operation = interfaces.parse(wrap(tool)).operation()
    assert (operation.name, operation.input_fields, operation.response_paths) == ("ask", ["query"], ["$.a"])


def entries(path):
    return interfaces.parse(Source({}, "", lambda name: read_text(path.parent, name)).file(path.name).value).entries


@needs_data
@pytest.mark.parametrize(
    "path", [*sorted(DATA.glob("openapi/v3*")), *sorted(DATA.glob("postman/*.json"))], ids=lambda path: path.name
)
def test_every_operation_of_the_public_files_can_be_called(run, service, path):
    operations = {entry.names[0]: entry.read() for entry in entries(path)}
    assert operations
    for name, operation in operations.items():
        fields = dict.fromkeys([*operation.input_fields, "dataVar", "dataVar2", "envKey"], MULTILINE)
        fields |= {"body": "X"} if name == "put-square" else {}
        summary, _ = run(rest(service, **{"import": str(path), "request": name}), rows=[{"input": fields}])
        call = service.calls.pop()
        assert (summary["decision"], call.method) == ("PASS", operation.method)
        segments = [unquote(part) for part in urlsplit(call.path).path.split("/")]
        assert segments == [MULTILINE if "{" in part else part for part in (operation.path or "/").split("/")]


@needs_data
@pytest.mark.parametrize(
    ("file", "request_name", "given", "sent"),
    [
        ("openapi/v3.0-petstore-expanded.yaml", None, {"name": "Rex"}, ("POST", "/pets", b'{"name":"Rex"}')),
        ("openapi/v3.0-petstore-expanded.yaml", "GET /pets", {"tags": ["a", "b"], "limit": 2}, ("GET", "/pets?tags=a&tags=b&limit=2", b"")),
        ("openapi/v3.0-uspto.json", None, {"rows": 5}, ("POST", "/oa_citations/v1/records", b"criteria=%2A%3A%2A&rows=5")),
        ("openapi/v3.1-tictactoe.yaml", "put-square", {"row": 1, "column": 2, "mark": "X"}, ("PUT", "/board/1/2", b'"X"')),
        ("postman/sample-collection.json", None, "hello", ("POST", "/post", b"hello")),
        ("postman/inherited-entities.postman_collection.json", "variables", {}, ("GET", "/get?test=collection_variable", b"")),
    ],
)  # fmt: skip
def test_the_public_files_give_the_requests_that_they_describe(run, service, file, request_name, given, sent):
    run(rest(service, **{"import": str(DATA / file), "request": request_name}), rows=[{"input": given}])
    assert [(call.method, call.path, call.raw) for call in service.calls] == [sent]


@needs_data
def test_auth_is_inherited_and_swagger_is_refused_by_name(run, service):
    auth = {
        entry.names[0]: entry.read().auth
        for entry in entries(DATA / "postman/inherited-entities.postman_collection.json")
    }
    assert (auth["Collection level stuff / Auth"], auth["Folder level stuff / Auth"]) == ("basic", "digest")
    with pytest.raises(PipelineError, match=r"Swagger 2\.0"):
        run(rest(service, **{"import": str(DATA / "openapi/v2.0-petstore.json")}))


def openapi(properties, required=()):
    schema = {"properties": {name: {"type": "string"} for name in properties}, "required": list(required)}
    return {
        "openapi": "3.0.0",
        "paths": {"/ask": {"post": {"requestBody": {"content": {"application/json": {"schema": schema}}}}}},
    }


@pytest.mark.parametrize("given", ["Why?", {"prompt": "Why?"}])
@pytest.mark.parametrize(
    ("properties", "required", "field"),
    [
        (["context", "question"], [], "question"),
        (["system_prompt", "userMessage"], [], "userMessage"),
        (["input_language", "text", "message"], ["message"], "message"),
        (["lang", "utterance"], ["utterance"], "utterance"),
    ],
)
def test_a_question_goes_to_its_field_whatever_else_the_row_fills(
    run, service, tmp_path, given, properties, required, field
):
    run(
        imported(tmp_path, service, openapi(properties, required), headers={"X-Request-Id": "{{ id }}"}),
        rows=[{"input": given}],
    )
    assert service.calls[0].body == {field: "Why?"}


def test_a_question_with_no_clear_field_is_refused(run, service, tmp_path):
    with pytest.raises(DatasetError, match="not clear which field takes it: text, message"):
        run(imported(tmp_path, service, openapi(["text", "message"])), rows=1)
    with pytest.raises(DatasetError, match="the same request"):
        run(rest(service, method="GET", headers={"X-Request-Id": "{{ id }}"}))


def test_a_sample_question_is_replaced_beside_other_variables(run, service, tmp_path):
    body = {"mode": "raw", "raw": '{"user": "{{user}}", "question": "sample"}'}
    run(
        imported(tmp_path, service, collection({"method": "POST", "url": "/{{id}}", "body": body})),
        rows=[{"input": "Why?", "user": "u"}],
    )
    assert (service.calls[0].path, service.calls[0].body) == ("/row-1", {"user": "u", "question": "Why?"})


def test_a_credential_that_a_collection_puts_in_a_body_must_be_supplied(run, service, tmp_path):
    body = {"mode": "raw", "raw": '{"q": "{{input}}", "auth": [{"apiKey": "{{k}}"}]}'}
    document = collection({"method": "POST", "url": "/", "body": body}, variable=[{"key": "k", "value": "SECRET"}])
    with pytest.raises(DatasetError, match='the field "k" is missing'):
        run(imported(tmp_path, service, document))


def test_a_passed_on_reply_that_was_cut_off_is_an_error(run, service):
    service.service = says("30 days", "length")
    _, [trial] = run(rest(service, extract={"answer": "$.choices[0].message.content"}), rows=1)
    assert (trial["outcome"], trial["status"]) == ("truncated", "ERROR")


def test_a_reply_that_cannot_be_used_is_still_paid_for_and_shows_no_key(run, service, monkeypatch):
    monkeypatch.setenv("T", "shortword")
    service.service = Reply({"cost": 0.5, "error": "bad key shortword"})
    summary, trials = run(rest(service, key_env="T", extract={"answer": "$.a", "cost_usd": "$.cost"}), rows=2)
    assert summary["cost_usd"] == 1
    assert "bad key [key]" in trials[0]["error"]


def test_rescore_refuses_a_case_whose_other_fields_have_changed(run, client, service, tmp_path):
    target = rest(service, body={"q": "{{ input }}", "doc": "{{ doc }}"})
    first, _ = run(target, rows=[{"input": "q", "doc": "old"}])
    assert client.run(tmp_path / "jurat.yaml", rescore_of=first["id"])["decision"] == "PASS"
    with pytest.raises(InputError, match="something else"):
        client.start(write_pipeline(tmp_path, target, rows=[{"input": "q", "doc": "new"}]), rescore_of=first["id"])


def test_a_service_may_look_each_case_up_by_its_id(run, service):
    run(rest(service, "/cases/{{ id }}", method="GET"), rows=2)
    assert sorted(call.path for call in service.calls) == ["/cases/row-1", "/cases/row-2"]
