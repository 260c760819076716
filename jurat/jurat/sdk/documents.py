"""What the SDK's JSON documents share, and writing them without holding them in memory."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from jurat import SCHEMA_VERSION, __version__, jsonio


def schema_id(name: str) -> str:
    return f"urn:jurat:schema:{SCHEMA_VERSION}:{name}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def heading(name: str, generated_at: str) -> dict[str, Any]:
    versions = {"schema_version": SCHEMA_VERSION, "jurat_version": __version__}
    return {"$schema": schema_id(name), **versions, "generated_at": generated_at}


def whole(document: Any) -> Any:
    """A document's long lists are iterators. This reads them."""
    if isinstance(document, Iterator):
        return list(document)
    if isinstance(document, list):
        return [whole(each) for each in document]
    return {key: whole(value) for key, value in document.items()} if isinstance(document, dict) else document


def as_json(document: Any, indent: int | None) -> str:
    return msgspec.json.format(jsonio.dumps(document), indent=indent or 0).decode()


def pieces(document: Any, margin: bytes = b"\n") -> Iterator[bytes]:
    """The document as JSON, with a line for each item of an iterator."""
    inner = margin + b"  "
    if isinstance(document, dict) and document:
        for index, (key, value) in enumerate(document.items()):
            yield b"%s%s%s: " % (b"," if index else b"{", inner, jsonio.dumps(key))
            yield from pieces(value, inner)
        yield margin + b"}"
    elif isinstance(document, Iterator) or (isinstance(document, list) and document and isinstance(document[0], dict)):
        yield b"["
        for index, item in enumerate(document):
            yield b"," + inner if index else inner
            yield from pieces(item, inner) if isinstance(document, list) else [jsonio.dumps(item)]
        yield margin + b"]"
    else:
        yield jsonio.dumps(document)
