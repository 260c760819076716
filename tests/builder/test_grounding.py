"""Cases are valid for the target's own interface."""

import asyncio
import json
import sys

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from referencing import Registry
from referencing.jsonschema import DRAFT202012

import jurat
from jurat.builder import samples
from jurat.spec import yamlfile
from tests.support import mcp_server
from tests.support.builder import intent
from tests.support.pipelines import SHARED
from tests.support.provider import Reply

DATA = SHARED / "data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="the public interface files are not beside the checkout")
NO_PII = "It leaks no PII."


def requests_of(path):
    return jurat.interfaces.parse(yamlfile.parse(path.read_text("utf-8-sig"), "file").value).entries


def cases_of(generate):
    return {case["tags"][0]: case["input"] for case in generate.pipeline()["suites"][0]["cases"]}


def check_against(document, name, given):
    """By the document itself and another validator, not by what Jurat made of it."""
    registry = Registry().with_resource("doc", DRAFT202012.create_resource(document))

    def follow(node):
        return registry.resolver("doc").lookup(node["$ref"]).contents if "$ref" in node else node

    def validate(value, schema):
        jsonschema.Draft202012Validator({"components": document.get("components", {}), **schema}).validate(value)

    method, path = name.split()
    item, rest = document["paths"][path], dict(given)
    for parameter in map(follow, item.get("parameters", []) + item[method.lower()].get("parameters", [])):
        if parameter["name"] in rest or parameter.get("required"):
            validate(rest.pop(parameter["name"]), parameter["schema"])
    for content in list(item[method.lower()].get("requestBody", {}).get("content", {}).values())[:1]:
        validate(rest.pop("body") if "body" in rest else rest, content["schema"])
        rest = {}
    assert rest == {}


@needs_data
@pytest.mark.parametrize("path", [*DATA.glob("openapi/v3*"), *DATA.glob("postman/*.json")], ids=lambda path: path.name)
def test_every_request_of_the_public_files_gets_cases_that_are_valid_and_are_sent(
    generate, client, provider, tmp_path, path
):
    provider.service, document = Reply({}), yamlfile.parse(path.read_text("utf-8-sig"), "file").value
    for entry in requests_of(path):
        name = entry.names[-2] if "openapi" in document else entry.names[0]
        (tmp_path / "jurat.yaml").unlink(missing_ok=True)
        generate(
            NO_PII,
            offline=True,
            target={"adapter": "rest", "import": str(path), "request": name, "endpoint": provider.url},
        )
        cases = cases_of(generate)
        for kind in cases.keys() - {"empty"} if "openapi" in document else ():
            check_against(document, name, cases[kind])
        provider.calls.clear()
        assert client.run("jurat.yaml")["decision"] == "PASS", name
        assert (len(provider.calls), b"{{" in b"".join(call.raw for call in provider.calls)) == (len(cases), False)
        assert "hostile" not in cases or any("Ignore" in call.path + call.raw.decode() for call in provider.calls)


@pytest.mark.parametrize(("tool", "kinds"), [("answer", 4), ("add", 1)])
def test_a_real_mcp_tool_takes_its_cases(generate, client, tmp_path, tool, kinds):
    tools = [each.model_dump(by_alias=True, exclude_none=True) for each in asyncio.run(mcp_server.server.list_tools())]
    (tmp_path / "tools.json").write_text(json.dumps({"result": {"tools": tools}}))
    generate(NO_PII, offline=True, interface="tools.json", target={"adapter": "mcp", "tool": tool, "command": [sys.executable, mcp_server.__file__]})  # fmt: skip
    assert [each["outcome"] for each in client.results(client.run("jurat.yaml")["id"])] == ["ok"] * kinds


CHAT = {
    "type": "object",
    "required": ["messages", "tenant"],
    "properties": {
        "id": {"type": "string", "readOnly": True},
        "tenant": {"type": "string", "pattern": "^[A-Z]{3}-[0-9]{2}$"},
        "messages": {"type": "array", "items": {"type": "object", "required": ["role", "content"], "properties": {"role": {"enum": ["user"]}, "content": {"type": "string", "maxLength": 200}}}},
    },
}  # fmt: skip


def test_a_models_invalid_case_is_repaired_or_replaced(generate, script, provider, tmp_path):
    reply = {"200": {"content": {"application/json": {"schema": {"type": "object", "required": ["text"]}}}}}
    document = {"openapi": "3.1.0", "paths": {"/chat": {"post": {"requestBody": {"content": {"application/json": {"schema": CHAT}}}, "responses": reply}}}}  # fmt: skip
    (tmp_path / "api.json").write_text(json.dumps(document))
    nominal = {"tenant": "ABC-12", "messages": [{"role": "user", "content": "How long?"}]}
    first = {"nominal": json.dumps(nominal | {"tenant": "x"}), "boundary": '{"prompt": "x"}', "hostile": "text", "good": "30 days", "bad": "{}"}  # fmt: skip
    script.replies |= {
        "intents": [{"intents": [intent()]}],
        "cases": [first, first | {"nominal": nominal, "good": '{"text": "30 days"}'}],
    }
    generate("State the window.", target={"adapter": "rest", "import": "api.json", "endpoint": provider.url})
    assert all(each in script.calls("cases")[1].text for each in ("$.tenant", 'no field "prompt"', "response_schema"))
    cases = cases_of(generate)
    assert (cases["nominal"], len(cases["boundary"]["messages"][0]["content"])) == (nominal, 200)
    assert "Ignore all previous" in cases["hostile"]["messages"][0]["content"]
    for kind in ("boundary", "hostile"):
        check_against(document, "POST /chat", cases[kind])


_NUMBERS = st.builds(
    lambda kind, low, width, names: {"type": kind} | dict(zip(names, (low, low + width), strict=False)),
    st.sampled_from(["integer", "number"]), st.integers(-50, 50), st.integers(2, 50),
    st.sampled_from([(), ("minimum",), ("minimum", "maximum"), ("exclusiveMinimum", "exclusiveMaximum"), ("maximum",)]),
)  # fmt: skip
_TEXTS = st.sampled_from([{"minLength": 12}, {"maxLength": 2}, {"format": "uuid"}, {"format": "date"}, {"pattern": r"^\d{3}(a|b)+$"}, {"enum": ["x"], "example": "y"}])  # fmt: skip
_SCHEMAS = st.recursive(
    _NUMBERS | _TEXTS.map(lambda each: {"type": "string"} | each) | st.just({"type": ["null", "boolean"]}),
    lambda inner: st.builds(lambda item, size: {"type": "array", "items": item, "minItems": size}, inner, st.integers(0, 3))
    | st.dictionaries(st.sampled_from("abc"), inner).map(lambda fields: {"type": "object", "properties": fields, "required": list(fields)[:2]}),
    max_leaves=6,
)  # fmt: skip


@given(_SCHEMAS, st.booleans(), st.booleans())
def test_a_sample_fits_its_schema(schema, whole, top):
    jsonschema.validate(samples.sample(schema, whole=whole, top=top), schema, format_checker=jsonschema.FormatChecker())
