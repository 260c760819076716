"""What an adapter for a model API must do."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar
from urllib.parse import urlsplit

from jurat.results import Answer, Messages


class Provider(ABC):
    home: ClassVar[str]  # the vendor's own base URL
    home_key_env: ClassVar[str]
    path: ClassVar[str]

    def __init__(self, model: str, endpoint: str | None, key_env: str | None, params: dict[str, Any]) -> None:
        base = urlsplit(endpoint or self.home)
        self.url = base._replace(path=base.path.rstrip("/").removesuffix(self.path) + self.path).geturl()
        # A vendor's usual key goes only to that vendor.
        at_home = base[:2] == urlsplit(self.home)[:2]
        self.key_env = self.home_key_env if key_env is None and at_home else key_env or ""
        self.model = model
        self.system: str | None = params.get("system")
        self.params = {k: v for k, v in params.items() if v is not None and k not in ("system", "timeout")}

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def request(self, messages: Messages, schema: object | None, *, force: bool) -> dict[str, Any]:
        """The body. With a `schema` it asks for JSON: of that very shape if `force`, else of any."""

    @abstractmethod
    def read(self, reply: dict[str, Any]) -> Answer:
        """Read a successful reply. One of another shape may raise LookupError, TypeError or AttributeError."""
