"""The server behind `jurat serve`."""

import logging
import os

from waitress.server import create_server

from jurat.errors import InputError, Unavailable
from jurat.hosts import is_loopback
from jurat_api import datasets, operations
from jurat_api.app import create_app
from jurat_models.store import Store

log = logging.getLogger(__name__)


def check_exposure(host: str) -> None:
    """Open mode has no login, so only this machine may reach it."""
    mode = os.environ.get("JURAT_AUTH") or "open"
    if mode != "open":
        raise InputError(f'JURAT_AUTH is "{mode}", but this version has only "open". Unset it to serve on loopback.')
    if not is_loopback(host):
        raise InputError(f"Open mode has no login, so it binds only loopback, not {host}. Use --host 127.0.0.1.")


def serve(store: Store, host: str, port: int) -> None:
    app = create_app(store)
    operations.attach(app)
    try:
        server = create_server(
            app,
            host=host,
            port=port,
            threads=8,
            ident="jurat",
            connection_limit=500,
            asyncore_use_poll=True,
            max_request_body_size=datasets.MAX_UPLOAD,
            outbuf_high_watermark=2**20,
        )
    except (OSError, ValueError) as error:
        raise Unavailable(f"Cannot listen on {host}:{port} ({error}). Choose another --port.") from None
    port = getattr(server, "effective_port", port)
    log.info("Serving on http://%s:%s", f"[{host}]" if ":" in host else host, port)
    server.run()
