"""How the server is exposed, as its environment says."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from jurat.errors import InputError
from jurat_models.outbox import PUBLIC_URL
from jurat_models.permits import Arrival
from jurat_models.vault import SECRET_KEY

SPEC_DIR, METRICS_TOKEN = "JURAT_SPEC_DIR", "JURAT_METRICS_TOKEN"
_SHORTEST_SECRET = 16


@dataclass(frozen=True)
class Mode:
    enforced: bool = False
    operator: bool = False  # mounted inside the operator's own command, with no socket in between
    spec_dir: Path | None = None
    public_url: str | None = None
    metrics_token: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls, *, operator: bool = False) -> "Mode":
        auth = os.environ.get("JURAT_AUTH", "").strip().lower() or "open"
        if os.environ.get("ASSAY_AUTH", "open") != "open" and "JURAT_AUTH" not in os.environ:
            raise InputError("ASSAY_AUTH is not read, and without it anyone here would be let in. Set JURAT_AUTH.")
        if auth not in ("open", "enforced"):
            raise InputError(f'JURAT_AUTH is "{auth}". Set it to "open" or "enforced".')
        enforced, public_url = auth == "enforced", os.environ.get(PUBLIC_URL, "").rstrip("/") or None
        if enforced and not operator and len(os.environ.get(SECRET_KEY, "")) < _SHORTEST_SECRET:
            raise InputError(
                f"JURAT_AUTH=enforced needs {SECRET_KEY}, of at least {_SHORTEST_SECRET} characters. Make one with: "
                'python -c "import secrets; print(secrets.token_urlsafe(32))"'
            )
        if public_url and urlsplit(public_url).scheme not in ("http", "https"):
            raise InputError(f"{PUBLIC_URL} must be this server's address, such as https://jurat.example.com.")
        if 0 < len(scraper := os.environ.get(METRICS_TOKEN, "").strip()) < _SHORTEST_SECRET:
            raise InputError(f"{METRICS_TOKEN} needs at least {_SHORTEST_SECRET} characters.")
        folder = os.environ.get(SPEC_DIR) or (None if enforced else ".")
        return cls(
            enforced, operator, Path(folder).expanduser().resolve() if folder else None, public_url, scraper or None
        )

    @property
    def arrival(self) -> Arrival:
        return "operator" if self.operator else "enforced" if self.enforced else "open"
