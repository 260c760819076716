"""The order of a target's trials: suite by suite, inline cases before rows, repeats together."""

from collections.abc import Callable, Iterator, Mapping

from jurat.spec.cases import Case
from jurat.spec.plan import Plan, SuitePlan
from jurat.spec.steps import Row

# Gives the rows of the dataset at a path, by their numbers.
Fetch = Callable[[str, range], Mapping[int, Row]]


class Order:
    """Numbers each target's trials from 0. Stored trials depend on it, so it may never change."""

    def __init__(self, plan: Plan, sizes: Mapping[str, int]) -> None:
        self._spans: list[tuple[SuitePlan, range]] = []
        self.total = 0
        for suite in plan.suites:
            cases = len(suite.inline) + (sizes[suite.spec.dataset] if suite.spec.dataset else 0)
            self._spans.append((suite, range(self.total, self.total + cases * suite.spec.repeats)))
            self.total += cases * suite.spec.repeats

    def trials(self, wanted: range, fetch: Fetch) -> Iterator[tuple[int, Case, int]]:
        """Each wanted trial's number, its case, and which repeat it is, from 1."""
        for suite, span in self._spans:
            if shared := range(max(span.start, wanted.start), min(span.stop, wanted.stop)):
                repeats = suite.spec.repeats
                first, last = ((number - span.start) // repeats for number in (shared[0], shared[-1]))
                cases = _cases(suite, first, last + 1, fetch)
                for number in shared:
                    index, repeat = divmod(number - span.start, repeats)
                    yield number, cases[index - first], repeat + 1


def _cases(suite: SuitePlan, start: int, stop: int, fetch: Fetch) -> list[Case]:
    inline = len(suite.inline)
    numbers = range(max(start - inline, 0) + 1, stop - inline + 1)
    rows = fetch(suite.spec.dataset, numbers) if numbers and suite.spec.dataset else {}
    return suite.inline[start:stop] + [suite.case(rows[number], number) for number in numbers]
