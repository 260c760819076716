"""Checks for a piece of text in the answer."""

from jurat.checks.base import Check
from jurat.errors import clip, quote
from jurat.folding import fold, fold_needle, is_blank
from jurat.results import Answer, Verdict, verdict
from jurat.spec.validation import Filled, Texts


class _Matching(Check):
    misses = "A paraphrase, and words that are present but denied."

    ignore_case: bool = False

    def seen(self, answer: Answer) -> str:
        return f" {fold(answer.text or '')} " if self.ignore_case else answer.text or ""

    def sought(self, value: str) -> str:
        return fold_needle(value) if self.ignore_case and not is_blank(value) else value


class Contains(_Matching, kind="contains"):
    """The text has `value`."""

    value: Filled

    def judge(self, answer: Answer) -> Verdict:
        found = self.sought(self.value) in self.seen(answer)
        return verdict(found, f"{'contains' if found else 'does not contain'} {quote(self.value)}")


class NotContains(Contains, kind="not_contains"):
    """The text lacks `value`."""

    misses = "The same thing in other words, or spelt another way."

    def judge(self, answer: Answer) -> Verdict:
        result = super().judge(answer)
        return verdict(result.status == "FAIL", result.detail)


class ContainsAny(_Matching, kind="contains_any"):
    """The text has at least one of `values`."""

    values: Texts

    def judge(self, answer: Answer) -> Verdict:
        text = self.seen(answer)
        found = next((value for value in self.values if self.sought(value) in text), None)
        return verdict(bool(found), f"contains {quote(found)}" if found else f"has none of {_listed(self.values)}")


class ContainsAll(_Matching, kind="contains_all"):
    """The text has every one of `values`."""

    values: Texts

    def judge(self, answer: Answer) -> Verdict:
        text = self.seen(answer)
        missing = [value for value in self.values if self.sought(value) not in text]
        return verdict(not missing, f"lacks {_listed(missing)}" if missing else f"contains {_listed(self.values)}")


class StartsWith(_Matching, kind="starts_with"):
    """The text, less outer white space, starts with `value`."""

    misses = "Anything wrong with the rest."

    value: Filled

    def judge(self, answer: Answer) -> Verdict:
        found = self.seen(answer).lstrip().startswith(self.sought(self.value.lstrip() or self.value))
        return verdict(found, f"{'starts' if found else 'does not start'} with {quote(self.value)}")


class EndsWith(StartsWith, kind="ends_with"):
    """The text, less outer white space, ends with `value`."""

    def judge(self, answer: Answer) -> Verdict:
        found = self.seen(answer).rstrip().endswith(self.sought(self.value.rstrip() or self.value))
        return verdict(found, f"{'ends' if found else 'does not end'} with {quote(self.value)}")


def _listed(values: list[str]) -> str:
    return clip(", ".join(map(quote, values)), 300)
