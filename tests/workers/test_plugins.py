import re

import pytest

from jurat.plugins import Check
from tests.support.pipelines import counts, write_pipeline
from tests.support.processes import ROOT, Site

ODD_CHECKS = """
from jurat.plugins import Check, Verdict, verdict

class Sloppy(Check, kind="sloppy"):
    def judge(self, answer):
        return {"1": lambda: verdict("false", ""), "2": lambda: True, "3": lambda: Verdict("pass", "")}[answer.text[-1]]()
"""


def install(folder, **modules):
    """A distribution with these modules as its plugins. Gives the variable that puts it on the path."""
    (folder / "plugins/mine-1.dist-info").mkdir(parents=True)
    (folder / "plugins/mine-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    points = "".join(f"{name} = {name}\n" for name in modules)
    (folder / "plugins/mine-1.dist-info/entry_points.txt").write_text(f"[jurat.plugins]\n{points}")
    for name, source in modules.items():
        (folder / f"plugins/{name}.py").write_text(source)
    return {"PYTHONPATH": str(folder / "plugins")}


def test_the_docs_plugin_runs_on_workers_and_one_that_lacks_it_says_so(tmp_path, postgres, broker, provider):
    [source] = re.findall(r"```py\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S)
    installed = install(tmp_path, my_evals=source)
    targets = {"a": {"adapter": "shouter"}, "b": provider.target(adapter="our_gateway")}
    write_pipeline(tmp_path, None, [{"uses": "max_words", "with": {"limit": 3}}], targets=targets)
    with Site(tmp_path, JURAT_DB_URL=postgres.new_database(), JURAT_BROKER_URL=broker.url, **installed) as site:
        lacking = site.serve().service("worker", env={"PYTHONPATH": ""})
        reason = site.json("run", exits=2)["reason"]
        assert "lacks a plugin" in reason
        assert 'no adapter called "shouter"' in reason
        lacking.terminate()
        lacking.wait()
        site.service("worker")
        summary = site.json("run", "--resume", 1, exits=1)
        assert (counts(summary, "max_words", "a"), counts(summary, "max_words", "b")) == ((4, 0, 0), (0, 4, 0))
        assert site.jurat("export", 1, "--format", "decisions").stdout == "a: PASS\nb: FAIL\n"
    assert provider.calls[0].headers["X-Team"] == "evals"


def test_a_plugins_verdict_is_validated_and_a_broken_plugin_is_named(site):
    site.env |= install(site.folder, odd=ODD_CHECKS, broken="import no_such_module")
    write_pipeline(site.folder, {"adapter": "recorded", "field": "input"}, [{"uses": "sloppy"}])
    assert counts(site.json("run", exits=1), "sloppy") == (0, 0, 4)
    write_pipeline(site.folder, {"adapter": "recorded", "field": "input"}, [{"uses": "other"}])
    assert 'The plugin "broken" failed to load' in site.jurat("run", exits=2).stderr


def test_a_plugin_cannot_take_over_a_built_in():
    with pytest.raises(ValueError, match="already a built-in check"):
        type("Mine", (Check,), {"__module__": __name__}, kind="contains")
