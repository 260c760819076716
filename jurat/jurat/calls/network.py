"""What all runs on one event loop share: its connections, its pace, and a throttle for each model."""

from collections.abc import Collection, Hashable
from typing import TYPE_CHECKING

from jurat.calls.pacer import Pacer
from jurat.calls.throttle import Throttle
from jurat.spec.endpoints import Limits

if TYPE_CHECKING:
    from aiohttp import ClientSession

    from jurat.calls.http import Route


class Network:
    def __init__(self) -> None:
        self.pacer = Pacer()
        self._throttles: dict[Hashable, Throttle] = {}
        self._session: ClientSession | None = None
        self._sockets = self._each = 1
        self._workers = 1

    def route(self, url: str, headers: dict[str, str], timeout: float) -> "Route":
        from jurat.calls import http  # a run of recorded answers never needs it

        if self._session is None:
            self._sockets = http.socket_budget()
            self._session = http.open_session(self._sockets)
        return http.Route(self._session, url, headers, timeout)

    def join(self, model: Hashable, user: Hashable, limits: Limits) -> Throttle:
        throttle = self._throttles.setdefault(model, Throttle())
        throttle.users[user] = limits
        self._share_out(throttle)
        return throttle

    def leave(self, users: Collection[Hashable]) -> None:
        for throttle in self._throttles.values():
            throttle.users = {user: limits for user, limits in throttle.users.items() if user not in users}
        self._throttles = {model: throttle for model, throttle in self._throttles.items() if throttle.users}
        self._share_out()

    def divide_among(self, workers: int) -> None:
        """Each worker takes an equal part of every declared limit."""
        if workers != self._workers:
            self._workers = workers
            self._share_out()

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _share_out(self, changed: Throttle | None = None) -> None:
        each = self._sockets // max(1, len(self._throttles))
        for throttle in [changed] if changed and each == self._each else self._throttles.values():
            throttle.configure(self._workers, each)
        self._each = each
