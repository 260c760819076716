"""A stored version as files again, all inside one folder."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from jurat.spec import USUAL_NAMES

SPEC = USUAL_NAMES[0]
_NAME_A_FILE = ("dataset", "uses", "rubric", "import", "schema_ref", "requirements")


def places(files: Collection[str], datasets: Collection[str]) -> dict[str, str]:
    """Where each path's content goes. One that leads out of the folder moves in, and rows become JSONL."""
    found: dict[str, str] = {}
    taken = {SPEC}
    for path in (*files, *datasets):
        written = PureWindowsPath(path)  # which knows both separators, and drives
        inside = written.parts and not written.anchor and ".." not in written.parts and not set(path) & set("\\:\0")
        place = (
            PurePosixPath(path)
            if inside
            else PurePosixPath("files", re.sub("[:\0]", "_", written.name).strip(".") or "file")
        )
        if path in datasets and place.suffix.lower() != ".jsonl":
            place = place.with_name(f"{place.name}.jsonl")
        while str(place).casefold() in taken:
            place = "files" / place
        taken.add(str(place).casefold())
        found[path] = path if place == PurePosixPath(path) else str(place)
    return found


def relocated(value: Any, moves: dict[str, str], key: str = "") -> Any:
    """The pipeline, naming its files by their new places."""
    if isinstance(value, dict):
        kept = ("input", "context", "params", "body")  # users' own data
        return {name: item if name in kept else relocated(item, moves, name) for name, item in value.items()}
    if isinstance(value, list):
        return [relocated(item, moves) for item in value]
    return moves.get(value, value) if key in _NAME_A_FILE and isinstance(value, str) else value
