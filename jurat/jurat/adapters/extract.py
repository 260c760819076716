"""Taking the answer, and what comes beside it, out of a service's reply."""

from collections.abc import Sequence
from typing import Any

from jurat import jsonio
from jurat.adapters.replies import mark_ending, measurement, read_usage
from jurat.calls.faults import Fault, Kind
from jurat.errors import quote
from jurat.jsonpath import JsonPath, find
from jurat.results import Answer
from jurat.spec.validation import Settings
from jurat.tool_calls import read_tool_call

_ENDINGS = ("$.choices[0].finish_reason", "$.stop_reason", "$.delta.stop_reason", "$.done_reason")


class Extract(Settings):
    answer: JsonPath | None = None
    context: JsonPath | None = None
    tool_calls: JsonPath | None = None
    usage: JsonPath | None = None
    cost_usd: JsonPath | None = None
    agent_actions: JsonPath | None = None
    observed_state: JsonPath | None = None
    done: JsonPath | None = None  # in a stream, true or present only in the last event

    def read(self, text: str, document: Any = None) -> Answer:
        """A whole reply. `document` is its JSON, if that is not simply `text` parsed."""
        document = Answer(text).json if document is None and self.model_fields_set else document
        if self.answer:
            found = [value for value in find(self.answer, document) if value is not None]
            if not found and not self.beside(Answer(), [document]).tool_calls:
                fault = Fault(Kind.REJECTED, f"nothing is at {self.answer} (`extract.answer`) in {quote(text, 200)}")
                fault.billed = self.beside(Answer(), [document])
                raise fault
            all_text = all(isinstance(value, str) for value in found)
            text = "".join(found) if all_text else jsonio.as_text(found[0] if len(found) == 1 else found)
        return self.beside(Answer(text), [document])

    def beside(self, answer: Answer, documents: Sequence[Any]) -> Answer:
        def every(path: str | None) -> list[Any]:
            found = [value for each in documents for value in find(path, each)] if path else []
            return [
                item for value in found for item in (value if isinstance(value, list) else [value]) if item is not None
            ]

        answer.context = every(self.context) if self.context else None
        answer.tool_calls = [read_tool_call(call) for call in every(self.tool_calls)] if self.tool_calls else None
        answer.actions = list(map(jsonio.as_text, every(self.agent_actions))) if self.agent_actions else None
        states = (
            [value for each in documents for value in find(self.observed_state, each)] if self.observed_state else []
        )
        answer.state = states[-1] if states else None
        answer.usage = read_usage(next(reversed(every(self.usage)), None))
        answer.cost_usd = measurement(next(reversed(every(self.cost_usd)), None))
        # A service that passes a model's reply on also shows when that reply is unfinished.
        for reason in (value for each in documents for path in _ENDINGS for value in find(path, each)):
            mark_ending(answer, reason, "the service's limit")
        return answer
