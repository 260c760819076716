"""Asking the builder model for one thing, and telling it what was wrong until it is right or the repairs run out."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from jurat import jsonio
from jurat.adapters.base import Ask
from jurat.builder.commission import BUILDER, Json
from jurat.calls.endpoint import Endpoint
from jurat.calls.faults import Halted
from jurat.errors import Refused, clip, quote
from jurat.results import Spend

Made = TypeVar("Made")
_LONGEST_ECHO = 12_000


class GaveUp(Exception):
    """No attempt was right. `errors` says why, for each."""

    def __init__(self, errors: list[str]) -> None:
        super().__init__(errors[-1])
        self.errors = errors


class Model:
    def __init__(self, endpoint: Endpoint, spend: Spend) -> None:
        self._endpoint = endpoint
        self._spend = spend

    async def get(
        self, task: tuple[str, Json], material: Json, accept: Callable[[Json], Awaitable[Made]], repairs: int
    ) -> Made:
        """`task` is the instructions and the reply's schema. `accept` raises ValueError with what to put right."""
        messages = [{"role": "system", "content": task[0]}, {"role": "user", "content": jsonio.as_text(material)}]
        errors: list[str] = []
        while len(errors) <= repairs:
            try:
                answer = await self._endpoint.ask(Ask(list(messages), schema=task[1]), self._spend)
            except Halted as halt:
                raise Refused(f"The build cannot use the {BUILDER}: {halt}.") from None
            try:
                if answer.error:
                    raise ValueError(answer.error)
                return await accept(_object_in(answer.text or ""))
            except ValueError as error:
                errors.append(clip(str(error), 1500))
            said = clip(answer.text or "", _LONGEST_ECHO).strip() or "(nothing)"
            advice = f"That cannot be used: {errors[-1]}\nSend the whole JSON object again, corrected."
            messages += [{"role": "assistant", "content": said}, {"role": "user", "content": advice}]
        raise GaveUp([clip(each, 300) for each in errors])


def _object_in(text: str) -> Json:
    try:
        return dict(jsonio.loads(text[text.find("{") : text.rfind("}") + 1]))
    except ValueError:
        raise ValueError(f"the reply is not one JSON object: {quote(text)}") from None


def text_in(reply: Json, key: str) -> str:
    if not isinstance(value := reply.get(key), str) or not value.strip():
        raise ValueError(f"`{key}` must be text, and not empty")
    return value


def unpacked(value: Any, key: str) -> Json:
    """A forced schema cannot hold a free-form object, so one comes as JSON text."""
    try:
        found = jsonio.loads(value.strip() or "{}") if isinstance(value, str) else value or {}
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise ValueError(f"`{key}` must hold a JSON object, not {quote(jsonio.as_text(value))}")
    return found
