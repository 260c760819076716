"""Turning each `checks` entry into something that can be applied to a row."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from jurat.checks import CHECKS, Check
from jurat.errors import suggest
from jurat.fields import Template
from jurat.judges.panel import Hearing, Shown
from jurat.judges.prompt import Brief
from jurat.judges.rubric import Rubric
from jurat.spec.pipeline import CheckUse, Panel, Part, Pipeline
from jurat.spec.source import Source
from jurat.spec.validation import Invalid, Rate, Settings, explain
from jurat.spec.yamlfile import Location

Row = dict[str, Any]
_RUBRIC_FILE = (".yaml", ".yml", ".json")
_rate: TypeAdapter[float | None] = TypeAdapter(Rate | None)


@dataclass(frozen=True, slots=True)
class Step:
    """One check of a case. `bind` fills in its settings from a row, or raises ValueError."""

    name: str
    required: bool
    negate: bool
    threshold: float | None
    judged: bool
    quick: bool
    on: Part
    bind: Callable[[Row], Check | Hearing]


def compile_step(use: CheckUse, pipeline: Pipeline, source: Source, location: Location) -> Step | None:
    """The step, or None after noting in `source` what is wrong with it."""
    settings = dict(use.settings)
    threshold = use.threshold
    with source.at((*location, "with", "threshold")):
        threshold = _rate.validate_python(settings.pop("threshold", threshold))
    with source.at(location):
        bind = (
            _hearing(use, settings, pipeline, source, location)
            if use.judged
            else _check(str(use.uses), settings, source, location)
        )
        if bind:
            quick = not use.judged and CHECKS[str(use.uses)].quick
            return Step(_name(use), use.required, use.negate, threshold, use.judged, quick, use.on, bind)
    return None


def _name(use: CheckUse) -> str:
    if use.name:
        return use.name
    if use.judged and not _is_path(use.rubric):
        raise Invalid("a check with an inline rubric needs a `name`. Add one.")
    return (use.uses or PurePosixPath(use.rubric).stem) + ("" if use.required else "_optional")


def _is_path(rubric: object) -> bool:
    return isinstance(rubric, str) and rubric.lower().endswith(_RUBRIC_FILE)


def _check(kind: str, settings: Row, source: Source, location: Location) -> Callable[[Row], Check] | None:
    try:
        model = CHECKS.find(kind)
    except ValueError as error:
        raise Invalid(str(error), "uses") from None
    with source.at((*location, "with"), model):
        loaded = model.read_files(settings, lambda path: source.file(path).value)
        templates = {
            key: Template(value, model.embedding(key), nullable=model.takes_null(key, settings))
            for key, value in settings.items()
        }
        return _binder(model, templates, loaded)
    return None


def _hearing(
    use: CheckUse, settings: Row, pipeline: Pipeline, source: Source, location: Location
) -> Callable[[Row], Hearing] | None:
    panel = panel_for(use.judge, pipeline)
    shown = brief = file = None
    with source.at((*location, "with"), Shown):
        shown = _binder(Shown, {key: Template(value, nullable=key == "context") for key, value in settings.items()}, {})
    if _is_path(use.rubric):
        try:
            file = source.file(use.rubric)
        except ValueError as error:
            raise Invalid(str(error), "rubric") from None
    with source.at(() if file else (*location, "rubric"), Rubric, file):
        brief = Brief(Rubric.read(file.value if file else use.rubric))
    if shown is None or brief is None:
        return None
    return lambda row: Hearing(panel, brief, brief.exhibits(row) | shown(row).exhibits())


def panel_for(name: str | None, pipeline: Pipeline) -> Panel:
    known = [*pipeline.judges, *pipeline.panels]
    if not known:
        raise Invalid("the pipeline has no judges. Add one under `judges`.", "judge")
    if name is None and len(known) > 1:
        raise Invalid(f"name a judge or panel in `judge`. Choose from: {', '.join(known)}.")
    name = name or known[0]
    if name not in known:
        raise Invalid(f'there is no judge or panel called "{name}". {suggest(name, known)}', "judge")
    return pipeline.panels.get(name) or Panel(judges=[name])


def _binder(model: type[Any], templates: dict[str, Template], loaded: Row) -> Callable[[Row], Any]:
    """Validate what is written out now, and what comes from a row when that row is seen."""
    varying = {key: template for key, template in templates.items() if template.paths}
    fixed = {key: template.render({}) for key, template in templates.items() if not template.paths} | loaded
    if not varying:
        ready = model.model_validate(fixed)
        return lambda row: ready
    _validate_around(model, fixed, set(varying))

    def bind(row: Row) -> Any:
        try:
            return model.model_validate(fixed | {key: each.render(row) for key, each in varying.items()})
        except ValidationError as error:
            where, message = next(explain(error, model))
            key = str(where[0]) if where and where[0] in varying else next(iter(varying))
            raise ValueError(f'"{varying[key].paths[0]}" cannot be used as `{key}`: {message}') from None

    return bind


def _validate_around(model: type[Settings], fixed: Row, varying: set[str]) -> None:
    try:
        model.model_validate(fixed | dict.fromkeys(varying))
    except ValidationError as error:
        for where, message in explain(error, model):
            if where and (where[0] not in varying or message.startswith("unknown key")):
                raise Invalid(message, *where) from None
