"""What an earlier release stored opens whole. The file holds its tables, and the exports that it gave of them."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import column, table, text

import jurat
from jurat import bundles
from jurat_cli.connection import mounted
from jurat_models import schema
from jurat_models.store import Store
from jurat_workers.deployment import Deployment
from tests.support.processes import ROOT

STORED = json.loads(Path(__file__).with_name("stored_0001.json").read_text())


def within(old, new):
    """`new` without the keys that were added since."""
    if isinstance(old, dict):
        return {key: within(value, new[key]) for key, value in old.items()}
    return [within(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


@pytest.fixture
def stored():
    return STORED["tables"]


@pytest.fixture
def upgraded(db_url, tmp_path, stored):
    with closing(Store(db_url)) as store, store.write() as work:
        config = Config(attributes={"connection": work.db})
        config.set_main_option("script_location", str(Path(schema.__file__).with_name("migrations")))
        command.upgrade(config, "0001")
        for name, rows in stored.items():
            work.db.execute(table(name, *map(column, rows[0])).insert(), rows)
            if "id" in rows[0] and db_url.startswith("postgres"):
                work.db.execute(text(f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), max(id)) FROM {name}"))
    deployment = Deployment(tmp_path, db_url, None)
    if db_url.startswith("postgres"):
        with pytest.raises(jurat.Unavailable, match="jurat migrate"), deployment.open("own"):
            pass
        deployment.migrate()
    with deployment.open("own") as store, mounted(store) as client:
        yield client


def test_every_run_reads_as_it_did(upgraded):
    for old in STORED["exports"]:
        assert within(old, json.loads(b"".join(upgraded.export(old["id"], "json")))) == old
    assert [each["id"] for each in upgraded.runs(decision="PASS")] == [3, 1]
    assert [each["id"] for each in upgraded.reports(state="ready_for_review")] == [3, 2, 1]
    assert upgraded.scorecard(3).decision == "PASS"
    assert "UNSET_KEY" in upgraded.wait(upgraded.resume(4)["id"])["reason"]


def test_an_old_run_can_be_reviewed_signed_and_be_a_baseline(upgraded, tmp_path):
    upgraded.override(1, "pass", "confirmed", id="0-0", by="ann")
    upgraded.approve(1, by="ann")
    (tmp_path / "b.zip").write_bytes(b"".join(upgraded.export(1, "bundle")))
    assert bundles.verify(tmp_path / "b.zip", None)[0]["triggered_by"] == "ana"
    pipeline = (ROOT / "examples/arithmetic/jurat.yaml").read_text()
    run = upgraded.call("POST", "/runs", pipeline=pipeline, datasets={"rows.jsonl": 1}, regression_against="last_done")
    assert upgraded.wait(run["id"])["targets"]["new"]["comparison"]["baseline_run"] == 1


def with_an_error():
    first, *rest = STORED["tables"]["trials"]
    body = json.loads(first["body"])
    body["checks"][0] |= {"status": "ERROR", "detail": "it timed out"}
    return STORED["tables"] | {"trials": [first | {"body": json.dumps(body)}, *rest]}


@pytest.mark.parametrize("stored", [with_an_error()])
def test_an_old_run_gets_its_errors_by_cause(upgraded):
    assert {"it timed out": 1} in [card["errors"] for card in upgraded.summary(1)["targets"].values()]
