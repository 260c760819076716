"""Targets and judges: what to call, with which key, and how hard."""

import re
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, field_validator, model_validator

from jurat.adapters import PROVIDERS
from jurat.errors import suggest
from jurat.jsonio import is_number
from jurat.spec.validation import Filled, Invalid, Name, Settings

RECORDED = "recorded"
_SECRET_NAME = re.compile(
    r"(.*[_-])?(api[_-]?key|(access|auth|api|bearer)[_-]?token|secret|password|authorization)|key|token|sig",
    re.IGNORECASE,
)
_USE_KEY_ENV = "Put the key in an environment variable, and name that variable in `key_env`."
_SET_BY_JURAT = ("model", "messages")


def _url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or not value.isprintable() or " " in value:
        raise ValueError("must be a URL such as http://127.0.0.1:8000/v1.")
    if parts.port == 0:
        raise ValueError("the port must be between 1 and 65535.")
    if "{{" in value:
        raise ValueError("a row cannot fill in a URL. Write it out.")
    if "@" in parts.netloc or any(_SECRET_NAME.fullmatch(name) for name, _ in parse_qsl(parts.query)):
        raise ValueError(f"the URL holds a credential, which would be stored. {_USE_KEY_ENV}")
    return value


def _variable(value: str) -> str:
    looks_random = len(value) >= 24 and all(re.search(kind, value) for kind in ("[a-z]", r"\d.*\d.*\d"))
    if looks_random or not re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*)?", value):
        raise ValueError("must be a variable's name, such as OPENAI_API_KEY, and never the key itself.")
    return value


def _refuse_secrets(params: dict[str, Any], *location: str) -> None:
    for name, value in params.items():
        if isinstance(value, dict):
            _refuse_secrets(value, *location, name)
        elif isinstance(value, str) and _SECRET_NAME.fullmatch(name):
            raise Invalid(f"this looks like a credential, which would be stored. {_USE_KEY_ENV}", *location, name)


class Limits(Settings):
    concurrency: PositiveInt | None = None
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None


class Model(Settings):
    """What a target and a judge have in common."""

    adapter: str
    model: Name | None = None
    endpoint: Annotated[str, AfterValidator(_url)] | None = None
    key_env: Annotated[str, AfterValidator(_variable)] | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    limits: Limits = Field(default_factory=Limits)
    outage_seconds: Annotated[float, Field(ge=0)] = 120

    @field_validator("params")
    @classmethod
    def _usable_params(cls, params: dict[str, Any]) -> dict[str, Any]:
        _refuse_secrets(params)
        if "timeout" in params and not (is_number(params["timeout"]) and params["timeout"] > 0):
            raise Invalid("must be a number of seconds above 0.", "timeout")
        if not isinstance(params.get("system") or "", str):
            raise Invalid("must be text.", "system")
        for name in _SET_BY_JURAT:
            if name in params:
                raise Invalid("Jurat sets this itself. Remove it.", name)
        if params.get("stream"):
            raise Invalid("replies are read whole. Remove it.", "stream")
        if params.get("n") not in (None, 1):
            raise Invalid("only one answer is read for each call. Use `repeats` or `samples`.", "n")
        return params

    def _check_provider(self, key: str, *others: str) -> None:
        if self.adapter not in PROVIDERS:
            hint = suggest(self.adapter, [*PROVIDERS, *others])
            raise Invalid(f'there is no {key} called "{self.adapter}". {hint}', key)
        if self.model is None:
            raise Invalid("this key is required, since there is no default model. Add it.", "model")


class Target(Model):
    field: Filled = "agent_output"

    @model_validator(mode="after")
    def _fits_its_adapter(self) -> Self:
        if self.adapter == RECORDED:
            unused = self.model_fields_set - {"adapter", "field", "model"}
        else:
            self._check_provider("adapter", RECORDED)
            unused = self.model_fields_set & {"field"}
        if unused:
            raise Invalid(f"the {self.adapter} adapter has no use for this. Remove it.", min(unused))
        return self


class Judge(Model):
    adapter: str = Field(alias="provider")

    @model_validator(mode="after")
    def _has_a_provider(self) -> Self:
        self._check_provider("provider")
        return self
