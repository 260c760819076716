"""The server behind `jurat serve`."""

import logging
import os
import threading
from contextlib import suppress
from copy import copy
from typing import Any

from flask import Flask
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from werkzeug.http import parse_cookie

from jurat.errors import InputError, JuratError, Unavailable
from jurat.hosts import is_loopback
from jurat_api import datasets, guard, operations, replies, web
from jurat_api.app import create_app
from jurat_api.mode import Mode
from jurat_models import credentials, filing, vault
from jurat_models.store import Store

log = logging.getLogger(__name__)
TRUSTED_PROXY = "JURAT_TRUSTED_PROXY"


def check_exposure(mode: Mode, host: str) -> None:
    """Open mode has no login, so only this machine may reach it."""
    if not (mode.enforced or is_loopback(host)):
        raise InputError(f"Open mode has no login, so it binds only loopback, not {host}. Set JURAT_AUTH=enforced.")


def whole_app(store: Store, mode: Mode) -> Flask:
    app = create_app(store, mode)
    operations.attach(app)
    web.attach(app)
    return app


def serve(store: Store, mode: Mode, host: str, port: int) -> None:
    options: dict[str, Any] = {"threads": 8, "connection_limit": 500, "asyncore_use_poll": True}
    options |= {"max_request_body_size": datasets.MAX_UPLOAD, "outbuf_high_watermark": 2**20}
    if proxy := os.environ.get(TRUSTED_PROXY):
        options |= {"trusted_proxy": proxy, "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto"}
    if mode.enforced:
        HTTPChannel.parser_class = _wary_parser(store)
    try:
        server = create_server(app := whole_app(store, mode), host=host, port=port, ident="jurat", **options)
    except (OSError, ValueError) as error:
        raise Unavailable(f"Cannot listen on {host}:{port} ({error}). Choose another --port.") from None
    port = getattr(server, "effective_port", port)
    stopping = threading.Event()
    threading.Thread(target=filing.keep_current, args=(store, stopping), name="jurat-filing", daemon=True).start()
    _warm_up(app)
    with suppress(Unavailable):  # made now, so that it can be pinned before it has signed anything
        vault.signing_key(store.home)
    log.info("Serving on http://%s:%s, in %s mode.", f"[{host}]" if ":" in host else host, port, mode.arrival)
    try:
        server.run()
    finally:
        stopping.set()


def _warm_up(app: Flask) -> None:
    """Load what a command imports late, so that no request waits for it."""
    from jurat.cost.prices import list_price
    from jurat_models import analyses, signoff  # noqa: F401

    list_price("gpt-4o", "https://api.openai.com/v1", "openai")
    for name in app.jinja_env.list_templates():
        app.jinja_env.get_template(name)


def _wary_parser(store: Store) -> type[HTTPRequestParser]:
    """Waitress spools a whole body to disk before the app sees it. A stranger's may not be dataset-sized."""

    class Wary(HTTPRequestParser):
        def parse_header(self, header_plus: bytes) -> None:
            super().parse_header(header_plus)
            if (self.chunked or self.content_length > replies.MAX_BODY) and not self._may_upload():
                self.adj = copy(self.adj)
                self.adj.max_request_body_size = replies.MAX_BODY

        def _may_upload(self) -> bool:
            secret = guard.presented(self.headers.get("AUTHORIZATION", ""), self.headers.get("X_ASSAY_TOKEN", ""))
            secret = secret or parse_cookie(self.headers.get("COOKIE", "")).get(guard.COOKIE, "")
            with suppress(JuratError):
                return bool(secret) and credentials.holder(store, secret).has("runner")
            return False

    return Wary
