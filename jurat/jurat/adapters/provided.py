"""A judge that is a user's function from a prompt to text."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from pydantic import PrivateAttr

from jurat import jsonio
from jurat.adapters.base import Ask, Connection, Link, Request, Target
from jurat.adapters.reasoning import set_reasoning_apart
from jurat.calls.faults import Fault, Kind
from jurat.calls.secrets import Secrets
from jurat.concurrency import call_anywhere
from jurat.results import Answer
from jurat.spec.credentials import Variable

Factory = Callable[[str, dict[str, Any]], Callable[[str], Any]]
_DEFAULTS = {"max_tokens": 512, "temperature": 0}


class Provided(Target):
    """`register_provider` makes a subclass with a `factory`. A prebuilt judge sets `_factory` instead."""

    judges = True
    most_at_once = 8
    factory: ClassVar[Factory]

    endpoint: str | None = None
    key_env: Variable | None = None
    _factory: Factory | None = PrivateAttr(None)

    def build(self) -> Callable[[str], Any]:
        options = {"base_url": self.endpoint or "", "api_key_env": self.key_env or ""} | _DEFAULTS | self.params
        return (self._factory or type(self).factory)(self.model or "", options)

    def key_names(self) -> list[str]:
        return [str(name) for name in (self.key_env, self.params.get("api_key_env")) if name]

    def destination(self) -> str | None:
        return str(self.params.get("base_url", self.endpoint) or "") or None

    def request(self, ask: Ask, secrets: Mapping[str, str]) -> Request:
        return Request("\n\n".join(jsonio.as_text(message["content"]) for message in ask.messages).encode())

    def connect(self, link: Link) -> Connection:
        return _Caller(self)


class _Caller(Connection):
    def __init__(self, spec: Provided) -> None:
        self._spec = spec
        self._secrets = Secrets(spec.key_names())
        self._complete: Callable[[str], Any] | None = None

    async def open(self) -> None:
        if self._complete is None:
            self._complete, error = await call_anywhere(self._spec.build)
            if error:
                raise Fault(Kind.FATAL, f"the provider could not be set up: {self._secrets.cause(error)}")

    async def send(self, request: Request) -> Answer:
        assert self._complete
        reply, error = await call_anywhere(self._complete, request.body.decode())
        if error:
            raise Fault(_kind(error), self._secrets.cause(error))
        if isinstance(reply, dict) and "_parse_error" in reply:
            raise Fault(
                Kind.BAD_ROW, f"its reply could not be read: {self._secrets.out_of_error(reply['_parse_error'])}"
            )
        if not isinstance(reply, str | dict):
            raise Fault(Kind.REJECTED, f"the provider returned a {type(reply).__name__}, not text")
        return set_reasoning_apart(Answer(jsonio.as_text(jsonio.trusted(jsonio.dumps(reply)))))


def _kind(error: BaseException) -> Kind:
    """Clients name their errors alike, and most carry the HTTP status."""
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    if status == 429 or "RateLimit" in names:
        return Kind.THROTTLED
    passing = isinstance(status, int) and (status in (408, 409) or status >= 500)
    return Kind.PASSING if passing or "Timeout" in names or "Connect" in names else Kind.REJECTED
