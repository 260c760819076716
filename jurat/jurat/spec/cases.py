"""Cases, the suites that hold them, and the targets that they are put to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jurat.adapters.base import Ask, Target
from jurat.adapters.recorded import Recorded, reads_rows_as_written
from jurat.conversing import rehearsed
from jurat.datasets.cells import typed, typed_row
from jurat.datasets.ids import case_id, label
from jurat.datasets.row import CellKind
from jurat.errors import quote
from jurat.fields import Template, lookup
from jurat.jsonio import as_text
from jurat.results import Answer, Trial, unit
from jurat.scorers.custom import CONTROLS
from jurat.scorers.examining import Examined
from jurat.spec.by_row import RowChecks
from jurat.spec.pipeline import WHOLE_ROW, Columns, InlineCase, Suite, is_messages
from jurat.spec.scripts import RESULTS, TURNS, Script, read_script
from jurat.spec.steps import Row, Step

_NOT_SENT = ("kind", "_regression")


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
    group: str | None = None  # the case that it is a repeat of
    cluster: str | None = None
    examined: Examined | None = None  # if it names its own dimension, whose step comes first
    script: Script | None = None

    @property
    def answer(self) -> Answer | None:
        return self.examined.answer if self.examined else None

    @classmethod
    def inline(cls, suite: Suite, case: InlineCase, steps: list[Step], prompt: Template | None) -> "Case":
        script, given = read_script(case.user_turns, case.canned_results, case.input)
        row = {"id": case.id, "input": given, "context": case.context, "tags": case.tags}
        row |= case.model_dump(include={TURNS, RESULTS}, exclude_none=True)
        if isinstance(case.input, dict):
            row |= {key: value for key, value in case.input.items() if key not in case.model_fields_set & set(row)}
        made = cls(suite, case.id, row, steps, prompt, given, case.context, case.tags or None)
        made.cluster, made.script = case.cluster, script
        return made

    @property
    def unit(self) -> str:
        return unit(self.suite.id, self.group or self.id, self.cluster)

    @property
    def is_control(self) -> bool:
        return self.examined is not None and self.steps[0].name == CONTROLS

    def recorded(self, target: Recorded) -> Answer:
        return self.answer if self.answer and reads_rows_as_written(target) else target.answer(self.row)

    def trial(self, target: str, repeat: int) -> Trial:
        """A trial of it, not yet begun."""
        trace = label(self.row.get("trace_id")) or None
        trial = Trial(target, self.suite.id, self.id, repeat, None, self.tags)
        trial.case_id, trial.cluster, trial.trace_id = self.group, self.cluster, trace
        return trial

    def ask(self, prompt: Template | None) -> Ask:
        """What the target is asked: `prompt` if there is one, else the suite's, else the case's input."""
        prompt = prompt or self.prompt
        question = given = prompt.render(self.row) if prompt else self.input
        if isinstance(given, dict):
            question = next((given[key] for key in ("messages", "prompt") if given.get(key) is not None), given)
        if not (question is None or is_messages(question)):
            question = as_text(question)
        ask = Ask(question, given, self.row, self.suite.columns.input, prompt is not None)
        if prompt and self.script and self.script.first and not {"input", f"{TURNS}.0"} & set(prompt.paths):
            ask.question = [*ask.messages, {"role": "user", "content": self.script.first}]
        return ask

    def asks(self, target: "Contestant") -> Iterator[Ask]:
        """The first request to a target, and then about what the rest of a conversation would be."""
        opening = self.ask(target.prompt)
        if self.script is None or isinstance(target.spec, Recorded):
            return iter([opening])
        return rehearsed(target.spec, opening, self.script)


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
    by_row: RowChecks | None = None

    def case(self, row: Row, number: int) -> Case:
        """Raises ValueError if the row lacks what the suite maps, or its own dimension needs."""
        suite, columns = self.spec, self.spec.columns
        for name, kind in suite.types.items():
            row[name] = _as_type(name, kind, lookup(row, name))
        # A mapped field must exist, and `{{ input }}` finds the one that `columns` calls the input.
        mapped = {name: _mapped(row, columns, name) for name in columns.model_fields_set}
        given = row | mapped if mapped else row
        tags, name = given.get("tags"), case_id(row, columns.id, number)
        if tags is not None:
            tags = [as_text(tag) for tag in (tags if isinstance(tags, list) else [tags])]
        case = Case(suite, name, row, self.steps, self.prompt, given.get("input"), given.get("context"), tags or None)
        case.group = group if (group := label(given.get("case_id"))) not in ("", name) else None
        case.cluster = label(given.get("cluster")) or None
        if TURNS in given or RESULTS in given:
            case.script, case.input = read_script(given.get(TURNS), given.get(RESULTS), case.input)
            row["input"] = row.get("input") or case.input
        if self.by_row:
            case.examined = self.by_row.examine(row | typed_row(mapped) if mapped else dict(row))
            case.steps = [self.by_row.step(case.examined, name)]
            case.steps += () if case.is_control else self.steps
        for key, value in (mapped | {"id": mapped.get("id", name)}).items():
            row.setdefault(key, value)
        return case


def _mapped(row: Row, columns: Columns, name: str) -> Any:
    if name == "input" and columns.input == WHOLE_ROW:
        return {
            key: value
            for key, value in row.items()
            if key not in (columns.id, columns.context, columns.tags, *_NOT_SENT)
        }
    return lookup(row, getattr(columns, name))


def _as_type(name: str, kind: CellKind, cell: Any) -> Any:
    value = typed(kind, cell)
    if isinstance(value, str) and kind in ("number", "boolean"):
        raise ValueError(f'"{name}" is {quote(value)}, which is not a {kind}. Correct it, or change `types`.')
    return value
