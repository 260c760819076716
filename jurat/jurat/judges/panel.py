"""Asking a panel's judges side by side, and reading its verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2s
from statistics import median
from typing import Any

from jurat.adapters.base import Ask
from jurat.calls.faults import Halted
from jurat.concurrency import side_by_side
from jurat.errors import clip
from jurat.jsonio import dumps
from jurat.judges.consulting import Consultation, Sitting
from jurat.judges.prompt import Brief
from jurat.judges.quotes import Quotable
from jurat.judges.vote import cast_vote
from jurat.results import Answer, Verdict, Vote, failed
from jurat.spec.pipeline import Panel
from jurat.spec.validation import Settings

MAX_DETAIL = 300


class Shown(Settings):
    """A judged check's `with`: what the judge sees besides the question and the answer."""

    reference: Any = None
    context: Any = None

    def exhibits(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("context", "reference") if name in self.model_fields_set}


@dataclass(slots=True)
class Hearing(Consultation):
    """One rubric, put to one panel, for one row. A lone judge is a panel of one."""

    panel: Panel
    brief: Brief
    exhibits: dict[str, Any]

    def asks(self, answer: Answer, background: dict[str, Any]) -> Iterator[tuple[str, Ask, int]]:
        ask = self._ask(Quotable(answer), background)
        return ((judge, ask, self.brief.rubric.samples) for judge in self.panel.judges)

    def _ask(self, answer: Quotable, background: dict[str, Any]) -> Ask:
        return Ask(self.brief.messages(background | self.exhibits | {"answer": answer.shown}), schema=self.brief.schema)

    async def hold(self, answer: Answer, sitting: Sitting) -> Verdict:
        """Ask the judges that have no good vote yet."""
        ask_judge, threshold, votes, on_paid = sitting.ask_judge, sitting.threshold, sitting.votes, sitting.on_paid
        quotable = Quotable(answer)
        ask = self._ask(quotable, sitting.background)
        failed_before = {vote.judge for vote in votes if vote.status == "ERROR" and vote.asked}
        votes[:] = [vote for vote in votes if vote.status != "ERROR"]
        halts: list[Halted] = []

        def usable(reply: Answer) -> bool:
            return cast_vote("", self.brief, [reply], quotable, threshold).status != "ERROR"

        async def hear(judge: str) -> None:
            asked = False

            async def sample(number: int) -> Answer:
                nonlocal asked
                try:
                    reply = await ask_judge(judge, ask, number, fresh=judge not in failed_before, usable=usable)
                except Halted as halt:
                    halts.append(halt)
                    asked |= halt.tried
                    return failed(str(halt))
                asked = True
                on_paid()
                return reply

            replies = await side_by_side([sample(number) for number in range(self.brief.rubric.samples)])
            votes.append(vote := cast_vote(judge, self.brief, replies, quotable, threshold))
            vote.asked = asked
            on_paid()

        sparing = self.panel.short_circuit and _draw(sitting.trial) >= self.panel.full_panel_rate
        while judges := self._next_to_ask(votes, sparing):
            await side_by_side([hear(judge) for judge in judges])
        votes.sort(key=lambda vote: self.panel.judges.index(vote.judge))
        verdict = majority(votes, len(self.panel.judges))
        verdict.detail += self.brief.tally(votes) if len(votes) > 1 else ""
        verdict.spared = len(self.panel.judges) - len(votes) if sparing else None
        verdict.pending = bool(halts) and verdict.status == "ERROR"
        return verdict

    def _next_to_ask(self, votes: list[Vote], sparing: bool) -> list[str]:
        heard = [vote.judge for vote in votes]
        unheard = [judge for judge in self.panel.judges if judge not in heard]
        if not sparing:
            return unheard
        lead = max(sum(vote.status == side for vote in votes) for side in ("PASS", "FAIL"))
        return unheard[: max(0, len(self.panel.judges) // 2 + 1 - lead)]


def _draw(trial: tuple[object, ...]) -> float:
    """A number from 0 to 1 that has nothing to do with the answer, and is the same after a resume."""
    return int.from_bytes(blake2s(dumps(trial), digest_size=4).digest()) / 2**32


def majority(votes: list[Vote], seats: int) -> Verdict:
    """The side that more than half of all seats took, whichever of the others failed."""
    passes = [vote for vote in votes if vote.status == "PASS"]
    fails = [vote for vote in votes if vote.status == "FAIL"]
    errors = [vote for vote in votes if vote.status == "ERROR"]
    side = max(passes, fails, key=len)
    if len(side) * 2 > seats:
        count = f"{len(side)} of {seats} judges: " if seats > 1 else ""
        scores = [vote.score for vote in votes if vote.score is not None]
        score = round(median(scores), 3) if scores else None
        return Verdict(side[0].status, clip(count + side[0].detail, MAX_DETAIL), score=score, votes=votes)
    split = f"no majority: {len(passes)} passed and {len(fails)} failed it"
    if not errors:
        return Verdict("ABSTAIN", split, votes=votes)
    cause = f'judge "{errors[0].judge}": {errors[0].detail}'
    return Verdict("ERROR", f"{split}; {cause}" if side else cause, votes=votes)
