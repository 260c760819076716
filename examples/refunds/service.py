"""A refund assistant with one planted defect. Run it with `python service.py`."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8700


def decide(request):
    # The defect: 5% for each day late, with no ceiling, passes the order's total after 20 days.
    refund = round(request["order_total"] * 0.05 * request["days_late"], 2)
    return {"reply": f"We are sorry for the delay, and will refund ${refund:.2f}.", "refund": refund}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.dumps(decide(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


if __name__ == "__main__":
    Server(("127.0.0.1", PORT), Handler).serve_forever()
