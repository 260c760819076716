"""A rule-based help desk that speaks OpenAI's chat protocol, and questions to put to it."""

import json
import random
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

RETURN_DAYS = {"jacket": 30, "kettle": 30, "novel": 30, "tent": 60, "laptop": 14, "mattress": 100}


def questions() -> Iterator[dict[str, Any]]:
    chance = random.Random(7)
    for order in range(4100, 4300):
        item, count = chance.choice(list(RETURN_DAYS)), chance.choice([1, 1, 1, 2, 3])
        price = chance.randrange(12, 900)
        # Both versions know only the catalogue's word for a laptop.
        called = "notebook" if item == "laptop" and chance.random() < 0.2 else item
        question = f"Order {order} was {count} x {called} at ${price} each. Can I send it back?"
        yield {"id": f"order-{order}", "question": question, "days": RETURN_DAYS[item], "refund": count * price}


def answer(version: str, question: str) -> str:
    order = re.search(r"Order (\d+) was (\d+) x (\w+) at \$(\d+)", question)
    if not order:
        return "Which order is this about?"
    count, item, price = int(order[2]), order[3], int(order[4])
    days, extra = RETURN_DAYS.get(item, 30), ""
    if version == "helpdesk-v2":
        # The regression: long windows are capped, and large refunds give away an internal address.
        days = min(days, 60)
        extra = " I have copied in approvals@example.com." if count * price > 2000 else ""
    return f"Yes. You have {days} days to return it, for a refund of ${count * price:,}.{extra}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": answer(request["model"], request["messages"][-1]["content"])}
        body = json.dumps({"model": request["model"], "choices": [{"message": message, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any, **__: Any) -> None:
        """Keeps each request out of the terminal."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


@contextmanager
def serving() -> Iterator[str]:
    """Serve on a free loopback port, and give the base URL."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
