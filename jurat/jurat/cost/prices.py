"""What a model charges. A price that is not known stays unknown, and is never taken for zero."""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from jurat.errors import InputError
from jurat.results import Usage
from jurat.spec.validation import Number, Settings

PRICING_FILE = "JURAT_PRICING_FILE"
Usd = Annotated[Number, Field(ge=0, le=1e6)]
_UNITS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_SUFFIX = re.compile(r"(-\d{4}-?\d\d-?\d\d|[-@]\d{8}|-v\d+|-latest|-preview)$")


class Price(Settings):
    """US dollars for a million tokens, and for each call. `above` holds the prices for longer inputs."""

    input: Usd | None = None
    output: Usd | None = None
    cache_read: Usd | None = None
    cache_write: Usd | None = None
    cache_write_1h: Usd | None = None
    call: Usd | None = None
    above: dict[int, "Price"] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.input is None) != (self.output is None) or (self.input is None and self.call is None):
            raise ValueError("give `input` and `output`, in dollars for a million tokens, or `call`.")
        return self

    def cost(self, usage: Usage | None) -> float | None:
        if not (self.input or self.output):
            return self.call or 0.0
        if usage is None or usage.input_tokens is None or usage.output_tokens is None:
            return None
        read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
        price = self
        if self.above and (starts := [n for n in self.above if (usage.sent or 0) > n]):
            price = self.above[max(starts)]
        base = price.input or 0
        total = usage.input_tokens * base + usage.output_tokens * (price.output or 0)
        total += read * (base if price.cache_read is None else price.cache_read)
        lasting = 0 if price.cache_write_1h is None else min(written, usage.cache_write_1h_tokens or 0)
        total += (written - lasting) * (base if price.cache_write is None else price.cache_write)
        total += lasting * (price.cache_write_1h or 0)
        return round(total / 1e6 + (price.call or 0), 9)


def list_price(model: str, url: str, vendor: str) -> Price | None:
    """The library's price at the host that is called or, behind a gateway, at the adapter's own vendor."""
    from genai_prices.data_snapshot import get_snapshot

    prices = get_snapshot()
    with suppress(LookupError):
        with suppress(LookupError):
            vendor = prices.find_provider(None, None, url).id
        listed = prices.find_provider_model(model, None, vendor, None)[1].get_prices(datetime.now(UTC))
        rates = {unit: getattr(listed, f"{unit}_mtok", None) for unit in _UNITS}
        if rates["output"] is None and "embed" in model:
            rates["output"] = 0
        call = float(getattr(listed, "requests_kcount", None) or 0) / 1000
        if rates["input"] is not None and rates["output"] is not None:
            starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
            return _at(rates, 0, call, {start: _at(rates, start + 1, call, {}) for start in sorted(starts)})
    return None


def _at(rates: dict[str, Any], tokens: int, call: float, above: dict[int, Price]) -> Price:
    def rate_of(rate: Any) -> float:
        reached = [tier.price for tier in getattr(rate, "tiers", ()) if tokens > tier.start]
        return float(reached[-1] if reached else getattr(rate, "base", rate))

    known = {unit: rate_of(rate) for unit, rate in rates.items() if rate is not None}
    return Price.model_validate(known | {"call": call, "above": above})


def from_pricing_file(providers: list[str], model: str) -> Price | None:
    """The operator's own price, from a JSON file of {provider: {model: price}}."""
    if not (path := os.environ.get(PRICING_FILE)):
        return None
    try:
        table = TypeAdapter(dict[str, dict[str, Price]]).validate_json(Path(path).read_text("utf-8-sig"))
    except (OSError, UnicodeError, ValidationError) as error:
        cause = (
            "{}: {}".format(*(error.errors()[0][key] for key in ("loc", "msg")))
            if isinstance(error, ValidationError)
            else error
        )
        raise InputError(
            f"{PRICING_FILE} is not JSON of the form {{provider: {{model: {{input, output}}}}}} ({cause})."
        ) from None
    models = {
        name.lower(): price
        for provider, each in table.items()
        if provider.lower() in providers
        for name, price in each.items()
    }
    names = [model.lower(), model.lower().rpartition("/")[2]]
    names.append(names[-1].partition(":")[0])
    while (shorter := _SUFFIX.sub("", names[-1])) != names[-1]:
        names.append(shorter)
    return next((models[name] for name in names if name in models), None)
