"""Changing a YAML file to hold a new value, leaving alone the lines, and the comments, of all that is the same."""

from contextlib import suppress
from textwrap import indent
from typing import Any

import yaml

from jurat.errors import PipelineError
from jurat.jsonio import same
from jurat.spec import yamlfile


def patched(text: str, new: Any) -> str | None:
    """None if its layout does not allow that, as when it is JSON or leans on an anchor that goes."""
    before = yamlfile.parse(text, "the pipeline")
    if same(before.value, new):
        return text
    ending = "\r\n" if "\r\n" in text else "\n"
    lines = [f"{line}\n" for line in text.removesuffix(ending).split(ending)]
    with suppress(PipelineError, IndexError):
        if before.root and (found := _block(lines, before.root, before.value, new, range(len(lines)))):
            after = "".join(found).replace("\n", ending)
            return after if same(yamlfile.parse(after, "the pipeline").value, new) else None
    return None


def _block(lines: list[str], node: yaml.Node, old: Any, new: Any, span: range) -> list[str] | None:
    """The lines of `span`, which holds `node`, rewritten entry by entry."""
    if not isinstance(node, yaml.CollectionNode) or node.flow_style or type(old) is not type(new) or not new:
        return None
    is_mapping = isinstance(new, dict)
    heads, values = zip(*node.value, strict=True) if is_mapping else (node.value, node.value)
    keys = [each.value for each in heads] if is_mapping else list(map(_identity, old))
    margin = " " * node.start_mark.column
    # An entry takes with it the comments and blank lines just above it.
    starts = [each.start_mark.line for each in heads]
    dash = lines[starts[0]][: len(margin)]  # where it is a list's item, that stands before its first entry
    lines = [*lines[: starts[0]], margin + lines[starts[0]][len(margin) :], *lines[starts[0] + 1 :]]
    ends = list(map(_last_line, values))
    tops = [starts[0], *(_top(lines, start, above) for above, start in zip(ends, starts[1:], strict=False))]
    stops = [*tops[1:], _top(lines, span.stop, ends[-1])]
    entries = dict(
        zip(
            keys,
            zip(values, (old.get(key) for key in keys) if is_mapping else old, tops, starts, stops, strict=True),
            strict=True,
        )
    )
    found = lines[span.start : tops[0]]
    for key, value in new.items() if is_mapping else ((_identity(each), each) for each in new):
        fresh = indent(yamlfile.dump({key: value} if is_mapping else [value]), margin).splitlines(keepends=True)
        if key not in entries:
            found += fresh
            continue
        inner, was, top, start, stop = entries[key]
        if same(was, value):
            found += lines[top:stop]
        else:
            found += _block(lines, inner, was, value, range(top, stop)) or [*lines[top:start], *fresh]
    first = next(index for index in range(tops[0] - span.start, len(found)) if not _is_comment(found[index]))
    found[first] = dash + found[first][len(margin) :]
    return found + lines[stops[-1] : span.stop]


def _top(lines: list[str], start: int, above: int) -> int:
    while start - 1 > above and _is_comment(lines[start - 1]):
        start -= 1
    return start


def _is_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _last_line(node: yaml.Node) -> int:
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.line - (node.end_mark.column == 0))


def _identity(item: Any) -> str:
    """What a list's item is known by, across an edit."""
    return repr(item.get("id", item.get("name", item)) if isinstance(item, dict) else item)
