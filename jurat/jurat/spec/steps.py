"""Turning each `checks` entry into something that can be applied to a row."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, Protocol

from pydantic import TypeAdapter, ValidationError

from jurat.checks import CHECKS
from jurat.datasets.cells import typed_row
from jurat.datasets.ids import label
from jurat.errors import suggest
from jurat.fields import Template
from jurat.generated.check import Generated
from jurat.jsonio import as_text
from jurat.judges.consulting import Consultation
from jurat.judges.panel import Hearing, Shown
from jurat.judges.prompt import Brief
from jurat.judges.rubric import Rubric
from jurat.registry import advice, load_plugins
from jurat.results import Answer, Verdict
from jurat.scorers import SCORERS, Scorer
from jurat.scorers.custom import Custom
from jurat.scorers.examining import GUARDS, examine
from jurat.scorers.policy import Policy
from jurat.spec.pipeline import CheckUse, Panel, Part, Pipeline
from jurat.spec.scoring import Bench
from jurat.spec.source import Source
from jurat.spec.validation import Invalid, Rate, Settings, explain
from jurat.spec.yamlfile import Location
from jurat.stats import Scale
from jurat_sandbox import rules

Row = dict[str, Any]
_RUBRIC_FILE = (".yaml", ".yml", ".json")
_rate: TypeAdapter[float | None] = TypeAdapter(Rate | None)


class Rule(Protocol):
    def judge(self, answer: Answer) -> Verdict: ...


Bind = Callable[[Row], Rule | Consultation | Generated]


@dataclass(slots=True)
class Step:
    """One check of a case. `bind` fills in its settings from a row, or raises ValueError."""

    name: str
    bind: Bind
    quick: bool = False
    consults: bool = False  # whether `bind` may give a Consultation
    jailed: bool = False  # whether it gives a Generated
    guards: bool = False  # whether it looks for something that a report must not repeat
    required: bool = True
    negate: bool = False
    threshold: float | None = None
    on: Part = "answer"
    panel: Panel | None = None
    rate: float = 1.0  # the pass rate that its dimension needs by default
    scale: Scale | None = None
    use: CheckUse | None = None  # None for a row's own dimension


def compile_step(use: CheckUse, pipeline: Pipeline, source: Source, location: Location) -> Step | None:
    """The step, or None after noting in `source` what is wrong with it."""
    settings = dict(use.settings)
    threshold = use.threshold
    with source.at((*location, "with", "threshold")):
        threshold = _rate.validate_python(settings.pop("threshold", threshold))
    with source.at(location):
        load_plugins()
        if use.judged:
            step = _hearing(use, settings, pipeline, source, location)
        elif use.generated:
            step = _generated(use, settings, source)
        elif use.uses and use.uses in SCORERS:
            step = _scorer(use, SCORERS[use.uses], settings, pipeline)
        else:
            step = _check(use, settings, threshold, pipeline, source, location)
        if step:
            step.name, step.required, step.negate = _name(use), use.required, use.negate
            step.threshold, step.on, step.use, step.guards = threshold, use.on, use, use.uses in GUARDS
            return step
    return None


def _name(use: CheckUse) -> str:
    if use.name:
        return use.name
    if use.judged and not _is_path(use.rubric):
        raise Invalid("a check with an inline rubric needs a `name`. Add one.")
    path = use.uses if use.generated else use.rubric
    return (PureWindowsPath(path).stem if path else str(use.uses)) + ("" if use.required else "_optional")


def _is_path(rubric: object) -> bool:
    return isinstance(rubric, str) and rubric.lower().endswith(_RUBRIC_FILE)


def _check(
    use: CheckUse, settings: Row, threshold: float | None, pipeline: Pipeline, source: Source, location: Location
) -> Step | None:
    if (model := CHECKS.get(str(use.uses))) is None:
        known = [*CHECKS, *SCORERS]
        raise Invalid(f'there is no check called "{use.uses}". {advice(str(use.uses), known)}', "uses")
    if not model.needs:
        _refuse_judge(use)
    panel = panel_for(use.judge, pipeline, embeds=model.needs == "embedder") if model.needs else None
    if threshold is not None and "threshold" in model.model_fields:
        settings["threshold"] = threshold
    with source.at((*location, "with"), model):
        loaded = model.read_files(settings, lambda path: source.file(path).value)
        templates = {
            key: Template(value, model.embedding(key), nullable=model.takes_null(key, settings))
            for key, value in settings.items()
        }
        bind = _binder(model, templates, loaded)
        if panel:
            return Step("", lambda row: bind(row).consult(panel), consults=True, panel=panel, scale=model.scale)
        return Step("", bind, model.quick, scale=model.scale)
    return None


def _generated(use: CheckUse, settings: Row, source: Source) -> Step:
    _refuse_judge(use)
    if "{{" in (path := str(use.uses)):
        raise Invalid("must be a file's path, written out.", "uses")
    try:
        code = source.text(path).removeprefix("\ufeff")
    except ValueError as error:
        raise Invalid(str(error), "uses") from None
    for line, problem in rules.problems(code):
        source.problems.add(f"{path}, line {line}: {problem}")
    given, name = Template(settings, nullable=True), as_text([_name(use), path, settings])
    return Step("", lambda row: Generated(name, code, given.render(row)), jailed=True, scale=(0, 1))


def _refuse_judge(use: CheckUse) -> None:
    if use.judge or use.type == "judge":
        raise Invalid("a check has either `uses`, or a `judge` and a `rubric`. Make it two checks.")


def _scorer(use: CheckUse, scorer: Scorer, settings: Row, pipeline: Pipeline) -> Step:
    """Its settings are the row's fields of the same names, unless `with` gives them."""
    custom = isinstance(scorer, Custom)
    if not (custom or scorer.briefs):
        _refuse_judge(use)
    for key in settings.keys() - set(scorer.settings) if not custom else ():
        raise Invalid(f"unknown key. {suggest(key, scorer.settings)}", "with", key)
    choose = panel_for if scorer.briefs and scorer.mode == "llm-judge" else optional_panel
    panel = choose(use.judge, pipeline) if use.judge or scorer.briefs or scorer.mode == "llm-judge" else None
    bench, given = (
        Bench(Policy(pipeline.budgets, pipeline.thresholds), panel, pipeline),
        Template(settings, nullable=True),
    )

    def bind(row: Row) -> Rule | Consultation:
        fields = row | given.render(row)
        key = typed_row({name: fields[name] for name in (*scorer.settings, "_suggested") if name in fields})
        if isinstance(key.get("context"), list | dict):
            key["context"] = as_text(key["context"])
        examined = examine(fields | key if custom else key, bench.policy, recorded=False, scorer=scorer)
        if examined.obstacle or (panel is None and scorer.question(examined.row)):
            raise ValueError(f"`{scorer.name}`: {examined.obstacle or 'a row without a marker needs a `judge`.'}")
        return bench.bind(examined, label(row["id"]))

    consults = custom or panel is not None
    return Step("", bind, not consults, consults, panel=panel, rate=scorer.threshold, scale=scorer.scale)


def _hearing(use: CheckUse, settings: Row, pipeline: Pipeline, source: Source, location: Location) -> Step | None:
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

    def bind(row: Row) -> Hearing:
        return Hearing(panel, brief, brief.exhibits(row) | shown(row).exhibits())

    # The mean of a lone pass-or-fail criterion is only its rate again.
    graded = sum(map(len, brief.scales.values())) > 2
    return Step("", bind, consults=True, panel=panel, scale=(0, 1) if graded else None)


def optional_panel(name: str | None, pipeline: Pipeline) -> Panel | None:
    """The one that is named, else the only one there is."""
    return panel_for(name, pipeline) if name or len(_seats(pipeline, embeds=False)) == 1 else None


def _seats(pipeline: Pipeline, *, embeds: bool) -> list[str]:
    return [name for name, spec in pipeline.judges.items() if spec.embeds == embeds] + (
        [] if embeds else [*pipeline.panels]
    )


def panel_for(name: str | None, pipeline: Pipeline, *, embeds: bool = False) -> Panel:
    known = _seats(pipeline, embeds=embeds)
    if not known:
        kind = "judge with `provider: embeddings`" if embeds else "judges"
        raise Invalid(f"the pipeline has no {kind}. Add one under `judges`.", "judge")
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
