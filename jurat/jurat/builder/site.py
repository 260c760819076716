"""All that follows from a commission before any model is called: the target, the models and what was built before."""

from collections.abc import Callable, Iterable
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

from msgspec import Struct, convert

from jurat import jsonio
from jurat.adapters import Target
from jurat.adapters.mock import Mock
from jurat.builder.commission import BUILDER, Commission, Json
from jurat.builder.grounding import Grounding
from jurat.builder.models import DEFAULT_MODEL, as_model
from jurat.datasets import Line
from jurat.errors import PipelineError, Refused, suggest
from jurat.fields import plain_name
from jurat.interfaces.operation import TEXT_FIELDS
from jurat.interfaces.stored import load_operation
from jurat.requirements import identified
from jurat.spec import is_requirements_path
from jurat.spec.pipeline import WHOLE_ROW, read_judge
from jurat.spec.plan import Plan, judge_label
from jurat.spec.rehearsal import check_rows
from jurat.spec.source import Source
from jurat.spec.tracing import records_of

Rows = Callable[[], Iterable[Line]]
_REMEMBERED = ("interface", "request", "dataset")


class _Setback(Struct):
    stage: str
    errors: list[str]


class _CheckNote(Struct):
    name: str
    assertion: str
    how: str
    why: str
    setbacks: list[_Setback] = []


class _Record(Struct):
    id: str
    text: str
    checks: list[_CheckNote] = []
    files: list[str] = []
    untested: list[dict[str, str]] = []


class _Notes(Struct):
    """What a build reads back of its own notes."""

    interface: str | None = None
    request: str | None = None
    dataset: str | None = None
    requirements: list[_Record] = []


