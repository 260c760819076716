"""Asking one model, for one run: the permit, the call, and what follows a fault."""

import asyncio
import math
import os
import random
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic

from jurat import jsonio
from jurat.adapters import PROVIDERS
from jurat.calls.activity import activity
from jurat.calls.faults import Fault, Halted, Kind, classify
from jurat.calls.health import Health
from jurat.calls.network import Network
from jurat.errors import quote
from jurat.results import Answer, Messages, failed
from jurat.spec.endpoints import Model

DEFAULT_TIMEOUT = 120
TRIES = 7
# How many of a call's tries each kind of fault uses up.
_COST = {Kind.PASSING: 1.0, Kind.UNREACHABLE: 1.0, Kind.THROTTLED: 1.0, Kind.TIMEOUT: TRIES / 2.5}
_REAL_KEY = 20  # a shorter one may be a word that answers use too, such as "not-needed"


class Endpoint:
    def __init__(self, spec: Model, network: Network, *, resumed: bool) -> None:
        provider = PROVIDERS[spec.adapter](str(spec.model), spec.endpoint, spec.key_env, spec.params)
        key = os.environ.get(provider.key_env, "").strip() if provider.key_env else ""
        self._provider = provider
        self._key = key.encode(errors="replace")
        self._route = network.route(provider.url, provider.headers(key), spec.params.get("timeout", DEFAULT_TIMEOUT))
        self._throttle = network.join((provider.url, provider.key_env, provider.model), self, spec.limits)
        self.health = Health(spec.outage_seconds, lambda: self._throttle.dismiss(self), resumed=resumed)
        if provider.key_env and not (key and key.isascii() and key.isprintable()):
            fault = "holds characters that no key has" if key else "is not set"
            self.health.halt(f"the variable {provider.key_env} {fault}. Set it where the run executes")
        self._forces_schemas: bool | None = None

    async def ask(self, messages: Messages, schema: object | None = None, *, fresh: bool = True) -> Answer:
        """The model's answer, or a failed one with the cause. Raises Halted if a person is needed.

        A request is not `fresh` if it failed before the run was resumed.
        """
        force = self._forces_schemas is not False
        health, spent, tries, successes = self.health, 0.0, 0, self.health.successes
        while True:
            body = jsonio.dumps(self._provider.request(messages, schema, force=force))
            await self._permit(len(body) // 4, tries)
            if schema is not None and force and self._forces_schemas is False:  # found out during the wait
                force = False
                body = jsonio.dumps(self._provider.request(messages, schema, force=force))
            sent = monotonic()
            try:
                answer = await self._call(body, sent)
            except Fault as caught:
                fault = caught
            else:
                if schema is not None and self._forces_schemas is None:
                    self._forces_schemas = force
                return answer
            finally:
                self._throttle.release()
            if schema is not None and force and fault.bad_request and not self._forces_schemas:
                force = False  # some servers know only plain JSON mode
                health.pass_turn()
                continue
            health.failed(fault, sent, hash(body), fresh=fresh and tries == 0)
            tries += 1
            if health.state == "halted":
                continue
            if fault.kind not in _COST:
                return failed(str(fault))
            if health.state != "down":  # an outage is nobody's fault, and is timed as a whole
                only_busy = fault.kind is Kind.THROTTLED and health.successes > successes
                spent += _COST[fault.kind] * (0.2 if only_busy else 1)
            if spent >= TRIES:
                return failed(f"{fault}; gave up after {tries} tries")
            successes = health.successes
            await asyncio.sleep(fault.wait + _back_off(fault, spent))

    async def _permit(self, tokens: int, tries: int) -> None:
        while True:
            if self.health.state != "up":
                await self.health.take_turn()
            if self.health.state == "halted":
                raise Halted(self.health.reason, tried=tries > 0)
            if await self._throttle.acquire(self, tokens, retry=tries > 0):
                if not activity.get().closed:
                    return
                self._throttle.release()
                await asyncio.Future()  # until it is cancelled

    async def _call(self, body: bytes, sent: float) -> Answer:
        try:
            with activity.get():
                status, headers, data = await self._route.post(body)
            seconds = monotonic() - sent
            answer = self._read(status, headers, data)
        except Fault as fault:
            if fault.kind in (Kind.THROTTLED, Kind.TIMEOUT):
                self._throttle.overloaded(sent, min(fault.wait, 60))
            raise
        answer.latency_ms = round(seconds * 1000, 1)
        usage = answer.usage
        used = (usage.input_tokens or 0) + (usage.output_tokens or 0) if usage else 0
        self._throttle.succeeded(seconds, used - len(body) // 4 if used else 0)
        self.health.succeeded(sent)
        return answer

    def _read(self, status: int, headers: Mapping[str, str], data: bytes) -> Answer:
        if len(self._key) >= _REAL_KEY:
            data = data.replace(self._key, b"[key]")
        try:
            reply = jsonio.loads(data)
        except ValueError:
            reply = data[:4000].decode(errors="replace")
        is_error = status >= 300 or (isinstance(reply, dict) and reply.get("error"))
        if not is_error:
            with suppress(LookupError, TypeError, AttributeError):
                return self._provider.read(reply)
        reply = _scrubbed(reply, self._key.decode())
        if is_error:
            raise classify(status, headers, reply, answered=self.health.answered)
        raise Fault(Kind.REJECTED, f"the reply is not a model's answer: {quote(jsonio.as_text(reply))}")


def _scrubbed(value: object, key: str) -> object:
    """An error's body without the key, which some providers echo."""
    if isinstance(value, dict):
        return {name: _scrubbed(item, key) for name, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, key) for item in value]
    return value.replace(key, "[key]") if isinstance(value, str) and len(key) > 3 else value


def _back_off(fault: Fault, spent: float) -> float:
    if fault.wait:
        return random.uniform(0, 0.1)
    first = 0.25 if fault.kind is Kind.THROTTLED else 0.1
    return first * math.pow(2, spent) * random.uniform(0.5, 1)
