"""What a dataset's scorecard knows of its judge: the file that `jurat calibrate --out` wrote."""

from typing import Any

import msgspec

from jurat.errors import ConfigError
from jurat.sdk.config import Config


class Record(msgspec.Struct):
    judge_model: str
    judge_provider: str
    per_dimension: dict[str, dict[str, Any]]

    def of(self, model: str, provider: str) -> dict[str, dict[str, Any]]:
        """Its findings, if they are of this judge."""
        return self.per_dimension if (model, provider) == (self.judge_model, self.judge_provider) else {}


def configured(config: Config) -> Record:
    if (path := config.place("calibration.report")) is None:
        return Record("", "", {})
    from jurat.sdk.schemas import Calibration

    try:
        content = path.read_text("utf-8-sig")
        msgspec.json.decode(content, type=Calibration)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise ConfigError(
            f"calibration.report: cannot use {path} ({error}). `jurat calibrate --out` writes one."
        ) from None
    return msgspec.json.decode(content, type=Record)
