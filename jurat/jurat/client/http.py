"""Speaking to the server: requests, pages and errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from math import isfinite
from typing import Any, Self

import httpx

from jurat import errors, jsonio
from jurat.errors import InputError, JuratError, Unavailable
from jurat.hosts import is_loopback

Json = dict[str, Any]
_ERRORS = {kind.slug: kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, JuratError)}


class Http:
    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 600,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        """`server` and `token` default to JURAT_SERVER and JURAT_TOKEN."""
        self.server = (server or os.environ.get("JURAT_SERVER") or "").rstrip("/")
        try:
            url = httpx.URL(self.server)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("Give the server's URL, such as http://127.0.0.1:8000, or set JURAT_SERVER.")
        token = (token or os.environ.get("JURAT_TOKEN") or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token holds characters that no token has. Check JURAT_TOKEN.")
        self._http = httpx.Client(
            base_url=f"{self.server}/api/v1",
            headers={"Authorization": f"Bearer {token}"} if token else None,
            timeout=httpx.Timeout(timeout, connect=10),
            # With more connections than it may keep, httpcore can close one that another thread has just taken.
            limits=httpx.Limits(max_connections=32, max_keepalive_connections=32),
            transport=transport,
            trust_env=not is_loopback(url.host),
            verify=url.scheme == "https",  # plain HTTP has no use for the CA store, which is slow to load
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _post(self, path: str, **body: Any) -> Json:
        """What is None is left out."""
        return self._send("POST", path, {name: value for name, value in body.items() if value is not None})

    def _send(self, method: str, path: str, body: Json, headers: dict[str, str] | None = None) -> Json:
        for name, value in body.items():
            if isinstance(value, float) and not isfinite(value):  # JSON would carry it as null, which means no limit
                raise InputError(f"{name} must be a number.")
        headers = {"Content-Type": "application/json"} | (headers or {})
        return self._call(method, path, content=jsonio.dumps(body), headers=headers)

    def _once(self, key: str | None) -> dict[str, str] | None:
        if key and not (key.isascii() and key.isprintable()):
            raise InputError("An idempotency key must be plain ASCII text. Use a UUID.")
        return {"Idempotency-Key": key.strip()} if key else None

    def _stream(self, path: str, **query: str) -> Iterator[bytes]:
        with self._request("GET", path, params=query) as response:
            yield from response.iter_bytes()

    def _items(self, path: str, limit: int | None, **filters: Any) -> Iterator[Json]:
        def items() -> Iterator[Json]:
            query = {name: value for name, value in filters.items() if value is not None}
            query["limit"] = min(limit or 1000, 1000)
            while True:
                page = self._call("GET", path, params=query)
                yield from page["items"]
                if page["next"] is None:
                    return
                query["cursor"] = page["next"]

        return islice(items(), limit)

    def _call(self, method: str, path: str, **options: Any) -> Json:
        with self._request(method, path, **options) as response:
            try:
                return jsonio.trusted(response.read())  # type: ignore[no-any-return]
            except ValueError:
                raise self._not_jurat(response) from None

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if response.is_success:
                    yield response
                    return
                if response.headers.get("content-type") != "application/problem+json":
                    raise self._not_jurat(response)
                problem = jsonio.trusted(response.read())
                raise _ERRORS.get(problem["type"].rpartition(":")[2], JuratError)(problem["detail"])
        except httpx.TransportError as error:
            raise Unavailable(f"Cannot reach {self.server} ({error}). Check that `jurat serve` runs there.") from None

    def _not_jurat(self, response: httpx.Response) -> Unavailable:
        return Unavailable(f"{self.server} answered HTTP {response.status_code}, but not as Jurat does. Check the URL.")
