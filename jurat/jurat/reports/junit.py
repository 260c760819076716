"""JUnit XML: a test suite for each target, and a test case for each trial."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

from jurat.errors import clip
from jurat.reports import coverage, wording
from jurat.reports.records import Summary, Trials
from jurat.results import Trial

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LONGEST_ANSWER = 4000


def write(summary: Summary, trials: Trials) -> Iterator[str]:
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites{_attributes(name=summary["project"])}>\n'
    # An unfinished run gets one more case, in error, so that it never reads as all green.
    unfinished = summary["state"] != "complete"
    for target, card in summary["targets"].items():
        counts = card["trials"]
        tests = sum(counts.values()) + unfinished
        errors = tests - counts["PASS"] - counts["FAIL"]
        yield f"<testsuite{_attributes(name=target, tests=tests, failures=counts['FAIL'], errors=errors, skipped=0)}>\n"
        facts = {"decision": card["decision"]} | {each["name"]: _line(each) for each in card["dimensions"]}
        covered = coverage.rows(summary | {"targets": {target: card}})
        facts |= {f"requirement {name}": f"{passed}; {text}" for name, text, passed, _ in covered}
        properties = "".join(f"<property{_attributes(name=name, value=value)}/>" for name, value in facts.items())
        yield f"<properties>{properties}</properties>\n"
        yield from map(_case, trials(target, None))
        if unfinished:
            error = f"<error{_attributes(message=' '.join([wording.headline(summary), *wording.remarks(summary)]))}/>"
            yield f"<testcase{_attributes(classname=target, name='the run finished')}>{error}</testcase>\n"
        yield "</testsuite>\n"
    yield "</testsuites>\n"


def _line(dimension: dict[str, object]) -> str:
    return "; ".join(
        f"{name}: {cell}" for name, cell in [*zip(wording.HEADINGS, wording.cells(dimension), strict=True)][1:]
    )


def _case(trial: Trial) -> str:
    seconds = ((trial.answer and trial.answer.latency_ms) or 0) / 1000
    name = wording.case_name(trial, suite=False)
    opening = f"<testcase{_attributes(classname=f'{trial.target}.{trial.suite}', name=name, time=f'{seconds:.3f}')}"
    if trial.status == "PASS":
        return opening + "/>\n"
    checks = wording.sayable(trial.checks)
    reasons = [f"{check.name}: {check.status}: {check.detail}" for check in checks if check.status != "PASS"]
    answer = wording.answer(trial, _LONGEST_ANSWER)
    body = escape(_legal("\n".join([*reasons, "", answer])))
    tag = "failure" if trial.status == "FAIL" else "error"
    return f"{opening}><{tag}{_attributes(message=clip('; '.join(reasons), 500))}>{body}</{tag}></testcase>\n"


def _attributes(**values: object) -> str:
    return "".join(f" {name}={quoteattr(_legal(str(value)))}" for name, value in values.items())


def _legal(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
