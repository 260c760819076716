"""The one reader of datasets. It streams every format, and gives a line for every fault."""

import gzip
import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from jurat.datasets import json_rows
from jurat.datasets.lines import MAX_LINE, NOT_UTF8, BadFile, Scanned, Unreadable, open_text
from jurat.errors import DatasetError, JuratError, Problems, clip

MAX_SIZE = 20 * 2**30
MAX_PACKING = 500
_ALWAYS_UNPACKED = 256 * 2**20
_BLOCK = 2**20
_OTHER_PACKINGS = (".zip", ".bz2", ".xz", ".zst", ".arrow", ".feather", ".ods")
_LINE_BY_LINE = (".jsonl", ".ndjson")

_AMID_TEXT = re.compile(r'(?![\[\s]*[{\]"]).*?^\{"[^"]', re.DOTALL | re.MULTILINE)  # a log that opens with a banner


class Line(NamedTuple):
    number: int  # from 1, not counting blank lines
    line: int
    fields: dict[str, Any]


@contextmanager
def opened(path: str | Path) -> Iterator[IO[bytes]]:
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise DatasetError(f"{path}: cannot read the dataset ({error.strerror}). Check the path.") from None
    with file, nullcontext(file) if file.seekable() else TemporaryFile() as seekable:
        if seekable is not file:  # a pipe
            copyfileobj(file, seekable)
            seekable.seek(0)
        yield seekable


def digest(file: Any) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()


def read_rows(file: IO[bytes], name: str, problems: Problems) -> Iterator[Line]:
    """Yield each readable row of a seekable file, and note the others in `problems`."""
    for number, (line, row) in enumerate(scan(file, name), 1):
        if isinstance(row, Unreadable):
            problems.add(f"{name}, line {line}: {row.message}")
        else:
            yield Line(number, line, row)


def scan(file: IO[bytes], name: str) -> Scanned:
    """Each row, readable or not, after its line. A fault of the whole file is a DatasetError."""
    with located(name), ExitStack() as stack:
        if _start(file).startswith(b"\x1f\x8b"):
            file = _unpacked(file, stack.enter_context(TemporaryFile()))
        rows = _by_format(file, name.lower().removesuffix(".gz"), stack)
        if (first := next(rows, None)) is None:
            raise BadFile("there are no rows. Write one JSON object on each line, or a table under its header.")
        yield first
        yield from rows


@contextmanager
def located(name: str) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise DatasetError(f"{name}{f', line {error.line}' if error.line else ''}: {error}") from None
    except UnicodeError:
        raise DatasetError(f"{name}: {NOT_UTF8}") from None


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    return start


def _unpacked(packed: IO[bytes], into: IO[bytes]) -> IO[bytes]:
    most = min(MAX_SIZE, max(_ALWAYS_UNPACKED, MAX_PACKING * packed.seek(0, 2)))
    packed.seek(0)
    try:
        with gzip.open(packed) as stream:
            while block := stream.read(_BLOCK):
                if into.write(block) and into.tell() > most:
                    raise BadFile(f"it unpacks to over {most >> 20:,} MiB, the limit for its size. Unpack it first.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadFile(f"the gzip file is damaged or cut short ({error}). Copy it again.") from None
    into.seek(0)
    return into


def _by_format(file: IO[bytes], name: str, stack: ExitStack) -> Scanned:
    """The content decides. The name only settles what text that starts like JSON is."""
    start = _start(file)
    if start == b"\xd0\xcf\x11\xe0":
        raise BadFile("this is an old .xls workbook, or one with a password. Save it as plain .xlsx or CSV.")
    if name.endswith(_OTHER_PACKINGS):
        raise BadFile(f"{Path(name).suffix} files are not read. Unpack it, or save it as Parquet or with gzip.")
    if start in (b"PAR1", b"PK\x03\x04"):
        return _binary(file, "Parquet" if start == b"PAR1" else "XLSX")
    is_large = file.seek(0, 2) > MAX_LINE
    file.seek(0)
    text = open_text(file)
    stack.callback(text.detach)  # or it would close the caller's file
    sample = text.read(4096).lstrip("\ufeff \t\r\n")
    text.seek(0)
    opening, is_table = sample[:1], name.endswith((".csv", ".tsv"))
    if not is_table and json_rows.OF_SPANS.match(sample):
        return json_rows.read_wrapped(text)
    if not is_table and _AMID_TEXT.match(sample):
        return json_rows.read_lines(text)
    if is_table or (opening not in "{[" and not name.endswith((*_LINE_BY_LINE, ".json"))):
        from jurat.datasets.tables import read_separated

        return read_separated(text)
    first_lines = [line.strip() for line in text.read(_BLOCK).strip().split("\n", 2)]
    text.seek(0)
    if opening == "[" and not any(
        line.startswith(("{", "[")) for line in first_lines[1:2] if first_lines[0][-1] == "]"
    ):
        return json_rows.read_array(text)
    if opening == "{" and name.endswith(_LINE_BY_LINE):
        return json_rows.read_objects(text) if first_lines[0] == "{" else json_rows.read_lines(text)
    several = len(first_lines) > 1 and first_lines[0].endswith("}")
    if is_large and not several and json_rows.WRAPPED.match(sample):
        return json_rows.read_wrapped(text)
    return json_rows.read_document(text) if opening == "{" and not several else json_rows.read_lines(text)


def _binary(file: IO[bytes], kind: str) -> Scanned:
    try:
        if kind == "XLSX":
            from jurat.datasets.excel import read_workbook as read
        else:
            from jurat.datasets.frames import read_parquet as read
        yield from read(file)
    except (BadFile, JuratError):
        raise
    except Exception as error:  # the libraries raise many kinds for a damaged file
        raise BadFile(f"it cannot be read as {kind} ({clip(str(error))}). Save it again, or as CSV.") from None
