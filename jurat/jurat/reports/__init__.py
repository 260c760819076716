"""Export formats. Each turns a summary and its trials into a stream of text or bytes, in flat memory."""

from typing import NamedTuple

from jurat.registry import Registry
from jurat.reports import html, junit, markdown, records, tabular
from jurat.reports.records import Writer


class Format(NamedTuple):
    write: Writer
    media_type: str
    suffix: str
    analysed: bool


FORMATS: Registry[Format] = Registry("format")


def register_format(
    name: str,
    write: Writer,
    media_type: str = "text/plain; charset=utf-8",
    suffix: str = ".txt",
    *,
    analysed: bool = False,
) -> None:
    """`write(summary, trials)` yields text or bytes. `trials(target, status)` gives trials; None means all.

    An `analysed` one's summary also has the leaderboard, reliability and flips, for which every trial is read first.
    """
    FORMATS.add(name, Format(write, media_type, suffix, analysed), write.__module__)


register_format("jsonl", records.as_jsonl, "application/x-ndjson", ".jsonl")
register_format("json", records.as_json, "application/json", ".json", analysed=True)
register_format("md", markdown.write, "text/markdown; charset=utf-8", ".md", analysed=True)
register_format("junit", junit.write, "application/xml", ".xml")
register_format("html", html.write, "text/html; charset=utf-8", ".html", analysed=True)
register_format("csv", tabular.as_csv, "text/csv; charset=utf-8", ".csv")
register_format("parquet", tabular.as_parquet, "application/vnd.apache.parquet", ".parquet")
