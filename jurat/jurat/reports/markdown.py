"""The scorecards, and each target's first failures, as Markdown."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from jurat.errors import clip
from jurat.reports import review, wording
from jurat.reports.figures import Table
from jurat.reports.records import Summary, Trials
from jurat.results import Trial

SHOWN = 20
_MARKUP = re.compile(r"[\\`*\[\]|~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def write(summary: Summary, trials: Trials) -> Iterator[str]:
    yield f"# {summary['decision'] or 'Not finished'}: {escaped(summary['project'])}\n\n"
    yield "".join(
        f"{escaped(line)}\n\n"
        for line in [*wording.reasons(summary), wording.headline(summary), *review.standing(summary)]
    )
    yield "".join(f"{escaped(line)}\n\n" for line in wording.findings(summary))
    yield from map(_titled, wording.leading_tables(summary))
    for target, card in (cards := wording.scorecards(summary)).items():
        if summary["id"]:
            yield f"## {escaped(target)}: {card['decision'] or 'not finished'}\n\n"
        yield table(wording.HEADINGS, map(wording.cells, card["dimensions"]))
    yield "".join(f"{escaped(line)}\n\n" for line in wording.remarks(summary))
    yield from map(_titled, wording.tables(summary))
    for target, card in cards.items():
        whose = f"{escaped(target)}: " if len(summary["targets"]) > 1 else ""
        for status, title in (("FAIL", "Failed"), ("ERROR", "Errors"), ("ABSTAIN", "Judges split")):
            if count := card["trials"][status]:
                yield f"## {whose}{title}: {f'first {SHOWN} of ' if count > SHOWN else ''}{count:,}\n\n"
                shown = [_rows(trial, summary["suites"] != 1) for trial in islice(trials(target, status), SHOWN)]
                yield table(("Case", "Input", "Check", "Reason", "Answer"), chain(*shown))


def _rows(trial: Trial, suites: bool) -> Iterator[tuple[str, ...]]:
    case, answer = clip(wording.case_name(trial, suite=suites)), wording.answer(trial, 200)
    for check in wording.sayable(trial.checks):
        if check.status != "PASS":
            yield case, wording.question(trial, 200), check.name, f"{check.status}: {clip(check.detail, 300)}", answer


def _titled(whole: Table) -> str:
    return f"## {escaped(whole[0])}\n\n{table(*whole[1:])}"


def table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, ["---"] * len(headings), *(map(escaped, row) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


def escaped(text: str) -> str:
    """Users' text on one line, with nothing in it that a renderer would act on."""
    text = _MARKUP.sub(r"\\\g<0>", _UNPRINTABLE.sub(" ", text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