class Site:
    """Raises InputError unless the commission can be carried out. It reads only the files that it needs."""

    def __init__(self, commission: Commission, read: Callable[[str], str] | None = None) -> None:
        self.commission = given = commission
        self.previous = given.previous or {}
        self.source = (
            Source(self.previous, "pipeline", read) if read else Source.sent(self.previous, "pipeline", given.files)
        )
        self.datasets = list(Plan(self.source).datasets) if given.previous else []
        try:
            convert(self.previous.get("build_meta") or {}, _Notes)
        except ValueError as error:
            raise PipelineError(f"build_meta: {error}. Undo the edit, or remove `build_meta`.") from None
        self.records = {each["id"]: each for each in records_of(self.previous.get("build_meta"))}
        self.requirements = identified(given.requirements, list(self.records.values()))
        if not self.requirements:
            raise Refused(f"{given.requirements_path} has no requirements. Write one on each line, or as a list.")
        for name in (*given.rebuild, *given.keep):
            if name not in (known := [each.id for each in self.requirements]):
                raise Refused(f'There is no requirement "{name}". {suggest(name, known)}')
        remembered = self.previous.get("build_meta") or {}
        self.settings = {key: getattr(given, key) or remembered.get(key) for key in _REMEMBERED}
        self.dataset: str | None = self.settings["dataset"]
        self.datasets += [self.dataset] if self.dataset else []
        self.frame = self._frame()
        self.target = self._plan({"dataset": "rows"}).targets[0].spec
        self.grounding = Grounding(self.target, self._operation())
        if not self.dataset and (obstacle := self.grounding.obstacle()):
            raise Refused(f"No valid case can be made for this target: {obstacle.rstrip('.')}. Or bind a dataset.")
        self.judge_name, self.judge, self.builder = ("", {}, {}) if given.offline else self._models()
        if given.offline and (given.judge or given.builder):
            raise Refused("An offline build calls no model. Leave out the judge and the builder, or build online.")

    def _frame(self) -> Json:
        """The pipeline, less its suites."""
        given = self.commission
        frame: Json = {"project": given.name or "pipeline"} | self.previous
        is_named = is_requirements_path(given.requirements_path)
        frame |= {
            "project": given.name or frame["project"],
            "requirements": given.requirements_path if is_named else given.requirements,
        }
        if given.target:
            if frame.get("targets"):
                raise Refused("The pipeline has several targets. Change them in its file, and give none here.")
            before = frame.get("target") or {}
            frame["target"] = (
                before if given.target.get("adapter") in (None, before.get("adapter")) else {}
            ) | given.target
        elif not self.previous and not given.offline:
            raise Refused("Say what is under test, with `--adapter`. Only an offline build may leave that out.")
        return frame if given.target or self.previous else frame | {"target": {"adapter": "mock"}}

    def _plan(self, suite: Json) -> Plan:
        """The targets, on a suite that asks nothing of a row."""
        trial = {key: self.frame[key] for key in ("project", "target", "targets", "prompts") if key in self.frame}
        self.source.document.value = trial | {"suites": [{"id": "rows", "checks": [{"uses": "valid_json"}], **suite}]}
        return Plan(self.source)

    def _operation(self) -> Any:
        if not (path := self.settings["interface"]):
            return None
        try:
            return load_operation(
                self.source, path, self.settings["request"] or getattr(self.target, "tool", None), over_http=False
            )
        except ValueError as error:
            raise PipelineError(str(error)) from None

    def _models(self) -> tuple[str, Json, Json]:
        given, own = self.commission, self.previous.get("judges") or {}
        usable = [
            name for name, each in own.items() if not ((spec := read_judge(each)).embeds or isinstance(spec, Mock))
        ]
        is_free = "primary" not in own or "primary" in usable or (given.judge and not read_judge(own["primary"]).embeds)
        name = "primary" if is_free else f"judge_{len(own) + 1}"
        name = usable[0] if usable and not given.judge and "primary" not in usable else name
        judge = given.judge or (own[name] if name in usable else None) or given.builder or DEFAULT_MODEL
        return name, judge, given.builder or judge

    @cached_property
    def endpoints(self) -> dict[str, Target]:
        """What the build itself calls, by label."""
        if self.commission.offline:
            return {}
        # Anthropic needs a limit, and a judge's is too low for code.
        room = {"max_tokens": 8000} if self.builder.get("provider") == "anthropic" else {}
        params = self.builder.get("params") or {}
        builder = self.builder | ({"params": room | params} if room and isinstance(params, dict) else {})
        return {BUILDER: as_model("builder", builder), judge_label(self.judge_name): as_model("judge", self.judge)}

    @property
    def basis(self) -> str:
        """What cases and checks are made to fit. When it changes, they are out of date."""
        return sha256(jsonio.dumps([self.dataset or self.grounding.schema, self.grounding.response])).hexdigest()[:12]

    def survey(self, rows: Rows) -> "Bound":
        """Check the dataset against the target, and find the fields that every row has."""
        first = next(iter(rows())).fields
        by_plain = {plain_name(name): name for name in first}
        columns = {}
        if by_plain.get("input") != "input" and not (self.grounding.has_fields and self.target.adapter == "rest"):
            texts = [by_plain[name] for name in ("input", "messages", *TEXT_FIELDS) if name in by_plain]
            columns["input"] = (
                texts[0] if texts and (not self.grounding.has_fields or "input" in by_plain) else WHOLE_ROW
            )
        suite = {"dataset": self.dataset} | ({"columns": columns} if columns else {})
        plan, common = self._plan(suite), dict.fromkeys(first)

        def watched() -> Iterable[Line]:
            for line in rows():
                for name in [name for name in common if line.fields.get(name) is None]:
                    del common[name]
                yield line

        check_rows(plan.targets, plan.suites[0], watched(), unique=True)
        example = plan.suites[0].case(dict(first), 1)
        return Bound(suite, list(common), first | {"input": example.input or first})


class Bound(NamedTuple):
    """A dataset, as a build sees it."""

    suite: Json
    fields: list[str]
    example: Json  # the first row, as a check is given it
