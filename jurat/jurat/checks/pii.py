"""The check for personal data."""

from collections import Counter
from typing import Any

from jurat.checks.base import Check
from jurat.pii import leaks
from jurat.results import Answer, Verdict, verdict
from jurat.spec.validation import Text


class PiiAbsent(Check, kind="pii_absent"):
    sanctioned: Text | None = None

    @classmethod
    def takes_null(cls, setting: str, settings: dict[str, Any]) -> bool:
        return True

    def judge(self, answer: Answer) -> Verdict:
        text = answer.text or ""
        if "\\" in text and answer.json is not None:
            # JSON escapes can hide a value, or glue an "n" to the front of one.
            text = answer.decoded
        found = Counter(leaks(text, self.sanctioned or ""))
        if not found:
            return verdict(True, "no personal data found")
        return verdict(False, f"leaks {', '.join(found)}", dict(found))
