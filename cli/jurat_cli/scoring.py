"""`jurat run --dataset`: its options, and what follows the run: reports, the baseline and the history."""

import os
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jurat import ConfigError
from jurat_cli.connection import config_option, stacked
from jurat_cli.exits import NOT_PASSED, PASSED, printable
from jurat_cli.signing import sign_file

if TYPE_CHECKING:
    from jurat import Client, Config

STEP_SUMMARY = "GITHUB_STEP_SUMMARY"
_STEP_SUMMARY_BYTES = 900_000  # GitHub drops a step's summary that is over 1 MiB
# Those that settle how rows are scored, which a resume cannot change.
TERMS = (
    "dataset",
    "adapter",
    "judge_provider",
    "judge_model",
    "judge_panel",
    "thresholds",
    "purpose",
    "required_dimensions",
    "strict",
    "validate",
)
AFTERWARDS = (
    "config",
    "out_dir",
    "formats",
    "gate",
    "fail_on_regression",
    "history",
    "label",
    "baseline",
    "sign",
    "attest",
)
_PATHS = {"out_dir": "out_dir", "history": "history.path", "sign": "signing.key"}
adapter_option = click.option("--adapter", metavar="NAME", help="A trace adapter, which makes a row of each record.")
JUDGE_OPTIONS = [
    click.option("--judge-provider", metavar="NAME", help="openai, anthropic, gemini, azure, bedrock, local, ..."),
    click.option("--judge-model", metavar="MODEL", help="The judge's model."),
    click.option("--judge-panel", metavar="M1,M2", help="Several judges, each MODEL or PROVIDER:MODEL."),
]
_SHARED = [
    config_option,
    click.option("--out-dir", metavar="DIR", help="Where the scorecard is written [.]."),
    *JUDGE_OPTIONS,
    click.option("--threshold", "thresholds", multiple=True, metavar="DIM=RATE", help="Repeatable."),
    click.option("--sign", metavar="KEY", help="Sign scorecard.json with this private key."),
    click.option("--attest", is_flag=True, default=None, help="Also write the agent card."),
    click.option("--gate", is_flag=True, default=None, help="Let what a scan scored decide its exit status."),
]
_OPTIONS = [
    click.option("--dataset", metavar="FILE", help="Score recorded rows, each on its own dimension."),
    adapter_option,
    click.option("--format", "formats", multiple=True, metavar="NAME", help="Repeatable [md, json, html]."),
    *_SHARED,
    click.option("--purpose", type=click.Choice(["release", "scan", "self_test"]), help="[release]"),
    click.option("--require-dimension", "required_dimensions", multiple=True, metavar="DIM", help="Repeatable."),
    click.option("--strict/--no-strict", default=None, help="Refuse rows with no answer key [for a release]."),
    click.option("--validate/--no-validate", default=None, help="Without it, a bad row is an ERROR."),
    click.option("--history", metavar="FILE", help="Compare with the baseline there, and add this run."),
    click.option(
        "--baseline", metavar="LABEL", help="[the latest comparable PASS]. For a pipeline, one of its targets."
    ),
    click.option("--fail-on-regression/--no-fail-on-regression", default=None, help="Let the baseline decide too."),
]
dataset_options, scorecard_options = stacked(*_OPTIONS), stacked(*_SHARED)


def configured(given: Mapping[str, Any], pass_k: int | None, over: Mapping[str, Any] | None = None) -> "Config":
    """The config, under the options. Whatever could go wrong after the run is tried now, before it is paid for."""
    from jurat.sdk import history, judges_record
    from jurat.sdk.config import load_config
    from jurat.sdk.files import writer_of

    arguments = {name: given[name] for name in TERMS[2:] if given[name] != ()}
    arguments["thresholds"] = dict(map(_threshold, given["thresholds"]))
    paths = {key: given[name] for name, key in _PATHS.items() if given[name]}
    config = load_config(given["config"]).with_arguments(pass_k=pass_k, **arguments).overridden(over or {})
    config = config.overridden(
        {key: str(Path(path).expanduser().absolute()) for key, path in paths.items()}
        | {"reports.formats": given["formats"] or None, "history": {key: given[key] for key in ("label", "baseline")}}
        | {"gate": {"enabled": given["gate"], "fail_on_regression": given["fail_on_regression"]}}
        | {"attest.enabled": given["attest"]}
    )
    if key := config.place("signing.key"):
        from jurat.signing import load_private_key

        load_private_key(key)
    if key or config.get("attest.enabled"):
        config = config.overridden({"reports.formats": list(dict.fromkeys([*config.get("reports.formats"), "json"]))})
    judges_record.configured(config)
    for name in config.get("reports.formats"):
        writer_of(name)
    if path := config.place("history.path"):
        sum(1 for _ in history.records(path))
    elif config.get("gate.fail_on_regression") or given["baseline"]:
        raise ConfigError("A baseline is kept in a history file. Give --history FILE.")
    return config


