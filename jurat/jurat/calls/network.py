"""What all runs on one event loop share: its connections, its pace, its sandbox, and a throttle for each model."""

import asyncio
import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from time import monotonic
from typing import TYPE_CHECKING

from jurat import jsonio
from jurat.adapters.base import Target
from jurat.calls.curbs import Curb
from jurat.calls.descriptors import socket_budget
from jurat.calls.pacer import Pacer
from jurat.calls.secrets import Secrets
from jurat.calls.sharing import LocalPools, Pools
from jurat.calls.throttle import Throttle
from jurat.counts import Counts
from jurat.generated.sandbox import LocalSandbox, Sandbox

if TYPE_CHECKING:
    from aiohttp import ClientSession

    from jurat.calls.http import Route

log = logging.getLogger(__name__)

_REPORT_EVERY = 0.1
_AT_MOST_EVERY = 0.02
_WHEN_IDLE = 1.0


class Network:
    def __init__(
        self, pools: Pools | None = None, sandbox: Sandbox | None = None, most_calls: int | None = None
    ) -> None:
        """`pools` shares the limits with other workers. Without a `sandbox`, checks are jailed on this machine."""
        self.sandbox = sandbox or LocalSandbox()
        self.pacer = Pacer()
        self.counts: Counts = defaultdict(float)
        self._most_calls = most_calls
        self._curbs: Sequence[Curb] = ()
        self._halts: dict[Hashable, tuple[Target, Callable[[str], None]]] = {}
        self._pools = pools or LocalPools()
        self._throttles: dict[str, Throttle] = {}
        self._session: ClientSession | None = None
        self._needed = asyncio.Event()
        self._reporting: asyncio.Task[None] | None = None

    def route(self, url: str, headers: dict[str, str], secrets: Secrets) -> "Route":
        from jurat.calls import http  # a run of recorded answers never needs it

        self._session = self._session or http.open_session(self._sockets)
        return http.Route(self._session, url, headers, secrets)

    def curb(self, curbs: Sequence[Curb]) -> None:
        """Put these in force, in place of the last ones."""
        if curbs != self._curbs:
            self._curbs = curbs
            for user, (spec, halt) in list(self._halts.items()):
                self.obey(spec, user, halt)
            self._needed.set()

    def obey(self, spec: Target, user: Hashable, halt: Callable[[str], None]) -> None:
        """Hold a user that has joined to the curbs, now and as they change."""
        self._halts[user] = spec, halt
        for throttle in (each for each in self._throttles.values() if user in each.users):
            # A registered provider's hosts share one, and none may lift another's cap.
            specs = [self._halts[each][0] for each in throttle.users if each in self._halts]
            throttle.curbs = [each for each in self._curbs if any(map(each.covers, specs))]
        for curb in (each for each in self._curbs if each.halted and each.covers(spec)):
            halt(f"an operator has halted it ({curb.halted}). Once that is lifted, resume the run")

    def join(self, spec: Target, user: Hashable) -> Throttle:
        model = sha256(jsonio.dumps(spec.identity())).hexdigest()[:32]
        if model not in self._throttles:
            self._throttles[model] = Throttle(spec.most_at_once, self._needed.set, self.pacer)
        self._throttles[model].users[user] = spec.limits
        self._throttles[model].reported_at = 0
        self._needed.set()
        if self._reporting is None or self._reporting.done():
            self._reporting = asyncio.create_task(self._keep_reporting())
        return self._throttles[model]

    def leave(self, users: Collection[Hashable]) -> None:
        for throttle in self._throttles.values():
            throttle.users = {user: limits for user, limits in throttle.users.items() if user not in users}
        self._halts = {user: each for user, each in self._halts.items() if user not in users}
        self._needed.set()

    async def close(self) -> None:
        if self._reporting:
            await asyncio.wait([self._reporting], timeout=0.5)  # for its last report, which frees the permits
            self._reporting.cancel()
        await self._pools.close()
        await self.sandbox.close()
        if self._session:
            await self._session.close()

    @cached_property
    def _sockets(self) -> int:
        return socket_budget()

    async def _keep_reporting(self) -> None:
        while self._throttles:
            self._needed.clear()
            try:
                await self._report()
            except Exception:
                log.exception("Permits could not be renewed")
            if self._throttles:
                await asyncio.sleep(_AT_MOST_EVERY)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._needed.wait(), _REPORT_EVERY - _AT_MOST_EVERY)

    async def _report(self) -> None:
        stale, reports = monotonic() - _WHEN_IDLE, {}
        for model, throttle in self._throttles.items():
            throttle.sockets = max(1, min(self._sockets, self._most_calls or self._sockets) // len(self._throttles))
            if throttle.active or not throttle.users or throttle.reported_at < stale:
                reports[model] = throttle.report()
        for model, grant in (await self._pools.settle(reports)).items() if reports else ():
            if not reports[model].leaving:
                self._throttles[model].receive(grant)
            elif not self._throttles[model].users:
                del self._throttles[model]


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
