"""What the readers of all formats give, and the text that two of them read."""

import io
import json
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

MAX_LINE = 16 * 2**20
TOO_LONG = f"a row may hold at most {MAX_LINE:,} characters. Split it."
NOT_UTF8 = 'this is not UTF-8 text. Save the file as UTF-8 (in Excel, as "CSV UTF-8").'


class Unreadable(NamedTuple):
    """A row that cannot be read, in a file that otherwise can."""

    code: str
    message: str


class BadFile(Exception):
    """The rest of the file cannot be read."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


Scanned = Iterator[tuple[int, dict[str, Any] | Unreadable]]  # each row after its line


def open_text(file: IO[bytes]) -> io.TextIOWrapper:
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    # Undecodable bytes survive as surrogates, so that the fault is reported on its own line.
    return io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")


def each_line(text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise BadFile(TOO_LONG, number)
        yield line
