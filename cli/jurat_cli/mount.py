"""An httpx transport into a WSGI app. Unlike httpx's own, it does not read an upload into memory."""

from tempfile import SpooledTemporaryFile
from wsgiref.types import WSGIApplication

import httpx
from werkzeug.test import EnvironBuilder, run_wsgi_app


class Mount(httpx.BaseTransport):
    def __init__(self, app: WSGIApplication) -> None:
        self._app = app

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        assert isinstance(request.stream, httpx.SyncByteStream)
        with SpooledTemporaryFile(2**20) as body:
            for block in request.stream:
                body.write(block)
            body.seek(0)
            path, _, query = request.url.raw_path.decode().partition("?")
            sent = [(name, value) for name, value in request.headers.items() if name == "idempotency-key"]
            built = EnvironBuilder(path, query_string=query, method=request.method, input_stream=body, headers=sent)
            environ = built.get_environ()
            blocks, status, headers = run_wsgi_app(self._app, environ)
        return httpx.Response(int(status[:3]), headers=list(headers), content=blocks)
