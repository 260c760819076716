"""Any HTTP service: described inline, by a Postman collection or by OpenAPI."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, quote, urlsplit

from msgspec import structs, to_builtins
from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from jurat import jsonio
from jurat.adapters.base import Ask, Connection, Link, Request, Target
from jurat.adapters.extract import Extract
from jurat.adapters.rest_replies import read_reply
from jurat.calls.faults import Fault, Kind
from jurat.fields import Template, lookup, placeholders
from jurat.interfaces.filling import Filler
from jurat.interfaces.operation import Operation
from jurat.interfaces.postman import json_template
from jurat.interfaces.stored import load_operation
from jurat.results import Answer
from jurat.spec.credentials import FromEnv, UrlTemplate, Variable, check_url, is_secret, refuse_secrets
from jurat.spec.source import Source
from jurat.spec.validation import Filled, Invalid, Settings, Text

_TOKEN = r"^[!#$%&'*+.^_`|~0-9A-Za-z-]+$"


class Auth(Settings):
    type: Literal["bearer", "basic", "api_key"] = "bearer"
    token_env: Variable
    username: Text = ""
    name: Annotated[str, Field(pattern=_TOKEN)] = "X-API-Key"
    place: Literal["header", "query"] = Field("header", alias="in")


def _secrets_by_name(values: dict[str, Any]) -> dict[str, Any]:
    named = {k: FromEnv.model_validate(v) for k, v in values.items() if isinstance(v, dict) and list(v) == ["env"]}
    return refuse_secrets(values | named)  # type: ignore[no-any-return]


Values = Annotated[dict[str, Any], AfterValidator(_secrets_by_name)]


class Rest(Target, kind="rest"):
    endpoint: UrlTemplate | None = None
    file: Filled | None = Field(None, alias="import")
    wanted: Filled | None = Field(None, alias="request")
    method: Annotated[str, Field(pattern=r"^[A-Za-z]+$")] | None = None
    headers: Values = Field(default_factory=dict)
    body: Any = None
    variables: Values = Field(default_factory=dict)
    auth: Auth | None = None
    key_env: Variable | None = None
    extract: Extract = Field(default_factory=Extract)
    _operation: Operation = PrivateAttr()
    _filler: Filler = PrivateAttr()

    @model_validator(mode="before")
    @classmethod
    def _no_auth_if_empty(cls, written: Any) -> Any:
        return written | {"auth": written.get("auth") or None} if isinstance(written, dict) else written

    @model_validator(mode="after")
    def _says_what_to_call(self) -> Self:
        if not (self.endpoint or self.file):
            raise Invalid("give an `endpoint`, or a Postman or OpenAPI file in `import`.")
        if self.wanted and not self.file:
            raise Invalid("this picks a request from `import`, which is not given.", "request")
        refuse_secrets(json_template(self.body) if isinstance(self.body, str) else self.body, "body", in_body=True)
        if self.key_env and not self.auth:
            self.auth = Auth(token_env=self.key_env)
        return self

    @property
    def base(self) -> str:
        return self._operation.base

    @property
    def operation(self) -> Operation:
        return self._operation

    def read_files(self, source: Source) -> None:
        plain = {name: value for name, value in self.variables.items() if not isinstance(value, FromEnv)}
        try:
            operation = self._imported(source, plain) if self.file else self._inline()
        except ValueError as error:
            raise Invalid(str(error), "import" if self.file else "endpoint") from None
        headers = {k: jsonio.as_text(v) for k, v in self.headers.items() if not isinstance(v, FromEnv)}
        media_type = next((headers.pop(name) for name in list(headers) if name.lower() == "content-type"), None)
        # A header that needs a credential from the file, which was left out, is not sent.
        operation.headers = headers | {
            name: value
            for name, value in operation.headers.items()
            if name.lower() not in map(str.lower, self.headers)
            and not (is_secret(name) and set(placeholders(value)) - set(self.variables))
        }
        if self.body is not None:
            operation.body, operation.input_fields = self.body, [each.name for each in operation.parameters]
            operation.media_type = "text/plain" if isinstance(self.body, str) else "application/json"
        operation.media_type = media_type or operation.media_type
        if isinstance(operation.body, str) and "json" in (operation.media_type or ""):
            operation.body = json_template(operation.body) or operation.body
        operation.method = (self.method or operation.method).upper()
        self._operation, self._filler = operation, Filler(operation, dict.fromkeys(self.variables) | plain)

    def _inline(self) -> Operation:
        parts = urlsplit(str(self.endpoint))
        query = parse_qsl(parts.query, keep_blank_values=True)
        return Operation("", base=f"{parts.scheme}://{parts.netloc}", path=parts.path, query=query)

    def _imported(self, source: Source, plain: dict[str, Any]) -> Operation:
        operation = load_operation(source, str(self.file), self.wanted)
        if self.endpoint:
            given = self._inline()
            operation.base, operation.path = given.base, given.path.rstrip("/") + operation.path
            operation.query += given.query
            return operation
        try:
            base = urlsplit(check_url(Template(operation.base, typed=False).render(operation.variables | plain)))
        except ValueError:
            raise ValueError(
                f'"{operation.base}" is not a whole URL, and a row may not supply one. Set `endpoint`.'
            ) from None
        operation.base, operation.path = f"{base.scheme}://{base.netloc}", base.path.rstrip("/") + operation.path
        return operation

    def secret_names(self) -> list[str]:
        named = [
            value.env for value in (*self.variables.values(), *self.headers.values()) if isinstance(value, FromEnv)
        ]
        return [*named, *([self.auth.token_env] if self.auth else [])]

    def identity(self) -> tuple[str | None, ...]:
        return self.base + self._operation.path, *self.secret_names(), self.model

    def behaviour(self) -> dict[str, Any]:
        # How much of its schemas is kept differs between releases, and they only describe it.
        plain = [structs.replace(each, schema=None) for each in self._operation.parameters]
        operation = structs.replace(self._operation, input_schema=None, response_schema=None, parameters=plain)
        return super().behaviour() | {"operation": to_builtins(operation)}

    def destination(self) -> str:
        return self.base + self._operation.path

    def demands(self) -> Any:
        return [to_builtins(self._operation) | {"base": ""}, self.behaviour()["variables"]]

    @property
    def sets_host(self) -> bool:
        """Whether a Host header could take its calls past the URL's own host."""
        sent = [each.name for each in self._operation.parameters if each.place == "header"]
        return "host" in [name.strip().lower() for name in (*sent, *self.headers, *self._operation.headers)] or bool(
            self.auth and self.auth.name.lower() == "host"
        )

    def check(self, ask: Ask) -> Request | None:
        # An id outside the path only labels the request. Without it, one that carries nothing of the case is noticed.
        labels = ask.question is not None and "id" not in placeholders(self._operation.path)
        return super().check(replace(ask, row=ask.row | {"id": "id"}) if labels else ask)

    def request(self, ask: Ask, secrets: Mapping[str, str]) -> Request:
        hidden = {name: secrets[value.env] for name, value in self.variables.items() if isinstance(value, FromEnv)}
        fields, operation = ask.fields, self._operation
        place, headers, body = self._filler.fill(ask.input, fields, hidden)
        place = place if place.startswith("/") else f"/{place}"
        if self.auth and self.auth.type == "api_key" and self.auth.place == "query":
            place += (
                f"{'&' if '?' in place else '?'}{quote(self.auth.name)}={quote(secrets[self.auth.token_env], safe='')}"
            )
        shown = None
        if ask.question is None:
            used = {name: lookup(fields, name, None) for name in (*self._filler.paths, *operation.input_fields)}
            shown = jsonio.as_text({name: value for name, value in used.items() if value is not None})
        return Request(body, operation.method, place, tuple(headers), shown)

    def connect(self, link: Link) -> Connection:
        return _Service(self, link)


class _Service(Connection):
    def __init__(self, target: Rest, link: Link) -> None:
        self._extract = target.extract
        headers = {
            name: link.secrets[value.env] for name, value in target.headers.items() if isinstance(value, FromEnv)
        }
        if auth := target.auth:
            token = link.secrets[auth.token_env]
            if auth.type == "basic":
                link.secrets.hide(token := b64encode(f"{auth.username}:{token}".encode(errors="replace")).decode())
            if auth.type != "api_key":
                headers["Authorization"] = f"{auth.type.title()} {token}"
            elif auth.place == "header":
                headers[auth.name] = token
        self._route = link.network.route(target.base, headers, link.secrets)

    async def send(self, request: Request) -> Answer:
        try:
            return read_reply(await self._route.send(request), self._extract)
        except Fault as fault:
            if fault.status == 404:  # one row's thing may be missing, where one model never is
                raise Fault(Kind.REJECTED, fault.said) from None
            if fault.status in (401, 403):
                advice = "Check `auth`: credentials in a collection are not used"
                raise Fault(fault.kind, f"{fault.said}. {advice}") from None
            raise
