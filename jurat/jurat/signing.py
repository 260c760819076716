"""Ed25519 signatures over a JSON document. Reformatting one is harmless; changing a value is detected."""

import json
import os
from base64 import b64decode, b64encode
from collections.abc import Collection
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from jurat.errors import InputError, JuratError
from jurat.jsonio import refuse_constant

_VERSIONS = ("jurat_signature_version", "assevra_signature_version")  # one format, under its two makers' names
_FIELDS = ("algorithm", "content_sha256", "public_key", "signed_at", "signature")


class NotVerified(JuratError):
    """The document is not the one that was signed, or the signer is not the one expected."""


def canonical(document: Any) -> bytes:
    """Sorted keys, no spaces, UTF-8. It is the standard library's spelling of numbers that others can reproduce."""
    return json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode(
        errors="surrogatepass"
    )


def parse(data: bytes) -> dict[str, Any]:
    """A document, or ValueError. With a key given twice, a reader and the signature could each see another value."""

    def whole(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a key is given twice")
        return found

    try:
        document = json.loads(data, object_pairs_hook=whole, parse_constant=refuse_constant)
    except RecursionError:
        raise ValueError("it is nested too deep") from None
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def make_keys(private: Path, public: Path) -> str:
    """Write a new pair, and give the public key. A file that exists is never replaced."""
    key, made = Ed25519PrivateKey.generate(), list[Path]()
    for path, content, mode in ((private, as_pem(key), 0o600), (public, f"{public_key_of(key)}\n".encode(), 0o644)):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                made.append(path)
                file.write(content)
        except OSError as error:
            for each in made:
                each.unlink()
            raise InputError(f"Cannot create {path} ({error.strerror}). Choose another name.") from None
    return public_key_of(key)


def as_pem(key: Ed25519PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def public_key_of(key: Ed25519PrivateKey) -> str:
    return b64encode(key.public_key().public_bytes_raw()).decode()


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check the path.") from None


def load(path: Path, refusal: type[JuratError] = NotVerified) -> dict[str, Any]:
    try:
        return parse(read(path))
    except ValueError as error:
        raise refusal(f"{path} cannot be read as a scorecard's or a signature's JSON ({error})") from None


def beside(scorecard: Path) -> Path:
    """Where a scorecard's signature usually is."""
    return scorecard.with_name(f"{scorecard.stem}.sig.json")


def load_private_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(read(path), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is not an unencrypted Ed25519 private key in PEM. `jurat keygen` makes one.")
    return key


def load_public_keys(given: str, folder: Path = Path()) -> list[bytes]:
    """From one key's base64, or from a file that holds one on each line."""
    if key := _decoded(given, 32):
        return [key]
    content = read(folder / Path(given).expanduser())
    keys = [_decoded(line, 32) for line in content.decode(json.detect_encoding(content), "replace").split()]
    if not keys or None in keys:
        raise InputError(f"{given} does not hold a public key, which is 44 characters of base64.")
    return list(filter(None, keys))


def _decoded(text: str, size: int) -> bytes | None:
    try:
        data = b64decode(text.strip(), validate=True)
    except ValueError:
        return None
    return data if len(data) == size else None


def sign(document: Any, key: Ed25519PrivateKey, at: datetime | None = None) -> dict[str, str]:
    signed = {"algorithm": "ed25519", _VERSIONS[0]: "1", "content_sha256": sha256(canonical(document)).hexdigest()}
    signed |= {"public_key": public_key_of(key), "signed_at": (at or datetime.now(UTC)).isoformat(timespec="seconds")}
    return signed | {"signature": b64encode(key.sign(canonical(signed))).decode()}


def verify(document: Any, envelope: dict[str, Any], pinned: Collection[bytes] | None) -> None:
    """Raises NotVerified. Without a `pinned` key, success shows only that the two files agree."""
    if missing := [name for name in _FIELDS if not isinstance(envelope.get(name), str)]:
        raise NotVerified(f"the signature file lacks `{missing[0]}`")
    if envelope["algorithm"] != "ed25519" or "1" not in map(envelope.get, _VERSIONS):
        raise NotVerified("the signature is of an algorithm or version that is not known here")
    if sha256(canonical(document)).hexdigest() != envelope["content_sha256"]:
        raise NotVerified("the content has changed since it was signed")
    key, signature = _decoded(envelope["public_key"], 32), _decoded(envelope["signature"], 64)
    signed = {name: value for name, value in envelope.items() if name != "signature"}
    try:
        Ed25519PublicKey.from_public_bytes(key or b"").verify(signature or b"", canonical(signed))
    except (InvalidSignature, ValueError):
        raise NotVerified("the signature is not valid") from None
    if pinned is not None and key not in pinned:
        raise NotVerified("it was signed with another key than the one expected")
