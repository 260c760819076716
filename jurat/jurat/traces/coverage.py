"""What a scan could make of a log. It is stored with the run, and every report repeats it."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, convert

from jurat.traces.dropping import Dropped, described


class Survey(Struct, forbid_unknown_fields=True):
    log: str
    log_sha256: str
    adapter: str
    records: int
    interactions: int  # the records that gave a trace
    dropped: list[Dropped]
    scored: dict[str, int]  # how many of the traces each dimension took
    needs_labels: dict[str, str]
    unavailable: dict[str, str]


def remarks(stored: dict[str, Any]) -> Iterator[str]:
    survey = convert(stored, Survey)
    yield f"{survey.log} has {survey.records:,} records, of which {survey.interactions:,} are traces."
    yield from map(described, survey.dropped)
    for name, count in survey.scored.items():
        if count < survey.interactions:
            yield f"{name} applies to {count:,} of the traces."
    yield from (f"{name} is not scored: {why}" for name, why in survey.unavailable.items())
    if survey.needs_labels:
        needs = "; ".join(f"{name}: {what}" for name, what in survey.needs_labels.items())
        yield f"These need labels, for which `jurat scan --draft` writes the rows. {needs}."
