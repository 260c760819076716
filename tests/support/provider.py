"""A scriptable stand-in for an OpenAI-compatible provider, on loopback."""

import json
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "The refund window is 30 days."


@dataclass
class Reply:
    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    trickle: float = 0  # seconds between bytes
    drop: bool = False
    chunks: list | None = None  # a streamed body; a number among them is a pause in seconds


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    at: float
    method: str
    raw: bytes

    @property
    def model(self):
        return self.body["model"]

    @property
    def text(self):
        return self.body["messages"][-1]["content"]


def says(content, finish="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    return Reply({"model": "served-1", "choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 7}})


def refuses(status, message="no", headers=None, **error):
    return Reply({"error": {"message": message, **error}}, status, headers or {})


def streams(*events, ndjson=False, drop=False):
    """Events as SSE or JSON lines. A number is a pause, and text is sent as the event's data."""
    frame = "{}\n" if ndjson else ": keep-alive\r\n\r\ndata: {}\r\n\r\n"
    chunks = [
        each if isinstance(each, float) else frame.format(each if isinstance(each, str) else json.dumps(each))
        for each in events
    ]
    return Reply(
        headers={"Content-Type": "application/x-ndjson" if ndjson else "text/event-stream"}, chunks=chunks, drop=drop
    )


def votes(score, quotes=None, name="criterion"):
    verdict = {"rationale": f"it deserves {score}", "scores": {name: score}}
    return json.dumps(verdict if quotes is None else verdict | {"evidence_quotes": quotes})


class Provider(ThreadingHTTPServer):
    """`models[name]` is what that model does: text, a Reply, or a function from the Call to either."""

    request_queue_size = 1024
    daemon_threads = True

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models = {"target": ANSWER}
        self.service = None  # if set, it answers every request, as any HTTP service would
        self.calls = []
        self.in_flight = self.peak = 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A caller that hangs up is no news."""

    def to(self, model):
        return [call for call in self.calls if call.model == model]

    def repeats(self, model="target"):
        return sum(count - 1 for count in Counter(call.text for call in self.to(model)).values())

    def target(self, model="target", **settings):
        return {"adapter": "openai_compat", "model": model, "endpoint": self.url} | settings

    def judge(self, model="judge", **settings):
        return {"provider": "openai_compat", "model": model, "endpoint": self.url} | settings


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        provider = self.server
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(raw) if raw and "json" in self.headers.get("Content-Type", "") else None
        call = Call(self.path, dict(self.headers), body, time.monotonic(), self.command, raw)
        with provider.lock:
            provider.calls.append(call)
            provider.in_flight += 1
            provider.peak = max(provider.peak, provider.in_flight)
        reply = provider.service or provider.models.get(
            call.model, refuses(404, f"no model {call.model}", code="model_not_found")
        )
        reply = reply(call) if callable(reply) else reply
        with provider.lock:
            provider.in_flight -= 1
        with suppress(OSError):
            self._send(says(reply) if isinstance(reply, str) else reply)

    do_GET = do_PUT = do_DELETE = do_PATCH = do_POST  # noqa: N815

    def _stream(self, reply):
        self.send_response(200)
        for name, value in (reply.headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in reply.chunks + ([] if reply.drop else [""]):
            if isinstance(chunk, str):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk.encode()), chunk.encode()))
            else:
                time.sleep(chunk)
        self.close_connection = reply.drop

    def _send(self, reply):
        if reply.chunks is not None:
            self._stream(reply)
            return
        if reply.drop:
            self.close_connection = True
            return
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in [bytes([byte]) for byte in data] if reply.trickle else [data]:
            self.wfile.write(piece)
            time.sleep(reply.trickle)

    def log_message(self, *_):
        pass


def slowly(seconds, reply=ANSWER):
    return lambda call: time.sleep(seconds) or reply
