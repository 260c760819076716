"""A client of the HTTP API."""

from collections.abc import Iterator
from typing import Any

from jurat.client.builds import Builds
from jurat.client.http import Json
from jurat.client.review import Review
from jurat.client.runs import Runs
from jurat.client.statistics import Statistics


class Client(Runs, Builds, Review, Statistics):
    """Starts runs on a Jurat server, follows them, fetches their results and reviews them."""

    def log_in(self, name: str, password: str) -> Json:
        """Act as this person from now on, for an hour."""
        login = self._post("/login", name=name, password=password)
        self._http.headers["Authorization"] = f"Bearer {login['token']}"
        return login

    def call(self, method: str, path: str, **values: Any) -> Json:
        """Any other route under /api/v1. The values are its query for a GET, and otherwise its body."""
        return self._call(method, path, params=values) if method == "GET" else self._send(method, path, values)

    def items(self, path: str, **filters: Any) -> Iterator[Json]:
        """All of any other list."""
        return self._items(path, None, **filters)
