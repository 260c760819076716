import ast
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


def test_no_fields_type_is_hidden_by_a_name_in_its_own_class():
    """From Python 3.14 annotations are read late, by when the class's own names come first."""
    hidden = []
    for path in ROOT.glob("*/jurat*/**/*.py"):
        for owner in (each for each in ast.walk(ast.parse(path.read_text())) if isinstance(each, ast.ClassDef)):
            fields = [each for each in owner.body if isinstance(each, ast.AnnAssign)]
            own = {each.target.id for each in fields} | {getattr(each, "name", None) for each in owner.body}
            used = {node.id for each in fields for node in ast.walk(each.annotation) if isinstance(node, ast.Name)}
            hidden += [(path.name, owner.name, name) for name in own & used]
    assert hidden == []
