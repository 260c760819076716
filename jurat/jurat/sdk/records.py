"""Rows that are in memory, and a snapshot of any rows from which their hashes come."""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import islice
from os import PathLike
from typing import Any

import msgspec

from jurat import jsonio
from jurat.datasets import located
from jurat.datasets.frames import plain, read_frame
from jurat.datasets.json_rows import not_an_object
from jurat.datasets.lines import Scanned, Unreadable
from jurat.errors import DatasetError
from jurat.scorers.policy import canonical, suite_sha256, suite_sum

IN_MEMORY = "(in-memory records)"
_BATCH = 1000
_by_type = msgspec.json.Encoder(order="sorted", enc_hook=lambda value: type(value).__name__).encode
Batch = list[tuple[int, dict[str, Any] | Unreadable]]


def scan_records(records: Any) -> Scanned:
    if isinstance(records, str | bytes | PathLike | Mapping):
        raise DatasetError("`records` is a list of rows. Give a file as `dataset=`, and a lone row inside a list.")
    with located(IN_MEMORY):
        if (rows := read_frame(records)) is not None:
            return rows
    if not isinstance(records, Iterable):
        raise DatasetError(f"`records` must be rows or a DataFrame, not a {type(records).__name__}.")
    return ((line, row if type(row) is dict else as_json(row)) for line, row in enumerate(records, 1))


def as_json(record: Any) -> dict[str, Any] | Unreadable:
    """A record that holds more than JSON does, such as NumPy's numbers or half a character."""
    try:
        row = plain(record.to_dict() if hasattr(record, "to_dict") else record, gaps=False)
        if not isinstance(row, dict):
            return not_an_object()
        try:
            _by_type(row)
        except UnicodeEncodeError:
            return dict(jsonio.clean(row))
    except (RecursionError, TypeError, ValueError) as error:
        return Unreadable("bad_type", f"the row holds a value that JSON cannot ({type(error).__name__}). Remove it.")
    return row


class Snapshot:
    """The rows as they were when they were scored, kept as JSON so that hashing can wait until it is needed."""

    def __init__(self) -> None:
        self._blocks: list[bytes] = []

    def batches(self, rows: Scanned) -> Iterator[Batch]:
        while batch := list(islice(rows, _BATCH)):
            try:
                self._blocks.append(canonical([row for _, row in batch]))
            except (TypeError, ValueError, RecursionError):
                batch = [(line, row if isinstance(row, Unreadable) else as_json(row)) for line, row in batch]
                self._blocks.append(_by_type([row for _, row in batch]))
            yield batch

    def sha256(self) -> str:
        """Of all the rows as one JSON array, with sorted keys and no spaces."""
        digest = sha256(b"[")
        for index, block in enumerate(self._blocks):
            digest.update(b"," * bool(index) + block[1:-1])
        digest.update(b"]")
        return digest.hexdigest()

    def suite_sha256(self) -> str:
        return suite_sha256(sum(suite_sum(jsonio.trusted(block)) for block in self._blocks))
