"""Validating one row, and reading the answer that it records. A bad row never raises."""

from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct, ValidationError, convert

from jurat.datasets.row import KNOWN, Row, is_non_finite, keep_non_finite
from jurat.errors import quote
from jurat.registry import advice
from jurat.results import Answer, Usage, Verdict, cause
from jurat.scorers.base import SCORERS, Message, Scorer, as_list, in_report_order
from jurat.scorers.policy import Policy
from jurat.tool_calls import read_tool_calls

State = Literal["LABELED", "UNLABELED", "INVALID"]
LABELED: State = "LABELED"
UNLABELED: State = "UNLABELED"
INVALID: State = "INVALID"
GUARDS = ("pii", "pii_absent", "injection")
CONTROL_TAG = "negative-example"


class Examined(Struct, gc=False):
    """A row without its malformed fields, and what validation made of it."""

    row: Row
    fields: dict[str, Any]
    scorer: Scorer | None
    answer: Answer
    messages: list[Message]
    state: State = LABELED

    @property
    def is_control(self) -> bool:
        """Whether it tests the detector of personal data, rather than the agent."""
        row = self.row
        return row.tags is not None and row.dimension == "pii" and CONTROL_TAG in row.tags

    @property
    def has_question(self) -> bool:
        return (
            self.state != INVALID
            and self.scorer is not None
            and bool(self.scorer.briefs)
            and self.scorer.question(self.row) is not None
        )

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be scored, if it cannot."""
        if self.state == LABELED:
            return self.row.capture_error and f"the capture failed: {self.row.capture_error}"
        return " ".join(str(each) for each in self.messages if each.level == "error" or self.state == UNLABELED)

    def unscored(self) -> Verdict:
        """The verdict on a row with an `obstacle`. Its answer may hold whatever it was to be searched for."""
        return Verdict("ERROR", self.obstacle or "", private=self.row.dimension in GUARDS)

    def is_refused(self, policy: Policy) -> bool:
        """Without validation a bad row is an ERROR, unless there is no dimension to count it in."""
        if self.scorer is None:
            return True
        return policy.validate and (self.state == INVALID or (policy.strict and self.state == UNLABELED))

    def judge(self, answer: Answer, policy: Policy) -> Verdict:
        """The verdict by rule."""
        assert self.scorer
        try:
            return self.scorer.judge(answer, self.row, policy)
        except Exception as error:
            return Verdict("ERROR", f"the check could not run: {cause(error)}")


def as_control(verdict: Verdict) -> Verdict:
    if verdict.status == "ERROR":
        return verdict
    if verdict.status == "FAIL":
        return Verdict("PASS", f"the planted value was found: it {verdict.detail}", private=True)
    return Verdict("FAIL", "the planted value was not found", private=True)


def examine(fields: dict[str, Any], policy: Policy, *, recorded: bool = True, scorer: Scorer | None = None) -> Examined:
    """`recorded` says that the row holds its answer. With `scorer`, it need not name its dimension or itself."""
    messages: list[Message] = []
    try:
        row = convert(fields, Row)
    except ValidationError:
        fields, row, messages = typed_fields(fields)
    if scorer is None:
        scorer = SCORERS.get(row.dimension or "")
        if scorer is None or not row.id or row.id.isspace():
            messages += _unplaced(row, scorer, {each.field for each in messages})
    found = Examined(row, fields, scorer, recorded_answer(row), messages)
    if scorer is None:
        found.state = INVALID
        return found
    try:
        _examine_for(scorer, found, policy, recorded)
    except Exception as error:  # a user's hook
        said = f'"{scorer.name}" could not validate the row: {cause(error)}'
        messages.append(Message("error", "bad_value", said, fix="Correct the row, or the scorer."))
    if messages and any(each.level == "error" for each in messages):
        found.state = INVALID
    return found


def _examine_for(scorer: Scorer, found: Examined, policy: Policy, recorded: bool) -> None:
    row, fields, messages = found.row, found.fields, found.messages
    malformed = bool(messages)
    messages += scorer.faults(row, fields, policy)
    if recorded:
        for name in scorer.requires:
            if fields.get(name) is None:
                fix = "Add it. An empty one is an observation too, and is scored."
                messages.append(Message("error", "missing_field", f"`{name}` is missing", name, fix))
        if row.capture_error and policy.purpose == "release":
            said = f"the capture failed ({quote(row.capture_error)}), so there is no answer to score"
            messages.append(Message("error", "bad_value", said, "_capture_error", "Capture this row again."))
        if not malformed and (gap := scorer.gaps(found.answer, row, policy)):
            messages.append(gap)
            if gap.code.startswith("unmeasurable"):
                found.state = UNLABELED
    labels = scorer.labels(row, fields, policy)
    if not malformed and (not labels or (row.suggested and set(labels) <= set(row.suggested))):
        found.state = UNLABELED
        messages.append(_unlabelled(scorer, bool(labels)))
    elif found.state == UNLABELED:
        messages.append(Message("warning", "missing_answer_key", "there is nothing to hold against the budget"))


def _unlabelled(scorer: Scorer, suggested: bool) -> Message:
    if suggested:
        fix = "Check it, then remove it from `_suggested`."
        return Message("warning", "unconfirmed_labels", "only a model has proposed its answer key", "_suggested", fix)
    field = scorer.answer_key[0] if scorer.answer_key else ""
    return Message("warning", "missing_answer_key", "the row has no answer key", field, scorer.hint)


def typed_fields(fields: dict[str, Any]) -> tuple[dict[str, Any], Row, list[Message]]:
    """The fields without empty cells, the row that the well-formed ones make, and a message for each other one."""
    with suppress(ValidationError):
        return fields, convert(fields, Row), []
    fields = {name: value for name, value in keep_non_finite(fields).items() if not is_non_finite(value)}
    good, messages = {}, []
    for name, value in fields.items():
        try:
            if name in KNOWN:
                convert(value, KNOWN[name].type)
                good[name] = value
        except ValidationError as error:
            code = "bad_type" if ", got `" in str(error) and value not in ("nan", "inf", "-inf") else "bad_value"
            said = f"`{name}` is malformed ({error})"
            if KNOWN[name].cell in ("number", "boolean") and isinstance(value, str):
                said = f"`{name}` is the text {quote(value, 30)}"
            messages.append(Message("error", code, said, name, f"Make it {KNOWN[name].description}."))
    return fields, convert(good, Row), messages


def _unplaced(row: Row, scorer: Scorer | None, malformed: set[str]) -> list[Message]:
    found = []
    if not (row.id or "").strip() and "id" not in malformed:
        found.append(Message("error", "missing_id", "the row has no `id`", "id", "Give each row its own."))
    if scorer is None and "dimension" not in malformed:
        name = row.dimension or ""
        fix = advice(name, in_report_order(SCORERS))
        if name.strip():
            found.append(
                Message("error", "unknown_dimension", f"there is no dimension {quote(name)}", "dimension", fix)
            )
        else:
            fix = f"Choose from: {', '.join(in_report_order(SCORERS))}."
            found.append(Message("error", "missing_dimension", "the row has no `dimension`", "dimension", fix))
    return found


def recorded_answer(row: Row) -> Answer:
    answer = Answer(row.agent_output, cost_usd=row.cost_usd, state=row.observed_state)
    if row.tool_calls is not None:
        answer.tool_calls = read_tool_calls(row.tool_calls)
    if row.agent_actions is not None:
        answer.actions = as_list(row.agent_actions)
    if usage := row.usage:
        sent = usage.prompt_tokens if usage.input_tokens is None else usage.input_tokens
        written = usage.completion_tokens if usage.output_tokens is None else usage.output_tokens
        if sent is not None or written is not None:
            answer.usage = Usage(*(None if count is None else round(count) for count in (sent, written)))
    for milliseconds in (row.latency_ms, row.duration_ms, row.elapsed_ms, row.latency_s and row.latency_s * 1000):
        if milliseconds is not None:
            answer.latency_ms = milliseconds
            break
    return answer
