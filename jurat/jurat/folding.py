"""Folding text, so that look-alike characters do not hide a match."""

import unicodedata

import regex

_INVISIBLE = regex.compile(r"\p{Cf}+")
_DASH = regex.compile(r"[\p{Pd}\u2212]")
_SINGLE_QUOTE = regex.compile(r"[\u2018-\u201b\u02bc]")
_DOUBLE_QUOTE = regex.compile(r"[\u201c-\u201f]")


def fold(text: str) -> str:
    """NFKC, without format characters, with plain dashes, quotes and spaces, case-folded."""
    if not text.isascii():
        text = _DASH.sub("-", unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)))
        text = _DOUBLE_QUOTE.sub('"', _SINGLE_QUOTE.sub("'", text))
    return " ".join(text.split()).casefold()


def is_blank(text: str) -> bool:
    return not (text.strip() if text.isascii() else fold(text))


def fold_needle(text: str) -> str:
    """As `fold`, but white space at an end stays, so that " no " is not found in "know"."""
    return " " * text[:1].isspace() + fold(text) + " " * text[-1:].isspace()
