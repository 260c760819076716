"""A tool on an MCP server, over stdio or streamable HTTP."""

import shlex
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from pydantic import Field, model_validator

from jurat import jsonio
from jurat.adapters.base import Ask, Connection, Link, Request, Target
from jurat.adapters.extract import Extract
from jurat.adapters.programs import CommandLine
from jurat.fields import Template
from jurat.spec.credentials import Url, Variable, refuse_secrets
from jurat.spec.validation import Filled, Invalid


class Mcp(Target, kind="mcp"):
    most_at_once = 32

    tool: Filled
    command: CommandLine | None = None
    endpoint: Url | None = None
    key_env: Variable | None = None
    arguments: dict[str, Any] | None = None
    extract: Extract = Field(default_factory=Extract)

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.endpoint):
            raise Invalid("give either `command`, to start the server, or the `endpoint` of one that runs.")
        refuse_secrets(self.arguments, "arguments", in_body=True)
        Template(self.arguments)
        return self

    @cached_property
    def _template(self) -> Template:
        return Template(self.arguments)

    def program(self) -> str | None:
        return shlex.join(self.command) if self.command else None

    def secret_names(self) -> list[str]:
        return [self.key_env] if self.key_env else []

    def identity(self) -> tuple[str | None, ...]:
        return self.adapter, self.endpoint or self.program(), self.key_env

    def request(self, ask: Ask, secrets: Mapping[str, str]) -> Request:
        if self.arguments is None:
            return Request(jsonio.dumps(ask.given()))
        body = jsonio.dumps(self._template.render(ask.fields))
        return Request(body, shown=body.decode())

    def connect(self, link: Link) -> Connection:
        from jurat.adapters.mcp_session import Session

        return Session(self, link)
