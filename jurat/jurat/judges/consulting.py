"""A check that needs a model's help, bound to one row."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from jurat.results import Answer, Verdict, Vote

if TYPE_CHECKING:
    from jurat.adapters.base import Ask


class AskJudge(Protocol):
    def __call__(
        self, judge: str, ask: "Ask", sample: int, *, fresh: bool, usable: Callable[[Answer], bool]
    ) -> Awaitable[Answer]: ...


@dataclass(slots=True)
class Sitting:
    """What the engine gives a consultation."""

    ask_judge: AskJudge
    background: dict[str, Any]  # the question and its context
    threshold: float | None
    votes: list[Vote]  # those that are paid for already; new ones are added as they arrive
    on_paid: Callable[[], None]
    trial: tuple[object, ...] = ()  # what tells it from the run's others


class Consultation(ABC):
    __slots__ = ()

    @abstractmethod
    async def hold(self, answer: Answer, sitting: Sitting) -> Verdict: ...

    def asks(self, answer: Answer, background: dict[str, Any]) -> Iterator[tuple[str, "Ask", int]]:
        """For estimates: which judge it would ask what, and how often."""
        return iter(())
