"""`scan`: score a log's traces on whatever needs no label."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from jurat.errors import BadArgument, ConfigError
from jurat.sdk.card import Scorecard
from jurat.sdk.config import Config, as_config
from jurat.sdk.evaluation import evaluate, panel_for
from jurat.traces import Traces
from jurat.traces.scanning import Scan
from jurat.traces.toolsets import read_toolset

# A failed call or a bad measurement is its row's ERROR, and no reason to refuse a whole log.
AS_A_SCAN: dict[str, Any] = {"validate": {"on_run": False, "strict": False}}
# What a release must have, and the baseline that it is held to, are not a scan's business.
AS_A_SCAN |= {"gate": {"purpose": "scan", "required_dimensions": [], "fail_on_regression": False}, "history.path": ""}


def prepare(traces: Traces, config: Config, tools: str | Path | None, judge: Any = None) -> Scan:
    judged = panel_for(judge, config) is not None
    return Scan(traces, config.policy(), read_toolset(tools) if tools else None, judged=judged)


def scan(
    log: str | Path,
    adapter: str = "auto",
    *,
    fields: Mapping[str, str] | None = None,
    tools: str | Path | None = None,
    config: Config | Mapping[str, Any] | str | Path | None = None,
    judge: Any = None,
    progress: bool = True,
) -> Scorecard:
    """Score the log in memory. Its `coverage` says what was dropped, and what the other dimensions need."""
    try:
        settings = as_config(config).overridden(AS_A_SCAN)
        scanning = prepare(Traces(log, adapter, fields), settings, tools, judge)
    except ConfigError as error:
        raise BadArgument(str(error)) from None
    card = evaluate(scanning.rows(lambda _: None), config=settings, judge=judge, progress=progress)
    card.survey = survey = to_builtins(scanning.survey())
    card.dataset, card.dataset_sha256 = survey["log"], survey["log_sha256"]
    return card
