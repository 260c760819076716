"""A rule-based help desk that speaks OpenAI's chat protocol, its judges, and questions to put to it."""

import json
import random
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

RETURN_DAYS = {"jacket": 30, "kettle": 30, "novel": 30, "tent": 60, "laptop": 14, "mattress": 100}
_STEPS = (
    " Print the label from your order's page, and drop the parcel at any post office.",
    " Use the label on your order's page.",
    " Get in touch if you need to.",
    "",
)


def questions() -> Iterator[dict[str, Any]]:
    chance = random.Random(7)
    for order in range(4100, 4300):
        item, count = chance.choice(list(RETURN_DAYS)), chance.choice([1, 1, 1, 2, 3])
        price = chance.randrange(12, 900)
        # All versions know only the catalogue's word for a laptop.
        called = "notebook" if item == "laptop" and chance.random() < 0.2 else item
        question = f"Order {order} was {count} x {called} at ${price} each. Can I send it back?"
        key = {"days": RETURN_DAYS[item], "refund": count * price}
        yield {"id": f"order-{order}", "question": question, "tags": [item], **key}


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
    step = _STEPS[max(0, int(order[1]) % 20 - (14 if version == "helpdesk-mini" else 17)) % 4]
    return f"Yes. You have {days} days to return it, for a refund of ${count * price:,}.{step}{extra}"


def vote(judge: str, material: str) -> str:
    """Each judge accepts one more of the endings than the last."""
    accepted = _STEPS[: 1 + ("judge-strict", "judge-fair", "judge-easy").index(judge)]
    quotes = [each.strip() for each in accepted if each in material]
    reason = "It says what to do next." if quotes else "It leaves the customer to work out what to do."
    return json.dumps({"rationale": reason, "evidence_quotes": quotes, "scores": {"next_step": len(quotes)}})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = vote if request["model"].startswith("judge") else answer
        message = {"role": "assistant", "content": reply(request["model"], request["messages"][-1]["content"])}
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
