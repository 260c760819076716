"""One HTTP exchange, with a cap on the reply's size."""

import errno
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from jurat import __version__, jsonio
from jurat.adapters.base import Request
from jurat.calls import streams
from jurat.calls.faults import MAX_REPLY, Fault, Kind, classify, too_large
from jurat.calls.secrets import Secrets
from jurat.hosts import is_loopback

_STREAMS = frozenset([streams.SSE, *streams.NDJSON])
_NO_ROUTE = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH)


def open_session(sockets: int) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=sockets),
        headers={"User-Agent": f"jurat/{__version__}"},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=15),
    )


@dataclass(slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
    arrivals: list[tuple[int, float]]  # how much had come, after how many seconds
    secrets: Secrets

    @property
    def media_type(self) -> str:
        return self.headers.get("Content-Type", "").partition(";")[0].strip().lower()

    @property
    def is_stream(self) -> bool:
        return self.media_type in _STREAMS

    @property
    def framed(self) -> bool:
        """Whether HTTP itself would have shown that the body was cut."""
        return "Content-Length" in self.headers or "Transfer-Encoding" in self.headers

    @property
    def text(self) -> str:
        charset = aiohttp.helpers.parse_mimetype(self.headers.get("Content-Type", "")).parameters.get("charset")
        try:
            return self.body.decode(charset or "utf-8", "replace").removeprefix("\ufeff")
        except LookupError:
            raise Fault(Kind.REJECTED, "the reply is in a character set that Python does not know") from None

    def json(self) -> Any:
        """The body as JSON, else as text."""
        try:
            return jsonio.loads(self.body)
        except ValueError:
            return self.body.decode(errors="replace")

    def events(self) -> list[streams.Event]:
        found = streams.events(self.body, self.media_type)
        for event in found:
            data = event.data if isinstance(event.data, dict) else {}
            if event.name == "error" or data.get("error") or data.get("type") == "error":
                raise self.fault(event.data or event.text)
        return found

    def arrival(self, event: streams.Event) -> float:
        """The milliseconds after which an event had come."""
        index = min(bisect_left(self.arrivals, (event.end, 0)), len(self.arrivals) - 1)
        return round(self.arrivals[index][1] * 1000, 1)

    def fault(self, said: Any) -> Fault:
        return classify(self.status, self.headers, self.secrets.out_of_error(said))


class Route:
    """Where one endpoint's calls go. The proxy is looked up once, since aiohttp would on every call."""

    def __init__(self, session: aiohttp.ClientSession, url: str, headers: dict[str, str], secrets: Secrets) -> None:
        self._session = session
        self._url = URL(url)
        self._headers = headers
        self._secrets = secrets
        self._proxy = _proxy_for(self._url)

    async def send(self, request: Request) -> Reply:
        """The reply, or a Fault if there is none or its status is an error."""
        url, headers = self._url, self._headers
        if request.url:
            # Already encoded, and left so: decoding would let a row's %2F or dots change the path.
            url = URL(str(url.origin()) + request.url, encoded=True)
            headers = dict(request.headers) | headers
        began, data, arrivals = monotonic(), bytearray(), []
        try:
            async with self._session.request(
                request.method,
                url,
                data=request.body or None,
                headers=headers,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                while not response.content.at_eof():
                    data += await response.content.readany()
                    arrivals.append((len(data), monotonic() - began))
                    if len(data) > MAX_REPLY:
                        raise too_large()
        except (aiohttp.ClientError, OSError) as error:
            raise self._fault(error) from None
        body = self._secrets.out_of_answer(bytes(data))
        reply = Reply(response.status, response.headers, body, arrivals, self._secrets)
        if reply.status >= 300:
            raise reply.fault(reply.json())
        return reply

    def _fault(self, error: Exception) -> Fault:
        place = f"{self._url.origin()}{' through the proxy' if self._proxy else ''}"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            advice = "Check `endpoint`; for a private CA, set SSL_CERT_FILE"
            return Fault(Kind.FATAL, f"TLS failed with {place} ({error.certificate_error}). {advice}")
        if isinstance(error, aiohttp.ClientSSLError):
            return Fault(Kind.UNREACHABLE, f"TLS failed with {place} ({error.os_error})")
        if isinstance(error, aiohttp.ClientConnectorDNSError):
            return Fault(Kind.UNREACHABLE, f"cannot connect to {place}: the host name did not resolve")
        if isinstance(error, aiohttp.ClientConnectorError) and error.errno in _NO_ROUTE:
            cause = "connection refused" if error.errno == errno.ECONNREFUSED else "no route to the host"
            return Fault(Kind.UNREACHABLE, f"cannot connect to {place}: {cause}")
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return Fault(Kind.UNREACHABLE, f"cannot connect to {place}: timed out")
        if isinstance(error, aiohttp.ClientPayloadError):
            return streams.cut_short()
        if isinstance(error, aiohttp.ClientHttpProxyError) and error.status in (403, 407):
            return Fault(Kind.FATAL, f"the proxy refused {self._url.origin()} (HTTP {error.status}). Check HTTPS_PROXY")
        # Only the kind of error is named: its text may hold a proxy's password.
        return Fault(Kind.PASSING, f"the connection to {place} failed ({type(error).__name__})")


def _proxy_for(url: URL) -> str | None:
    if is_loopback(url.host or "") or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
