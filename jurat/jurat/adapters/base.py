"""What every kind of target is: its settings, a request, and a connection that sends it.

Deadlines, retries, limits, cost and halting are not an adapter's business. They are shared, in `jurat.calls`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from pydantic import Field, field_validator

from jurat.calls.limits import Limits
from jurat.calls.secrets import Secrets
from jurat.cost.prices import Price
from jurat.fields import required
from jurat.jsonio import as_text, is_number
from jurat.registry import Registry
from jurat.results import Answer, Messages
from jurat.spec.credentials import refuse_secrets
from jurat.spec.source import Source
from jurat.spec.validation import Invalid, Name, Settings

if TYPE_CHECKING:
    from jurat.calls.network import Network

ADAPTERS: Registry[type["Target"]] = Registry("adapter")


@dataclass(slots=True)
class Ask:
    """What is put to a target or a judge."""

    question: str | Messages | None  # as a model would be asked it
    input: Any = None  # the prompt if there is one, else the case's input as it is written
    row: dict[str, Any] = field(default_factory=dict)
    input_field: str = "input"
    prompted: bool = False
    schema: object = None  # a judge's reply must be JSON, and of this shape if `force`
    force: bool = True

    @property
    def fields(self) -> dict[str, Any]:
        """What a request's placeholders can name: the row, its input's keys, `prompt` and `messages`."""
        asked = {} if self.question is None else {"prompt": self.question, "messages": self.messages}
        own = self.input if isinstance(self.input, dict) else {}
        return self.row | asked | own if self.prompted else asked | self.row | own

    @property
    def messages(self) -> Messages:
        question = self.needed()
        return question if isinstance(question, list) else [{"role": "user", "content": question}]

    def given(self) -> Any:
        """What a program or a tool is handed."""
        return self.needed() if self.input is None else self.input

    def needed(self) -> str | Messages:
        return required(self.row, self.input_field) if self.question is None else self.question


class Request(NamedTuple):
    body: bytes
    method: str = "POST"
    url: str | None = None  # the path and query, where they vary
    headers: tuple[tuple[str, str], ...] = ()
    shown: str | None = None  # stands for the question, where the request was made from the row's fields

    @property
    def tokens(self) -> int:
        """A rough count, at four bytes each."""
        return len(self.body) // 4


class Link(NamedTuple):
    """What a connection is made with."""

    network: "Network"
    secrets: Secrets
    folder: Path  # the pipeline's


class Connection:
    async def open(self) -> None:
        """Called before each request, outside its measured latency."""

    async def send(self, request: Request) -> Answer:
        """The answer, or raise a `Fault` that says whether to try again."""
        raise NotImplementedError

    async def close(self) -> None:
        pass


class Target(Settings):
    """Subclass it with `kind="name"` to register an adapter."""

    judges: ClassVar[bool] = False  # whether it can sit as a judge
    embeds: ClassVar[bool] = False  # whether it gives vectors instead of text
    most_at_once: ClassVar[int] = 256  # where no concurrency is declared
    free: ClassVar[bool] = False

    adapter: str
    model: Name | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    limits: Limits = Field(default_factory=Limits)
    outage_seconds: Annotated[float, Field(ge=0)] = 120
    price: Price | None = None

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind:
            ADAPTERS.add(kind, cls, cls.__module__)

    @field_validator("params")
    @classmethod
    def _usable_params(cls, params: dict[str, Any]) -> dict[str, Any]:
        if "timeout" in params and not (is_number(params["timeout"]) and params["timeout"] > 0):
            raise Invalid("must be a number of seconds above 0.", "timeout")
        return refuse_secrets(params, in_body=True)  # type: ignore[no-any-return]

    @property
    def timeout(self) -> float:
        return float(self.params.get("timeout", 120))

    def read_files(self, source: Source) -> None:
        """Load what the settings name, or raise ValueError."""

    def identity(self) -> tuple[str | None, ...]:
        """Targets with the same identity share their limits."""
        return self.adapter, self.program() or self.model

    def behaviour(self) -> dict[str, Any]:
        """The settings that bear on its answers."""
        return self.model_dump(
            exclude={"limits": True, "outage_seconds": True, "price": True, "key_env": True, "params": {"timeout"}}
        )

    def secret_names(self) -> list[str]:
        return []

    def key_names(self) -> list[str]:
        """The variables that it may read, whether or not a call needs them set."""
        return self.secret_names()

    def program(self) -> str | None:
        """The command or callable that it runs on Jurat's own machine, if any."""
        return None

    def destination(self) -> str | None:
        """The URL that its calls go to, once defaults, variables and imports are resolved."""
        return getattr(self, "endpoint", None)

    def demands(self) -> Any:
        """All that `check` depends on. Rows that suit one target suit any other with the same demands."""
        return self.behaviour()

    def list_price(self) -> Price | None:
        return None

    def reports_cost(self) -> bool:
        """Whether each answer comes with its own cost."""
        return bool(getattr(getattr(self, "extract", None), "cost_usd", None))

    def expected_output(self) -> int | None:
        """The most tokens that an answer may have, if the settings say."""
        return None

    def spoken(self, said: Messages) -> Messages:
        """A conversation's turns, as the target takes them. Most take those of OpenAI's Chat Completions."""
        return list(map(_as_chat_message, said))

    def check(self, ask: Ask) -> Request | None:
        """Raise ValueError if a case cannot be sent. It is called for every row, before any call."""
        return self.request(ask, dict.fromkeys(self.secret_names(), "secret"))

    def request(self, ask: Ask, secrets: Mapping[str, str]) -> Request:
        raise NotImplementedError

    def connect(self, link: Link) -> Connection:
        raise NotImplementedError


def _as_chat_message(said: dict[str, Any]) -> dict[str, Any]:
    message: dict[str, Any] = {key: said[key] for key in ("role", "content", "tool_call_id") if key in said}
    if calls := said.get("tool_calls"):
        message["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": as_text(call["input"])},
            }
            for call in calls
        ]
    return message
