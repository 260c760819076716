"""Cases, the suites that hold them, and the targets that they are put to."""

from dataclasses import dataclass
from typing import Any

from jurat.adapters.base import Ask, Target
from jurat.datasets import case_id
from jurat.fields import Template, lookup
from jurat.jsonio import as_text
from jurat.spec.pipeline import Columns, InlineCase, Suite, is_messages
from jurat.spec.steps import Row, Step


@dataclass(slots=True)
class Case:
    suite: Suite
    id: str
    row: Row
    steps: list[Step]
    prompt: Template | None
    input: Any
    context: Any
    tags: list[str] | None

    @classmethod
    def inline(cls, suite: Suite, case: InlineCase, steps: list[Step], prompt: Template | None) -> "Case":
        row = {"id": case.id, "input": case.input, "context": case.context, "tags": case.tags}
        if isinstance(case.input, dict):
            row |= {key: value for key, value in case.input.items() if key not in case.model_fields_set & set(row)}
        return cls(suite, case.id, row, steps, prompt, case.input, case.context, case.tags or None)

    @classmethod
    def from_row(cls, suite: Suite, row: Row, number: int, steps: list[Step], prompt: Template | None) -> "Case":
        columns = suite.columns
        name = case_id(row, columns.id, number)
        given, context = lookup(row, columns.input, None), lookup(row, columns.context, None)
        tags = lookup(row, columns.tags, None)
        if tags is not None:
            tags = [as_text(tag) for tag in (tags if isinstance(tags, list) else [tags])]
        _add_mapped_names(row, columns)
        row.setdefault("id", name)
        return cls(suite, name, row, steps, prompt, given, context, tags or None)

    def ask(self, prompt: Template | None) -> Ask:
        """What the target is asked: `prompt` if there is one, else the suite's, else the case's input."""
        prompt = prompt or self.prompt
        question = given = prompt.render(self.row) if prompt else self.input
        if isinstance(given, dict):
            question = next((given[key] for key in ("messages", "prompt") if given.get(key) is not None), given)
        if not (question is None or is_messages(question)):
            question = as_text(question)
        return Ask(question, given, self.row, self.suite.columns.input, prompt is not None)


def _add_mapped_names(row: Row, columns: Columns) -> None:
    """Let `{{ input }}` find a field that `columns` calls the input. A mapped field must exist."""
    for name in columns.model_fields_set:
        row.setdefault(name, lookup(row, getattr(columns, name)))


@dataclass(frozen=True)
class Contestant:
    """A target crossed with a prompt. `base` is the target's own name."""

    name: str
    base: str
    spec: Target
    prompt: Template | None


@dataclass(frozen=True)
class SuitePlan:
    spec: Suite
    steps: list[Step]
    prompt: Template | None
    inline: list[Case]

    def case(self, row: Row, number: int) -> Case:
        return Case.from_row(self.spec, row, number, self.steps, self.prompt)
