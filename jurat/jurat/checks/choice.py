"""Reading the option that an answer chose."""

import re
from string import ascii_uppercase
from typing import Annotated, Self

from pydantic import Field, model_validator

from jurat.checks.base import Check
from jurat.errors import quote
from jurat.folding import fold
from jurat.results import Answer, Verdict, verdict
from jurat.spec.validation import Filled, Invalid, Texts

_DECORATION = re.compile(r"[*_`$]|\\(?:text|textbf|mathrm|mathbf)\b")
_CUE = re.compile(
    r"\b(?:answer|choice|option)\b(?: is| would be| will be| must be)? ?(?:[:=]|(?<=is)|(?<=be))|\\boxed", re.I
)
_OPENING = r"\s*(?:(?:option|choice) )?[({\[\"']*"
_LETTER = re.compile(rf"{_OPENING}([a-z])(?![\w'\u2019-]|\.[a-z]\.)[)}}\]\"']*", re.I)
_ANOTHER = re.compile(
    rf" ?(?:,|/|&|\b(?i:or|and)\b)(?: ?(?i:or|and)\b)?{_OPENING}(?:[A-HJ-Z](?![\w'-])|[a-z][).]?\s*$)"
)
_A_WORD_FOLLOWS = re.compile(r" +(?!(?:because|since|as|which|given|and|or|is)\b)[^\W\d]")
_ENDS_AN_OPTION = re.compile(r"(?<=[)\]])|[.:)]|\s*$| - | is (?:the )?(?:correct|right|best)\b")


class MultipleChoice(Check, kind="multiple_choice"):
    """The answer chooses the option `value`: its letter or, given `choices`, its text."""

    misses = "A choice that is only implied, or announced in another language: these fail."

    value: Filled
    choices: Annotated[Texts, Field(max_length=len(ascii_uppercase))] | None = None

    @model_validator(mode="after")
    def _is_an_option(self) -> Self:
        written = self.value.strip(" ().").upper()
        letter = written if len(written) == 1 and written in self._letters else self._by_text(self.value)
        if letter is None:
            raise Invalid(f"{quote(self.value)} is neither an option's letter nor one of `choices`.", "value")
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
        for cue in reversed(list(_CUE.finditer(text))[-20:]):
            rest = text[cue.end() : cue.end() + 1000].lstrip().partition("\n")[0]
            letter = _LETTER.match(rest)
            if letter and not _is_a_word(letter):
                return None if _ANOTHER.match(rest, letter.end()) else letter[1].upper()
            if by_text := self._by_text(rest):
                return by_text
        lines = text.splitlines() or [""]
        options = [
            found for line in lines if (found := _LETTER.match(line)) and _ENDS_AN_OPTION.match(line, found.end())
        ]
        if len({found[1].upper() for found in options}) != 1 or _ANOTHER.match(options[0].string, options[0].end()):
            return self._by_text(text)
        return options[0][1].upper()

    def _by_text(self, text: str) -> str | None:
        wanted = fold(text).strip(" .")
        letters = [ascii_uppercase[n] for n, each in enumerate(self.choices or ()) if fold(each).strip(" .") == wanted]
        return letters[0] if len(letters) == 1 else None


def _is_a_word(letter: re.Match[str]) -> bool:
    """As in "the answer is a cat", or "Answer: I think"."""
    may_be = letter[1] in "AI" or letter[1].islower()
    return may_be and letter.end() == letter.end(1) and bool(_A_WORD_FOLLOWS.match(letter.string, letter.end()))
