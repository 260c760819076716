"""Telling this machine from others, and matching a URL against a pattern of hosts."""

import re
from ipaddress import ip_address

_PATTERN = re.compile(
    r"(?:(?P<scheme>https?)://)?(?P<host>[a-z0-9_*.-]+|\[[0-9a-f:]+\])(?::(?P<port>[0-9]{1,5}|\*))?/?", re.IGNORECASE
)
_PLAIN_HOST = re.compile(r"[a-z0-9_.:-]+")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def host_pattern(text: str) -> str:
    """The pattern in its usual spelling, or ValueError."""
    if not (found := _PATTERN.fullmatch(text.strip())) or re.match(r"\*[^.]", found["host"]):
        raise ValueError("must be a host with no path, such as api.openai.com, *.example.com or http://gpu-1:8000.")
    return found[0].lower().removesuffix("/")


def origin(url: str) -> str:
    """The scheme, host and port, as the client that makes the call reads them."""
    from yarl import URL

    return str(URL(url).origin())


def matches(pattern: str, url: str, *, widely: bool = False) -> bool:
    """With no scheme it means https, or either on loopback. With no port it means the scheme's own.

    `widely`, as for a restriction, it means any scheme and any port.
    """
    from yarl import URL

    try:
        wanted, parsed = _PATTERN.fullmatch(pattern), URL(url)
    except ValueError:
        return False
    host = parsed.raw_host or ""
    if not (wanted and _PLAIN_HOST.fullmatch(host)):
        return False
    implied = ["https", "http"] if widely or is_loopback(wanted["host"]) else ["https"]
    schemes = [wanted["scheme"]] if wanted["scheme"] else implied
    port = wanted["port"] in ("*", str(parsed.port)) if wanted["port"] else widely or parsed.is_default_port()
    return parsed.scheme in schemes and port and _is_named(wanted["host"].strip("[]"), host)


def _is_named(pattern: str, host: str) -> bool:
    """Only a leading star spans dots, or `gpu-*` and `10.0.*` would match names in a stranger's domain."""
    first, *rest = map(re.escape, pattern.split("*"))
    if re.fullmatch(r"[\d.*]*\d[\d.*]*", pattern):
        return bool(re.fullmatch(r"[\d.]+".join([first, *rest]), host))
    return bool(
        re.fullmatch("[^.]*".join([".*" if pattern == "*" or pattern.startswith("*.") else first, *rest]), host)
    )
