"""Cutting a document into items: bullets, numbered clauses, a table's rows and plain sentences. None is lost."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.tree import SyntaxTreeNode as Block

from jurat.errors import InputError

MAX_REQUIREMENTS = 2000
MAX_DOCUMENT = 2**20
_MOST_COMMENTS = 5000
_MOST_LEVELS = 100  # a list takes two
_MOST_TOKENS = 200_000  # a paragraph or a table's cell takes three
_WRAPPED = 50  # a shorter line was ended on purpose
_LISTS = ("bullet_list", "ordered_list", "table")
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
# Comments and what is struck out, but not inside code. Only a comment that begins its line may span others.
_COMMENT = re.compile(r"(`[^`\n]*`)|^[ \t]*<!--(?s:.{0,20000}?)-->|<!--.{0,2000}?-->|(?<!~)~~[^~\n]+~~", re.MULTILINE)


@dataclass
class Item:
    text: str
    section: str
    label: str | None = None


def items_in(document: str) -> list[Item]:
    if len(document) > MAX_DOCUMENT:
        raise InputError(f"The requirements are over {MAX_DOCUMENT:,} characters. Split them over several pipelines.")
    if document.count("<!--") > _MOST_COMMENTS:
        raise InputError(f"The requirements have over {_MOST_COMMENTS:,} comments. Remove them.")
    text = re.sub("\r\n?", "\n", document.removeprefix("\ufeff")).replace("\u00a0", " ")
    reader = _Reader()
    reader.read_text(_COMMENT.sub(lambda found: found[1] or "", _FRONT_MATTER.sub("", text)))
    reader.close_headings(0)
    return reader.items


def _within_limits(state: StateBlock, *_: object) -> bool:
    """A rule that matches nothing. The parser would drop what lies too deep, and pads a table's short rows."""
    if state.level > _MOST_LEVELS:
        raise InputError("The requirements' lists or quotations are nested too deep. Flatten them.")
    if len(state.tokens) > _MOST_TOKENS:
        raise InputError("The requirements have too many paragraphs or cells. Split them over several pipelines.")
    return False


