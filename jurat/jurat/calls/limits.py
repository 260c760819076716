"""What a pipeline may declare about how hard an endpoint is called."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from jurat.spec.validation import Settings


class Limits(Settings):
    concurrency: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
