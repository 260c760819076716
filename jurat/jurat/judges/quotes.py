"""Verifying that a judge's quotes are really in the answer."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from jurat.folding import fold
from jurat.jsonio import as_text, scalars
from jurat.results import Answer

_SHORTEST = 4
_TRIM = "\"'`«»「」 "
_LETTERS = re.compile(rf"(?:[\W_]*+[^\W_]){{{_SHORTEST}}}")

Finding = Literal["found", "trivial", "invented"]


class Quotable:
    """An answer as judges see it, and as their quotes are looked up in it."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self.shown = answer.text or ""
        if answer.tool_calls:
            self.shown += f"\n[tool calls: {as_text(answer.tool_calls)}]"

    def find(self, quote: str) -> Finding:
        if quote in self.shown and _LETTERS.match(quote):
            return "found"
        pieces = [piece for part in fold(quote).split("...") if (piece := part.strip(_TRIM))]
        home = next((text for text in self._folded if _in_order(pieces, text)), None)
        if home is None:
            return "invented"
        return "found" if any(_is_substantial(piece, home) for piece in pieces) else "trivial"

    def places(self, quote: str) -> Iterator[tuple[int, int]]:
        """Where its parts stand in what was shown, as far as their words can be found there."""
        start = 0
        for part in quote.replace("\u2026", "...").split("..."):
            words = re.findall(r"\w+", part)
            exact = self.shown.find(part.strip(), start)
            if words and exact >= 0:
                yield exact, (start := exact + len(part.strip()))
            elif words and (found := re.compile(r"\W++".join(words), re.IGNORECASE).search(self.shown, start)):
                yield found.start(), (start := found.end())

    @cached_property
    def _folded(self) -> list[str]:
        decoded = [self._answer.json, self._answer.tool_calls or None]
        return [fold(self.shown), *(fold(" ".join(scalars(each))) for each in decoded if each is not None)]


def _in_order(pieces: list[str], text: str) -> bool:
    position = 0
    for piece in pieces:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return True


def _is_substantial(piece: str, text: str) -> bool:
    """A few letters occur in any text. A whole number, or the whole of a short answer, does not."""
    if _LETTERS.match(piece) or piece.strip(".!") == text.strip(_TRIM + ".!"):
        return True
    return any(map(str.isdigit, piece)) and bool(re.search(rf"(?<!\w){re.escape(piece)}(?!\w)", text))
