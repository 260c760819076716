"""The metrics that Prometheus reads. All but the server's own are the whole system's, from the database."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from jurat.counts import BETWEEN, BUCKETS, series
from jurat.errors import Unavailable
from jurat_api.replies import store
from jurat_models import metrics

_MODEL = ("provider", "model")
_COUNTERS = {
    "trials": ("Trials that were finished.", ("outcome",)),
    "calls": ("Calls to targets and judges. A 429 is throttled.", (*_MODEL, "outcome")),
    "retries": ("Calls that were tried again.", _MODEL),
    "tokens": ("Tokens that were paid for.", (*_MODEL, "direction")),
    "cost_usd": ("Dollars spent, where the price is known.", _MODEL),
    "expired_leases": ("Chunks taken back from a worker that fell silent.", ()),
    "sandbox_rows": ("Answers put to generated checks.", ()),
    "sandbox_kills": ("Generated checks that were stopped for time, memory or a crash.", ()),
}
_AT_FIRST = [*(series("trials", each) for each in ("pass", "fail", "error", "abstain")), *list(_COUNTERS)[-3:]]


def _gauge(name: str, meaning: str, labels: tuple[str, ...], values: Mapping[tuple[str, ...], float]) -> Metric:
    gauge = GaugeMetricFamily(f"jurat_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge


class Ledger(Collector):
    def collect(self) -> Iterator[Metric]:
        try:
            found = metrics.read(store())
        except Unavailable:
            found = None
        jails = _sandbox_workers()
        yield _gauge("database_up", "Whether the database answered this scrape.", (), {(): found is not None})
        yield _gauge("broker_up", "Whether the broker did, or none is needed.", (), {(): jails is not None})
        if found:
            yield from _gauges(found, jails or [])
            yield from _counters(dict.fromkeys(_AT_FIRST, 0.0) | found.totals)


def _sandbox_workers() -> list[float] | None:
    if (url := store().broker_url) is None:
        return []
    from redis import RedisError

    from jurat_workers.sandbox import live_workers

    try:
        return live_workers(url)
    except RedisError:
        return None


def _gauges(found: metrics.Figures, jails: list[float]) -> Iterator[Metric]:
    hearing = sum(not each.get("deaf") for each in found.workers)

    def of_workers(key: str) -> list[float]:
        return [each.get(key, 0) for each in found.workers] or [0]

    yield _gauge("runs", "Runs, by state.", ("state",), {(state,): count for state, count in found.runs.items()})
    for name, meaning, of_runs, of_sandbox in [
        (
            "backlog_trials",
            "Trials, or checks of them, yet to finish.",
            found.trials.number,
            sum(of_workers("sandbox_rows")),
        ),
        (
            "oldest_wait_seconds",
            "The longest that work has gone unattended.",
            found.trials.oldest,
            max(of_workers("sandbox_wait")),
        ),
        ("live_workers", "Workers that have checked in lately, and reach the broker.", hearing, len(jails)),
        (
            "worker_peak_memory_bytes",
            "That of the largest live worker.",
            max(of_workers("memory")),
            max(jails, default=0),
        ),
    ]:
        yield _gauge(name, meaning, ("queue",), {("runs",): of_runs, ("sandbox",): of_sandbox})
    for name, meaning, value in [
        ("webhook_backlog", "Messages that have yet to arrive.", found.webhooks.number),
        ("webhook_oldest_seconds", "The age of the oldest.", found.webhooks.oldest),
        ("reports_waiting", "Reports that await review.", found.reports.number),
        ("report_oldest_seconds", "How long the oldest has.", found.reports.oldest),
        ("halted_endpoints", "Halts that operators have put on.", found.halts),
    ]:
        yield _gauge(name, meaning, (), {(): value})
    meaning = "In each project's latest full run, for its lowest target."
    yield _gauge("pass_rate", meaning, ("project", "dimension"), dict(found.pass_rates.items()))


def _counters(totals: Mapping[str, float]) -> Iterator[Metric]:
    families = {
        name: CounterMetricFamily(f"jurat_{name}", said, labels=labels) for name, (said, labels) in _COUNTERS.items()
    }
    timed: defaultdict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for key, total in sorted(totals.items()):
        name, *labels = key.split(BETWEEN)
        if name == "call_seconds":
            timed[tuple(labels[:2])][labels[2]] = total
        elif name in families:
            families[name].add_metric(labels, total)
    seconds = HistogramMetricFamily("jurat_call_seconds", "Time for a call that was answered.", labels=_MODEL)
    bounds = [*map(str, BUCKETS), "+Inf"]
    for model, parts in timed.items():
        below = accumulate(parts.get(each, 0) for each in bounds)
        seconds.add_metric(model, list(zip(bounds, below, strict=True)), parts.get("sum", 0))
    yield from (*families.values(), seconds)
