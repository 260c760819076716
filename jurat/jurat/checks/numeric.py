"""Comparing the number in an answer with the right one."""

from collections import deque
from fractions import Fraction
from typing import Annotated, Any, Self

import regex
from pydantic import AfterValidator, Field, model_validator

from jurat import patterns
from jurat.checks.base import Check
from jurat.errors import clip, quote
from jurat.jsonio import is_number
from jurat.results import Answer, Verdict, verdict
from jurat.spec.validation import Filled, Invalid, Number

# Commas group thousands (or lakhs); any other comma ends the number.
_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,2}(?:,\d\d)+,\d{3}(?!\d)|\d+)"
_MAGNITUDE = rf"(?:{_DIGITS}/{_DIGITS}(?!\.?\d)|(?:{_DIGITS}(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][-+]?\d+)?)"
_WHOLE = regex.compile(rf"[-+]?{_MAGNITUDE}\.?")
# A dash after a word or bracket joins or subtracts; it is not a sign.
_IN_TEXT = regex.compile(rf"(?:(?<![\p{{Latin}}\d)\]%-])-)?{_MAGNITUDE}\p{{No}}*")
_CURRENCY = regex.compile(r"([-+])?\\?\p{Sc} ?")
_LATEX_FRACTION = regex.compile(r"(?<!\d)\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_HUGE = regex.compile(r"[eE][-+]?\d{4}")
_LAST_DIGIT = regex.compile(r"(?r)\d")
_MAX_LENGTH = 1000
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | dict.fromkeys((0x2212, 0x2013), ord("-"))


def _plain(text: str) -> str:
    """The text with one kind of minus, no currency signs, and LaTeX's commas and fractions undone."""
    if not text.isascii():
        text = text.translate(_NARROW)
    if "{" in text:
        text = _LATEX_FRACTION.sub(r"\1/\2", text.replace("{,}", ","))
    return _CURRENCY.sub(lambda found: found[1] or " ", text)


def _number(text: str) -> Fraction | None:
    text = _plain(text).strip()
    if len(text) > _MAX_LENGTH or not _WHOLE.fullmatch(text) or _HUGE.search(text):
        return None
    try:
        return Fraction(text.replace(",", "").rstrip("."))
    except ZeroDivisionError:
        return None


def _last_number(text: str) -> str | None:
    if (digit := _LAST_DIGIT.search(text)) is None:
        return None
    # Only the stretch around the last digit is read, however long the answer is.
    near = text[max(0, digit.end() - 2 * _MAX_LENGTH) : digit.end() + 5]
    return next((match[0] for match in deque(_IN_TEXT.finditer(_plain(near)), maxlen=1)), None)


def _compiles(pattern: str) -> str:
    patterns.compiled(pattern)
    return pattern


class NumericMatch(Check, kind="numeric_match"):
    """The answer's last number, or the last match of `pattern`, is the number in `value`."""

    misses = "Units, numbers in words, and a right number reached wrongly."

    value: Any
    pattern: Annotated[Filled, AfterValidator(_compiles)] | None = None
    tolerance: Annotated[Number, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _expects_a_number(self) -> Self:
        if not (is_number(self.value) or isinstance(self.value, str)):
            raise Invalid("must be a number, or text that holds one.", "value")
        try:
            found = self._take(self.value) if isinstance(self.value, str) else None
        except TimeoutError:
            raise Invalid("the pattern takes too long on it. Simplify the pattern.", "value") from None
        self.value = str(self.value if found is None else found).strip()
        if _number(self.value) is None:
            raise Invalid(f"{quote(self.value)} is not a number. Correct it, or change `pattern`.", "value")
        return self

    def judge(self, answer: Answer) -> Verdict:
        found = self._take(answer.text or "")
        if found is None:
            missing = f"nothing matches {quote(self.pattern)}" if self.pattern else "the answer has no number"
            return verdict(False, f"{missing}; expected {self.value}")
        given, expected = _number(found), _number(self.value)
        if given is None or expected is None:
            return verdict(False, f"{quote(found)} is not a number; expected {self.value}")
        passed = abs(given - expected) <= Fraction(str(self.tolerance))
        return verdict(passed, f"answered {clip(found.strip(), 80)}; expected {self.value}")

    def _take(self, text: str) -> str | None:
        if self.pattern is None:
            return _last_number(text)
        match = patterns.last(patterns.compiled(self.pattern), text)
        return None if match is None else match[min(1, match.re.groups)]
