"""Reading the option that an answer chose."""

import re
from string import ascii_uppercase
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from jurat.checks.base import Check
from jurat.errors import quote
from jurat.folding import fold
from jurat.results import Answer, Verdict, verdict
from jurat.spec.validation import Filled, Invalid, Texts

_DECORATION = re.compile(r"[*_`$]|\\(?:text|textbf|mathrm|mathbf)\b")
_CUES = [
    re.compile(r"\banswer\b(?: (?:is|would be|will be|must be) ?:?|\"? ?[:=\u2013-]|>)|\\boxed", re.I),
    re.compile(r"\b(?:choice|option)(?: is ?:?| ?:)|\b(?:choose|pick|select|go with)\b", re.I),
]
_DOUBT = re.compile(
    r"(?:n['\u2019]t|\b(?:not|cannot|whether|if|wrong|incorrect|another|other|tempting))\b[^.,;:!?\n]*$", re.I
)
_IN_BRACKETS = re.compile(r"\(([A-Z])\)")
_OPENING = r"\s*(?:(?:option|choice) )?[({\[\"']*"
_LETTER = re.compile(rf"{_OPENING}([a-z])(?![\w'\u2019-]|\.[a-z]\.)[)}}\]\"']*", re.I)
_ANOTHER = re.compile(
    rf" ?\(?(?:,|/|&|\b(?i:or|and)\b)(?i: ?(?:or|and|maybe|perhaps|possibly)\b)*{_OPENING}"
    r"(?:[A-HJ-Z](?![\w'-])|[a-z][).]?\s*$)"
)
_A_WORD_FOLLOWS = re.compile(r" +(?!(?:because|since|as|which|given|and|or|is)\b)[a-z]")
_ENDS_AN_OPTION = re.compile(r"(?<=[)\]])|[.:)]|\s*$| [-\u2013\u2014] | is (?:the )?(?:correct|right|best)\b")


class MultipleChoice(Check, kind="multiple_choice"):
    """The answer chooses the option `value`: its letter or, given `choices`, its text."""

    misses = "A choice that is only implied, or announced in another language: these fail."

    value: Filled
    choices: Annotated[Texts, Field(max_length=len(ascii_uppercase))] | None = None
    numbered_from: Literal[0, 1] | None = None  # if `value` is an option's number

    @model_validator(mode="after")
    def _is_an_option(self) -> Self:
        written = self.value.strip(" ().").upper()
        if self.numbered_from is not None:
            written = (
                dict(enumerate(self._letters, self.numbered_from)).get(int(written), "") if written.isdecimal() else ""
            )
        letter = written if len(written) == 1 and written in self._letters else None
        letter = letter or (self._by_text(self.value) if self.numbered_from is None else None)
        if letter is None:
            raise Invalid(
                f"{quote(self.value)} is neither an option's letter nor its text. For a number, see `numbered_from`.",
                "value",
            )
        self.value = letter
        return self

    @property
    def _letters(self) -> str:
        return ascii_uppercase[: len(self.choices or ascii_uppercase)]

    def judge(self, answer: Answer) -> Verdict:
        chosen = self._chosen(_DECORATION.sub("", answer.text or "").strip())
        if chosen is None:
            return verdict(False, f"names no single option; expected {self.value}")
        return verdict(chosen == self.value, f"chose {chosen}; expected {self.value}")

    def _chosen(self, text: str) -> str | None:
        # The last announcement counts. If it names two options, an earlier one does not stand in for it.
        for cue in (found for cues in _CUES for found in reversed(list(cues.finditer(text))[-20:])):
            if _DOUBT.search(text, max(0, cue.start() - 60), cue.start()):
                continue
            rest = text[cue.end() : cue.end() + 1000].lstrip().partition("\n")[0]
            letter = _LETTER.match(rest)
            if (by_text := self._by_text(rest)) and len(rest.strip(" .")) > 1:
                return by_text
            if letter and not _is_a_word(letter):
                return None if _ANOTHER.match(rest, letter.end()) else letter[1].upper()
            if by_text:
                return by_text
        return self._unannounced(text)

    def _unannounced(self, text: str) -> str | None:
        lines = text.splitlines() or [""]
        if len(alone := lines[0].strip(" .()")) == 1 and alone.upper() in self._letters:
            return alone.upper()
        starts = [
            found for line in lines if (found := _LETTER.match(line)) and _ENDS_AN_OPTION.match(line, found.end())
        ]
        if by_text := self._by_text(text):
            return by_text
        if any(_ANOTHER.match(found.string, found.end()) for found in starts):
            return None
        inside = [
            found[1]
            for found in _IN_BRACKETS.finditer(text)
            if not _DOUBT.search(text, max(0, found.start() - 60), found.start())
        ]
        named = {found[1].upper() for found in starts} or set(inside)
        return named.pop() if len(named) == 1 else None

    def _by_text(self, text: str) -> str | None:
        wanted = fold(text).strip(" .")
        letters = [ascii_uppercase[n] for n, each in enumerate(self.choices or ()) if fold(each).strip(" .") == wanted]
        return letters[0] if len(letters) == 1 else None


def _is_a_word(letter: re.Match[str]) -> bool:
    """As in "the answer is a cat", or "Answer: I think"."""
    may_be = letter[1] in "AI" or letter[1].islower()
    return may_be and letter.end() == letter.end(1) and bool(_A_WORD_FOLLOWS.match(letter.string, letter.end()))
