"""YAML, read as plain JSON values, with the line of everything in it."""

import json
import re
from collections.abc import Hashable
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import yaml

from jurat.errors import PipelineError
from jurat.jsonio import MAX_DEPTH

MAX_FILE = 16 * 2**20
MAX_VALUES = 2_000_000

_PASTED = {
    "\t": "Indent with spaces, not tabs.",
    "\u00a0": "There is a no-break space here: retype it as a plain one.",
    "```": "Remove the Markdown fence.",
}

Location = tuple[str | int, ...]


class Respelt(float):
    """A number whose spelling is lost once read, such as 1.10. A setting that wants text refuses it."""


def _name(key: yaml.Node) -> str:
    if not isinstance(key, yaml.ScalarNode):
        problem = 'this is not a key. Put quotes around a value that starts with "{{"'
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
    return str(key.value)


class _Loader(yaml.CSafeLoader):
    """Only JSON's scalars are special, so `no`, `007`, `12:30` and dates stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (PyYAML's own attribute)

    def construct_mapping(self, node: yaml.Node, deep: bool = False) -> dict[Hashable, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise yaml.MarkedYAMLError(problem="this is not a mapping. Remove its tag", problem_mark=node.start_mark)
        seen = set()
        for key, _ in node.value:
            if _name(key) in seen:
                problem = f'"{key.value}" is given twice. Remove one'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        self.flatten_mapping(node)
        return {_name(key): self.construct_object(value, deep=True) for key, value in node.value}

    def construct_float(self, node: yaml.ScalarNode) -> float | str:
        number = float(self.construct_scalar(node))
        if not isfinite(number):
            return str(node.value)
        return number if repr(number) == node.value else Respelt(number)


for _tag, _pattern, _starts in [
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"-?(0|[1-9][0-9]{0,99})", list("-0123456789")),
    ("float", r"-?((0|[1-9][0-9]*)?\.[0-9]+([eE][-+]?[0-9]+)?|[1-9][eE][-+]?[0-9]+)", list("-.0123456789")),
    ("merge", r"<<", ["<"]),
]:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), _starts)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_float)
for _tag in ("binary", "timestamp", "set", "omap", "pairs"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.yaml_constructors[None])


class _Dumper(yaml.SafeDumper):
    """It quotes text that either this reader or a usual one would take for something else."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [
            *yaml.SafeDumper.yaml_implicit_resolvers.get(start, ()),
            *_Loader.yaml_implicit_resolvers.get(start, ()),
        ]
        for start in {*yaml.SafeDumper.yaml_implicit_resolvers, *_Loader.yaml_implicit_resolvers}
    }

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        is_brief = len(data) < 9 and all(
            isinstance(each, str) and re.fullmatch(r"[\w/.-]{1,60}", each) for each in data
        )
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=is_brief)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # In a block, these would be read back as plain line breaks, or would end the document.
        style = '"' if re.search("[\x85\u2028\u2029]|(^|\n)\n$", data) else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def dump(value: Any) -> str:
    """YAML that `parse` reads back as the same value."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31)


@dataclass
class Document:
    """A file's content. Without `root` it arrived as a mapping, and has no lines."""

    name: str
    value: Any
    root: yaml.Node | None = None

    def where(self, location: Location) -> str:
        """Such as `jurat.yaml, line 12: suites[0].checks[1].uses`."""
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location).lstrip(".")
        place = self.name if self.root is None else f"{self.name}, line {_line(self.root, location)}"
        return f"{place}: {path}" if path else place


def parse(text: str, name: str) -> Document:
    if len(text) > MAX_FILE:
        raise PipelineError(f"{name}: over {MAX_FILE:,} characters. Move its cases into a dataset.")
    try:
        _check_size(text)
        loader = _Loader(text)
        root = loader.get_single_node()
        return Document(name, root and loader.construct_document(root), root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        start = error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if error.context and start else ""
        advice = _advice(text, error.problem_mark.line) if error.problem_mark else ""
        raise PipelineError(f"{name}{line}: invalid YAML: {error.problem}{context}.{advice}") from None
    except (yaml.YAMLError, ValueError, LookupError) as error:
        raise PipelineError(f"{name}: invalid YAML: {str(error).splitlines()[0]}.") from None


def _advice(text: str, line: int) -> str:
    """Name what a copy and paste leaves behind, since none of it shows in the parser's own words."""
    nearby = "\n".join(text.splitlines()[max(line - 1, 0) : line + 1])
    return next((f" {advice}" for trace, advice in _PASTED.items() if trace in nearby), "")


def _check_size(text: str) -> None:
    """Measure the document with its aliases expanded, before anything recurses into it."""
    total = 0.0
    sizes: dict[str | None, float] = {}
    heights: dict[str | None, int] = {}
    opened: list[tuple[str | None, float]] = []
    deepest = [0]  # the level reached so far within the document, and within each open collection
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            deepest.append(len(opened))
            sizes[event.anchor] = MAX_VALUES  # an alias to it from within would never end
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
            reached = deepest.pop()
            heights[anchor], deepest[-1] = reached - len(opened), max(deepest[-1], reached)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) / 50
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 0)
            deepest[-1] = max(deepest[-1], len(opened) + heights.get(event.anchor, 0))
        if total > MAX_VALUES or deepest[-1] > MAX_DEPTH // 2:
            problem = f"more than {MAX_VALUES:,} values (counting aliases) or {MAX_DEPTH // 2} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


def _line(node: yaml.Node, location: Location) -> int:
    """The line of the deepest part of `location` that the file has."""
    mark = node.start_mark
    for part in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            mark = node.start_mark
        elif isinstance(node, yaml.MappingNode) and (pairs := [p for p in node.value if p[0].value == part]):
            key, node = pairs[-1]
            mark = key.start_mark
        else:
            break
    return int(mark.line) + 1


def read_text(folder: Path, path: str, shown: str | None = None) -> str:
    try:
        with (folder / path).open("rb") as file:
            data = file.read(MAX_FILE + 1)
    except OSError as error:
        raise ValueError(f'cannot read "{shown or folder / path}" ({error.strerror}). Check the path.') from None
    if len(data) > MAX_FILE:
        raise ValueError(f'"{shown or path}" is over {MAX_FILE >> 20} MiB. Move its cases into a dataset.')
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise ValueError(f'"{shown or path}" is not UTF-8 text. Save it as UTF-8.') from None
