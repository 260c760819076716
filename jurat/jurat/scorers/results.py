"""A dimension's rows, and the figures that follow from them."""

from collections import Counter
from dataclasses import dataclass, field
from math import isfinite
from operator import attrgetter
from typing import Any

from msgspec import Struct, to_builtins

from jurat.inference.clusters import Spread
from jurat.jsonio import as_text
from jurat.results import Vote, unit
from jurat.scorecard import MARKS, Dimension, meets, rate_ci, scored
from jurat.stats import Scale, moments

_status = attrgetter("status")


class RowResult(Struct, gc=False, omit_defaults=True):
    """One row's verdict. An empty `status` follows `passed`; ERROR and ABSTAIN are never passes."""

    row_id: str
    passed: bool
    detail: str = ""
    raw_score: float | None = None
    status: Any = ""
    case_id: str = ""
    trace_id: str = ""
    votes: list[Vote] | None = None
    tags: list[str] | None = None
    input: Any = None
    output: str | None = None
    private: bool = False  # the output holds something that a report must not repeat
    cluster: str | None = None

    def __post_init__(self) -> None:
        passed, status = self.passed, self.status
        if passed is not True and passed is not False:
            if (isinstance(passed, str) and passed) or passed != passed:
                raise TypeError(f"`passed` must be True or False, not {passed!r}")
            self.passed = passed = bool(passed)
        follows = "PASS" if passed else "FAIL"
        if status in ("ERROR", "ABSTAIN"):
            self.passed = False
        elif status and status != follows:
            raise ValueError(f"with passed={passed}, `status` must be {follows}, ERROR or ABSTAIN, not {status!r}")
        else:
            self.status = follows

    def __repr__(self) -> str:
        return f"RowResult({self.row_id!r}, {self.status}, {self.detail!r})"

    @property
    def unit(self) -> str:
        return unit("", self.case_id or self.row_id, self.cluster)

    def checked(self) -> "RowResult":
        """A copy that is safe to store, of a result that a user's scorer made and may have changed."""
        score = None if self.raw_score is None else float(self.raw_score)
        score = score if score is not None and isfinite(score) and abs(score) < 1e100 else None
        status = self.status if self.status in ("ERROR", "ABSTAIN") else ""
        names = (str(self.case_id or ""), str(self.trace_id or ""))
        return RowResult(str(self.row_id), self.passed, as_text(str(self.detail)), score, status, *names)

    def to_dict(self) -> dict[str, Any]:
        found = {"id": self.row_id, "passed": self.passed, "detail": self.detail, "status": self.status}
        found["case_id"], found["trace_id"] = self.case_id or self.row_id, self.trace_id
        if self.raw_score is not None:
            found["raw_score"] = self.raw_score
        if self.votes:
            found["votes"] = to_builtins(self.votes)
        return found


@dataclass
class DimensionResult:
    name: str
    mode: str
    threshold: float
    rows: list[RowResult] = field(default_factory=list, repr=False)
    skipped: bool = False
    skip_reason: str = ""
    notes: str = ""
    scale: Scale | None = field(default=(None, None), repr=False)
    advisory: bool = field(default=False, repr=False)  # it can fail a release, but not pass one

    @classmethod
    def of(cls, dimension: Dimension) -> "DimensionResult":
        skipped, advisory = bool(dimension.skip_reason), dimension.role == "advisory"
        terms = (dimension.name, dimension.mode, dimension.threshold)
        return cls(*terms, [], skipped, dimension.skip_reason, dimension.notes, dimension.scale, advisory)

    @property
    def counts(self) -> Counter[str]:
        """Rows by status."""
        return Counter(map(_status, self.rows))

    @property
    def n(self) -> int:
        counts = self.counts
        return counts["PASS"] + counts["FAIL"]

    @property
    def passes(self) -> int:
        return self.counts["PASS"]

    @property
    def score(self) -> float:
        """The share of scored rows that passed. With none it is 0, and `passed` is None."""
        return self.passes / (self.n or 1)

    @property
    def ci(self) -> tuple[float, float]:
        passes, size, spread = self.passes, self.n, self._spreads()[0]
        return rate_ci(passes, size, spread.effective_size(size, passes, passes, 1) if spread and size else size)

    def _spreads(self) -> tuple[Spread, Spread] | tuple[None, None]:
        """Of its rate and of its mean, if some rows are repeats or name a cluster."""
        if not any(row.cluster or (row.case_id and row.case_id != row.row_id) for row in self.rows):
            return None, None
        rows = [row for row in self.rows if row.status in ("PASS", "FAIL")]
        scores = ((row.unit, moments(row.raw_score)[1]) for row in rows if row.raw_score is not None)
        return Spread.of((row.unit, row.passed) for row in rows), Spread.of(scores)

    @property
    def passed(self) -> bool | None:
        counts = self.counts
        return None if self.skipped else meets(counts["PASS"], counts["FAIL"], len(self.rows), self.threshold)

    def summary(self) -> dict[str, Any]:
        """Its figures as a run's summary gives them, with the mean of `raw_score` where there is one."""
        sums = [0, 0, 0]
        for row in self.rows if self.scale else ():
            if row.raw_score is not None and row.status in ("PASS", "FAIL"):
                count, units, square = moments(row.raw_score)
                sums = [sums[0] + count, sums[1] + units, sums[2] + square]
        terms = Dimension(self.name, self.mode, self.threshold, True, len(self.rows), scale=self.scale)
        terms.notes, terms.skip_reason = self.notes, (self.skip_reason or "It was skipped.") if self.skipped else ""
        terms.role = "advisory" if self.advisory else ""
        terms.repeated = any(row.case_id and row.case_id != row.row_id for row in self.rows)
        of_rate, of_mean = self._spreads()
        terms.clustered = of_rate is not None
        return scored(terms, {MARKS[status]: count for status, count in self.counts.items()}, sums, of_rate, of_mean)

    def to_dict(self) -> dict[str, Any]:
        return self.summary() | {"rows": [row.to_dict() for row in self.rows]}
