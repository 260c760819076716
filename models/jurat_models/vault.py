"""This machine's two secrets: the key that encrypts what webhooks need, and the key that signs reports."""

import hmac
import os
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from secrets import token_urlsafe
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any

from jurat import jsonio
from jurat.errors import InputError, Refused, Unavailable
from jurat_models.store import Store

if TYPE_CHECKING:
    from cryptography.fernet import Fernet
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

SECRET_KEY, SIGNING_KEY = "JURAT_SECRET_KEY", "JURAT_SIGNING_KEY"

_SECRET_FILE, _SIGNING_FILE = "keys/secret.key", "keys/signing.pem"


class Vault:
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode(errors="replace")
        self.id = self.derive("id").hex()[:16]

    @classmethod
    def found(cls, home: Path) -> "list[Vault]":
        """The variable's, then the home folder's, which a command that lacked the variable will have used."""
        secrets = [os.environ.get(SECRET_KEY)]
        with suppress(OSError):
            secrets.append((home / _SECRET_FILE).read_text())
        return [cls(each) for each in secrets if each]

    @classmethod
    def open(cls, home: Path) -> "Vault":
        """Without the variable, a key is made once and kept in the home folder."""
        return cls(
            os.environ.get(SECRET_KEY) or _kept(home / _SECRET_FILE, lambda: token_urlsafe(32).encode()).read_text()
        )

    @classmethod
    def for_sharing(cls, store: Store, *, operator: bool) -> "Vault":
        """A command beside a shared database must not make up a key that the server and its workers lack."""
        if operator and store.url.get_backend_name() != "sqlite" and not cls.found(store.home):
            raise Refused(f"Webhooks need the server's {SECRET_KEY}. Set it here too, or give --server.")
        return cls.open(store.home)

    def derive(self, purpose: str) -> bytes:
        return hmac.digest(self._secret, purpose.encode(errors="replace"), "sha256")

    def callback_secret(self, project: str) -> str:
        return as_webhook_secret(self.derive(f"callback {project}"))

    def lock(self, value: Any) -> str:
        return self._cipher().encrypt(jsonio.dumps(value)).decode()

    def unlock(self, locked: str) -> Any:
        return jsonio.trusted(self._cipher().decrypt(locked))

    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        return Fernet(urlsafe_b64encode(self.derive("storage")))


def as_webhook_secret(key: bytes) -> str:
    return f"whsec_{b64encode(key).decode()}"


def has_signing_key(home: Path) -> bool:
    return bool(os.environ.get(SIGNING_KEY)) or (home / _SIGNING_FILE).exists()


def signing_key(home: Path) -> "Ed25519PrivateKey":
    """It is read at each use, so replacing the file rotates it."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    from jurat import signing

    named = os.environ.get(SIGNING_KEY)
    path = Path(named) if named else _kept(home / _SIGNING_FILE, lambda: signing.as_pem(Ed25519PrivateKey.generate()))
    try:
        return signing.load_private_key(path)
    except InputError as error:
        raise Unavailable(f"The server cannot sign. {error}") from None


def _kept(path: Path, make: Callable[[], bytes]) -> Path:
    """Create the file, readable by its owner alone, unless it is there. Of two that race, one wins whole."""
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_name(".gitignore").write_text("*\n")  # the home folder is often inside a repository
            with NamedTemporaryFile(dir=path.parent, buffering=0) as draft, suppress(FileExistsError):
                draft.write(make())
                os.fsync(draft.fileno())
                os.link(draft.name, path)
    except OSError as error:
        raise Unavailable(f"Cannot create {path} ({error.strerror}). Check JURAT_HOME.") from None
    return path
