"""What a process counts as it works. A series is named by its metric and its labels' values, in one string."""

from bisect import bisect_left
from collections import defaultdict

from jurat.results import Answer

Counts = defaultdict[str, float]
BETWEEN = "\t"
BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_LONGEST_LABEL = 100


def series(name: str, *labels: str) -> str:
    return BETWEEN.join([name, *(as_label(each) for each in labels)])


def as_label(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text[:_LONGEST_LABEL])


class CallCounter:
    """One model's. Its keys are made once, since it is on every call's path."""

    def __init__(self, counts: Counts, provider: str, model: str) -> None:
        self._counts, self._labels = counts, (provider, model)
        self._answered, self._seconds = self._key("calls", "answered"), self._key("call_seconds", "sum")
        self._buckets = [self._key("call_seconds", str(each)) for each in (*BUCKETS, "+Inf")]
        self._sent, self._written = self._key("tokens", "input"), self._key("tokens", "output")
        self._cost = self._key("cost_usd")
        # At zero from the start, so that a rate over the first fault is not missed.
        for key in (self._key("retries"), self._key("calls", "throttled"), self._answered, self._cost):
            counts[key] += 0

    def _key(self, name: str, *more: str) -> str:
        return series(name, *self._labels, *more)

    def answered(self, seconds: float) -> None:
        self._counts[self._answered] += 1
        self._counts[self._seconds] += seconds
        self._counts[self._buckets[bisect_left(BUCKETS, seconds)]] += 1

    def paid(self, answer: Answer) -> None:
        self._counts[self._cost] += answer.cost_usd or 0
        if usage := answer.usage:
            self._counts[self._sent] += usage.sent or 0
            self._counts[self._written] += usage.output_tokens or 0

    def failed(self, kind: str) -> None:
        self._counts[self._key("calls", kind)] += 1

    def retried(self) -> None:
        self._counts[self._key("retries")] += 1
