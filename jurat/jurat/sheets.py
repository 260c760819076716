"""A blind sample as a sheet for people to fill in, and reading their labels back."""

import re
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2s
from pathlib import Path
from typing import Any

from jurat import datasets, jsonio
from jurat.analysis.calibration import read_label
from jurat.datasets.ids import label
from jurat.errors import DatasetError, Problems, quote
from jurat.fields import plain_name
from jurat.reports.tabular import csv_blocks

Item = Mapping[str, Any]
_GRADE = re.compile(r"(?![01](\.0*)?$)[-+.\d]+")  # such as 2 out of 5, which is no pass
_HEADINGS = ("item", "label", "question", "input", "material", "answer")


def code(item: Item) -> str:
    """It ties a row to its item's content, so that another sample's sheet is not taken for this one's."""
    shown = jsonio.dumps([item[key] for key in ("id", "dimension", "input", "answer")])
    return f"item-{item['id']}-{blake2s(shown, digest_size=3).hexdigest()}"


def write(items: Iterable[Item]) -> Iterator[str]:
    def row(item: Item) -> list[str]:
        material = "\n\n".join(f"{name}: {jsonio.as_text(value)}" for name, value in item["material"].items())
        return [
            code(item),
            item["label"] or "",
            item["question"],
            jsonio.as_text(item["input"] or ""),
            material,
            item["answer"],
        ]

    return csv_blocks(_HEADINGS, map(row, items))


def read(path: str | Path, items: Iterable[Item]) -> dict[int, bool]:
    """The labels that are new or changed, by item. An empty cell is left for later."""
    by_code, problems = {code(item): (item["id"], item["label"]) for item in items}, Problems(DatasetError)
    found: dict[str, bool] = {}
    has_labels = False
    with datasets.opened(path) as file:
        for _, line, fields in datasets.read_rows(file, str(path), problems):
            cells = {plain_name(name): value for name, value in fields.items()}
            key, written = label(cells.get("item")).lower(), label(cells.get("label"))
            has_labels |= bool(written)
            if not written:
                continue
            if key not in by_code:
                problems.add(f"{path}, line {line}: {quote(key)} is no item of this sample. Check the report's number.")
            elif (verdict := read_label(written)) is None or _GRADE.fullmatch(written):
                problems.add(f"{path}, line {line}: {quote(written)} is not a label. Write pass or fail.")
            elif found.setdefault(key, verdict) != verdict:
                problems.add(f"{path}, line {line}: {key} has another label above. Keep one.")
    problems.raise_any()
    if not has_labels:
        raise DatasetError(f'{path}: nothing is labelled. Write pass or fail in the column "label".')
    return {by_code[key][0]: each for key, each in found.items() if by_code[key][1] != ("pass" if each else "fail")}
