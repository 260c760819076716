"""The JSON Schema of a pipeline file, for editors. It is drawn from the models, which check more than it can."""

from typing import Any

from msgspec.json import schema_components
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from jurat.adapters import ADAPTERS
from jurat.checks import CHECKS
from jurat.registry import load_plugins
from jurat.scorers import SCORERS
from jurat.scorers.policy import Budgets
from jurat.spec.pipeline import Pipeline

Schema = dict[str, Any]


class _AsWritten(GenerateJsonSchema):
    def is_instance_schema(self, schema: Any) -> Schema:
        return {}

    def str_schema(self, schema: Any) -> Schema:
        return super().str_schema(schema) | {"type": ["string", "number"]}  # `id: 7` is read as text

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def pipeline_schema() -> Schema:
    load_plugins()
    models: list[type[BaseModel]] = [Pipeline, *ADAPTERS.values()]
    places, whole = models_json_schema([(each, "validation") for each in models], schema_generator=_AsWritten)
    definitions: Schema = whole["$defs"]
    named = {kind: places[model, "validation"] for kind, model in sorted(ADAPTERS.items())}
    for place in named.values():
        own = definitions[place["$ref"].rpartition("/")[2]]
        own["properties"]["provider"] = own["properties"]["adapter"]
        own["required"] = [name for name in own["required"] if name != "adapter"]
    definitions["Target"] = _by_kind("adapter", {k: v for k, v in named.items() if not ADAPTERS[k].embeds})
    definitions["Judge"] = _by_kind("provider", {k: v for k, v in named.items() if ADAPTERS[k].judges})
    definitions["CheckUse"]["allOf"] = [_settings(kind, names) for kind, names in sorted(_checks().items())]
    definitions["CheckUse"]["properties"]["uses"]["examples"] = sorted([*CHECKS, *SCORERS])
    [budgets], parts = schema_components([Budgets])
    top = definitions.pop("Pipeline")
    top["properties"]["budgets"] = budgets
    top["properties"]["judges"]["additionalProperties"] = {"$ref": "#/$defs/Judge"}
    top["required"].append("suites")
    return {**top, "$defs": definitions | parts}


def _by_kind(key: str, kinds: dict[str, Schema]) -> Schema:
    cases = [{"if": {"properties": {key: {"const": kind}}}, "then": place} for kind, place in kinds.items()]
    return {"type": "object", "required": [key], "properties": {key: {"enum": list(kinds)}}, "allOf": cases}


def _checks() -> dict[str, list[str]]:
    found = {kind: [each.alias or name for name, each in model.model_fields.items()] for kind, model in CHECKS.items()}
    return found | {kind: list(scorer.settings) for kind, scorer in SCORERS.items() if scorer.settings}


def _settings(kind: str, names: list[str]) -> Schema:
    """Only the names, since a placeholder may stand for a value of any type."""
    given = {"properties": {name: {} for name in (*names, "threshold")}, "additionalProperties": False}
    return {
        "if": {"required": ["uses"], "properties": {"uses": {"const": kind}}},
        "then": {"properties": {"with": given}},
    }
