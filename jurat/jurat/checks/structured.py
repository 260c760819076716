"""Checks on the answer's value: the whole of it, or a field of its JSON."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from jurat import jsonio
from jurat.checks.base import Check
from jurat.errors import clip, quote
from jurat.folding import fold
from jurat.json_schemas import misfit, validator
from jurat.jsonpath import JsonPath, find
from jurat.results import Answer, Verdict, verdict
from jurat.spec.validation import FROM_A_CELL, Invalid, Number


def _shown(value: object) -> str:
    return quote(value) if isinstance(value, str) else clip(jsonio.as_text(value), 80)


def _encoded_schema(schema: object) -> bytes:
    if not isinstance(schema, dict):
        raise ValueError("must be a JSON Schema, written as a mapping.")
    validator(encoded := jsonio.dumps(schema))
    return encoded


class ValidJson(Check, kind="valid_json"):
    """The text is JSON other than null."""

    misses = "JSON of the wrong shape."

    def judge(self, answer: Answer) -> Verdict:
        return verdict(answer.json is not None, "is not JSON" if answer.json is None else "is JSON")


class JsonSchema(Check, kind="json_schema"):
    """The answer fits `schema`, or the schema in the file `schema_ref`."""

    misses = "Values that are well formed but untrue."

    encoded: Annotated[Any, AfterValidator(_encoded_schema)] = Field(alias="schema")

    @classmethod
    def read_files(cls, settings: dict[str, Any], read: Callable[[str], Any]) -> dict[str, Any]:
        path = settings.pop("schema_ref", None)
        if path is None or "schema" in settings:
            return {}
        if not isinstance(path, str) or "{{" in path:
            raise Invalid("must be a file's path, written out.", "schema_ref")
        return {"schema": read(path)}

    def judge(self, answer: Answer) -> Verdict:
        if answer.json is None:
            return verdict(False, "is not JSON")
        return misfit(validator(self.encoded), answer.json) or verdict(True, "fits the schema")


class FieldPresent(Check, kind="field_present"):
    """The JSONPath `field` has at least `min` matches."""

    misses = "A null or wrong value."

    field: JsonPath
    min: NonNegativeInt = 1

    def judge(self, answer: Answer) -> Verdict:
        if answer.json is None:
            return verdict(False, "is not JSON")
        count = len(find(self.field, answer.json))
        return verdict(count >= self.min, f"{count} found at {self.field}; needs {self.min}")


class CitationPresent(FieldPresent, kind="citation_present"):
    """At least `min` matches of `field` are not empty."""

    misses = "An invented source: see citation_resolves."

    def judge(self, answer: Answer) -> Verdict:
        if answer.json is None:
            return verdict(False, "is not JSON")
        cited = [value for value in find(self.field, answer.json) if value not in (None, "", [])]
        detail = f"{len(cited)} cited at {self.field}; needs {self.min}"
        return verdict(len(cited) >= self.min, detail, {"citations": cited[:5]})


class _OnValue(Check):
    """Looks at the first match of `field` or, without one, at the text less its outer white space."""

    field: JsonPath | None = None

    def judge(self, answer: Answer) -> Verdict:
        if self.field is None:
            return self.weigh((answer.text or "").strip(), answer)
        found = find(self.field, answer.json)
        if not found:
            return verdict(False, "is not JSON" if answer.json is None else f"nothing is at {self.field}")
        return self.weigh(found[0], answer)

    @abstractmethod
    def weigh(self, value: Any, answer: Answer) -> Verdict: ...

    @classmethod
    def takes_null(cls, setting: str, settings: dict[str, Any]) -> bool:
        return setting == "value" and "field" in settings


class _Equality(_OnValue):
    ignore_case: bool = False

    def equal(self, value: Any, expected: Any, answer: Answer) -> bool:
        if self.ignore_case and isinstance(value, str) and isinstance(expected, str):
            return fold(value) == fold(expected)
        if self.field is not None:
            return jsonio.same(value, expected)
        if isinstance(expected, str):
            return bool(value == expected.strip())
        return value == "null" if expected is None else jsonio.same(answer.json, expected)


class Equals(_Equality, kind="equals"):
    """The text, or the JSON at `field`, equals `value`."""

    misses = "A right answer in another form, which fails."

    value: Any

    def weigh(self, value: Any, answer: Answer) -> Verdict:
        if self.equal(value, self.value, answer):
            return verdict(True, f"equals {_shown(self.value)}")
        return verdict(False, f"is {_shown(value)}, not {_shown(self.value)}")


class EnumValue(_Equality, kind="enum_value"):
    """The text, or the JSON at `field`, is one of `values`."""

    misses = "An allowed value that is the wrong one."

    values: Annotated[list[Any], Field(min_length=1), FROM_A_CELL]

    def weigh(self, value: Any, answer: Answer) -> Verdict:
        allowed = any(self.equal(value, each, answer) for each in self.values)
        return verdict(allowed, f"{_shown(value)} is {'' if allowed else 'not '}one of {_shown(self.values)}")


class _Bounded(_OnValue):
    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`, so nothing could pass. Swap them.")
        return self

    def bounded(self, size: float, said: str) -> Verdict:
        if self.min is not None and size < self.min:
            return verdict(False, f"{said}; the least allowed is {self.min:.15g}")
        if self.max is not None and size > self.max:
            return verdict(False, f"{said}; the most allowed is {self.max:.15g}")
        return verdict(True, f"{said}, which is within bounds")


class NumericBound(_Bounded, kind="numeric_bound"):
    """The number at `field` is from `min` to `max`."""

    misses = "A wrong number within the bounds."

    field: JsonPath

    def weigh(self, value: Any, answer: Answer) -> Verdict:
        if not jsonio.is_number(value):
            return verdict(False, f"{self.field} is {_shown(value)}, which is not a number")
        return self.bounded(value, f"{self.field} is {_shown(value)}")


class LengthBound(_Bounded, kind="length_bound"):
    """The length of the text, or of `field`, is from `min` to `max`."""

    misses = "Anything about the content."

    unit: Literal["characters", "chars", "words"] = "characters"

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both.")
        return self

    def weigh(self, value: Any, answer: Answer) -> Verdict:
        if isinstance(value, list):
            return self.bounded(len(value), f"{len(value)} items")
        if not isinstance(value, str):
            return verdict(False, f"{self.field} is {_shown(value)}, which has no length")
        size = len(value.split() if self.unit == "words" else value)
        return self.bounded(size, f"{size} {self.unit}")
