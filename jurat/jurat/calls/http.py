"""One HTTP exchange, with a total deadline and a cap on the reply's size."""

import asyncio
import errno
import sys
from collections.abc import Mapping
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from jurat import __version__
from jurat.calls.faults import Fault, Kind
from jurat.hosts import is_loopback

MAX_REPLY = 16 * 2**20
_KEPT_FOR_OTHERS = 96  # descriptors for the database, the broker, the API's clients and Python itself
_NO_ROUTE = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH)


def socket_budget() -> int:
    """How many connections this process may open, after raising its limit as far as it is allowed."""
    if sys.platform == "win32":
        return 400
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, yet refuses more than 10,240.
    wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return max(max(soft, wanted) - _KEPT_FOR_OTHERS, 8)


def open_session(sockets: int) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=sockets),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=15),
    )


class Route:
    """Where one endpoint's calls go. The proxy is looked up once, since aiohttp would on every call."""

    def __init__(self, session: aiohttp.ClientSession, url: str, headers: dict[str, str], timeout: float) -> None:
        self._session = session
        self._url = URL(url)
        self._headers = {"Content-Type": "application/json", "User-Agent": f"jurat/{__version__}", **headers}
        self._timeout = timeout
        self._proxy = _proxy_for(self._url)

    async def post(self, body: bytes) -> tuple[int, Mapping[str, str], bytes]:
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._session.post(
                    self._url, data=body, headers=self._headers, proxy=self._proxy, allow_redirects=False
                ) as reply,
            ):
                data = bytearray()
                while not reply.content.at_eof():
                    data += await reply.content.readany()
                    if len(data) > MAX_REPLY:
                        raise Fault(Kind.BAD_ROW, f"the reply is larger than {MAX_REPLY >> 20} MiB")
                return reply.status, reply.headers, bytes(data)
        except (aiohttp.ClientError, OSError) as error:
            raise self._fault(error) from None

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
        if isinstance(error, TimeoutError):
            return Fault(Kind.TIMEOUT, f"timed out after {self._timeout:g} s (`timeout` in `params`)")
        # Only the kind of error is named: its text may hold a proxy's password.
        return Fault(Kind.PASSING, f"the connection to {place} failed ({type(error).__name__})")


def _proxy_for(url: URL) -> str | None:
    if is_loopback(url.host or "") or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
