"""The scorecards, and each target's first failures, as Markdown."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from jurat.errors import clip
from jurat.reports import wording
from jurat.reports.records import Summary, Trials
from jurat.results import Trial

SHOWN = 20
_MARKUP = re.compile(r"[\\`*\[\]|~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def write(summary: Summary, trials: Trials) -> Iterator[str]:
    yield f"# {summary['decision'] or 'Not finished'}: {_text(summary['project'])}\n\n"
    yield "".join(f"{_text(line)}\n\n" for line in [wording.headline(summary), *wording.remarks(summary)])
    if used := wording.use(summary):
        yield _table(wording.USE_HEADINGS, used)
    for target, card in summary["targets"].items():
        yield f"## {_text(target)}: {card['decision'] or 'not finished'}\n\n"
        yield _table(wording.HEADINGS, map(wording.cells, card["dimensions"]))
        for status, title in (("FAIL", "Failed"), ("ERROR", "Errors"), ("ABSTAIN", "Judges split")):
            if count := card["trials"][status]:
                yield f"### {title}: {f'first {SHOWN} of ' if count > SHOWN else ''}{count:,} trials\n\n"
                shown = islice(trials(target, status), SHOWN)
                yield _table(("Case", "Check", "Reason", "Answer"), (row for trial in shown for row in _rows(trial)))


def _rows(trial: Trial) -> Iterator[tuple[str, ...]]:
    case = f"{trial.suite}/{trial.case}" + (f" #{trial.trial}" if trial.trial > 1 else "")
    answer = clip((trial.answer and trial.answer.text) or "", 200)
    for check in trial.checks:
        if check.status != "PASS":
            yield case, check.name, f"{check.status}: {clip(check.detail, 300)}", answer


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, ["---"] * len(headings), *(map(_text, row) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


def _text(text: str) -> str:
    """Users' text on one line, with nothing in it that a renderer would act on."""
    text = _MARKUP.sub(r"\\\g<0>", _UNPRINTABLE.sub(" ", text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
