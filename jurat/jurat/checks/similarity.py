"""Closeness in meaning, by an embeddings endpoint."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import hypot
from operator import mul
from typing import Any

from jurat import jsonio
from jurat.adapters.base import Ask
from jurat.calls.faults import Halted
from jurat.checks.base import Graded
from jurat.judges.consulting import Consultation, Sitting
from jurat.results import Answer, Verdict
from jurat.spec.pipeline import Panel
from jurat.spec.validation import Filled


class Similarity(Graded, kind="similarity"):
    """The cosine of the embeddings of the answer and `value` reaches `threshold`."""

    needs = "embedder"
    scale = (-1, 1)
    misses = "A denial or a wrong number, which barely move an embedding."

    value: Filled

    def consult(self, panel: Panel) -> Consultation:
        return _Comparison(self, panel.judges[0])


@dataclass(slots=True)
class _Comparison(Consultation):
    check: Similarity
    embedder: str

    def asks(self, answer: Answer, background: dict[str, Any]) -> Iterator[tuple[str, Ask, int]]:
        yield self.embedder, Ask([{"role": "user", "content": text} for text in (answer.text, self.check.value)]), 1

    async def hold(self, answer: Answer, sitting: Sitting) -> Verdict:
        if not (answer.text or "").strip():
            return Verdict("FAIL", "the answer is empty", score=0)
        [(_, ask, _)] = self.asks(answer, {})
        try:
            reply = await sitting.ask_judge(self.embedder, ask, 0, fresh=True, usable=lambda _: True)
        except Halted as halt:
            return Verdict("ERROR", f'judge "{self.embedder}": {halt}', pending=True)
        if reply.error:
            return Verdict("ERROR", f'judge "{self.embedder}": {reply.error}')
        vectors = jsonio.trusted(reply.text or "")
        if len(vectors) != 2 or len(vectors[0]) != len(vectors[1]) or not all(map(any, vectors)):
            return Verdict("ERROR", f'judge "{self.embedder}": its reply is not two vectors of one length')
        cosine = sum(map(mul, *vectors)) / hypot(*vectors[0]) / hypot(*vectors[1])
        return self.check.graded(cosine, "cosine similarity")
