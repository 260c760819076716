"""The Compose file, the manifests and the monitoring, as far as they can be run without containers."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import kubernetes_validate
import pytest
import redis
import yaml

import jurat
from tests.support import services
from tests.support.faults import CHECK
from tests.support.pipelines import write_pipeline
from tests.support.processes import ROOT, BenchEndpoint
from tests.support.services import free_port, until
from tests.support.team import PASSWORD

DEPLOY = ROOT / "deploy"
OURS = ("migrate", "api", "worker", "sandbox")
MANIFESTS = [each for path in sorted(DEPLOY.glob("kubernetes/*")) for each in yaml.safe_load_all(path.read_text())]


def configure(folder):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    command = [services.compose(), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, env={"HOME": str(folder)})


@pytest.fixture
def compose(tmp_path):
    subprocess.run([DEPLOY / "make-env"], cwd=tmp_path, check=True)
    found = configure(tmp_path)
    assert (found.returncode, found.stderr) == (0, "")
    return json.loads(found.stdout)


def test_there_is_no_default_secret_and_none_is_overwritten(tmp_path):
    assert "Run deploy/make-env" in configure(tmp_path).stderr
    made = [subprocess.run([DEPLOY / "make-env"], cwd=tmp_path, capture_output=True).returncode for _ in range(2)]
    assert (made[0], made[1] != 0, (tmp_path / ".env").stat().st_mode & 0o777) == (0, True, 0o600)
    assert len(set(re.findall("=([0-9a-f]{48})\n", (tmp_path / ".env").read_text()))) == 6


def test_the_sandbox_is_confined_and_shares_a_network_only_with_redis(compose):
    sandbox = compose["services"]["sandbox"]
    assert (sandbox["read_only"], sandbox["cap_drop"], sandbox.get("volumes")) == (True, ["ALL"], None)
    assert set(sandbox["environment"]) == {"JURAT_BROKER_URL", "JURAT_HEARTBEAT_FILE"}
    [network] = sandbox["networks"]
    assert compose["networks"][network]["internal"]
    assert {name for name, each in compose["services"].items() if network in each["networks"]} == {"redis", "sandbox"}
    assert [name for name, each in compose["services"].items() if "healthcheck" not in each] == ["migrate"]
    assert {port["host_ip"] for each in compose["services"].values() for port in each.get("ports", ())} == {"127.0.0.1"}


def test_the_manifests_are_valid_and_run_what_compose_does(compose, tmp_path):
    for each in MANIFESTS:
        kubernetes_validate.validate(each, "1.32", strict=True)
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]
        for each in MANIFESTS
        if "template" in each.get("spec", {})
    }
    secrets = dict(line.split("=") for line in (tmp_path / ".env").read_text().split())
    for name in (*OURS, "redis"):
        [container] = pods[name]["containers"]
        command = [re.sub(r"\$\((\w+)\)", lambda found: secrets[found[1]], each) for each in container["command"]]
        assert (command, container["image"]) == tuple(compose["services"][name][key] for key in ("command", "image"))
    [sandbox] = pods["sandbox"]["containers"]
    assert "envFrom" not in sandbox
    assert [each["name"] for each in sandbox["env"] if "valueFrom" in each] == ["SANDBOX_REDIS_PASSWORD"]
    [policy] = [
        each["spec"] for each in MANIFESTS if (each["kind"], each["metadata"]["name"]) == ("NetworkPolicy", "sandbox")
    ]
    assert (policy["policyTypes"], policy.get("ingress")) == (["Ingress", "Egress"], None)
    assert policy["egress"] == [{"to": [{"podSelector": {"matchLabels": {"app": "redis"}}}], "ports": [{"port": 6379}]}]


def test_each_alert_passes_its_test_and_has_its_place_in_the_runbook():
    tests = Path(__file__).with_name("alerts.test.yml")
    found = subprocess.run([services.prometheus("promtool"), "test", "rules", tests], capture_output=True, text=True)
    assert found.returncode == 0, found.stdout + found.stderr
    alerts = re.findall(r"alert: (\w+)", (DEPLOY / "prometheus/alerts.yml").read_text())
    assert alerts == re.findall(r"^## (\w+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert set(alerts) == set(re.findall(r"alertname: (\w+)", tests.read_text()))


class Composed(ExitStack):
    """Each service's command and environment, with its hosts, ports and folders moved to this machine."""

    def __init__(self, config, folder, db_url):
        super().__init__()
        self.services, self.folder = config["services"], folder
        self.redis, self.api, self.prometheus = (free_port() for _ in range(3))
        self.moves = {
            "postgres:5432/jurat": db_url.partition("@")[2],
            "redis:6379": f"127.0.0.1:{self.redis}",
            "api:8000": f"127.0.0.1:{self.api}",
            "-p 6379": f"-p {self.redis}",
            "0.0.0.0": "127.0.0.1",
            "/var/lib/jurat": f"{folder}/home",
            "/etc/prometheus": f"{folder}/etc",
            "/run/secrets": str(folder),
            "=/prometheus": f"={folder}/tsdb",
            "15s": "1s",
        }
        programs = (sys.executable, services.install()[1])
        self.path = os.pathsep.join([*(str(Path(each).parent) for each in programs), os.environ["PATH"]])

    def moved(self, text, name=""):
        moves = self.moves | {"/tmp/alive": f"{self.folder}/{name}.alive"}
        pattern = "|".join([*map(re.escape, moves), r"\b8000\b"])
        return re.sub(pattern, lambda found: moves.get(found[0], str(self.api)), text)

    def start(self, name, command=None, more=(), **options):
        env = {key: self.moved(value, name) for key, value in self.services[name].get("environment", {}).items()}
        words = [self.moved(each, name) for each in command or self.services[name]["command"]]
        log = self.enter_context((self.folder / f"{name}.log").open("a"))
        options = {
            "stdout": subprocess.DEVNULL,
            "stderr": log,
            "env": env | {"PATH": self.path},
            "cwd": self.folder,
        } | options
        process = self.enter_context(subprocess.Popen([*words, *map(str, more)], text=True, **options))
        self.callback(process.kill)
        return process

    def is_healthy(self, name):
        kind, *words = self.services[name]["healthcheck"]["test"]
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        return self.start(name, command, stderr=subprocess.DEVNULL).wait() == 0

    def operate(self, *arguments, input=None):  # noqa: A002
        """As `docker compose exec api jurat ...`."""
        process = self.start(
            "api", ["jurat"], arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        said = process.communicate(input)[0]
        assert process.returncode == 0, said
        return said

    def scrape(self):
        shutil.copytree(DEPLOY / "prometheus", self.folder / "etc")
        (config := self.folder / "etc/prometheus.yml").write_text(self.moved(config.read_text()))
        (self.folder / "metrics_token").write_text(self.services["api"]["environment"]["JURAT_METRICS_TOKEN"])
        command = [str(services.prometheus("prometheus")), *self.services["prometheus"]["command"]]
        self.start("prometheus", command, [f"--web.listen-address=127.0.0.1:{self.prometheus}"])

    def query(self, expression):
        asked = {"query": expression.replace("$__rate_interval", "1m")}
        found = httpx.get(f"http://127.0.0.1:{self.prometheus}/api/v1/query", params=asked, trust_env=False)
        return [
            float(each["value"][1])
            for each in found.raise_for_status().json()["data"]["result"]
            if each["value"][1] != "NaN"
        ]


@pytest.mark.timeout(240)
def test_the_services_run_as_written_and_every_query_of_the_dashboard_has_data(compose, postgres, tmp_path):
    with (
        Composed(compose, tmp_path, postgres.new_database()) as here,
        BenchEndpoint("--latency", 0.05, "--faults", 0.02) as model,
    ):
        assert not any(map(here.is_healthy, ("redis", *OURS[1:])))
        here.start("redis", more=["--bind", "127.0.0.1", "--port", here.redis])
        until(lambda: here.is_healthy("redis"))
        assert here.start("migrate").wait() == 0
        running = [here.start(name) for name in OURS[1:]]
        until(lambda: all(map(here.is_healthy, OURS[1:])))
        here.scrape()
        here.operate("users", "--add", "ana", "--role", "admin")
        here.operate("users", "--password", "ana", input=PASSWORD)
        here.operate("allow", "--endpoint", origin := f"http://127.0.0.1:{model.port}")
        assert "Its layers are" in here.operate("doctor")
        until(lambda: here.query("jurat_database_up") == [1], ignoring=httpx.HTTPError)

        (tmp_path / "check.py").write_text(CHECK)
        target = {
            "adapter": "openai_compat",
            "model": "m",
            "endpoint": f"{origin}/v1",
            "price": {"input": 1, "output": 1},
        }
        pipeline = write_pipeline(
            tmp_path, target | {"limits": {"requests_per_minute": 3600}}, [{"uses": "check.py"}], 300
        )
        with jurat.Client(f"http://127.0.0.1:{here.api}") as client:
            with pytest.raises(jurat.Unauthorized):
                client.start(pipeline)
            client.log_in("ana", PASSWORD)
            client.activate(client.import_pipeline(pipeline)["id"])
            [figures] = (run := client.run(pipeline_version=1))["targets"]["m"]["dimensions"]
        until(lambda: sum(here.query("jurat_trials_total")) == sum(here.query("jurat_sandbox_rows_total")) == 300)
        assert here.query('jurat_calls_total{outcome="answered"}') == [300]
        assert here.query("jurat_retries_total") == [model.stats()["faults"]]
        assert here.query("jurat_cost_usd_total") == [pytest.approx(run["cost_usd"])]
        assert here.query("jurat_pass_rate") == [figures["score"]]
        assert here.query("jurat_live_workers") == [1, 1]
        assert here.query('max_over_time(jurat_backlog_trials{queue="runs"}[5m])')[0] > 0
        panels = json.loads((DEPLOY / "grafana/dashboards/jurat.json").read_text())["panels"]
        assert [each["expr"] for panel in panels for each in panel["targets"] if not here.query(each["expr"])] == []
        names = set(re.findall(r"jurat_\w+", (DEPLOY / "prometheus/alerts.yml").read_text()))
        assert [name for name in names if not here.query(name)] == []

        for process in running:
            process.terminate()
        assert [process.wait(30) for process in running] == [0, 0, 0]
        lines = [json.loads(line) for name in OURS[1:] for line in (tmp_path / f"{name}.log").read_text().splitlines()]
        assert {"api", "worker"} <= {each["service"] for each in lines if each["run_id"] == 1}
        trusted, confined = (
            redis.Redis.from_url(here.moved(here.services[name]["environment"]["JURAT_BROKER_URL"]))
            for name in ("worker", "sandbox")
        )
        assert [each for each in trusted.acl_log() if each["username"] == "sandbox"] == []
        for command in ("LPUSH runs x", "KEYS *", "FLUSHALL", "SUBSCRIBE x", "CONFIG GET *"):
            with pytest.raises(redis.exceptions.NoPermissionError):
                confined.execute_command(*command.split())
