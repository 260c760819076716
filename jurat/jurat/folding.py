"""Folding text, so that look-alike characters do not hide a match."""

import unicodedata
from functools import lru_cache

import regex

_INVISIBLE = regex.compile(r"\p{Cf}+")
_PLAIN = dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'") | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
_PUNCTUATION = regex.compile(rf"[\p{{Pd}}\u2212{''.join(_PLAIN)}](?<!-)")


def fold(text: str) -> str:
    """NFKC, without format characters, with plain dashes, quotes and spaces, case-folded."""
    return _fold_again(text) if 200 < len(text) < 2**18 else _fold(text)


def _fold(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text if text.isprintable() else _INVISIBLE.sub("", text))
        text = _PUNCTUATION.sub(lambda found: _PLAIN.get(found[0], "-"), text)
    # Of white space, only the plain space is printable.
    is_spaced = text.isprintable() and "  " not in text
    return (text.strip() if is_spaced else " ".join(text.split())).casefold()


_fold_again = lru_cache(maxsize=16)(_fold)  # an answer's checks come one after another


def is_blank(text: str) -> bool:
    return not (text.strip() if text.isascii() else fold(text))


def fold_needle(text: str) -> str:
    """As `fold`, but white space at an end stays, so that " no " is not found in "know"."""
    return " " * text[:1].isspace() + fold(text) + " " * text[-1:].isspace()
