"""A list that lives in a temporary file."""

import weakref
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, TypeVar

import msgspec

from jurat import jsonio

Item = TypeVar("Item")
_BLOCK = 2**17


class Spool(Sequence[Item]):
    def __init__(self, kind: type[Item]) -> None:
        self._decode = msgspec.json.Decoder(kind).decode_lines
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._pending = bytearray()
        self._size = 0
        self._items, self._bytes = [0], [0]  # where each block starts

    def append(self, item: Item) -> None:
        self._pending += jsonio.dumps(item) + b"\n"
        self._size += 1
        if len(self._pending) > _BLOCK:
            self._file.seek(self._bytes[-1])
            self._bytes.append(self._bytes[-1] + self._file.write(self._pending))
            self._items.append(self._size)
            self._pending.clear()

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Item]:
        for block in range(len(self._items)):
            yield from self._block(block)

    def __getitem__(self, index: Any) -> Any:
        places = range(self._size)[index]
        if isinstance(places, range):
            return list(self)[index] if places.step < 0 else list(islice(self, places.start, places.stop, places.step))
        block = bisect_right(self._items, places) - 1
        return self._block(block)[places - self._items[block]]

    def _block(self, block: int) -> list[Item]:
        if block + 1 == len(self._bytes):
            return self._decode(self._pending)
        self._file.seek(self._bytes[block])
        return self._decode(self._file.read(self._bytes[block + 1] - self._bytes[block]))