def _threshold(written: str) -> tuple[str, float]:
    name, _, rate = written.partition("=")
    try:
        return name.strip(), float(rate)
    except ValueError:
        raise click.UsageError(f'--threshold takes DIM=RATE, such as pii=0.99, not "{written}".') from None


def dataset_of(config: "Config", given: str | None, adapter: str | None) -> str:
    """The file's path or, with an adapter, that of its rows, which last as long as the command."""
    path = given or config.place("dataset")
    if not path:
        raise ConfigError("Name a dataset, or set `dataset` in .jurat.yml.")
    if adapter:
        from tempfile import TemporaryDirectory

        from jurat.sdk.files import each_row, write_dataset

        folder = click.get_current_context().with_resource(TemporaryDirectory())
        return str(write_dataset(each_row(path, adapter), Path(folder, f"{Path(path).stem}.jsonl")))
    return given or os.path.relpath(path)


def pipeline_of(config: "Config", dataset: str | None, adapter: str | None) -> dict[str, Any]:
    from jurat.sdk.hearings import as_pipeline
    from jurat.sdk.judging import panel_of

    refuse_to_overwrite(config, path := dataset_of(config, dataset, adapter))
    gating = {"fail_on_regression": config.get("gate.fail_on_regression")}
    return as_pipeline(path, config.policy(), panel_of(config)) | {"gating": gating}


def refuse_to_overwrite(config: "Config", path: str) -> None:
    reports = [Path(config.place("out_dir") or ".", f"scorecard.{name}") for name in config.get("reports.formats")]
    if Path(path).resolve() in map(Path.resolve, reports):
        raise ConfigError(f"A report would overwrite {path}. Choose another --out-dir.")


def check_resume(summary: dict[str, Any], config: "Config") -> None:
    """A gate that the run began with is not dropped by a resume that forgets it."""
    if summary["rows"]["needs_baseline"] and config.given("gate.fail_on_regression") is None:
        raise ConfigError(
            f"Run {summary['id']} must be compared with a baseline. "
            "Give --history FILE and --fail-on-regression again, or else --no-fail-on-regression."
        )


def repeated(given: Mapping[str, Any]) -> str:
    """The options that a resume needs again, as they are typed."""
    words = [word for name in given["formats"] for word in ("--format", name)]
    for name in (each for each in AFTERWARDS if each != "formats"):
        option, value = name.replace("_", "-"), given[name]
        if isinstance(value, str):
            words.append(f"--{option}={value}")
        elif value is not None:
            words.append(f"--{option}" if value else f"--no-{option}")
    return "".join(f" {shlex.quote(word)}" for word in words)


def conclude(client: "Client", summary: dict[str, Any], config: "Config") -> int:
    """Write a complete run's scorecard, and put what that adds into `summary`. Gives the exit status."""
    from jurat.sdk import history, judges_record
    from jurat.sdk.files import write_reports

    card = client.scorecard(summary["id"])
    card.pass_k = config.get("reliability.pass_k")
    card.judges_record |= judges_record.configured(config).of(card.judge_model, card.judge_provider)
    history.compare_as_configured(card, config)
    paths = write_reports(card, config.place("out_dir") or ".", config.get("reports.formats"))
    paths += _signed_and_attested(Path(config.place("out_dir") or ".", "scorecard.json"), config)
    if path := config.place("history.path"):
        history.append(card, path, config.get("history.label"))
    append_step_summary(lambda: card.render_markdown().encode())
    [(target, scored)] = card.summary()["targets"].items()
    summary["targets"][target] |= {
        key: scored[key] for key in ("decision", "dimensions", "reliability", "comparison", "calibration")
    }
    summary |= {"decision": card.decision, "comparison": card.comparison, "reports": list(map(str, paths))}
    if paths:
        click.echo(printable(f"Wrote {', '.join(map(os.path.relpath, paths))}."), err=True)
    scored_ones = [each.passed for each in card.dimensions if not each.skipped]
    clean_scan = card.decision == "TRIAGE" and config.get("gate.enabled") and scored_ones and all(scored_ones)
    lost = any(each["lost"] for each in card.coverage.get("dropped", ()))
    return PASSED if card.overall_pass or (clean_scan and not lost) else NOT_PASSED


def _signed_and_attested(scorecard: Path, config: "Config") -> list[Path]:
    key = config.place("signing.key")
    paths = [sign_file(scorecard, key)] if key else []
    if config.get("attest.enabled"):
        from jurat import attesting
        from jurat.attesting.sources import of_a_scorecard

        paths += attesting.write_card(
            attesting.agent_card(of_a_scorecard(scorecard, next(iter(paths), None))), scorecard.parent
        )
    return paths


def append_step_summary(markdown: Callable[[], bytes]) -> None:
    if path := os.environ.get(STEP_SUMMARY):
        try:
            with Path(path).open("ab") as file:
                file.write(markdown()[:_STEP_SUMMARY_BYTES].rpartition(b"\n")[0] + b"\n\n")
        except OSError as error:
            click.echo(f"Cannot write {STEP_SUMMARY} ({error.strerror}).", err=True)
