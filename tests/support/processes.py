"""The `jurat` command as real processes: one-off, or as a server with workers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support import forking
from tests.support.services import free_port, until

ROOT = Path(__file__).parents[2]
_PROGRAM = [Path(sys.executable).with_name("jurat")]
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "TMPDIR")


class Site:
    """A working folder and an environment to run `jurat` in. It ends the processes that it started."""

    forks = False  # tests switch it on, and benchmarks must not

    def __init__(self, folder, **variables):
        self.folder = Path(folder)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("JURAT_")} | variables
        self.program = _PROGRAM
        self.workers = []
        self.server = self.url = None
        self._processes = []
        self._headers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with process:
                process.kill()

    def spawn(self, *arguments, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [*self.program, *map(str, arguments)]
        self._processes.append(
            subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), encoding="utf-8", **options)
        )
        return self._processes[-1]

    def jurat(self, *arguments, exits=0, input="", **options):  # noqa: A002
        env = self.env | options.get("env", {})
        changes_python = any(env[name] != os.environ.get(name) for name in env if name.startswith(_READ_AT_START))
        if self.forks and self.program is _PROGRAM and options.keys() <= {"env"} and not changes_python:
            status, out, err = forking.run(list(map(str, arguments)), self.folder, env, input)
        else:
            process = self.spawn(*arguments, stdin=subprocess.PIPE, **options)
            out, err = process.communicate(input)
            status = process.returncode
        assert status == exits, f"exit {status}\n{out}\n{err}"
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(arguments, exits, out, err)

    def json(self, *arguments, **options):
        return json.loads(self.jurat(*arguments, "--json", **options).stdout)

    def export(self, run_id):
        return [json.loads(line) for line in self.jurat("export", run_id).stdout.splitlines()]

    def service(self, *arguments, **options):
        with (self.folder / "services.log").open("a") as log:
            return self.spawn(*arguments, stdout=log, stderr=log, **options)

    def serve(self, workers=0, port=None, enforced=False):
        """Start `jurat serve` and workers. Later commands go through the server."""
        if enforced:
            self.env |= {"JURAT_AUTH": "enforced", "JURAT_SECRET_KEY": "a-secret-for-tests-only"}
            self.jurat("users", "--add", "prometheus", "--role", "viewer")
            self._headers = {"Authorization": f"Bearer {self.jurat('tokens', '--add', 'prometheus').stdout.strip()}"}
        port = port or free_port()
        self.url = self.env["JURAT_SERVER"] = f"http://127.0.0.1:{port}"
        self.server = self.service("serve", "--port", port)
        self.workers += [self.service("worker") for _ in range(workers)]
        until(lambda: self.metric('jurat_live_workers{queue="runs"}') >= workers, ignoring=httpx.TransportError)
        return self

    def sandbox_worker(self, **variables):
        return self.service("sandbox-worker", env={"JURAT_DB_URL": ""} | variables)

    def metric(self, series):
        lines = httpx.get(f"{self.url}/metrics", headers=self._headers, trust_env=False, verify=False).text.splitlines()
        return next(float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"{series} "))


class BenchEndpoint:
    """The stand-in model server of bench/, in a process of its own."""

    def __init__(self, *options):
        command = [sys.executable, ROOT / "bench/endpoint.py", *map(str, options)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.port = int(self._process.stdout.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def stats(self, path="stats"):
        return httpx.get(f"http://127.0.0.1:{self.port}/{path}", trust_env=False, verify=False).json()

    def write_workload(self, folder, rows):
        """bench/panel.yaml as jurat.yaml, aimed at this endpoint, and its rows."""
        pipeline = (ROOT / "bench/panel.yaml").read_text()
        (folder / "jurat.yaml").write_text(pipeline.replace(":8901", f":{self.port}"))
        with (folder / "rows.jsonl").open("w") as file:
            subprocess.run([sys.executable, ROOT / "bench/rows.py", str(rows)], stdout=file, check=True)
