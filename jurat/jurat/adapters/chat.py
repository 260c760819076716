"""What all model APIs have in common. A provider only writes a body and reads a reply."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from jurat import jsonio
from jurat.adapters.base import Ask, Connection, Link, Request, Target
from jurat.adapters.reasoning import set_reasoning_apart
from jurat.adapters.replies import mark_ending, read_usage
from jurat.calls.faults import Fault, Kind
from jurat.calls.streams import cut_short
from jurat.cost.prices import Price, list_price
from jurat.errors import quote
from jurat.results import Answer, Messages
from jurat.spec.credentials import Url, Variable
from jurat.spec.validation import Filled, Invalid, Settings

_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


class Tool(Settings):
    name: Filled
    description: str = ""
    parameters: dict[str, Any] = Field(default_factory=lambda: {"type": "object", "properties": {}})

    @model_validator(mode="before")
    @classmethod
    def _in_any_vendors_form(cls, tool: Any) -> Any:
        if not isinstance(tool, dict):
            return tool
        inner = tool["function"] if isinstance(tool.get("function"), dict) else tool
        return {"parameters" if key == "input_schema" else key: value for key, value in inner.items() if key != "type"}


class Chat(Target):
    judges = True
    home: ClassVar[str] = ""  # the vendor's own base URL
    home_key_env: ClassVar[str] = ""
    vendor: ClassVar[str] = ""  # whose prices apply, by its id in genai-prices
    path: ClassVar[str] = ""
    cap: ClassVar[str] = "max_tokens"

    endpoint: Url | None = None
    key_env: Variable | None = None
    tools: list[Tool] = Field(default_factory=list)

    @field_validator("params")
    @classmethod
    def _leaves_jurat_its_part(cls, params: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(params.get("system") or "", str):
            raise Invalid("must be text.", "system")
        for name in {"model", "messages", "input"} & set(params):
            raise Invalid("Jurat sets this itself. Remove it.", name)
        if params.get("n") not in (None, 1):
            raise Invalid("only one answer is read for each call. Use `repeats` or `samples`.", "n")
        return params

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        if self.model is None:
            raise Invalid("this key is required, since there is no default model. Add it.", "model")
        if not self.base_url():
            raise Invalid(f"the {self.adapter} adapter needs this key. Add it.", "endpoint")
        return self

    def body(self, messages: Messages, schema: object, *, force: bool) -> dict[str, Any]:
        """With a `schema`, ask for JSON: of that very shape if `force`, else of any."""
        raise NotImplementedError

    def read(self, reply: dict[str, Any]) -> Answer:
        """Read a successful reply. One of another shape may raise LookupError, TypeError or AttributeError."""
        raise NotImplementedError

    def join(self, events: list[dict[str, Any]]) -> dict[str, Any] | None:
        """The reply that a stream's events add up to, or None if it was cut short."""
        raise NotImplementedError

    def error_in(self, reply: dict[str, Any]) -> Any:
        return reply.get("error")

    def has_token(self, event: dict[str, Any]) -> bool:
        return True

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def base_url(self) -> str:
        return self.endpoint or self.home

    def is_home(self) -> bool:
        return urlsplit(self.base_url())[:2] == urlsplit(self.home)[:2]

    @cached_property
    def url(self) -> str:
        """The base URL and `path`. A base that already has the start of `path` does not get it twice."""
        base = urlsplit(self.base_url())
        stem, parts = base.path.rstrip("/"), self.path.split("/")
        overlap = next(start for n in range(len(parts), 0, -1) if stem.endswith(start := "/".join(parts[:n])))
        return base._replace(path=stem.removesuffix(overlap) + self.path).geturl()

    @cached_property
    def sent(self) -> dict[str, Any]:
        """The parameters that go to the provider."""
        return {k: v for k, v in self.params.items() if v is not None and k not in ("system", "timeout")}

    def with_system(self, messages: Messages) -> Messages:
        system = self.params.get("system")
        return [{"role": "system", "content": system}, *messages] if system else messages

    def ended(self, answer: Answer, reason: str | None) -> Answer:
        """Give the answer the outcome that its finish reason stands for."""
        if reason and reason != "stop":
            cap = next((name for name in _CAPS if name in self.params), self.cap)
            mark_ending(answer, reason, f"`{cap}` in `params`")
        elif not reason and not answer.text and not answer.tool_calls:
            answer.outcome, answer.error = "error", "the reply has neither text nor a finish reason"
        return answer

    def secret_names(self) -> list[str]:
        # A vendor's usual key goes only to that vendor.
        name = self.home_key_env if self.key_env is None and self.is_home() else self.key_env
        return [name] if name else []

    def identity(self) -> tuple[str | None, ...]:
        return self.url.removesuffix(self.path), *self.secret_names(), self.model

    def destination(self) -> str:
        return self.url

    def demands(self) -> Any:
        return "a question" if type(self).check is Chat.check else super().demands()

    def list_price(self) -> Price | None:
        return list_price(str(self.model), self.url, self.vendor)

    def expected_output(self) -> int | None:
        return next((self.params[name] for name in _CAPS if isinstance(self.params.get(name), int)), None)

    def check(self, ask: Ask) -> None:
        ask.needed()

    def request(self, ask: Ask, secrets: Mapping[str, str]) -> Request:
        return Request(jsonio.dumps(self.body(ask.messages, ask.schema, force=ask.force)))

    def connect(self, link: Link) -> Connection:
        return _ChatConnection(self, link)


class _ChatConnection(Connection):
    def __init__(self, chat: Chat, link: Link) -> None:
        self._chat = chat
        self._secrets = link.secrets
        headers = {"Content-Type": "application/json"} | chat.headers(next(iter(link.secrets.values()), ""))
        self._route = link.network.route(chat.url, headers, link.secrets)

    async def send(self, request: Request) -> Answer:
        reply = await self._route.send(request)
        said = first_token = None
        with suppress(LookupError, TypeError, AttributeError):
            if reply.is_stream:
                events = [event for event in reply.events() if isinstance(event.data, dict)]
                said = self._chat.join([event.data for event in events])
                if said is None:
                    raise cut_short()
                first_token = next((reply.arrival(each) for each in events if self._chat.has_token(each.data)), None)
            else:
                said = reply.json()
            if error := self._chat.error_in(said):
                raise _billed(reply.fault({"error": error}), said)
            answer = set_reasoning_apart(self._chat.read(said))
            answer.first_token_ms, answer.tool_calls = first_token, answer.tool_calls or []
            answer.model = said["model"] if isinstance(said.get("model"), str) else None
            return answer
        text = quote(self._secrets.out_of_error(reply.text))
        raise _billed(Fault(Kind.REJECTED, f"the reply is not a model's answer: {text}"), said)


def _billed(fault: Fault, said: Any) -> Fault:
    if isinstance(said, dict) and (usage := read_usage(said.get("usage"))):
        fault.billed = Answer(usage=usage)
    return fault
