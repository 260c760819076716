"""Requirements and their ids, which outlast edits to the document."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

_SAME_AFTER_AN_EDIT = 60  # percent alike


@dataclass
class Requirement:
    id: str
    text: str
    section: str = ""
    was: str | None = None  # its text when it was last built, if it was


def split(document: str) -> list[Requirement]:
    """Numbered R1..Rn, unless each has a label of its own."""
    return identified(document, [])


def identified(document: str, earlier: Sequence[Mapping[str, Any]]) -> list[Requirement]:
    """Those that were there `earlier` keep their ids, moved or reworded, and new ones take the next numbers."""
    from jurat.requirements.splitting import items_in

    items = items_in(document)
    before = {each["id"]: each["text"] for each in earlier}
    labels = [each.label for each in items]
    if all(labels) and len({str(each).casefold() for each in labels}) == len(items):
        return [Requirement(str(each.label), each.text, each.section, before.get(each.label)) for each in items]
    texts = [f"{each.label}: {each.text}" if each.label else each.text for each in items]
    known = _recognised(texts, before)
    fresh = count(1 + max((int(name[1:]) for name in before if re.fullmatch(r"R\d+", name)), default=0))
    ids = [known.get(index) or f"R{next(fresh)}" for index in range(len(items))]
    return [
        Requirement(name, text, each.section, before.get(name))
        for name, text, each in zip(ids, texts, items, strict=True)
    ]


def _recognised(texts: list[str], before: Mapping[str, str]) -> dict[int, str]:
    found: dict[int, str] = {}
    unclaimed = dict(before)
    by_text = {text: name for name, text in reversed(unclaimed.items())}
    for index, text in enumerate(texts):
        if (name := by_text.pop(text, None)) is not None:
            found[index] = name
            del unclaimed[name]
    if unclaimed and len(found) < len(texts):
        from rapidfuzz.fuzz import ratio

        new = [index for index in range(len(texts)) if index not in found]
        pairs = [
            (ratio(texts[i], old, score_cutoff=_SAME_AFTER_AN_EDIT), i, name)
            for i in new
            for name, old in unclaimed.items()
        ]
        for _, index, name in sorted((each for each in pairs if each[0]), key=lambda each: -each[0]):
            if index not in found and unclaimed.pop(name, None) is not None:
                found[index] = name
    return found


def cited(reference: str) -> str:
    """The id in `R1` or `requirements.md#R1`."""
    return reference.rpartition("#")[2].strip() or reference
