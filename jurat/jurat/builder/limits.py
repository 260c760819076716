"""Numbers that a requirement states, which are read from its own words and not taken from a model."""

import re

_NUMBER = r"(?<![\d.,])(\d{1,3}(?:,\d{3})+|\d+(?:[.,]\d+)?)"
_WORDS = {"half a": 0.5, "a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "ten": 10, "thirty": 30}
_UNITS = r"ms|milli\w*|s|secs?|seconds?|sekunden?|segundos?|secondes?|min|minutes?"
_DURATION = re.compile(rf"(?:{_NUMBER}|\b({'|'.join(_WORDS)})(?= ))[ -]?({_UNITS})\b", re.IGNORECASE)
_COUNTED = r"time|\w* ?(?:answers|replies|responses|requests|cases|calls|questions|queries)"
_SHARE = re.compile(rf"{_NUMBER} ?(?:%|percent) of (?:the |all )?(?:{_COUNTED})\b|\bp(50|90|95|99)\b", re.IGNORECASE)
_AT_MOST = r"at most|(?:not?|never) (?:be )?(?:more than|longer than|exceeds?)|up to|max(?:imum)?(?: of)?|within"
_UNDER = r"under|(?:less|fewer|shorter) than|below"
_LENGTH = re.compile(rf"(?:({_AT_MOST})|({_UNDER})) {_NUMBER} (word|character|char)s?\b", re.IGNORECASE)
# A floor and not a ceiling, or a number such as 1.000, which is one in some countries and a thousand in others.
_UNCLEAR = re.compile(
    rf"\b(?:at least|minimum|after)\b|\b(?:not?|never)\b[^,;.]*\b(?:{_UNDER}|faster than|sooner than)\b|\d\.\d{{3}}\b",
    re.IGNORECASE,
)


def _value(written: str) -> float:
    return float(written.replace(",", "" if re.fullmatch(r"\d{1,3}(,\d{3})+", written) else "."))


def milliseconds(text: str) -> float | None:
    """The one duration in it."""
    if len(found := _DURATION.findall(text)) != 1 or _UNCLEAR.search(text):
        return None
    digits, word, unit = found[0]
    scale = 1 if unit.lower().startswith(("ms", "milli")) else 60_000 if unit.lower().startswith("min") else 1000
    return round((_value(digits) if digits else _WORDS[word.lower()]) * scale)


def length(text: str) -> dict[str, int | str] | None:
    """The settings of a `length_bound`."""
    if len(found := _LENGTH.findall(text)) != 1 or _UNCLEAR.search(text):
        return None
    _, strictly, digits, unit = found[0]
    return {"max": int(_value(digits)) - bool(strictly), "unit": "words" if unit.lower() == "word" else "characters"}


def pass_rate(text: str) -> float | None:
    """As in "95% of answers", or "p95". A small share is a limit on failures, and is not guessed at."""
    found = _SHARE.findall(text)
    percent = _value(found[0][0] or found[0][1]) if len(found) == 1 else 0
    return round(percent / 100, 6) if 50 <= percent < 100 else None
