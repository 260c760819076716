"""The shape of a pipeline file."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import partial
from typing import Annotated, Any, Literal, Self

from msgspec import convert
from pydantic import AfterValidator, BeforeValidator, Field, InstanceOf, ValidationError, model_validator

from jurat.adapters import ADAPTERS, Target
from jurat.datasets.row import CellKind
from jurat.errors import suggest
from jurat.fields import Template
from jurat.scorecard import Purpose
from jurat.scorers.policy import Budgets
from jurat.spec.scripts import read_script
from jurat.spec.validation import Filled, Invalid, Name, Rate, Settings, Text, explain

Part = Literal["answer", "last_reply", "context", "tool_calls", "usage", "reasoning"]
WHOLE_ROW = "*"  # as the column of the input
MAX_TARGETS = 1000
MAX_REPEATS = 10_000


def is_messages(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def _prompt(value: Any) -> Any:
    if not (value and (isinstance(value, str) or is_messages(value))):
        raise ValueError("must be text, or a list of messages that each have a `role` and `content`.")
    Template(value)
    return value


def _unique(names: Iterable[str], key: str, *inner: str) -> None:
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            raise Invalid(f'"{name}" is used twice. Each needs its own name.', key, index, *inner)
        seen.add(name)


def _adapted(key: str, written: Any) -> Target:
    """Validate a target or a judge as the kind that its `key` names."""
    if isinstance(written, Target):  # a prebuilt judge
        return written
    if not isinstance(written, dict) or not isinstance(written.get(key), str):
        raise Invalid(f"must be a mapping with `{key}`, such as {{{key}: openai_compat, model: ...}}.", key)
    try:
        kind = ADAPTERS.find(written[key])
    except ValueError as error:
        raise Invalid(str(error), key) from None
    if key == "provider" and not kind.judges:
        raise Invalid(f"{written[key]} cannot sit as a judge. Use a model's API, such as openai_compat.", key)
    if key == "adapter" and kind.embeds:
        raise Invalid("it gives no answers. Put it under `judges`, for a `similarity` check.", key)
    try:
        return kind.model_validate({"adapter" if name == key else name: value for name, value in written.items()})
    except ValidationError as error:
        faults = sorted(explain(error, kind), key=lambda fault: not fault[1].startswith("unknown key"))
        raise Invalid(faults[0][1], *faults[0][0]) from None


def _budgets(written: Any) -> Budgets:
    return convert(written, Budgets)  # its ValidationError is a ValueError


def _survey(written: dict[str, Any]) -> dict[str, Any]:
    from jurat.traces.coverage import Survey

    convert(written, Survey)
    return written


def read_judge(written: Any) -> Target:
    return _adapted("provider", written)


AnyTarget = Annotated[Target, BeforeValidator(partial(_adapted, "adapter"))]
AnyJudge = Annotated[Target, BeforeValidator(read_judge)]
Prompt = Annotated[Any, AfterValidator(_prompt)]


class CheckTest(Settings):
    """An answer that its check must pass, or fail."""

    expect: Literal["pass", "fail"]
    answer: Any
    row: dict[str, Any] = Field(default_factory=dict)


class CheckUse(Settings):
    """A check as a suite or a case asks for it."""

    type: Literal["template", "generated", "judge"] | None = None
    name: Name | None = None
    uses: Filled | None = None
    judge: Name | None = None
    rubric: Any = None
    settings: dict[str, Any] = Field(default_factory=dict, alias="with")
    required: bool = True
    on: Part = "answer"
    negate: bool = False
    threshold: Rate | None = None
    requirement_ref: Text | None = None
    only: Filled | None = None  # a glob of the inline cases that a suite's check is for
    tests: list[CheckTest] = Field(default_factory=list)

    def is_for(self, case: str) -> bool:
        return self.only is None or fnmatchcase(case, self.only)

    @property
    def judged(self) -> bool:
        """Whether it brings its own rubric."""
        return self.rubric is not None or (not self.uses and (self.type == "judge" or self.judge is not None))

    @property
    def generated(self) -> bool:
        return (self.uses or "").lower().endswith(".py")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.type and self.generated != (self.type == "generated"):
            raise Invalid("a generated check, and no other kind, names a .py file here. Correct it, or `type`.", "uses")
        if self.judged and (self.uses or self.type == "template"):
            raise Invalid("a check has either `uses`, or a `judge` and a `rubric`. Make it two checks.")
        if self.judged and not self.rubric:
            raise Invalid("a judged check needs a rubric: a sentence, a mapping or a file's path.", "rubric")
        if not self.judged and not self.uses:
            raise Invalid("name a check in `uses`, or give a `judge` and a `rubric`.")
        return self


class InlineCase(Settings):
    id: Name
    input: Any = Field(default_factory=dict)
    context: Any = None
    tags: list[Text] = Field(default_factory=list)
    cluster: Name | None = None
    user_turns: list[Text] | None = None
    canned_results: dict[str, Any] | list[Any] | None = None
    checks: list[CheckUse] = Field(default_factory=list)
    required: bool = True
    gate: Literal["all_required"] | None = None  # Assay writes it; it is the only rule there is

    @model_validator(mode="after")
    def _has_a_sound_script(self) -> Self:
        read_script(self.user_turns, self.canned_results, self.input)
        return self


class Columns(Settings):
    id: Filled = "id"
    input: Filled = "input"
    context: Filled = "context"
    tags: Filled = "tags"
    cluster: Filled = "cluster"
    case_id: Filled = "case_id"
    user_turns: Filled = "user_turns"
    canned_results: Filled = "canned_results"


class ByRow(Settings):
    judge: Name | None = None
    purpose: Purpose = "release"
    required: list[Name] = Field(default_factory=list)
    validated: bool = Field(True, alias="validate")
    strict: bool = True
    options: dict[str, Any] = Field(default_factory=dict)
    survey: Annotated[dict[str, Any], AfterValidator(_survey)] | None = None  # what `jurat scan` made of its log


class Suite(Settings):
    id: Name
    requirement_ref: Text | None = None
    cases: list[InlineCase] = Field(default_factory=list)
    dataset: Filled | None = None
    columns: Columns = Field(default_factory=Columns)
    types: dict[Filled, CellKind] = Field(default_factory=dict)
    by_row: ByRow | None = None
    prompt: Prompt = None
    checks: list[CheckUse] = Field(default_factory=list)
    repeats: Annotated[int, Field(ge=1, le=MAX_REPEATS)] = 1

    @model_validator(mode="after")
    def _checks_every_case(self) -> Self:
        _unique((case.id for case in self.cases), "cases", "id")
        if not self.cases and not self.dataset:
            raise Invalid("the suite has no cases. Add `cases` or a `dataset`.")
        if self.by_row and not self.dataset:
            raise Invalid("only a dataset's rows name their dimensions. Add `dataset`.", "by_row")
        if self.dataset and not self.checks and not self.by_row:
            raise Invalid("nothing would check the dataset's rows. Add `checks` to the suite.")
        return self

    @model_validator(mode="after")
    def _pairs_checks_with_cases(self) -> Self:
        for index, case in enumerate(self.cases):
            if not case.checks and not any(check.is_for(case.id) for check in self.checks):
                raise Invalid("nothing would check this case. Add `checks` to it or its suite.", "cases", index)
            if any(check.only for check in case.checks):
                raise Invalid("`only` is for a suite's checks. Remove it.", "cases", index, "checks")
        for index, check in enumerate(self.checks):
            if check.only and (self.dataset or not any(check.is_for(case.id) for case in self.cases)):
                raise Invalid(
                    "it must match the id of an inline case, in a suite with no dataset.", "checks", index, "only"
                )
        return self


class Panel(Settings):
    judges: Annotated[list[Name], Field(min_length=1)]
    short_circuit: bool = False
    full_panel_rate: Rate = 0.05  # with a short circuit, the share of trials on which all are asked anyway

    @model_validator(mode="after")
    def _one_seat_each(self) -> Self:
        _unique(self.judges, "judges")
        return self


class PassPolicy(Settings):
    type: Literal["all_required", "threshold", "must_pass_tags"] = "all_required"
    value: Rate = 1.0
    tags: list[Text] = Field(default_factory=list)


class Pipeline(Settings):
    version: Literal[1] = 1
    project: Name
    target: AnyTarget | None = None
    targets: dict[Name, AnyTarget] = Field(default_factory=dict)
    prompts: dict[Name, Prompt] = Field(default_factory=dict)
    judges: dict[Name, AnyJudge] = Field(default_factory=dict)
    panels: dict[Name, Panel] = Field(default_factory=dict)
    suites: list[Suite] = Field(default_factory=list)
    thresholds: dict[Name, Rate] = Field(default_factory=dict)
    budgets: Annotated[InstanceOf[Budgets], BeforeValidator(_budgets)] = Field(default_factory=Budgets)
    pass_policy: PassPolicy | None = None
    review: bool = True
    early_stopping: bool = False
    # Assay's files carry these. Only `gating.regression_against` changes a result.
    gating: dict[str, Any] | None = None
    requirements: str | None = None
    build_meta: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.target) == bool(self.targets):
            raise Invalid("give either one `target`, or `targets` by name.", "targets")
        if len(self.targets or [1]) * len(self.prompts or [1]) > MAX_TARGETS:
            raise Invalid(f"a run takes at most {MAX_TARGETS} targets, prompts included. Split it.", "targets")
        if not self.suites:
            raise Invalid("there is nothing to run. Add a suite.", "suites")
        _unique((suite.id for suite in self.suites), "suites", "id")
        for name, panel in self.panels.items():
            if name in self.judges:
                raise Invalid("a judge has this name too. Rename one.", "panels", name)
            for index, judge in enumerate(panel.judges):
                if judge not in self.judges or self.judges[judge].embeds:
                    message = f'there is no judge called "{judge}". {suggest(judge, self.judges)}'
                    raise Invalid(message, "panels", name, "judges", index)
        return self
