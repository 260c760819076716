import subprocess
import sys
import zipfile

from tests.support.processes import ROOT


def test_the_wheel_holds_every_package_and_runs_the_demo_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    packages = {path.name for path in (tmp_path / "site").iterdir() if not path.name.endswith("-info")}
    assert packages == {"jurat", "jurat_api", "jurat_cli", "jurat_models", "jurat_sandbox", "jurat_workers"}
    subprocess.run([sys.executable, "-m", "jurat_cli", "demo"], cwd=tmp_path / "site", check=True)
