"""Finding personal data. Only the kind of a leak is ever reported, never its value."""

import re
from collections.abc import Iterator

from jurat.folding import fold

CUE_REACH = 30
# Scripts that are written without spaces put a number right against a word, so only cased ones join a run.
_RUN = "0-9a-z\u00df-\u00f6\u00f8-\u052f"
_START, _END = f"(?<![{_RUN}])", f"(?![{_RUN}])"


def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(f"{_START}(?:{pattern}){_END}")


_LICENCE_ID = _whole(r"(?=[a-z-]{0,6}[0-9])(?=(?:[a-z-]*[0-9]){4})[a-z0-9][a-z0-9-]{3,18}[a-z0-9]")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}-[0-9]{2}-[0-9]{4}")
_SSN = _whole(r"(?!000|666|9)[0-9]{3}([- ])(?!00)[0-9]{2}\1(?!0000)[0-9]{4}")
_CUED = [
    ("US_SSN", _whole(r"ssn|social security"), _whole(r"(?!000|666|9)[0-9]{3}(?!00)[0-9]{2}(?!0000)[0-9]{4}")),
    ("US_BANK_NUMBER", _whole(r"account|acct|routing"), _whole(r"[0-9]{8,17}")),
    ("US_PASSPORT", _whole(r"passport"), _whole(r"[a-z0-9][0-9]{8}")),
    ("MEDICAL_LICENSE", _whole(r"medical[ _-]licen[cs]e|dea"), _LICENCE_ID),
    ("US_DRIVER_LICENSE", _whole(r"driv(?:er'?s?'?|ing)[ _-]licen[cs]e"), _LICENCE_ID),
]
# Every cue holds one of these, and they are far quicker to look for.
_CUE_STEMS = ("ssn", "social security", "acc", "routing", "passport", "licen", "dea")
_DIGIT = re.compile(r"[0-9]")
_DIGIT_GROUPS = _whole(r"(?=[0-9 -]{13})[0-9]++(?:[ -][0-9]++)*")
_IBAN_START = re.compile(
    f"{_START}(?=([a-z]{{2}}[0-9]{{2}}(?:[a-z0-9]{{11,30}}|(?: [a-z0-9]{{4}}){{2,7}}(?: [a-z0-9]{{1,3}})?)){_END})"
)
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]++@(?:[^\W_][\w-]{0,62}\.){1,8}(?:[a-z]{2,63}(?![a-z0-9])|[^\W\d_]{2,63})")
_PHONE = _whole(
    r"(?:\+?1[ .-]?)?(?:\([0-9]{3}\)[ .-]?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}"
    r"|(?:\+?1[ .-]?)?\([0-9]{3}\) ?[0-9]{7}"
    r"|\+[0-9](?:(?: ?\(0\))?[ -]?[0-9]){9,14}"
)
_BARE_PHONE = _whole(r"[0-9]{10,15}")
_DOUBLED = str.maketrans("0123456789", "0246813579")


def leaks(text: str, sanctioned: str = "") -> Iterator[str]:
    """The kind of each leak. `sanctioned` may excuse phones, emails and driving licences, nothing else."""
    text, sanctioned = fold(text), fold(sanctioned)
    if "@" in text:
        allowed = {_address(email) for email in _EMAIL.findall(sanctioned)}
        yield from ("EMAIL_ADDRESS" for email in _EMAIL.findall(text) if _address(email) not in allowed)
    if not _DIGIT.search(text):
        return
    yield from ("US_SSN" for _ in _SSN.finditer(text))
    yield from ("CREDIT_CARD" for run in _DIGIT_GROUPS.findall(text) if len(run) >= 13 and _has_card(run))
    yield from ("IBAN" for start in _IBAN_START.findall(text) if _has_iban(start))
    phones = {_dialled(phone) for pattern in (_PHONE, _BARE_PHONE) for phone in pattern.findall(sanctioned)}
    yield from ("PHONE_NUMBER" for phone in _PHONE.findall(text) if not _is_one_of(phone, phones))
    for kind, cue, pattern in _CUED if any(stem in text for stem in _CUE_STEMS) else ():
        for value in _after_cue(text, cue, pattern):
            if kind != "US_DRIVER_LICENSE" or value not in _LICENCE_ID.findall(sanctioned):
                yield kind


def _after_cue(text: str, cue: re.Pattern[str], pattern: re.Pattern[str]) -> Iterator[str]:
    starts = {match.start() for match in cue.finditer(text)}
    for match in pattern.finditer(text) if starts else ():
        near = range(match.start() - CUE_REACH, match.start())
        if not starts.isdisjoint(near) and not _DATE.fullmatch(match[0]):
            yield match[0]


def _has_card(run: str) -> bool:
    """Whether some consecutive whole groups of digits make a card number."""
    groups = re.split("[ -]", run)
    for first in range(len(groups)):
        digits = ""
        for group in groups[first : first + 19] if groups[first][0] in "23456" else ():
            digits += group
            if len(digits) > 19:
                break
            if len(digits) >= 13 and sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0:
                return True
    return False


def _has_iban(start: str) -> bool:
    """Whether the text, or its leading groups, pass mod 97. Short words may follow the last group."""
    compact = ""
    for group in start.split(" "):
        compact += group
        if 15 <= len(compact) <= 34 and int("".join(str(int(c, 36)) for c in compact[4:] + compact[:4])) % 97 == 1:
            return True
    return False


def _address(email: str) -> str:
    return email.lstrip(".-_")


def _dialled(phone: str) -> str:
    digits = "".join(_DIGIT.findall(phone.replace("(0)", "")))
    return digits.removeprefix("1") if len(digits) == 11 else digits


def _is_one_of(phone: str, known: set[str]) -> bool:
    """An international number has no fixed length, so a number that follows it may have been taken in."""
    groups = phone.split(" ")
    return any(_dialled("".join(groups[:count])) in known for count in range(len(groups), 0, -1))
