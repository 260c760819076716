"""A signed report as one ZIP file: the record, its signature, and the files whose hashes the record holds."""

import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, nullcontext
from hashlib import file_digest
from pathlib import Path
from typing import Any

from jurat import signing
from jurat.errors import InputError, quote
from jurat.signing import NotVerified

KIND = "jurat-sign-off"
RECORD, SIGNATURE, PIPELINE, TRIALS = "record.json", "record.sig.json", "pipeline.json", "trials.jsonl"
_LARGEST_RECORD = 256 * 2**20
_MOST_VALUES = 5_000_000
_PROOFS = {
    "password": "{} had logged in with a password.",
    "operator": "The name {} was given by the server's operator, with no login.",
    "assertion": "The name {} was only asserted: the server had no login.",
}


class _Outlet(bytearray):
    """A file that cannot seek, so that the archive is written front to back."""

    def write(self, data: bytes) -> int:
        self.extend(data)
        return len(data)

    def flush(self) -> None:
        pass

    def drain(self) -> bytes:
        data = bytes(self)
        self.clear()
        return data

    def __bool__(self) -> bool:
        return True


def write(members: Mapping[str, Iterable[bytes]]) -> Iterator[bytes]:
    outlet: Any = _Outlet()
    with zipfile.ZipFile(outlet, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, blocks in members.items():
            with archive.open(name, "w", force_zip64=name == TRIALS) as member:
                for block in blocks:
                    member.write(block)
                    yield outlet.drain()
    yield outlet.drain()


def verify(path: Path, pinned: Collection[bytes] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The record and its signature, from a bundle or the folder that it was unpacked into. Raises NotVerified."""
    try:
        with ExitStack() as stack:
            if path.is_dir():
                return _verify(path, [each.name for each in path.iterdir() if each.name != ".DS_Store"], pinned)
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(path.open("rb"))))
            return _verify(zipfile.Path(archive), archive.namelist(), pinned)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise NotVerified(f"{path} is damaged, or is not a bundle ({error})") from None
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check the path.") from None


def is_one(path: Path, signature: Path | None) -> bool:
    return path.is_dir() or (signature is None and path.suffix.lower() != ".json")


def verify_scorecard(
    path: Path, signature: Path | None, pinned: Collection[bytes] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """As `verify`, for a lone scorecard and its signature's file."""
    document, envelope = signing.load(path), signing.load(signature or signing.beside(path))
    signing.verify(document, envelope, pinned)
    if document.get("kind") == KIND:
        raise NotVerified("this is only a bundle's record. Give the bundle, so that its results are checked")
    return document, envelope


def pipeline(path: Path) -> dict[str, Any]:
    """The pipeline in a bundle that has been verified."""
    with nullcontext() if path.is_dir() else zipfile.ZipFile(path) as archive:
        return dict(signing.parse(archive.read(PIPELINE) if archive else (path / PIPELINE).read_bytes())["pipeline"])


def _verify(
    folder: Path | zipfile.Path, names: list[str], pinned: Collection[bytes] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    documents = []
    for name in (RECORD, SIGNATURE):
        if name not in names:
            raise NotVerified(f"it has no {name}")
        with (folder / name).open("rb") as file:
            written = file.read(_LARGEST_RECORD)
        if written.count(b",") > _MOST_VALUES:
            raise NotVerified(f"{name} holds over {_MOST_VALUES:,} values, which no report does")
        documents.append(signing.parse(written))
    record, envelope = documents
    signing.verify(record, envelope, pinned)
    if record.get("kind") != KIND or not isinstance(record.get("files"), dict):
        raise NotVerified("what was signed is not a report")
    # A second member of one name, or one that was never signed, could be what a reader opens.
    for name in {*names, *record["files"]}:
        if names.count(name) != (name in (RECORD, SIGNATURE, *record["files"])):
            raise NotVerified(f"{quote(name)} is {'not among the signed files' if name in names else 'missing'}")
    for name, digest in record["files"].items():
        with (folder / name).open("rb") as file:
            if file_digest(file, "sha256").hexdigest() != digest:
                raise NotVerified(f"{name} has changed since it was signed")
    return record, envelope


def approves(record: Mapping[str, Any], targets: Collection[str] = ()) -> bool:
    """Whether it approves these targets, or else all, on a full run with no mock."""
    swapped = (record["summary"]["replaced"] or {"datasets": {}})["datasets"].values()
    is_full = not record["sample"] and all(each["rows"] >= (each["of"] or 0) for each in swapped)
    is_full = is_full and record["summary"]["purpose"] == "release"
    return (
        record["verdict"] == "pass"
        and is_full
        and set(targets or record["summary"]["targets"]) <= set(record["covers"])
    )


def described(record: Mapping[str, Any]) -> list[str]:
    from jurat.reports import review

    summary = record["summary"]
    said = [
        f"Report {summary['id']} of {summary['project']}, whose decision is {summary['decision']}.",
        *review.standing(summary),
    ]
    said += [_PROOFS[record["identified_by"]].format(record["by"]), *review.terms(summary)]
    said += ["It ran only a sample: {cases:,} of {of:,} cases.".format(**record["sample"])] if record["sample"] else []
    return said + (["A mock took part, so the run is evidence of nothing."] if record["self_test"] else [])
