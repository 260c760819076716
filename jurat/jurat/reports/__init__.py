"""Export formats. Each turns a summary and its trials into a stream of text, in flat memory."""

from typing import NamedTuple

from jurat.reports import junit, markdown, records
from jurat.reports.records import Writer


class Format(NamedTuple):
    write: Writer
    media_type: str
    suffix: str


FORMATS = {
    "jsonl": Format(records.as_jsonl, "application/x-ndjson", ".jsonl"),
    "json": Format(records.as_json, "application/json", ".json"),
    "md": Format(markdown.write, "text/markdown; charset=utf-8", ".md"),
    "junit": Format(junit.write, "application/xml", ".xml"),
}
