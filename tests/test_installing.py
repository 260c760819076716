"""Installing as a stranger would, with nothing locked. It takes minutes, so select it with -m installation."""

import subprocess
import sys

import httpx
import pytest

from tests.support.faults import CHECK
from tests.support.pipelines import counts, write_pipeline
from tests.support.processes import ROOT, Site
from tests.support.services import conda_prefix

pytestmark = [pytest.mark.installation, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """A folder with pipx, uv and Jurat's wheel."""
    folder = tmp_path_factory.mktemp("tools")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", "pipx", "uv"], check=True)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return folder


def install(installer, tools, python, source, site):
    """The words that run `jurat`."""
    env = site.env | {"PIPX_HOME": site.folder / "pipx", "PIPX_BIN_DIR": site.folder / "bin", "PIP_NO_COMPILE": "0"}
    if installer == "uvx":
        return [tools / "bin/uvx", "--quiet", "--python", python, "--from", source, "jurat"]
    if installer == "pipx":
        subprocess.run([tools / "bin/pipx", "install", "--python", python, source], env=env, check=True)
    else:
        subprocess.run([python, "-m", "venv", site.folder], check=True)
        subprocess.run([site.folder / "bin/pip", "install", "--quiet", source], env=env, check=True)
    return [site.folder / "bin/jurat"]


@pytest.mark.parametrize("installer", ["pip", "pipx", "uvx"])
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("version", ["3.11", "3.15"])
def test_the_demo_the_pages_the_workers_and_the_migrations_work(
    tools, tmp_path, postgres, broker, provider, version, source, installer
):
    python = conda_prefix(f"python-{version}", f"python {version}.*") / "bin/python"
    source = next(tools.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    with Site(tmp_path) as site:
        site.program = install(installer, tools, python, source, site)
        assert "found a regression" in site.jurat("demo").stdout
        site.jurat("probe")
        site.env |= {"JURAT_DB_URL": postgres.new_database(), "JURAT_BROKER_URL": broker.url}
        site.jurat("migrate")
        site.sandbox_worker()
        (tmp_path / "check.py").write_text(CHECK)
        write_pipeline(tmp_path, provider.target(), [{"uses": "check.py"}, {"uses": "pii"}])
        assert counts(site.serve(workers=1).json("run", exits=1), "check") == (0, 4, 0)
        for path in ("/reports/1", "/runs/1/cases", "/static/jurat.css", "/api/v1/openapi.json"):
            assert httpx.get(site.url + path, headers={"Accept": "text/html"}, trust_env=False).status_code == 200, path
