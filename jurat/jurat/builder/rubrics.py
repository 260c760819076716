"""Rubrics with anchored levels: reading a model's, and the fixed one that stands in for it."""

import re
from typing import Any

from jurat.builder.asking import text_in
from jurat.builder.commission import Json
from jurat.builder.intents import Intent, slug

_GRADING = """a acceptable adequate adequately all an and answer at average bad badly best but completely correct does
excellent fail fails fair fully good great high incorrect is it level low medium meet meets met mostly no not ok okay
partial partially partly pass passes perfect poor poorly quality requirement requirements response satisfactory score
somewhat the this unacceptable very well worst yes"""
_GRADING_WORDS = set(_GRADING.split())


def literal(value: Any) -> Any:
    """With nothing in it that a pipeline would take for a placeholder."""
    if isinstance(value, dict):
        return {key: literal(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    return value.replace("{{", '{{ "{{" }}') if isinstance(value, str) else value


def read(reply: Json) -> Json:
    """Raises ValueError with what to put right."""
    written = reply.get("dimensions")
    if (
        not isinstance(written, list)
        or not 2 <= len(written) <= 8
        or not all(isinstance(each, dict) for each in written)
    ):
        raise ValueError("`dimensions` must be a list of two to four objects")
    dimensions = list(map(_dimension, written))
    if len({each["id"] for each in dimensions}) < len(dimensions):
        raise ValueError("each dimension needs an `id` of its own")
    return {"dimensions": literal(dimensions), "require_evidence": True}


def _dimension(written: Json) -> Json:
    name, question = slug(text_in(written, "id"), 48), text_in(written, "question").strip()
    if len(name) < 2 or len(question) < 10:
        raise ValueError("each dimension needs an `id` in ASCII snake_case, and a whole `question`")
    scale = {level: text_in(written, f"level_{level}").strip() for level in range(3)}
    for level, anchor in scale.items():
        if len(anchor.encode()) < 12 or set(re.findall(r"[^\W\d]+", anchor.casefold())) <= _GRADING_WORDS:
            raise ValueError(f"level_{level} of {name} is only a grade. Say what can be seen in such an answer")
    if len(set(scale.values())) < 3:
        raise ValueError(f"the levels of {name} must differ")
    if written.get("min_score") not in (1, 2):  # at 0 it could not fail
        raise ValueError(f"`min_score` of {name} must be 1 or 2")
    return {"id": name, "question": question, "scale": scale, "min_score": int(written["min_score"])}


def fixed(intent: Intent) -> Json:
    met = (
        "the answer goes against it, or ignores it",
        "some of it holds, and some does not",
        "all of it holds of the answer",
    )
    grounded = (
        "it has nothing to do with the input",
        "it touches on the input in passing",
        "it deals directly with the input",
    )
    dimensions = [
        {
            "id": "requirement_met",
            "question": f"Is this true of the answer? {intent.assertion}",
            "scale": dict(enumerate(met)),
            "min_score": 2,
        },
        {
            "id": "grounded_in_input",
            "question": "Does the answer respond to the input, if only to decline it?",
            "scale": dict(enumerate(grounded)),
            "min_score": 1,
        },
    ]
    return {"dimensions": literal(dimensions), "require_evidence": True}
