"""Trying every case against the targets and checks, so that a fault is found before any call is paid for."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice

from jurat.adapters.base import Ask, Request
from jurat.adapters.recorded import reads_rows_as_written
from jurat.datasets import Line
from jurat.datasets.ids import SeenIds
from jurat.errors import DatasetError, Problems
from jurat.scorers.policy import suite_sum
from jurat.spec.by_row import Census
from jurat.spec.cases import Case, Contestant, SuitePlan


class Rehearsal:
    def __init__(self, targets: Sequence[Contestant]) -> None:
        self._targets = targets
        self._prompts = {target.prompt for target in targets}
        self._first: dict[str, tuple[Request, object]] = {}
        self._blind: set[str] = set()
        self._varied: set[str] = set()

    def try_out(self, case: Case) -> None:
        """Raise ValueError if the case lacks what a target or a check needs."""
        asks = {prompt: case.ask(prompt) for prompt in self._prompts}
        for target in self._targets:
            if case.answer and reads_rows_as_written(target.spec):
                continue
            if request := target.spec.check(ask := _opening(case, target) if case.script else asks[target.prompt]):
                first_request, first_input = self._first.setdefault(target.name, (request, ask.input))
                if request != first_request:
                    self._varied.add(target.name)
                elif ask.input != first_input:
                    self._blind.add(target.name)
        for step in case.steps:
            step.bind(case.row)

    def complaints(self) -> Iterator[str]:
        """Targets that would get one and the same request for cases that differ."""
        for target in sorted(self._blind - self._varied):
            yield f'every case would send "{target}" the same request. Put {{{{ input }}}} or a field of the row in it.'


def _opening(case: Case, target: Contestant) -> Ask:
    """A conversation's first request, once it is seen that the second would differ from it."""
    first, *later = islice(case.asks(target), 2)
    request = later and later[0].row["input"] != first.row["input"] and target.spec.check(first)
    if request and request == target.spec.check(later[0]):
        raise ValueError(f'every turn would send "{target.name}" the same request. Put {{{{ messages }}}} in it.')
    return first


def check_rows(targets: Sequence[Contestant], suite: SuitePlan, rows: Iterable[Line], *, unique: bool) -> Census:
    """Refuse a dataset that lacks what the suite needs. `unique` says that its ids are known to differ."""
    problems, rehearsal, census = Problems(DatasetError), Rehearsal(targets), Census()
    inline = {case.id for case in suite.inline}
    with closing(SeenIds()) as seen:
        for row in rows:
            try:
                case = suite.case(row.fields, row.number)
                if case.id in inline:
                    raise ValueError(f'duplicate id "{case.id}": an inline case has it too. Rename one.')
                if not unique:
                    seen.add(case.id, row.line)
                rehearsal.try_out(case)
                count(census, case)
            except ValueError as error:
                problems.add(f"{suite.spec.dataset}, line {row.line}: {error}")
    for complaint in rehearsal.complaints():
        problems.add(f"{suite.spec.dataset}: {complaint}")
    problems.raise_any()
    return census


def count(census: Census, case: Case) -> None:
    census.clustered |= case.cluster is not None
    if case.group:
        census.repeated.update(step.name for step in case.steps)
    if examined := case.examined:
        name = case.steps[0].name
        census.rows[name] = census.rows.get(name, 0) + 1
        if examined.has_question:
            census.questions[name] = census.questions.get(name, 0) + 1
        census.suite_sum += suite_sum([examined.fields])
