"""Splitting a document into requirements, and knowing them again after it has been edited."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any

from jurat.errors import InputError

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

MAX_REQUIREMENTS = 2000
MAX_DOCUMENT = 2**20
_SAME_AFTER_AN_EDIT = 60  # percent alike
_CODE = r"(?:R-?|[A-Z]{2,8}(?:[-_][A-Z]{1,8})?[-_]|(?i:req)[- ]?|N?FR)\d{1,4}(?:\.\d{1,3})*[a-z]?"
_LABEL = re.compile(
    rf"[*_`\[(]*({_CODE})(?:[*_`\])]*\s*[.:)\u2013\u2014\uff1a-][*_`]*\s*|[*_`\])]+\s*|$|(?<=\d)\s+(?![a-z]))"
)
_BULLET = re.compile(
    r"(?:[\u2022\u00b7\u25e6\u25aa\u25cf\u25cb\u25a0\u2023\u30fb\uf0b7]\s*|[\u2013\u2014]\s+|\[[ xX]\]\s+)"
)
_CLAUSE = re.compile(
    r"(?:\d+(?:\.\d+)+\.?\s+(?![a-z])|(?:\u00a7\s*\d+\.?|\(?(?:\d{1,3}|[a-z]|[ivx]{1,4})\)|(?:\d{1,3}|[a-z])\.)\s+"
    r"|[\d\u4e00\u4e8c\u4e09\u56db\u4e94\u516d\u4e03\u516b\u4e5d\u5341]+[\u3001\uff0e]|\uff08\w{1,3}\uff09|[\u2460-\u2473])"
)
_ENDS = re.compile(r"[.!?\u3002\uff01\uff1f\u061f\u0964][\"'\u201d)*]*$")
# A quotation or a piece of code is passed over whole.
_BETWEEN = re.compile(
    r'`[^`]{0,300}`|["\u201c][^"\u201d]{0,300}?(?P<quoted>[.!?])?["\u201d]\s*'
    r"|(?P<end>[.!?\u061f\u0964][')*]*\s+|[\u3002\uff01\uff1f](?![\u300d\u201d])\s*)"
)
_SHORTENED = re.compile(r"\b(?:(?<!\d )[^\W\d]|mrs?|dr|nr|vs|art|fig|approx|incl|ca|bzw|ggf|cf)\.\s", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n|[ \t]+.*\n)+---\n")
_COMMENT = re.compile(r"(`[^`\n]*`)|<!--.{0,20000}?-->", re.DOTALL)


@dataclass
class Requirement:
    id: str
    text: str
    section: str = ""
    was: str | None = None  # its text when it was last built, if it was


@dataclass
class _Item:
    text: str
    section: str
    label: str | None = None


def split(document: str) -> list[Requirement]:
    """Numbered R1..Rn, unless each has a label of its own."""
    return identified(document, [])


def identified(document: str, earlier: Sequence[Mapping[str, Any]]) -> list[Requirement]:
    """Those that were there `earlier` keep their ids, moved or reworded, and new ones take the next numbers."""
    items = _items(document)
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


def _items(document: str) -> list[_Item]:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    if len(document) > MAX_DOCUMENT:
        raise InputError(f"The requirements are over {MAX_DOCUMENT:,} characters. Split them over several pipelines.")
    text = _FRONT_MATTER.sub("", re.sub("\r\n?", "\n", document.removeprefix("\ufeff")).replace("\u00a0", " "))
    # Text pasted from a word processor is often indented, and is no code for that.
    markdown = (
        MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
        .enable("table")
        .disable(["code", "inline", "reference"])
    )
    reader = _Reader()
    reader.read(SyntaxTreeNode(markdown.parse(_COMMENT.sub(lambda found: found[1] or "", text))).children)
    if len(reader.items) > MAX_REQUIREMENTS:
        raise InputError(f"There are over {MAX_REQUIREMENTS:,} requirements. Split them over several pipelines.")
    return reader.items


class _Reader:
    def __init__(self) -> None:
        self.items: list[_Item] = []
        self._section = ""
        self._gathering = 0  # the level of a labelled heading, under which everything is one requirement

    def read(self, blocks: Sequence["SyntaxTreeNode"], lead: str = "", *, listed: bool = False) -> None:
        """`lead` is the line that introduced these blocks, without which they may mean nothing."""
        inner = lead
        for index, block in enumerate(blocks):
            following = blocks[index + 1] if index + 1 < len(blocks) else None
            if block.type == "heading":
                self._heading(block, following)
            elif block.type == "paragraph":
                leads = following is not None and following.type in ("bullet_list", "ordered_list", "table")
                inner = self._paragraph(_content(block), lead, whole=listed, leads=leads)
                continue
            elif block.type == "table":
                self._table(block, inner)
            elif block.type == "fence" and self.items:
                self.items[-1].text += f"\n{block.content.rstrip()}"
            elif block.type == "fence":
                self._paragraph(block.content, lead, whole=False, leads=False)
            else:
                self.read(block.children, inner, listed=block.type == "list_item")
            inner = lead if block.type != "list_item" else inner

    def _heading(self, block: "SyntaxTreeNode", following: "SyntaxTreeNode | None") -> None:
        text, level = " ".join(_content(block).split()), int(block.tag[1])
        self._gathering = self._gathering if level > self._gathering else 0
        is_bare = following is None or (following.type == "heading" and int(following.tag[1]) <= level)
        if block.markup in "=-" and (_ENDS.search(text) or "\n" in _content(block)):  # a rule under a paragraph
            self._paragraph(_content(block), "", whole=False, leads=False)
        elif self._gathering or _LABEL.match(text) or (is_bare and len(text.split()) > 3):
            self._add(text, "")
            self._gathering = self._gathering or (level if _LABEL.match(text) else 0)
        else:
            self._section = text

    def _paragraph(self, text: str, lead: str, *, whole: bool, leads: bool) -> str:
        """Add its items, and give the lead for a list that follows."""
        pieces, own = list(_pieces(text, whole=whole)), ""
        for index, (piece, marked) in enumerate(pieces):
            is_last = index == len(pieces) - 1
            own = own if marked else ""
            introduces = piece.rstrip("*_").endswith((":", "\uff1a")) and (leads if is_last else pieces[index + 1][1])
            if introduces and not self._gathering and not _LABEL.match(piece):
                own = piece
            else:
                self._add(piece, f"{lead} {own}".strip())
        if own and leads:
            return f"{lead} {own}".strip()
        return (
            f"{lead} {_LABEL.sub('', pieces[-1][0], 1) if _LABEL.match(pieces[-1][0]) else pieces[-1][0]}".strip()
            if whole and leads and pieces
            else lead
        )

    def _table(self, table: "SyntaxTreeNode", lead: str) -> None:
        head, *rows = ([_content(cell) for cell in row.children] for part in table.children for row in part.children)
        for row in rows:
            cells = [(name, cell) for name, cell in zip(head, row, strict=True) if cell]
            label = cells.pop(0)[1] + " " if cells[1:] and _LABEL.fullmatch(cells[0][1]) else ""
            cells = cells[1:] if cells[1:] and cells[0][1].rstrip(".").isdecimal() and not label else cells
            said = "; ".join(cell if len(cells) == 1 or not name else f"{name}: {cell}" for name, cell in cells)
            self._add(f"{label.strip()}: {said}" if label else said, lead)

    def _add(self, text: str, lead: str) -> None:
        if self._gathering:
            self.items[-1].text = f"{self.items[-1].text}\n{text}".strip()
        elif re.search(r"\w", text):
            label = _LABEL.match(text)
            said = text[label.end() :] if label else text
            self.items.append(_Item(f"{lead} {said}".strip(), self._section, label[1] if label else None))


def _content(block: "SyntaxTreeNode") -> str:
    return block.children[0].content if block.children else ""


def _pieces(text: str, *, whole: bool) -> Iterator[tuple[str, bool]]:
    """A paragraph's items, and whether each began with a marker. Prose is cut into its sentences."""
    groups: list[tuple[list[str], bool]] = []
    for line in filter(None, (" ".join(each.split()) for each in text.split("\n"))):
        marked = bool(_LABEL.match(line) or _BULLET.match(line) or _CLAUSE.match(line))
        # In prose with no full stops at all, each line stands by itself.
        alone = not whole and groups and not groups[-1][1] and not line[0].islower() and not _ENDS.search(text.strip())
        if marked or alone or not groups:
            groups.append(([], marked))
        groups[-1][0].append(line[found.end() :] if (found := _BULLET.match(line)) else line)
    for lines, marked in groups:
        joined = " ".join(lines)
        yield from [(joined, marked)] if marked or whole else ((each, False) for each in _sentences(joined))


def _sentences(text: str) -> Iterator[str]:
    start = 0
    for found in _BETWEEN.finditer(text):
        end = found.end()
        if (found["end"] or found["quoted"]) and end < len(text) and not text[end].islower():
            before = text[max(start, found.start() - 8) : end]
            if not any(each.end() == len(before) for each in _SHORTENED.finditer(before)):
                yield text[start:end].strip()
                start = end
    yield text[start:].strip()
