"""The check for personal data."""

from typing import Any

from jurat.checks.base import Check
from jurat.pii import leak_verdict
from jurat.results import Answer, Verdict
from jurat.spec.validation import Text


class PiiAbsent(Check, kind="pii_absent"):
    """The text leaks no personal data, apart from the phones, emails and licences in `sanctioned`."""

    misses = "Names, street addresses, and values that are spelt out or encoded."

    sanctioned: Text | None = None

    @classmethod
    def takes_null(cls, setting: str, settings: dict[str, Any]) -> bool:
        return True

    def judge(self, answer: Answer) -> Verdict:
        return leak_verdict(answer, self.sanctioned or "")
