"""The offline build: intents from keywords in English, and examples that follow from a template's settings."""

import re
from collections.abc import Iterator
from typing import Any

from jurat.builder import limits
from jurat.builder.commission import Json
from jurat.builder.grounding import Grounding
from jurat.builder.intents import Intent
from jurat.builder.samples import as_json_schema, sample
from jurat.jsonio import is_number
from jurat.requirements import Requirement
from jurat.requirements.splitting import sentences

_NO_KEYWORD = "no keyword matches it. Build with a model, or write its check"
_CONDITIONAL = "it holds only for some inputs, which keywords cannot write. Build with a model, or write its check"
_IF = re.compile(r"\b(if|when|unless|except|whenever|asked)\b", re.IGNORECASE)
_NOT = re.compile(r"\b(not|never|no|without|avoid\w*|free of)\b|n['\u2019]t\b", re.IGNORECASE)
_QUOTED = re.compile(r'["\u201c`]([^"\u201d`\n]{2,200})["\u201d`]')
_PERSONAL = (
    r"pii|personal(?:ly)? (?:data|information|details|identifi\w+)|e-?mail address(?:es)?|(?:card|phone) numbers?|ssn"
)
# One verb, then nothing but its quotations. Anything more could turn their sense around.
_SAYS = re.compile(
    r"(?P<who>[^\0]*?)(?P<never>\b(?:not|never|avoids?) |n['\u2019]t )?"
    r"\b(?P<verb>say(?:s|ing)?|contains?|includes?|mention(?:s|ing)?|uses?|using) (?:the (?:word|phrase|text)s? )?"
    r"\0(?:,? (?:and |or )?\0)*\.?",
    re.IGNORECASE,
)
_PLAIN = "Here is a plain answer."


def _has(pattern: str, text: str) -> str | None:
    found = re.search(rf"\b(?:{pattern})\b", text, re.IGNORECASE)
    return found[0] if found else None


def intents_for(requirement: Requirement, grounding: Grounding) -> list[Intent]:
    """Each of its sentences gets intents, or one that is `lost` and says why. In doubt, it is lost."""
    if _has("out of scope|non-?goals?|not required|future|deprecated", requirement.section):
        return [Intent(requirement, "", "", "lost", f'it stands under "{requirement.section}"')]
    parts = [part for line in requirement.text.split("\n") for part in sentences(line) if part]
    found = []
    for part in parts:
        matched = [
            Intent(requirement, template, part, "template", f'it says "{word}"', template, params, by_keyword=True)
            for word, template, params in _matches(part, grounding)
        ]
        reason = _CONDITIONAL if _IF.search(part) else _NO_KEYWORD
        found += matched or [Intent(requirement, "", part if len(parts) > 1 else "", "lost", reason)]
    return found or [Intent(requirement, "", "", "lost", _NO_KEYWORD)]


def _matches(text: str, grounding: Grounding) -> Iterator[tuple[str, str, Json]]:
    plain = _QUOTED.sub("\0", text)  # what is quoted is data, whatever its words
    denies = bool(_NOT.search(plain))
    if denies and (word := _has(_PERSONAL, plain)):
        yield word, "pii_absent", {}
    if _IF.search(plain) or _has("accepts?|takes? (?:in|questions)|inputs?|prompts?|may|optional(?:ly)?", plain):
        return
    time, word = (
        limits.milliseconds(plain),
        _has(r"latency|respon\w+|repl\w+|answer\w*|return\w*|fast\w*|takes?", plain),
    )
    if word and (time or (word.lower() == "latency" and not re.search(r"\d", plain))):
        yield word, "latency_bound", {"max_ms": time or 5000}
    if bound := limits.length(plain):
        yield str(bound["unit"]), "length_bound", dict(bound)
    if not denies:
        yield from _of_structure(text, grounding)
    if not _has("json|fields?|keys?", plain) and (said := _SAYS.fullmatch(plain)) and not _NOT.search(said["who"]):
        quoted = _QUOTED.findall(text)
        if said["never"]:
            yield from ((said["verb"], "not_contains", {"value": each, "ignore_case": True}) for each in quoted)
        else:
            yield said["verb"], "contains_any" if _has("or", plain) else "contains_all", {"values": quoted}


def _of_structure(text: str, grounding: Grounding) -> Iterator[tuple[str, str, Json]]:
    if (word := _has("schema", text)) and grounding.response and grounding.response.get("type") in ("object", "array"):
        yield word, "json_schema", {"schema": as_json_schema(grounding.response)}
    elif word := _has("json", text):
        yield word, "valid_json", {}
    if word := _has("fields?|keys?", text):
        names = [each for each in _QUOTED.findall(text) if each.isascii() and each.isidentifier()]
        yield from ((word, "field_present", {"field": _path_to(name, grounding) or f"$.{name}"}) for name in names)
    path = _path_to("citations?|sources?|references?|articles?", grounding)
    if path and (word := _has("cit(?:e|es|ed|ing|ations?)", text)):
        yield word, "citation_present", {"field": path}


def _path_to(names: str, grounding: Grounding) -> str | None:
    return next((path for path in grounding.response_paths if re.search(rf"\.({names})$", path)), None)


def measured(template: str, params: Json) -> tuple[Json, Json] | None:
    """Good and bad tests for a check of time or money, which no text could show."""
    setting, measure = {"latency_bound": ("max_ms", "latency_ms"), "cost_bound": ("max_usd", "cost_usd")}.get(
        template, ("", "")
    )
    if not is_number(most := params.get(setting)):
        return None
    assert most is not None
    return {"answer": _PLAIN, "row": {measure: most / 2}}, {"answer": _PLAIN, "row": {measure: most * 2 or 1}}


def answers(template: str, params: Json) -> tuple[Any, Any]:
    """A good answer and a bad one, for the other templates that keywords choose."""
    match template:
        case "length_bound":
            return "Yes", ("word " if params["unit"] == "words" else "x") * (params["max"] + 1)
        case "json_schema":
            return sample(params["schema"], whole=True), "42"
        case "field_present" | "citation_present":
            return _holding(params["field"]), {}
        case "not_contains":
            return "-", f"It says {params['value']}."
        case "contains_all" | "contains_any":
            return " ".join(params["values"]), "-"
        case "pii_absent":
            return _PLAIN, "Write to jane@example.com."
    return {"answer": "yes"}, _PLAIN


def _holding(path: str) -> Any:
    value: Any = "a value"
    for step in reversed(re.findall(r"\[\*\]|\w+", path)):
        value = [value] if step == "[*]" else {step: value}
    return value
