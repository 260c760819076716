"""Whether what an answer cites is among its sources."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import NonNegativeInt

from jurat.checks.base import Check
from jurat.datasets.cells import typed
from jurat.datasets.ids import label
from jurat.errors import clip, quote
from jurat.folding import fold
from jurat.jsonpath import JsonPath, find
from jurat.results import Answer, Verdict, verdict

_NAMES = ("id", "doc_id", "source_id", "url", "source", "title")
_BRACKETS = re.compile(r"\[\^?([^\[\]\n]{1,300})\]\]?(?:\(((?:[^()\s]|\([^()\s]*\)){1,2000})(?: \"[^\"\n]*\")?\))?")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_LEAD_IN = re.compile(r"(?:source|doc|document|ref|passage)s?(?: ?: ?| )#?", re.IGNORECASE)
_NO_CITATION = ("sic", "x", "...", "")
_RANGE = re.compile(r"(\d{1,3}) ?- ?(\d{1,3})")


class CitationResolves(Check, kind="citation_resolves"):
    """There are at least `min` citations, at `field` or else in square brackets, and each names one of `sources`."""

    misses = "Whether a source supports the claim that cites it. No URL is fetched."

    sources: Any = None
    field: JsonPath | None = None
    min: NonNegativeInt = 1

    def judge(self, answer: Answer) -> Verdict:
        sources = answer.context if self.sources is None else self.sources
        sources = typed("json", sources) if isinstance(sources, str) else sources
        if not isinstance(sources, list | dict):
            return Verdict("ERROR", "there is no list of sources; give `sources`, or `extract.context`")
        if self.field and answer.json is None:
            return verdict(False, "is not JSON")
        known = set(map(_key, sources if isinstance(sources, dict) else _names_of(sources)))
        cited = list(_at(self.field, answer) if self.field else _in_brackets(answer.text or "", known))
        if lost := [name for name in dict.fromkeys(cited) if _key(name) not in known]:
            return verdict(False, f"no source is called {clip(', '.join(map(quote, lost)), 300)}", {"lost": lost[:20]})
        return verdict(len(cited) >= self.min, f"{len(cited)} citations, all found; needs {self.min}")


def _key(name: object) -> str:
    return fold(label(name)).rstrip("/")


def _names(item: Any) -> list[Any]:
    return [item[key] for key in _NAMES if item.get(key) is not None] if isinstance(item, dict) else [item]


def _names_of(sources: list[Any]) -> Iterator[Any]:
    """Each source's own names and, unless some go by numbers already, its place from 1."""
    names = [name for source in sources for name in _names(source)]
    yield from names
    if not any(label(name).isdecimal() for name in names):
        yield from range(1, len(sources) + 1)


def _at(field: str, answer: Answer) -> Iterator[str]:
    for value in find(field, answer.json):
        for item in value if isinstance(value, list) else [value]:
            if item not in (None, ""):
                yield label((_names(item) or [item])[0])


def _in_brackets(text: str, known: set[str]) -> Iterator[str]:
    for inside, link in _BRACKETS.findall(_CODE.sub("", text)):
        for name in [link or inside] if link or _key(inside) in known else map(str.strip, re.split("[,;]", inside)):
            if _key(name) in known:
                yield name
            elif (span := _RANGE.fullmatch(fold(name))) and int(span[1]) < int(span[2]):
                yield from map(str, range(int(span[1]), int(span[2]) + 1))
            elif _key(name) not in _NO_CITATION:
                yield name[lead.end() :] if (lead := _LEAD_IN.match(name)) else name
