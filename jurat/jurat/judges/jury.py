"""A panel's running record: the votes that it spared, and how its judges agree."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from msgspec import Struct

from jurat.inference.agreement import Confusion, cell, independent_votes
from jurat.results import Vote

FEWEST_RESULTS = 20  # that say anything of what a panel is worth


class Ballot(NamedTuple):
    dimension: str
    votes: tuple[tuple[str, str], ...]  # each judge, and its status
    spared: int | None


def ballot(dimension: str, votes: Sequence[Vote], spared: int | None) -> Ballot:
    return Ballot(dimension, tuple([(vote.judge, vote.status) for vote in votes]), spared)


class Jury(Struct):
    results: int = 0
    votes: int = 0
    spared: int = 0
    full: int = 0  # results on which all were to be asked. Only they say how judges agree.
    unanimous: int = 0
    pairs: dict[str, dict[str, list[int]]] = {}

    def add(self, cast: Ballot, times: int) -> None:
        self.results += times
        self.votes += times * len(cast.votes)
        self.spared += times * (cast.spared or 0)
        valid = sorted((judge, status == "PASS") for judge, status in cast.votes if status in ("PASS", "FAIL"))
        if cast.spared is None and len(valid) > 1:
            self.full += times
            self.unanimous += times * (len({passed for _, passed in valid}) == 1)
            for (one, said), (other, also) in combinations(valid, 2):
                self.pairs.setdefault(one, {}).setdefault(other, [0, 0, 0, 0])[cell(said, also)] += times

    def _each_pair(self) -> Iterator[tuple[str, str, Confusion]]:
        for one, others in self.pairs.items():
            yield from ((one, other, Confusion(*counts)) for other, counts in others.items() if any(counts))

    def worth(self) -> float | None:
        """How many independent votes it has."""
        pairs = list(self._each_pair())
        judges = {name for pair in pairs for name in pair[:2]}
        found = independent_votes(len(judges), (counts for _, _, counts in pairs))
        return None if found is None or self.full < FEWEST_RESULTS else round(found, 2)

    def summary(self, dimension: str) -> dict[str, Any]:
        pairs = [
            {
                "judges": [one, other],
                "n": counts.n,
                "agreement": rounded(counts.accuracy),
                "kappa": rounded(counts.kappa),
            }
            for one, other, counts in self._each_pair()
        ]
        return {
            "dimension": dimension,
            "seats": round((self.votes + self.spared) / self.results),
            "votes": self.votes,
            "votes_spared": self.spared,
            "full_panel_results": self.full,
            "unanimous": round(self.unanimous / self.full, 4) if self.full else None,
            "pairs": pairs,
            "independent_votes": self.worth(),
        }


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def count(juries: dict[str, Jury], ballots: Iterable[Ballot], sign: int = 1) -> dict[str, Jury]:
    for cast, times in Counter(ballots).items():
        juries.setdefault(cast.dimension, Jury()).add(cast, sign * times)
    return juries


def summaries(juries: Mapping[str, Jury]) -> list[dict[str, Any]]:
    return [jury.summary(name) for name, jury in juries.items() if jury.results]


def worth_by_mistakes(labelled: Iterable[tuple[Ballot, bool]]) -> float | None:
    """The same, from whether the judges go wrong together. Judges who are right agree too, and that is no fault."""
    jury = Jury()
    for cast, label in labelled:
        wrong = {"PASS": "FAIL", "FAIL": "PASS"} if label else {}
        jury.add(cast._replace(votes=tuple((judge, wrong.get(status, status)) for judge, status in cast.votes)), 1)
    return jury.worth()
