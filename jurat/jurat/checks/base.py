"""What a check is: its settings, and one method."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import regex

from jurat.errors import RegistryError
from jurat.jsonio import as_text
from jurat.judges.consulting import Consultation
from jurat.registry import Registry
from jurat.results import Answer, Verdict
from jurat.scorers import SCORERS
from jurat.spec.validation import Rate, Settings
from jurat.stats import Scale

if TYPE_CHECKING:
    from jurat.spec.pipeline import Panel

CHECKS: Registry[type["Check"]] = Registry("check")


class Check(Settings):
    """Subclass it with `kind="name"` to register a check that pipelines can name in `uses`.

    Its docstring says when it passes, and `misses` what it cannot detect.
    """

    quick: ClassVar[bool] = False
    misses: ClassVar[str] = ""
    scale: ClassVar[Scale] = (None, None)  # of its verdicts' scores
    needs: ClassVar[Literal["", "judge", "embedder"]] = ""  # if set, it has `consult` in place of `judge`

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind in SCORERS:
            raise RegistryError(f'There is already a dimension called "{kind}". Choose another name.')
        if kind:
            CHECKS.add(kind, cls, cls.__module__)
        # A plugin's check may block, so it stays off the event loop unless it says otherwise.
        cls.quick = vars(cls).get("quick", cls.__module__.startswith("jurat."))

    def judge(self, answer: Answer) -> Verdict:
        """Give a verdict and its reason. An exception becomes an ERROR for this check alone."""
        raise NotImplementedError

    def consult(self, panel: "Panel") -> Consultation:
        raise NotImplementedError

    @classmethod
    def read_files(cls, settings: dict[str, Any], read: Callable[[str], Any]) -> dict[str, Any]:
        """Take the settings that name files out of `settings`, and give those that replace them."""
        return {}

    @classmethod
    def takes_null(cls, setting: str, settings: dict[str, Any]) -> bool:
        """Whether a row may give null for a setting. Mostly that is an empty cell, and would switch a bound off."""
        return False

    @classmethod
    def embedding(cls, setting: str) -> Callable[[Any], str]:
        """How a row's value is written into a setting's text. Inside a pattern it stays literal."""
        return (lambda value: regex.escape(as_text(value))) if setting == "pattern" else as_text


class Graded(Check):
    """A check that gives a score, and passes from `threshold` up."""

    scale = (0, 1)

    threshold: Rate = 0.8

    def graded(self, score: float, what: str) -> Verdict:
        score = round(score, 9)  # or 4 of 5 could fall short of 0.8
        detail = f"{what} is {score:.4g}; needs {self.threshold:g}"
        return Verdict("PASS" if score >= self.threshold else "FAIL", detail, score=score)
