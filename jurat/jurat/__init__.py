"""Jurat: evaluate LLM products at volume, with honest intervals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jurat.errors import (
    ConfigError,
    Conflict,
    DatasetError,
    Forbidden,
    InputError,
    JuratError,
    NotFound,
    PipelineError,
    RegistryError,
    Throttled,
    Unauthorized,
    Unavailable,
)

if TYPE_CHECKING:
    from jurat.client import Client
    from jurat.generated.sandbox import sandbox_tier
    from jurat.probes import probe
    from jurat.scorers.custom import ScorerSpec
    from jurat.scorers.examining import INVALID, LABELED, UNLABELED
    from jurat.scorers.results import DimensionResult, RowResult
    from jurat.sdk.calibrating import Calibration, calibrate
    from jurat.sdk.card import Scorecard
    from jurat.sdk.comparing import compare
    from jurat.sdk.config import Config, load_config
    from jurat.sdk.evaluation import evaluate
    from jurat.sdk.files import load_dataset, write_dataset, write_reports
    from jurat.sdk.judging import Judge, Panel
    from jurat.sdk.registries import (
        dimensions,
        register_adapter,
        register_provider,
        register_reporter,
        register_scorer,
        register_scorer_module,
    )
    from jurat.sdk.scanning import scan
    from jurat.sdk.validation import ValidationReport, validate_dataset
    from jurat.stats import wilson_ci

__version__ = "0.1.0"
SCHEMA_VERSION = "2.0"
__all__ = [
    "INVALID", "LABELED", "SCHEMA_VERSION", "UNLABELED", "Calibration", "Client", "Config", "ConfigError", "Conflict",
    "DatasetError", "DimensionResult", "Forbidden", "InputError", "Judge", "JuratError", "NotFound", "Panel",
    "PipelineError", "RegistryError", "RowResult", "Scorecard", "ScorerSpec", "Throttled", "Unauthorized",
    "Unavailable", "ValidationReport", "__version__", "calibrate", "compare", "dimensions", "evaluate", "load_config",
    "load_dataset", "probe", "register_adapter", "register_provider", "register_reporter", "register_scorer",
    "register_scorer_module", "sandbox_tier", "scan", "validate_dataset", "wilson_ci", "write_dataset",
    "write_reports",
]  # fmt: skip
# Loaded on first use, so that `import jurat` and `jurat --help` are instant.
_HOMES = {
    "client": "Client",
    "generated.sandbox": "sandbox_tier",
    "probes": "probe",
    "scorers.custom": "ScorerSpec",
    "scorers.examining": "INVALID LABELED UNLABELED",
    "scorers.results": "DimensionResult RowResult",
    "sdk.calibrating": "Calibration calibrate",
    "sdk.comparing": "compare",
    "sdk.card": "Scorecard",
    "sdk.config": "Config load_config",
    "sdk.evaluation": "evaluate",
    "sdk.files": "load_dataset write_dataset write_reports",
    "sdk.judging": "Judge Panel",
    "sdk.registries": "dimensions register_adapter register_provider register_reporter "
    "register_scorer register_scorer_module",
    "sdk.scanning": "scan",
    "sdk.validation": "ValidationReport validate_dataset",
    "stats": "wilson_ci",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            globals()[name] = getattr(import_module(f"jurat.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'jurat' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