class _Reader:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self._headings: dict[int, str] = {}
        self._bare: dict[int, bool] = {}
        self._lines: list[str] = []
        self._gathering = 0  # the level of a labelled heading, under which everything is one requirement

    def read_text(self, text: str, *, fenced: bool = False) -> None:
        markdown = MarkdownIt("commonmark", {"html": False, "maxNesting": 2 * _MOST_LEVELS}).enable("table")
        markdown.block.ruler.before("table", "limits", _within_limits)
        # Text pasted from a word processor is often indented, and is no code for that.
        markdown.disable(["code", "inline", "reference", *["fence"] * fenced])
        outer, self._lines = self._lines, text.split("\n")
        self._read(Block(markdown.parse(text)).children)
        self._lines = outer

    def _read(self, blocks: Sequence[Block], lead: str = "", *, listed: bool = False) -> None:
        """`lead` is the line that introduced these blocks, without which they may mean nothing."""
        inner = lead
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            if block.type == "paragraph":
                inner = self._paragraph(
                    _content(block), lead, whole=listed, leads=bool(following and following.type in _LISTS)
                )
                continue
            before = len(self.items)
            if block.type == "heading":
                self._heading(block, lead)
            elif block.type == "table":
                self._table(block, inner)
            elif block.type == "fence" and self.items and block.info.strip() not in ("md", "markdown"):
                self.items[-1].text += f"\n{block.content.rstrip()}"
            elif block.type == "fence":
                self.read_text(block.content, fenced=True)
            else:
                self._read(block.children, inner, listed=block.type == "list_item")
            if (
                inner != lead
                and len(self.items) == before
                and not (listed and self.items and self.items[-1].text == inner)
            ):
                self._add("" if self._gathering else inner, "")  # it led to nothing
            inner = lead

    def _heading(self, block: Block, lead: str) -> None:
        text, level = " ".join(_content(block).split()), int(block.tag[1])
        is_underlined = "#" not in block.markup
        if is_underlined and (_ENDS.search(text) or "\n" in _content(block) or block.level or self._gathering):
            self._paragraph(_content(block), lead, whole=False, leads=False)  # with a rule under it
            return
        self._gathering = self._gathering if level > self._gathering else 0
        self.close_headings(level)
        if self._gathering or _LABEL.match(text) or text.endswith((".", "\u3002")):
            self._add(text, lead)
            self._gathering = self._gathering or (level if _LABEL.match(text) else 0)
        else:
            self._headings[level] = text
            self._bare[level] = is_underlined or len(text.encode()) > 15

    def close_headings(self, level: int) -> None:
        """One with nothing under it is an item itself, unless it is only a word or two."""
        for depth in sorted((each for each in self._headings if each >= level), reverse=True):
            text = self._headings.pop(depth)
            if self._bare.pop(depth, False):
                self._add(text, "")

    def _paragraph(self, text: str, lead: str, *, whole: bool, leads: bool) -> str:
        """Add its items, and give the lead for a list that follows."""
        pieces, own = list(_pieces(text, whole=whole)), ""
        for index, (piece, marked) in enumerate(pieces):
            introduces = piece.rstrip("*_").endswith((":", "\uff1a")) and (
                pieces[index + 1][1] if index + 1 < len(pieces) else leads
            )
            if introduces and not (self._gathering or _LABEL.match(piece) or (index and own == pieces[index - 1][0])):
                own = piece
            else:
                self._add(piece, f"{lead} {own}" if (own := own if marked else "") else lead)
        if whole and leads and pieces and not own:  # a bullet with bullets of its own
            own = pieces[-1][0][label.end() if (label := _LABEL.match(pieces[-1][0])) else 0 :]
        return f"{lead} {own}".strip() if leads else lead

    def _table(self, table: Block, lead: str) -> None:
        head, *rows = (row for part in table.children for row in part.children)
        names = list(map(_content, head.children))
        for row in rows or [head]:
            line = self._lines[row.map[0] if row.map else 0].strip().strip("|").strip()
            if len(re.findall(r"(?<!\\)\|", line)) >= len(names) or not rows:  # Markdown would drop what has no heading
                self._add(line, lead)
                continue
            cells = [(name, cell) for name, cell in zip(names, map(_content, row.children), strict=True) if cell]
            first = cells[0][1] if cells[1:] else ""
            label = f"{first}: " if _LABEL.fullmatch(first) else ""
            cells = cells[1:] if label or first.rstrip(".").isdecimal() else cells
            self._add(
                label + "; ".join(cell if len(cells) == 1 or not name else f"{name}: {cell}" for name, cell in cells),
                lead,
            )

    def _add(self, text: str, lead: str) -> None:
        if self._gathering:
            self.items[-1].text = f"{self.items[-1].text}\n{text}".strip()
        elif re.search(r"\w", text):
            self._bare.clear()
            label = _LABEL.match(text)
            said = text[label.end() :] if label else text
            self.items.append(
                Item(f"{lead[-1000:]} {said}".strip(), " / ".join(self._headings.values()), label[1] if label else None)
            )
        if len(self.items) > MAX_REQUIREMENTS:
            raise InputError(f"There are over {MAX_REQUIREMENTS:,} requirements. Split them over several pipelines.")


def _content(block: Block) -> str:
    return block.children[0].content if block.children else ""


def _pieces(text: str, *, whole: bool) -> Iterator[tuple[str, bool]]:
    """A paragraph's items, and whether each began with a marker. Prose is cut into its sentences."""
    groups: list[tuple[list[str], bool]] = []
    has_stops = bool(_ENDS.search(text.strip()))
    for line in filter(None, (" ".join(each.split()) for each in text.split("\n"))):
        marked = bool(_LABEL.match(line) or _BULLET.match(line) or _CLAUSE.match(line))
        if marked or not groups or not (whole or groups[-1][1] or _runs_on(groups[-1][0][-1], line, has_stops)):
            groups.append(([], marked))
        groups[-1][0].append(line[found.end() :] if (found := _BULLET.match(line)) else line)
    for lines, marked in groups:
        joined = " ".join(lines)
        yield from [(joined, marked)] if marked or whole else ((each, False) for each in sentences(joined))


def _runs_on(before: str, line: str, has_stops: bool) -> bool:
    if _ENDS.search(before):
        return _is_shortened(f"{before[-10:]} ")
    return line[0].islower() or before.endswith((",", ":")) or (has_stops and len(before) >= _WRAPPED)


def _is_shortened(ending: str) -> bool:
    return any(each.end() == len(ending) for each in _SHORTENED.finditer(ending))


def sentences(text: str) -> Iterator[str]:
    start = 0
    for found in _BETWEEN.finditer(text):
        end = found.end()
        may_end = (found["end"] or found["quoted"]) and end < len(text) and not text[end].islower()
        if may_end and not _is_shortened(text[max(start, found.start() - 8) : end]):
            yield text[start:end].strip()
            start = end
    yield text[start:].strip()
