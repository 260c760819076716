"""From a judge's replies to its vote. There is no default verdict: what cannot be read is an ERROR."""

import json
from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

from jurat import jsonio
from jurat.datasets.cells import typed
from jurat.errors import clip, quote
from jurat.judges.prompt import Brief
from jurat.judges.quotes import Quotable
from jurat.results import Answer, Usage, Vote

MAX_KEPT_REPLY = 4000


class _Sample(NamedTuple):
    scores: dict[str, int]
    rationale: str
    quotes: list[str]


def cast_vote(judge: str, brief: Brief, replies: Sequence[Answer], answer: Quotable, threshold: float | None) -> Vote:
    samples: list[_Sample | None] = []
    cause, unusable = "", replies[0]
    for reply in replies:
        try:
            samples.append(_read(reply, brief, answer))
        except ValueError as error:
            samples.append(None)
            cause, unusable = str(error), reply
    good = [sample for sample in samples if sample]
    lost = len(samples) - len(good)
    if lost and (not good or _could_swing(brief, good, lost, threshold)):
        vote = Vote(judge, "ERROR", cause)
    else:
        vote = _weigh(judge, brief, good, answer, threshold)
    if len(replies) > 1:
        vote.samples = [sample.scores if sample else None for sample in samples]
        if lost:
            vote.detail += f" ({lost} of {len(replies)} samples lost{'' if vote.detail == cause else f': {cause}'})"
    if (lost or vote.status == "ERROR") and unusable.text:
        vote.reply = clip(unusable.text, MAX_KEPT_REPLY)
    vote.usage = _total([reply.usage for reply in replies])
    return vote


def _could_swing(brief: Brief, good: list[_Sample], lost: int, threshold: float | None) -> bool:
    """Whether the verdict depends on what the lost samples would have said."""
    known = [sample.scores for sample in good]
    ends = ({name: end(scale) for name, scale in brief.scales.items()} for end in (min, max))
    return len({not _shortfalls(brief, _medians(known + [scores] * lost), threshold) for scores in ends}) > 1


def _medians(samples: list[dict[str, int]]) -> dict[str, int]:
    if len(samples) == 1:
        return samples[0]
    return {name: int(median(sample[name] for sample in samples)) for name in samples[0]}


def _shortfalls(brief: Brief, scores: dict[str, int], threshold: float | None) -> list[str]:
    short = [brief.shortfall(name, scores[name]) for name, low in brief.needed.items() if scores[name] < low]
    if threshold is not None and (score := brief.score(scores)) is not None and score < threshold:
        short.append(f"the score {score:g} is under the threshold {threshold:g}")
    return short


def _weigh(judge: str, brief: Brief, samples: list[_Sample], answer: Quotable, threshold: float | None) -> Vote:
    findings = {text: answer.find(text) for sample in samples for text in sample.quotes}
    for text, finding in findings.items():
        if finding == "invented":
            return Vote(judge, "ERROR", f"its quote is not in the answer: {quote(text)}")
    quotes = [text for text, finding in findings.items() if finding == "found"]
    scores = _medians([sample.scores for sample in samples])
    short = _shortfalls(brief, scores, threshold)
    if not short and brief.rubric.require_evidence and not quotes:
        return Vote(judge, "ERROR", "it passed the answer without the required quote")
    rationale = next((sample for sample in samples if sample.scores == scores), samples[0]).rationale
    detail = ": ".join(filter(None, ["; ".join(short), rationale])) or "meets the rubric"
    return Vote(judge, "FAIL" if short else "PASS", detail, brief.score(scores), scores, quotes or None)


def _read(reply: Answer, brief: Brief, answer: Quotable) -> _Sample:
    if reply.error:
        raise ValueError(reply.error)
    if reply.outcome == "refused":
        raise ValueError("it refused to grade")
    found = brief.standard(_object_in((reply.text or "").strip(), brief, answer))
    given = found.get("scores")
    if not isinstance(given, dict):
        raise ValueError("its reply has no `scores`")
    scores = {}
    for name, scale in brief.scales.items():
        if name not in given:
            raise ValueError(f'its reply has no score for "{name}"')
        if not jsonio.is_number(given[name]) or given[name] not in scale:
            raise ValueError(
                f'its score for "{name}", {clip(jsonio.dumps(given[name]).decode(), 40)}, is off the scale'
            )
        scores[name] = int(given[name])
    said = [typed("boolean", found[key]) for key in ("pass", "passed") if key in found]
    if said and any(each is bool(_shortfalls(brief, scores, None)) for each in said):
        raise ValueError("its reply's `pass` contradicts its scores")
    quotes = found.get("evidence_quotes") or []
    if not isinstance(quotes, list) or not all(isinstance(text, str) for text in quotes):
        raise ValueError("its `evidence_quotes` is not a list of text")
    return _Sample(scores, clip(jsonio.as_text(found.get("rationale") or ""), MAX_KEPT_REPLY), quotes)


def _object_in(text: str, brief: Brief, answer: Quotable) -> dict[str, Any]:
    """The one object in the reply. With two, there is no telling which is meant, so parsing fails."""
    span = text[text.find("{") : text.rfind("}") + 1]
    try:
        found: dict[str, Any] = jsonio.loads(span)
    except ValueError:
        raise ValueError(f"its reply is not one JSON verdict: {quote(text)}") from None
    if f'"{brief.key}"' in answer.shown and span != text and "".join(span.split()) in "".join(answer.shown.split()):
        raise ValueError("its reply only repeats a verdict that the answer contains")
    if any(span.count(f'"{key}"') > 1 for key in (brief.key, *brief.scales)):
        json.loads(span, strict=False, object_pairs_hook=_refuse_contradictions)
    return found


def _refuse_contradictions(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    for key, value in pairs:
        if merged[key] != value:
            raise ValueError(f'its reply gives "{key}" twice, with different values')
    return merged


def _total(usages: list[Usage | None]) -> Usage | None:
    if len(usages) == 1:
        return usages[0]
    return Usage.total(known) if (known := [usage for usage in usages if usage]) else None
