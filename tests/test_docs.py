"""The docs' examples, run as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from jurat.checks import CHECKS
from jurat.scorers import SCORERS
from jurat.spec import yamlfile
from jurat_cli import reference
from tests.support.pipelines import write_pipeline, write_results
from tests.support.processes import ROOT, BenchEndpoint

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

SCHEMA = jsonschema_rs.validator_for(json.loads((ROOT / "docs/pipeline.schema.json").read_text()))


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.S | re.M)
    return [pytest.param(text, id=page.name) for page in PAGES for text in pattern.findall(page.read_text())]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_a_pipeline_in_the_docs_runs(site, text):
    [rows] = blocks("jsonl")
    shutil.copytree(ROOT / "examples", site.folder / "examples")
    with BenchEndpoint() as endpoint:
        text = text.replace(":9000", f":{endpoint.port}")
        if text.startswith("checks:"):
            target = {"adapter": "openai_compat", "model": "m", "endpoint": f"http://127.0.0.1:{endpoint.port}"}
            write_pipeline(site.folder, target, yamlfile.parse(text, "docs").value["checks"])
        elif text.startswith("targets:"):
            write_pipeline(site.folder, None, **yamlfile.parse(text, "docs").value)
        else:
            (site.folder / "jurat.yaml").write_text(text)
        (site.folder / "rows.jsonl").write_text(rows.values[0])
        SCHEMA.validate(yamlfile.parse((site.folder / "jurat.yaml").read_text(), "docs").value)
        assert site.json("run", env={"GRADER_KEY": "a-test-key"})["decision"] == "PASS"


@pytest.mark.parametrize(
    ("program", "text"),
    [
        pytest.param(program, *block.values, id=block.id)
        for language, program in (("sh", ["sh", "-ec"]), ("python", [sys.executable, "-c"]))
        for block in blocks(language)
    ],
)
def test_a_command_or_program_in_the_docs_runs(site, program, text):
    shutil.copytree(ROOT / "examples", site.folder / "examples")
    for block in blocks("python"):
        if named := re.match(r"# (\w+\.py)\n", block.values[0]):
            (site.folder / named[1]).write_text(block.values[0])
    starts_a_run = "jurat run" in text or "127.0.0.1:8000" in text
    if "127.0.0.1:8000" in text:
        text = text.replace("http://127.0.0.1:8000", site.serve().url)
    if text.startswith("import pytest"):
        (site.folder / "test_example.py").write_text(text)
        program, text = [sys.executable, "-m", "pytest"], "test_example.py"
    env = site.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with BenchEndpoint() as endpoint:
        subprocess.run([*program, text.replace(":9000", f":{endpoint.port}")], cwd=site.folder, env=env, check=True)
    assert not starts_a_run or site.json("status", 1, "--wait")["decision"] == "PASS"


def test_the_table_of_checks_lists_each_one_with_its_settings():
    page = (ROOT / "docs/checks.md").read_text()
    for kind, check in CHECKS.items():
        row = next(line for line in page.splitlines() if line.startswith(f"| `{kind}` |"))
        assert all(f"`{field.alias or name}`" in row for name, field in check.model_fields.items()), kind
    page = (ROOT / "docs/dimensions.md").read_text()
    for kind, scorer in SCORERS.items():
        row = next(line for line in page.splitlines() if line.startswith(f"| `{kind}` |"))
        assert float(row.split("|")[2]) == scorer.threshold
        assert all(f"`{name}`" in row for name in scorer.settings), kind


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (path or page.name)).read_text(errors="replace"), re.M)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)]


def test_the_generated_pages_are_up_to_date(site):
    assert (ROOT / "docs/cli.md").read_text() == "".join(reference.markdown()), "run scripts/docs"
    assert (ROOT / "docs/pipeline.schema.json").read_text() == site.jurat("schema", "pipeline").stdout, (
        "run scripts/docs"
    )


def test_the_pipelines_schema_takes_the_examples_and_notices_a_misspelt_key():
    for path in [*ROOT.glob("examples/*/jurat.yaml"), ROOT / "cli/jurat_cli/demo/jurat.yaml"]:
        SCHEMA.validate(yamlfile.parse(path.read_text(), "example").value)
    text = (ROOT / "bench/panel.yaml").read_text()
    assert SCHEMA.is_valid(yamlfile.parse(text, "panel").value)
    for word in ("endpoint", "openai_compat", "concurrency", "dataset", "value", "provider"):
        assert not SCHEMA.is_valid(yamlfile.parse(text.replace(word, f"{word}x"), "panel").value), word


@pytest.mark.parametrize(("results", "status"), [("PP", 0), ("PF", 1)])
def test_the_ci_recipe_gates_and_keeps_its_reports_either_way(site, results, status):
    write_results(site.folder, {"new": results})
    steps = yamlfile.parse((ROOT / "examples/ci/evaluate.yml").read_text(), "ci").value["jobs"]["evaluate"]["steps"]
    env = site.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "step.md"}
    ours = [step["run"] for step in steps if step.get("run", "").startswith("jurat")]
    assert [subprocess.run(["sh", "-ec", each], cwd=site.folder, env=env).returncode for each in ours] == [status, 0]
    assert sorted(each.name for each in (site.folder / "reports").iterdir()) == ["junit.xml", "report.html"]
    assert (site.folder / "step.md").read_text().startswith("# FAIL" if status else "# PASS")
