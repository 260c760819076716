"""One target's running totals of spend, tokens, latency and scores. Like a tally, a trial can be taken out again."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import ceil, log
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import astuple

from jurat.errors import clip
from jurat.inference.clusters import Spread
from jurat.judges import jury
from jurat.results import NOT_YET, Spend, Trial, unit
from jurat.stats import moments

_STEP = 1.02  # latencies are counted in bands this wide, so a percentile is within 1%
_PERCENTILES = (50, 90, 95, 99)
_MOST_MODELS = _MOST_CAUSES = 20
# What sets one error apart from others with its cause: quoted text, which may be an answer's, ids and tries.
_PARTICULARS = re.compile(r"""((?:judge|target) "[^"]*")|".*|(?<=gave up after )\d+|\b(?=\w*\d)\w{6,}""", re.DOTALL)
_NOTHING = astuple(Spend())


class Reading(NamedTuple):
    target: tuple[int, ...]
    judges: tuple[int, ...]
    latency: int | None
    first_token: int | None
    model: str | None
    unit: str
    scores: tuple[tuple[str, float], ...] = ()
    ballots: tuple[jury.Ballot, ...] = ()
    cause: str | None = None  # of its first error
    tags: list[str] | None = None
    overridden: bool = False


def reading(trial: Trial) -> Reading:
    target, judges = (astuple(spend) if spend else _NOTHING for spend in (trial.target_spend, trial.judge_spend))
    cluster = unit(trial.suite, trial.case_id or trial.case, trial.cluster)
    if (answer := trial.answer) is None:
        return Reading(target, judges, None, None, None, cluster)
    bands = _band(answer.latency_ms), _band(answer.first_token_ms)
    polled = [each for each in trial.checks if each.votes and len(each.votes) > 1 and not each.pending]
    ballots = tuple([jury.ballot(each.name, each.votes or (), each.spared) for each in polled]) if polled else ()
    cause, overridden = None, False
    for check in trial.checks:
        overridden |= check.override is not None
        if check.status == "ERROR" and cause is None and check.detail != NOT_YET:
            cause = clip(_PARTICULARS.sub(lambda found: found[1] or "...", check.detail[:500]), 160)
    return Reading(
        target, judges, *bands, answer.model, cluster, _scores(trial), ballots, cause, trial.tags, overridden
    )


def _scores(trial: Trial) -> tuple[tuple[str, float], ...]:
    """One for each dimension: checks that share a name count once, at their mean."""
    found: dict[str, list[float]] = {}
    for check in trial.checks:
        if check.score is not None and check.status in ("PASS", "FAIL"):
            found.setdefault(check.name, []).append(check.score)
    return tuple([(name, sum(scores) / len(scores)) for name, scores in found.items()])


def _band(milliseconds: float | None) -> int | None:
    return None if milliseconds is None else round(log(max(milliseconds, 0.01), _STEP))


class Meter(Struct):
    target: Spend = field(default_factory=Spend)
    judges: Spend = field(default_factory=Spend)
    latency: dict[int, int] = field(default_factory=dict)
    first_token: dict[int, int] = field(default_factory=dict)
    models: dict[str, int] = field(default_factory=dict)
    causes: dict[str, int] = field(default_factory=dict)
    scores: dict[str, list[int]] = field(default_factory=dict)  # each dimension's `moments`, added up
    # These two are None in a run that does not keep them.
    panels: dict[str, jury.Jury] | None = None
    spreads: dict[str, Spread] | None = None  # under `scorecard.rate_key` and `scorecard.mean_key`

    def add(self, readings: Sequence[Reading], sign: int) -> None:
        if not readings:
            return
        target, judges, latency, first_token, models, _, scores, ballots, causes, _, _ = zip(*readings, strict=True)
        self.target, self.judges = _sum(self.target, target, sign), _sum(self.judges, judges, sign)
        self.latency, self.first_token = (
            _count(self.latency, latency, sign),
            _count(self.first_token, first_token, sign),
        )
        self.models = dict(Counter(_count(self.models, models, sign)).most_common(_MOST_MODELS))
        self.causes = dict(Counter(_count(self.causes, causes, sign)).most_common(_MOST_CAUSES))
        if self.panels is not None:
            jury.count(self.panels, chain.from_iterable(ballots), sign)
        for (name, score), times in Counter(chain.from_iterable(scores)).items():
            sums = zip(self.scores.get(name, (0, 0, 0)), moments(score), strict=True)
            self.scores[name] = [before + sign * times * part for before, part in sums]

    def summary(self) -> dict[str, Any]:
        return {
            "latency_ms": _percentiles(self.latency),
            "first_token_ms": _percentiles(self.first_token),
            "models": list(self.models),
            "errors": self.causes,
            "panels": jury.summaries(self.panels or {}),
            "cost_usd": total_usd([self.target, self.judges]),
            "spend": {"target": self.target.summary(), "judges": self.judges.summary()},
        }


def total_usd(spends: Sequence[Spend | None]) -> float | None:
    """Null if any call had no price."""
    known = [spend for spend in spends if spend]
    return None if any(spend.unpriced_calls for spend in known) else sum(spend.nano_usd for spend in known) / 1e9


def _sum(total: Spend, spends: Sequence[tuple[int, ...]], sign: int) -> Spend:
    columns = zip(astuple(total), zip(*spends, strict=True), strict=True)
    return Spend(*(before + sign * sum(column) for before, column in columns))


def _count(counts: dict[Any, int], values: Sequence[Any], sign: int) -> dict[Any, int]:
    found = Counter(value for value in values if value is not None)
    return dict(Counter(counts) + found if sign > 0 else Counter(counts) - found)


def _percentiles(bands: dict[int, int]) -> dict[str, float] | None:
    total, seen, found = sum(bands.values()), 0, dict[str, float]()
    for band, count in sorted(bands.items()):
        seen += count
        for percent in _PERCENTILES:
            if seen >= ceil(total * percent / 100):
                found.setdefault(f"p{percent}", round(_STEP**band, 1))
    return found or None
