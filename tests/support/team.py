"""An enforced server in this process, with its operator and its people."""

import httpx

import jurat
from jurat_api.mode import Mode
from jurat_api.server import whole_app
from jurat_cli.connection import mounted
from jurat_models.tables import metadata

PASSWORD = "correct horse battery"
SECRET = "a-secret-for-tests-only"
WINDOW = {"name": "window", "uses": "contains", "with": {"value": "30 days"}}


def recorded(*answers, project="p", checks=(WINDOW,), **top):
    """A pipeline whose cases c1, c2, ... hold their own answers."""
    cases = [{"id": f"c{n}", "input": {"said": answer}} for n, answer in enumerate(answers or ["30 days"], 1)]
    suite = {"id": "s", "cases": cases, "checks": list(checks)}
    return {"project": project, "target": {"adapter": "recorded", "field": "said"}, "suites": [suite]} | top


def calling(target, **top):
    return recorded(**top) | {"target": target}


class _Socket(httpx.WSGITransport):
    def handle_request(self, request):
        """A server gives the app a chunked body's length."""
        request.headers["Content-Length"] = str(len(request.read()))
        request.headers.pop("Transfer-Encoding", None)
        return super().handle_request(request)


class Team:
    host = "jurat"

    def __init__(self, store, folder):
        self.store = store
        self.operator = mounted(store)
        self.app = whole_app(store, Mode(enforced=True, spec_dir=folder))

    def http(self, secret=None, **options):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        return httpx.Client(transport=_Socket(self.app), base_url=f"http://{self.host}", headers=headers, **options)

    def client(self, secret=None):
        return jurat.Client("http://jurat", secret, transport=_Socket(self.app))

    def token(self, name, role="runner", **terms):
        if name not in [each["name"] for each in self.operator.call("GET", "/accounts")["items"]]:
            self.operator.call("POST", "/accounts", name=name, role=role)
        return self.operator.call("POST", "/tokens", account=name, **terms)["token"]

    def login(self, name, role="reviewer"):
        self.operator.call("POST", "/accounts", name=name, role=role, password=PASSWORD)
        return self.client().log_in(name, PASSWORD)["token"]

    def bot(self, name="bot", role="runner", **terms):
        return self.client(self.token(name, role, **terms))

    def person(self, name, role="reviewer"):
        return self.client(self.login(name, role))

    def allow(self, kind, pattern, **terms):
        return self.operator.call("POST", "/permits", kind=kind, pattern=pattern, **terms)

    def everything_stored(self):
        with self.store.read() as db:
            return "".join(repr(db.execute(table.select()).all()) for table in metadata.tables.values())
