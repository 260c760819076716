"""A suite in which each row names the dimension that it is judged on."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from jurat.adapters.recorded import reads_rows_as_written
from jurat.errors import PipelineError
from jurat.judges.consulting import Consultation
from jurat.registry import advice, load_plugins
from jurat.scorecard import Dimension
from jurat.scorers import SCORERS, in_report_order
from jurat.scorers.custom import CONTROLS
from jurat.scorers.examining import GUARDS, Examined, examine
from jurat.scorers.policy import Policy
from jurat.spec.pipeline import ByRow, Pipeline
from jurat.spec.scoring import Bench, Ruling
from jurat.spec.steps import Step, optional_panel
from jurat.spec.validation import Invalid


class Census(Struct):
    """What a suite's rows hold, by dimension. It is taken once, since it decides what a run's dimensions are."""

    rows: dict[str, int] = {}
    questions: dict[str, int] = {}  # rows that need a judge
    repeated: set[str] = set()
    suite_sum: int = 0
    clustered: bool = False


class RowChecks:
    def __init__(self, settings: ByRow, pipeline: Pipeline) -> None:
        load_plugins()
        for index, name in enumerate(settings.required):
            if name not in SCORERS:
                raise Invalid(f'there is no dimension "{name}". {advice(name, list(SCORERS))}', "required", index)
        self.policy = policy = Policy(pipeline.budgets, pipeline.thresholds, settings.options, settings.purpose)
        policy.required, policy.validate, policy.strict = settings.required, settings.validated, settings.strict
        self.bench = Bench(policy, optional_panel(settings.judge, pipeline), pipeline)
        targets = [pipeline.target, *pipeline.targets.values()]
        self.recorded = any(map(reads_rows_as_written, targets))

    def examine(self, row: dict[str, Any]) -> Examined:
        """Raises ValueError if the policy refuses the row."""
        examined = examine(row, self.policy, recorded=self.recorded)
        if examined.is_refused(self.policy):
            raise ValueError(examined.obstacle)
        return examined

    def step(self, examined: Examined, case: str) -> Step:
        assert examined.scorer
        control = self.recorded and examined.is_control
        bound = Ruling(examined, self.policy, control=True) if control else self.bench.bind(examined, case)
        consults = isinstance(bound, Consultation)
        name = examined.scorer.name
        return Step(CONTROLS if control else name, lambda _: bound, not consults, consults, guards=name in GUARDS)

    def dimensions(self, census: Census) -> Iterator[Dimension]:
        for name in in_report_order({*census.rows, *self.policy.required} - {CONTROLS}):
            if name not in SCORERS:
                raise PipelineError(f'There is no dimension "{name}". {advice(name, list(SCORERS))}')
            rows, questions = census.rows.get(name, 0), census.questions.get(name, 0)
            found = SCORERS[name].dimension(self.policy, self.bench.model, rows, questions)
            found.role = found.role if name in census.rows else "absent"
            yield found
        if CONTROLS in census.rows:
            yield Dimension(CONTROLS, "deterministic", 1, required=True, role="control")
