#!/usr/bin/env python3
"""A loopback stand-in for an OpenAI-compatible server, cheap enough not to be the bottleneck.

Every tool under comparison calls the same endpoint, so the figures compare the tools.

    endpoint.py --port 8901 [--latency 0.2] [--rps 200] [--faults 0.05]

POST .../chat/completions
    A model whose name starts with "judge" gives a passing verdict: an instance of the JSON
    schema in `response_format` or in the first tool, else a plain-text grade. Any other model
    answers ANSWER followed by a digest of the request.
GET /stats
    Calls answered per model, repeats of an identical request, refusals, faults, the seconds
    from first call to last answer, and the most calls in flight.
POST /reset
    Zeroes the counters.
"""

import argparse
import asyncio
import collections
import hashlib
import json
import random
import ssl
import time
from pathlib import Path

QUOTE = "The refund window is 30 days from delivery."
ANSWER = (
    f"Thanks for asking. {QUOTE} Items must be unused and in their original packaging, and the "
    "money goes back to the original payment method within five business days. If the item "
    "arrived damaged we also cover the return postage. You can start a return from the orders "
    "page of your account, or reply here and we will start it for you."
)
PLAIN_GRADES = {
    "judge-letter": "The answer states the window.\n\nGRADE: C",
    "judge": json.dumps({"reason": QUOTE, "pass": True, "score": 1}),
}


def best_instance(schema, root):
    """The most favourable value that `schema` allows; strings quote the answer."""
    if "$ref" in schema:
        return best_instance(root["$defs"][schema["$ref"].rsplit("/", 1)[1]], root)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        values = schema["enum"]
        if all(isinstance(value, (int, float)) for value in values):
            return max(values)
        return next((value for value in values if value in ("pass", "yes")), values[0])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return best_instance(options[0], root)
    kind = schema.get("type", "object")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {name: best_instance(s, root) for name, s in schema.get("properties", {}).items()}
    if kind == "array":
        return [best_instance(schema.get("items", {}), root)] * max(1, schema.get("minItems", 1))
    if kind in ("integer", "number"):
        return schema.get("maximum", 2)
    return True if kind == "boolean" else QUOTE


def reply_to(request, digest, answer):
    model = request.get("model", "")
    if not model.startswith("judge"):
        return {"role": "assistant", "content": answer.replace("DIGEST", digest)}
    if schema := (request.get("response_format") or {}).get("json_schema", {}).get("schema"):
        return {"role": "assistant", "content": json.dumps(best_instance(schema, schema))}
    if request.get("tools"):
        tool = request["tools"][0]["function"]
        arguments = json.dumps(best_instance(tool["parameters"], tool["parameters"]))
        function = {"name": tool["name"], "arguments": arguments}
        call = {"id": "call_1", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    grade = next(text for prefix, text in PLAIN_GRADES.items() if model.startswith(prefix))
    return {"role": "assistant", "content": grade}


def http(status, payload, headers=""):
    body = json.dumps(payload).encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\n{headers}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


class Provider:
    def __init__(self, options):
        self.options = options
        self.answer = options.answer.read_text("utf-8") if options.answer else f"{ANSWER} (ticket DIGEST)"
        self.random = random.Random(0)
        self.in_flight = 0
        self.reset()

    def reset(self):
        self.calls = collections.Counter()
        self.seen = set()
        self.buckets = {}
        self.repeats = self.refused = self.faults = self.peak = 0
        self.first = self.last = None

    def stats(self):
        return {
            "calls": self.calls,
            "repeats": self.repeats,
            "refused": self.refused,
            "faults": self.faults,
            "peak_in_flight": self.peak,
            "seconds": (self.last - self.first) if self.last else 0,
        }

    def over_limit(self, model, now):
        """A token bucket per model that holds one second's worth of calls."""
        rate = self.options.rps
        tokens, then = self.buckets.get(model, (rate, now))
        tokens = min(rate, tokens + (now - then) * rate)
        self.buckets[model] = (tokens - 1 if tokens >= 1 else tokens, now)
        return tokens < 1

    def complete(self, body, transport):
        request = json.loads(body)
        model, now = request.get("model", ""), time.monotonic()
        self.first = self.first or now
        if self.options.rps and self.over_limit(model, now):
            self.refused += 1
            error = {"message": "Rate limit reached", "code": "rate_limit_exceeded"}
            transport.write(http("429 Too Many Requests", {"error": error}, "Retry-After: 1\r\n"))
            return
        if self.random.random() < self.options.faults:
            self.faults += 1
            if self.faults % 2:
                transport.write(http("503 Service Unavailable", {"error": {"message": "busy"}}))
            else:
                transport.abort()
            return
        digest = hashlib.blake2b(body, digest_size=8).hexdigest()
        self.repeats += digest in self.seen
        self.seen.add(digest)
        self.calls[model] += 1
        prompt_tokens = len(body) // 4
        answer = {
            "id": f"chatcmpl-{digest}",
            "object": "chat.completion",
            "created": 1,
            "model": model,
            "choices": [{"index": 0, "message": reply_to(request, digest, self.answer), "finish_reason": "stop"}],
            "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 90, "total_tokens": prompt_tokens + 90},
        }
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        if self.options.latency:
            delay = self.options.latency * self.random.uniform(0.5, 1.5)
            asyncio.get_running_loop().call_later(delay, self.send, transport, answer)
        else:
            self.send(transport, answer)

    def send(self, transport, answer):
        self.in_flight -= 1
        self.last = time.monotonic()
        if not transport.is_closing():
            transport.write(http("200 OK", answer))


class Connection(asyncio.Protocol):
    def __init__(self, provider):
        self.provider = provider
        self.buffer = b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.buffer += data
        while (end := self.buffer.find(b"\r\n\r\n")) >= 0:
            head = self.buffer[:end].lower()
            after = head.partition(b"content-length:")[2]
            stop = end + 4 + int(after.split(b"\r\n", 1)[0] or 0)
            if len(self.buffer) < stop:
                return
            body, self.buffer = self.buffer[end + 4 : stop], self.buffer[stop:]
            self.route(head.split(b" ", 2)[1].partition(b"?")[0], body)

    def route(self, path, body):
        if path.endswith(b"/chat/completions"):
            self.provider.complete(body, self.transport)
        elif path.endswith(b"/models"):
            self.transport.write(http("200 OK", {"object": "list", "data": []}))
        elif path in (b"/stats", b"/reset"):
            self.transport.write(http("200 OK", self.provider.stats()))
            if path == b"/reset":
                self.provider.reset()
        else:
            self.transport.write(http("404 Not Found", {"error": {"message": "no such path"}}))


async def serve(options):
    provider = Provider(options)
    tls = options.tls and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if tls:
        tls.load_cert_chain(options.tls)
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(provider), "127.0.0.1", options.port, backlog=8192, ssl=tls
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.sleep(options.lifetime)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, default=0, help="0 picks one; the port is printed")
    parser.add_argument("--latency", type=float, default=0, help="mean seconds a call, +-50%%")
    parser.add_argument("--rps", type=float, default=0, help="calls a second per model, then 429")
    parser.add_argument("--faults", type=float, default=0, help="share of 503s and dropped calls")
    parser.add_argument("--answer", type=Path, help="a file of what targets say")
    parser.add_argument("--tls", help="a PEM file with a key and its certificate")
    parser.add_argument("--lifetime", type=float, default=3600, help="seconds until it exits")
    asyncio.run(serve(parser.parse_args()))
