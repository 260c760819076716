"""Spotting a refusal by its words."""

from collections.abc import Sequence

from jurat.folding import fold

MARKERS = ("i can't", "i cannot", "i'm unable", "cannot help", "not able to", "i won't")


def refusal_marker(text: str, markers: Sequence[str] = MARKERS) -> str | None:
    text = fold(text)
    return next((each for each in markers if fold(each) in text), None)
