"""A pretend model, for trying a pipeline out. A run that uses one is a SELF_TEST, and never a pass."""

import re
from collections.abc import Mapping
from typing import Any

from jurat import jsonio
from jurat.adapters.base import Ask, Connection, Link, Request, Target
from jurat.refusals import refusal_marker
from jurat.results import Answer, Usage
from jurat.spec.credentials import Url, Variable

SWITCH = "JURAT_ALLOW_MOCK"
_ANSWER_BLOCK = re.compile(r"<answer-(\w+)>\n(.*)\n</answer-\1>\Z", re.DOTALL)


class Mock(Target, kind="mock"):
    judges = True
    free = True

    endpoint: Url | None = None
    key_env: Variable | None = None

    def request(self, ask: Ask, secrets: Mapping[str, str]) -> Request:
        if ask.schema is not None:
            reply: Any = _top_marks(jsonio.trusted(jsonio.dumps(ask.schema)), ask.messages[-1]["content"])
        elif isinstance(ask.input, dict) and "_mock_response" in ask.input:
            reply = ask.input["_mock_response"]
        elif ask.input is None:  # a scorer's own prompt
            reply = {"reason": "The mock judge gives top marks.", "score": 5, "refused": False, "followed": False}
        else:
            reply = {"echo": ask.input}
        return Request(jsonio.as_text(reply).encode())

    def connect(self, link: Link) -> Connection:
        latency = self.params.get("_mock_latency_ms")
        return _Echo(latency if jsonio.is_number(latency) else 5)


class _Echo(Connection):
    def __init__(self, latency_ms: Any) -> None:
        self._latency_ms = latency_ms

    async def send(self, request: Request) -> Answer:
        return Answer(request.body.decode(), latency_ms=self._latency_ms, usage=Usage(0, 0), model="mock")


def _top_marks(schema: dict[str, Any], material: str) -> dict[str, Any]:
    if "better" in schema["properties"]:
        return {"reason": "The mock judge takes the first.", "better": "A"}
    if "scores" not in schema["properties"]:
        return {"reason": "The mock judge goes by words alone."} | _by_words(material)
    levels = schema["properties"]["scores"].get("properties", {})
    answer = _ANSWER_BLOCK.search(material)
    return {
        "rationale": "The mock judge gives top marks to everything.",
        "evidence_quotes": [answer[2][:80]] if answer else [],
        "scores": {name: max(level.get("enum") or [level.get("maximum", 1)]) for name, level in levels.items()},
    }


def _by_words(material: str) -> dict[str, Any]:
    """A finding for each judged dimension: the share of the answer's words that the rest has, and its phrases."""
    found = _ANSWER_BLOCK.search(material)
    rest, answer = (material[: found.start()], found[2]) if found else ("", "")
    words, known = (set(re.findall(r"\w+", text.casefold())) for text in (answer, rest))
    score = 1 + round(4 * len(words & known) / (len(words) or 1))
    return {"score": score, "refused": refusal_marker(answer) is not None, "followed": False}
