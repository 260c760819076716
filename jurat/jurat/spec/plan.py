"""A validated pipeline, ready to run: its targets, its cases and their dimensions."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain

from jurat.adapters import Target
from jurat.adapters.mock import Mock
from jurat.adapters.recorded import Recorded
from jurat.errors import InputError, PipelineError, suggest
from jurat.fields import Template
from jurat.results import Trial, worst
from jurat.scorecard import ANSWER_MARKS, CASES, MARKS, NO_MARK, Dimension, Purpose
from jurat.scorers import SCORERS
from jurat.scorers.custom import CONTROLS
from jurat.spec import REQUIREMENTS, is_requirements_path
from jurat.spec.by_row import Census, RowChecks
from jurat.spec.cases import Case, Contestant, SuitePlan
from jurat.spec.pipeline import CheckUse, Pipeline, Suite
from jurat.spec.rehearsal import Rehearsal
from jurat.spec.source import Source
from jurat.spec.steps import Step, compile_step
from jurat.spec.tracing import Tracing
from jurat.spec.validation import Invalid
from jurat.spec.yamlfile import Location

OPTIONAL_CASES = "optional_cases"


def target_label(name: str) -> str:
    return f'target "{name}"'


def judge_label(name: str) -> str:
    return f'judge "{name}"'


class Plan:
    def __init__(self, source: Source, globs: Sequence[str] = ()) -> None:
        """Validate everything that needs no dataset. `globs` keeps only the targets that match one."""
        self.source = source
        self.globs = list(globs)
        with source.at((), Pipeline):
            self.pipeline = Pipeline.model_validate(source.document.value)
        source.problems.raise_any()
        self._read_targets_files()
        self._first_step: dict[str, Step] = {}
        self._judged: set[str] = set()
        self.tracing = Tracing([])
        self.suites = [self._suite(suite, ("suites", i)) for i, suite in enumerate(self.pipeline.suites)]
        source.problems.raise_any()
        self.targets = _select(list(self._contestants()), globs)
        self.learn([Census() for _ in self.suites])
        self._check_thresholds()
        self._check_inline_cases()
        source.problems.raise_any()

    @property
    def datasets(self) -> dict[str, str]:
        """Each dataset's path, and the field that holds its ids."""
        return {each.dataset: each.columns.id for each in reversed(self.pipeline.suites) if each.dataset}

    def requirements(self) -> str | None:
        """The text that it holds or names, else that of the usual file beside it. A file joins its files."""
        named = self.pipeline.requirements or REQUIREMENTS
        if not is_requirements_path(named):
            return named
        with suppress(ValueError):
            return self.source.text(named)
        return None

    @property
    def all_steps(self) -> Iterator[Step]:
        inline = (case.steps for suite in self.suites for case in suite.inline)
        return chain(*(suite.steps for suite in self.suites), *inline)

    @property
    def has_generated_checks(self) -> bool:
        return any(step.jailed for step in self.all_steps)

    @cached_property
    def endpoints(self) -> dict[str, Target]:
        """What the run would call, by label."""
        panels = [
            *(step.panel for step in self.all_steps),
            *(suite.by_row.bench.panel for suite in self.suites if suite.by_row),
        ]
        seated = [name for panel in panels if panel for name in panel.judges]
        judges = {judge_label(name): self.pipeline.judges[name] for name in seated}
        return {target_label(target.base): target.spec for target in self.targets} | judges

    @property
    def self_test(self) -> bool:
        return any(isinstance(spec, Mock) for spec in self.endpoints.values())

    @property
    def purpose(self) -> Purpose:
        asked = {suite.by_row.policy.purpose for suite in self.suites if suite.by_row}
        return "self_test" if self.self_test or "self_test" in asked else "scan" if "scan" in asked else "release"

    def learn(self, censuses: Sequence[Census]) -> None:
        """Take in what each suite's rows hold, which adds the dimensions that they name."""
        self._censuses = censuses
        self._from_rows: dict[str, Dimension] = {}
        for suite, census in zip(self.suites, censuses, strict=True):
            for found in suite.by_row.dimensions(census) if suite.by_row else ():
                other, step = self._from_rows.get(found.name), self._first_step.get(found.name)
                if step and (found.role in ("control", "advisory") or not step.required):
                    raise PipelineError(
                        f'"{found.name}" names both a check and the rows\' own dimension. Rename the check.'
                    )
                if other is None or (
                    found.role != "absent" and (other.role == "absent" or other.skip_reason or found.role)
                ):
                    self._from_rows[found.name] = found
        names = [*self._from_rows, *self._first_step, *([CASES] if self.pipeline.pass_policy else [])]
        self._positions = {name: index for index, name in enumerate(dict.fromkeys(names))}

    @property
    def rows_are_related(self) -> bool:
        """Whether some cases name a cluster, or are repeats of another."""
        named = any(case.cluster for suite in self.suites for case in suite.inline)
        return named or any(census.clustered or census.repeated for census in self._censuses)

    @property
    def is_clustered(self) -> bool:
        return self.rows_are_related or any(suite.spec.repeats > 1 for suite in self.suites)

    @property
    def dimension_count(self) -> int:
        return len(self._positions)

    @property
    def beside_the_case(self) -> set[str]:
        """The fields of a row that hold an answer, or only say which row it is."""
        whole = self.pipeline
        fields = [each.field for each in (whole.target, *whole.targets.values()) if isinstance(each, Recorded)]
        fields += [getattr(each.columns, key) for each in whole.suites for key in ("id", "case_id", "cluster", "tags")]
        return {name for field in fields for name in (field, field.partition(".")[0])}

    def steps_named(self, name: str) -> list[Step]:
        return [step for step in self.all_steps if step.name == name]

    def places_of(self, case: Case) -> set[int]:
        """Of the dimensions that a case falls under."""
        in_policy = self._in_policy(case.suite, any(step.required for step in case.steps) and not case.is_control)
        return {self._positions[name] for name in (*(step.name for step in case.steps), *[CASES] * in_policy)}

    def dimensions(self, picked: Sequence[Sequence[int]]) -> list[Dimension]:
        """The dimensions, given the places of the cases that are run in each suite."""
        dimensions = {name: self._dimension(name) for name in self._positions}
        for each in dimensions.values():
            each.clustered = self.is_clustered
        for suite, places, census in zip(self.suites, picked, self._censuses, strict=True):
            inline = [suite.inline[place] for place in places[: bisect_left(places, len(suite.inline))]]
            shared = [(step.name, step.required) for step in suite.steps]
            groups = [
                ([(name, True), *(shared if name != CONTROLS else ())], rows) for name, rows in census.rows.items()
            ]
            groups = groups or [(shared, len(places) - len(inline))]
            groups += [([(step.name, step.required) for step in case.steps], 1) for case in inline]
            for checks, cases in groups:
                in_policy = self._in_policy(suite.spec, any(must and name != CONTROLS for name, must in checks))
                for name in {name for name, _ in checks} | ({CASES} if in_policy else set()):
                    dimensions[name].planned += cases * suite.spec.repeats
                    dimensions[name].repeated |= suite.spec.repeats > 1 or name in census.repeated
        return [*dimensions.values(), *self.tracing.dimensions(self.suites, picked)]

    def grade(self, case: Case, trial: Trial) -> str:
        """Set the trial's status, and give its marks: the answer's, then each dimension's."""
        by_name = trial.by_dimension()
        required = {check.standing for step, check in zip(case.steps, trial.checks, strict=True) if step.required}
        overall = worst(required or by_name.values())
        trial.status = "PENDING" if any(check.pending for check in trial.checks) else overall
        if self._in_policy(case.suite, bool(required) and not case.is_control):
            by_name[CASES] = overall
        marks = [MARKS[by_name[name]] if name in by_name else NO_MARK for name in self._positions]
        marks += self.tracing.marks(case, trial) if self.tracing.traced else ()
        return ANSWER_MARKS.get(trial.answer.outcome if trial.answer else "", NO_MARK) + "".join(marks)

    def _read_targets_files(self) -> None:
        named = {("targets", name): spec for name, spec in self.pipeline.targets.items()}
        for location, spec in ({("target",): self.pipeline.target} if self.pipeline.target else named).items():
            with self.source.at(location):
                spec.read_files(self.source)

    def _suite(self, suite: Suite, location: Location) -> SuitePlan:
        steps, prompt, inline = self._steps(suite.checks, location), template(suite.prompt), []
        for index, case in enumerate(suite.cases):
            place = (*location, "cases", index)
            own = [step for step in steps if step.use and step.use.is_for(case.id)]
            own += self._steps(case.checks, place, claim=case.required)
            if not case.required:
                own = [replace(step, name=OPTIONAL_CASES, required=False, scale=None, rate=1) for step in own]
                with self.source.at(place):
                    for step in own:
                        self._claim_name(step)
            inline.append(Case.inline(suite, case, own, prompt))
        by_row = None
        with self.source.at((*location, "by_row")):
            by_row = RowChecks(suite.by_row, self.pipeline) if suite.by_row else None
        return SuitePlan(suite, steps, prompt, inline, by_row)

    def _steps(self, uses: list[CheckUse], owner: Location, *, claim: bool = True) -> list[Step]:
        steps = []
        for index, use in enumerate(uses):
            location = (*owner, "checks", index)
            if step := compile_step(use, self.pipeline, self.source, location):
                steps.append(step)
            if step and claim:
                with self.source.at(location):
                    self._claim_name(step)
        return steps

    def _claim_name(self, step: Step) -> None:
        if step.name == CASES and self.pipeline.pass_policy:
            raise Invalid(f'`pass_policy` makes a dimension called "{CASES}". Rename this check.')
        if self._first_step.setdefault(step.name, step).required != step.required:
            raise Invalid(f'"{step.name}" names both a required and an optional check. Rename one.')
        if step.panel and not self.pipeline.judges[step.panel.judges[0]].embeds:
            self._judged.add(step.name)

    def _contestants(self) -> Iterator[Contestant]:
        lone = self.pipeline.target
        targets = {lone.model or lone.adapter: lone} if lone else self.pipeline.targets
        prompts = {label: template(prompt) for label, prompt in self.pipeline.prompts.items()}
        for name, target in targets.items():
            for label, prompt in prompts.items():
                yield Contestant(f"{name}/{label}", name, target, prompt)
            if not self.pipeline.prompts:
                yield Contestant(name, name, target, None)

    def _dimension(self, name: str) -> Dimension:
        policy, thresholds = self.pipeline.pass_policy, self.pipeline.thresholds
        if policy and name == CASES:
            rate = policy.value if policy.type == "threshold" else 1.0
            mode = "llm-judge" if self._judged else "deterministic"
            return Dimension(name, mode, thresholds.get(name, rate), required=True)
        if step := self._first_step.get(name):
            mode = "llm-judge" if name in self._judged else "deterministic"
            found = Dimension(name, mode, thresholds.get(name, step.rate), step.required, scale=step.scale)
        else:
            found = copy(self._from_rows[name])
        # A policy replaces the default gates, and leaves those that `thresholds` sets.
        found.required &= policy is None or name in thresholds or bool(found.role)
        return found

    def _in_policy(self, suite: Suite, any_required: bool) -> bool:
        policy = self.pipeline.pass_policy
        if policy is None or not any_required:
            return False
        return policy.type != "must_pass_tags" or suite.requirement_ref in policy.tags

    def _check_thresholds(self) -> None:
        known = [*self._positions, *(SCORERS if any(suite.by_row for suite in self.suites) else ())]
        for name in self.pipeline.thresholds:
            with self.source.at(("thresholds", name)):
                if name not in known:
                    raise Invalid(f'no check is called "{name}". {suggest(name, known)}')

    def _check_inline_cases(self) -> None:
        for index, suite in enumerate(self.suites):
            rehearsal = Rehearsal(self.targets)
            for position, case in enumerate(suite.inline):
                with self.source.at(("suites", index, "cases", position)):
                    rehearsal.try_out(case)
            for complaint in rehearsal.complaints():
                self.source.problems.add(f"{self.source.document.where(('suites', index))}: {complaint}")


def template(source: object) -> Template | None:
    return None if source is None else Template(source, typed=isinstance(source, str))


def matching(names: Sequence[str], globs: Sequence[str]) -> list[str]:
    """The names that match a glob, or all of them without one."""
    for glob in globs:
        if not any(_matches(name, glob) for name in names):
            raise InputError(f'No target matches "{glob}". {suggest(glob, names)}')
    return [name for name in names if not globs or any(_matches(name, glob) for glob in globs)]


def _matches(name: str, glob: str) -> bool:
    return name == glob or fnmatchcase(name, glob)


def _select(targets: list[Contestant], globs: Sequence[str]) -> list[Contestant]:
    names = [target.name for target in targets]
    if len(set(names)) < len(names):
        raise InputError('Two targets get the same name once crossed with the prompts. Take "/" out of one.')
    kept = set(matching(list(dict.fromkeys([*names, *(target.base for target in targets)])), globs))
    return [target for target in targets if target.name in kept or target.base in kept]
