"""CSV, Parquet and the HTML report."""

import csv
import io

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import jurat
from tests.support import services
from tests.support.pipelines import HAS_WINDOW
from tests.support.rows import mixed

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", "  =1", "＝1"]
HOSTILE = '<script>document.title="x"</script><img src=x onerror=alert(1)>'
RECORDED = {"adapter": "recorded"}


def export(client, summary, kind):
    return b"".join(client.export(summary["id"], kind))


def test_csv_keeps_formulas_as_text_and_parquet_keeps_everything_exact(run, client):
    outputs = [*FORMULAS, "-5", 'two\nlines, "é"', "30 days"]
    rows = [{"id": f"={n}", "agent_output": text, "latency_ms": n} for n, text in enumerate(outputs)]
    summary, _ = run(RECORDED, [HAS_WINDOW | {"name": "=w"}], [*rows, {"agent_output": None}])
    table = list(csv.DictReader(io.StringIO(export(client, summary, "csv").decode("utf-8-sig"), newline="")))
    assert [row["output"] for row in table] == [*(f"'{each}" for each in FORMULAS), *outputs[-3:], ""]
    assert (table[0]["case"], [row["'=w.status"] for row in table[-3:]]) == ("'=0", ["FAIL", "PASS", "ERROR"])
    frame = pd.read_parquet(io.BytesIO(export(client, summary, "parquet")))
    assert (list(frame["output"][:-1]), frame["latency_ms"][3], frame["=w.status"].iloc[-1]) == (outputs, 3, "ERROR")


def test_parquet_is_streamed_in_row_groups(run, client, monkeypatch):
    monkeypatch.setattr("jurat.reports.tabular._GROUP_BYTES", 50_000)
    summary, _ = run(RECORDED, rows=[{"agent_output": str(n)} for n in range(2000)])
    assert list(pd.read_parquet(io.BytesIO(export(client, summary, "parquet")))["output"]) == list(
        map(str, range(2000))
    )


def test_the_report_does_not_grow_with_the_rows():
    def size(count):
        rows = (row | {"tags": [row["id"]], "input": "long " * 1000} for row in mixed(count))
        return len(jurat.evaluate(rows, config={}).render_html())

    assert size(20_000) < size(2000) * 1.02 < 300_000


def test_the_report_in_a_browser(run, client, tmp_path):
    rows = [{"id": HOSTILE, "input": HOSTILE, "old": "30 days", "new": HOSTILE, "tags": [HOSTILE, "returns"]}]
    rows += [{"old": "30 days", "new": "30 days" if n % 2 else None, "tags": ["returns"]} for n in range(9)]
    targets = {name: RECORDED | {"field": name} for name in ("old", "new")}
    summary, _ = run(None, rows=rows, targets=targets, thresholds={"window": 0.95}, project=HOSTILE)
    (tmp_path / "report.html").write_bytes(export(client, summary, "html"))
    with sync_playwright() as playwright:
        page, heard = playwright.chromium.launch(executable_path=services.chromium()).new_page(), []
        for event in ("request", "console", "dialog"):
            page.on(event, lambda what: heard.append(what))
        page.goto((tmp_path / "report.html").as_uri())
        assert (len(heard), page.locator("script, img").count(), page.title()) == (1, 0, f"FAIL: {HOSTILE}")
        assert page.locator("header").inner_text().startswith(f"FAIL {HOSTILE}\n\nnew: Below the threshold: window.")
        track = page.locator("td.plot .track").nth(1)
        whole, span, point, needed = (
            track.locator(f".{part}").bounding_box() for part in ("base", "span", "point", "needed")
        )
        places = [span["x"], span["x"] + span["width"], point["x"] + 5, needed["x"] + 1]
        drawn = [(x - whole["x"]) / whole["width"] for x in places]
        assert drawn == pytest.approx([*jurat.wilson_ci(4, 5), 0.8, 0.95], abs=0.01)
        by_tag = page.locator(".tags tbody tr").first.inner_text().split()
        assert by_tag == ["returns", "100.0%", "10/10", "80.0%", "4/5,", "5", "unscored"]
        assert page.locator("details[open] .row").first.inner_text().count(HOSTILE) == 3
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
