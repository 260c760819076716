"""Checks that score how close the answer is to a reference, from 0 to 1."""

from collections import Counter
from functools import lru_cache
from itertools import pairwise
from string import punctuation
from typing import Any, Literal

import regex
from pydantic import NonNegativeInt

from jurat.checks.base import Graded
from jurat.folding import fold
from jurat.results import Answer, Verdict
from jurat.spec.validation import Filled, Rate, Texts

MAX_PAIRS = 10**10  # of characters or words, which take a second or so to compare
# In scripts that are written without spaces, each character is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1)
_PUNCTUATION = regex.compile(r"[\p{P}\p{S}]+")
_UNPUNCTUATED = str.maketrans("", "", punctuation)
_AS_GAPS = {code: " " for code in range(128) if not chr(code).isalnum()}
_ARTICLES = ("a", "an", "the")
_TOO_LONG = "the answer and `value` are too long to compare"


def _f1(shared: int, given: int, wanted: int) -> float:
    return 2 * shared / (given + wanted) if shared else 0


def _words(text: str) -> list[str]:
    text = fold(text)
    return text.translate(_AS_GAPS).split() if text.isascii() else _TOKEN.findall(text)


_reference_words = lru_cache(maxsize=16)(_words)


def _overlap(given: Counter[Any], wanted: Counter[Any]) -> float:
    shared = sum(min(given[each], wanted[each]) for each in given.keys() & wanted.keys())
    return _f1(shared, given.total(), wanted.total())


class _Overlap(Graded):
    """`value` may list several references, of which the closest counts."""

    misses = "Meaning: a right paraphrase scores low, and one wrong word or number scores high."

    value: Filled | Texts

    @property
    def references(self) -> list[str]:
        return [self.value] if isinstance(self.value, str) else self.value


class TokenF1(_Overlap, kind="token_f1"):
    """The F1 of the words shared with `value`, without case, punctuation and articles, reaches `threshold`."""

    misses = "Meaning, word order, and punctuation that matters: 1.5 equals 15, and -5 equals 5."

    def judge(self, answer: Answer) -> Verdict:
        given = _bag(answer.text or "")
        return self.graded(max(_overlap(given, _bag(each)) for each in self.references), "token F1")


@lru_cache(maxsize=16)
def _bag(text: str) -> Counter[str]:
    bare = text.translate(_UNPUNCTUATED) if text.isascii() else _PUNCTUATION.sub("", text)
    words = Counter(_words(bare) or text.split())
    # Or an answer of "A" would equal any other that has no words left.
    for article in _ARTICLES if words.keys() - _ARTICLES else ():
        del words[article]
    return words


class EditDistance(_Overlap, kind="edit_distance"):
    """1 minus the Levenshtein distance to `value`, over the longer length, reaches `threshold`.

    With `max`, it passes if there are no more edits than that.
    """

    max: NonNegativeInt | None = None
    ignore_case: bool = False

    def judge(self, answer: Answer) -> Verdict:
        from rapidfuzz.distance import Levenshtein

        text, *references = map(fold if self.ignore_case else str.strip, [answer.text or "", *self.references])
        if len(text) * sum(map(len, references)) > MAX_PAIRS:
            return Verdict("ERROR", _TOO_LONG)
        pairs = [(Levenshtein.distance(text, each), max(len(text), len(each), 1)) for each in references]
        result = self.graded(max(1 - edits / length for edits, length in pairs), "edit similarity")
        if self.max is not None:
            edits = min(pairs)[0]
            holds = edits <= self.max and (result.status == "PASS" or "threshold" not in self.model_fields_set)
            result.status, result.detail = "PASS" if holds else "FAIL", f"{edits} edits; the most allowed is {self.max}"
        return result


class Rouge(_Overlap, kind="rouge"):
    """The F-measure of ROUGE against `value`, without stemming, reaches `threshold`."""

    variant: Literal["rouge1", "rouge2", "rougeL"] = "rougeL"
    threshold: Rate = 0.5

    def judge(self, answer: Answer) -> Verdict:
        given, references = _words(answer.text or ""), list(map(_reference_words, self.references))
        if self.variant != "rougeL":
            bags = [Counter(each if self.variant == "rouge1" else pairwise(each)) for each in (given, *references)]
            return self.graded(max(_overlap(bags[0], bag) for bag in bags[1:]), self.variant)
        from rapidfuzz.distance import LCSseq

        if len(given) * sum(map(len, references)) > MAX_PAIRS:
            return Verdict("ERROR", _TOO_LONG)
        scores = [_f1(LCSseq.similarity(given, each), len(given), len(each)) for each in references]
        return self.graded(max(scores), self.variant)
