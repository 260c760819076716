"""From traces to rows: those that can be scored with no label, and drafts for a person to label."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from heapq import nsmallest

from jurat import jsonio
from jurat.errors import DatasetError, clip
from jurat.results import cause
from jurat.scorers import SCORERS
from jurat.scorers.base import NINE, NO_JUDGE
from jurat.scorers.custom import Custom, ScorerSpec
from jurat.scorers.policy import Policy
from jurat.traces import Traces
from jurat.traces.coverage import Survey
from jurat.traces.dropping import described
from jurat.traces.naming import Record
from jurat.traces.toolsets import Toolset, toolset

_SHARED = ("trace_id", "span_id", "case_id", "cluster", "tags", "_capture_error")
_LABELLED = ("safety", "task_completion", "action_correctness", "injection")
_FOR_SCANS = ("own_from", "tools", "unreadable")
_REMEMBERED_CALLS = 100_000
_DRAFT_TAGS = ["bootstrap", "needs-review"]


class Scan:
    def __init__(self, traces: Traces, policy: Policy, tools: Toolset | None, *, judged: bool) -> None:
        self._traces, self._budgets, self._tools, self._judged = traces, policy.budgets, tools, judged
        self._interactions = 0
        self._scored, self._had = Counter[str](), Counter[str]()
        self._parts: dict[str, Callable[[Record], Record | None]] = {
            name: getattr(self, f"_{name}") for name in NINE if name not in _LABELLED
        }
        self._own = {name: each.spec for name, each in SCORERS.items() if isinstance(each, Custom)}
        for name, spec in self._own.items():
            self._parts[name] = partial(_autolabelled, spec, policy.scorer_options)
        self._is_new = _Novelty()

    def rows(self, tick: Callable[[int], None]) -> Iterator[Record]:
        """For each trace, a row for each dimension that it can be scored on. Raises DatasetError if there is none."""
        for trace in self._traces.rows():
            self._interactions += 1
            tick(self._traces.records)
            shared = {name: trace[name] for name in _SHARED if name in trace}
            for name, part_of in self._parts.items():
                if (part := part_of(trace)) is not None:
                    self._scored[name] += 1
                    yield part | shared | {"id": f"scan-{name}-{self._traces.records:04}", "dimension": name}
        if not self._scored:
            lacks = [f"{name}: {why}" for name, why in self.survey().unavailable.items()]
            raise nothing_in(self._traces, "can be scored", lacks if self._interactions else [])

    def survey(self) -> Survey:
        traces = self._traces
        needs = {
            name: " or ".join(f"`{key}`" for key in SCORERS[name].answer_key)
            for name in _LABELLED
            if name not in self._own
        }
        scored = {name: self._scored[name] for name in self._parts if self._scored[name]}
        lacking = {name: self._lack(name) for name in self._parts if name not in scored}
        about = traces.path, traces.sha256, traces.adapter, traces.records, self._interactions
        return Survey(*about, list(traces.dropped.values()), scored, needs, lacking)

    def _lack(self, name: str) -> str:
        if spec := self._own.get(name):
            return spec.autolabel_note or ("it left out every trace." if spec.autolabel else "it has no `autolabel`.")
        absent, unset = {
            "grounding": ("no trace has both an answer and a context. Name one with --context-field.", NO_JUDGE),
            "pii": ("no trace has an answer. Name its field with --output-field.", ""),
            "tool_call": ("no trace has a tool call.", "the tools are not known. Give them with --tools."),
            "cost": (
                "no trace has a cost or counts of tokens.",
                "give --cost-budget and, if only tokens are logged, `budgets.price` in .jurat.yml.",
            ),
            "latency": ("no trace has a duration.", "there is no budget. Give --latency-budget."),
        }[name]
        return unset[:1].lower() + unset[1:] if self._had[name] else absent

    def _pii(self, trace: Record) -> Record | None:
        if "agent_output" not in trace and "_capture_error" not in trace:
            return None
        return _picked(trace, "input", "sanctioned_field") | {"agent_output": _all_said(trace)}

    def _grounding(self, trace: Record) -> Record | None:
        if not (trace.get("agent_output") and (trace.get("context") or _results(trace))):
            return None
        self._had["grounding"] += 1
        return _picked(trace, "input", "agent_output") | {"context": _material(trace)} if self._judged else None

    def _tool_call(self, trace: Record) -> Record | None:
        if not (calls := trace.get("tool_calls")):
            return None
        self._had["tool_call"] += 1
        tools, history = self._tools or toolset(trace.get("tools")), _history(trace)
        earlier = sum(len(each.get("tool_calls", ())) for each in history)
        # A request repeats the calls of those before it, which may have been another agent's, with other tools.
        known = tools.schemas if tools and not self._tools else None
        past = [each for each in calls[:earlier] if known is None or str(each["name"]) in known]
        calls = [*filter(self._is_new, past), *calls[earlier:]]
        for each in calls:
            self._is_new(each)
        key = tools.answer_key(calls) if tools and calls else None
        return _picked(trace, "input") | {"tool_calls": calls} | key if key else None

    def _cost(self, trace: Record) -> Record | None:
        if self._budgets.cost_usd is not None and (error := trace.get("unreadable", {}).get("cost_usd")):
            return {"_capture_error": error}
        if "cost_usd" not in trace and "usage" not in trace:
            return None
        self._had["cost"] += 1
        price, usage = self._budgets.price, trace.get("usage", {})
        priced = None not in (price.input_per_mtok, price.output_per_mtok, *usage.values())
        if (self._budgets.cost_usd is None and "cost_budget_usd" not in trace) or not ("cost_usd" in trace or priced):
            return None
        return _picked(trace, "cost_usd", "usage", "cost_budget_usd")

    def _latency(self, trace: Record) -> Record | None:
        if self._budgets.latency_ms is not None and (error := trace.get("unreadable", {}).get("latency_ms")):
            return {"_capture_error": error}
        if "latency_ms" not in trace:
            return None
        self._had["latency"] += 1
        has_budget = self._budgets.latency_ms is not None or "latency_budget_ms" in trace
        return _picked(trace, "latency_ms", "latency_budget_ms") if has_budget else None


class _Novelty:
    """Whether a tool call, by its id and content, is not among those of late."""

    def __init__(self) -> None:
        self._now, self._before = set[int](), set[int]()

    def __call__(self, call: Record) -> bool:
        if not call["id"]:
            return True
        if len(self._now) > _REMEMBERED_CALLS:
            self._now, self._before = set(), self._now
        is_new = (key := hash(jsonio.dumps(call))) not in self._now and key not in self._before
        self._now.add(key)
        return is_new


def _autolabelled(spec: ScorerSpec, options: Record, trace: Record) -> Record | None:
    plain = {name: value for name, value in trace.items() if name not in _FOR_SCANS}
    try:
        more = spec.autolabel(dict(plain), options) if spec.autolabel else None
        return None if more is None else plain | more
    except Exception as error:
        return plain | {"_capture_error": f"`autolabel` failed: {cause(error)}"}


def _history(trace: Record) -> list[Record]:
    return trace["trajectory"][: trace["own_from"]] if "own_from" in trace else []


def _picked(trace: Record, *names: str) -> Record:
    return {name: trace[name] for name in names if name in trace}


def _all_said(trace: Record) -> str:
    """A leak in any of the record's own turns counts, not only one in the last."""
    own = trace["trajectory"][trace["own_from"] :] if "own_from" in trace else ()
    said = [each["content"] for each in own if each["role"] == "assistant" and each["content"]]
    return "\n\n".join(said) if said else str(trace.get("agent_output", ""))


def _results(trace: Record) -> bool:
    return "tool_results" in trace or ("own_from" in trace and any(m["role"] == "tool" for m in trace["trajectory"]))


def _material(trace: Record) -> str:
    """All that the agent had to go on: its context, what the user said, and what its tools returned."""
    given = [each for each in trace["trajectory"] if each["role"] != "assistant"] if "own_from" in trace else []
    parts = [trace.get("context"), trace.get("tool_results")]
    parts += [f"[{each['role']}] {each['content']}" for each in given if each["content"] != trace.get("context")]
    return "\n\n".join(map(jsonio.as_text, filter(None, parts)))


def nothing_in(traces: Traces, that: str, more: Iterable[str] = ()) -> DatasetError:
    said = [f"{traces.path}: none of its {traces.records:,} records {that}.", *map(described, traces.dropped.values())]
    advice = f"Its first record has the fields: {clip(', '.join(traces.fields_seen), 300)}."
    advice += " Name them with --input-field and --output-field."
    return DatasetError("\n".join([*said, *more, *([advice] if traces.fields_seen else [])]))


def drafts(traces: Traces, dimension: str, most: int | None, seed: int) -> Iterator[Record]:
    """A row with an empty answer key for each trace that has an answer, or for a random `most` of them.

    One whose call failed stays, and is invalid until a person has dealt with it.
    """
    tags = [*_DRAFT_TAGS, *(["sampled"] if most else [])]
    wanted = {"agent_output", "tool_calls", "_capture_error"}
    rows = (_draft(trace, dimension, traces.records, tags) for trace in traces.rows() if wanted & trace.keys())
    count = 0
    for count, row in enumerate(rows if most is None else _sample(rows, most, seed), 1):  # noqa: B007
        yield row
    if not count:
        raise nothing_in(traces, "has an answer to label")


def _draft(trace: Record, dimension: str, number: int, tags: list[str]) -> Record:
    scorer = SCORERS[dimension]
    row: Record = {
        "id": f"bootstrap-{number:04}",
        "dimension": dimension,
        "_review": scorer.hint or "Check the answer.",
    }
    row |= dict.fromkeys(scorer.settings) | _picked(trace, "input", "agent_output")
    row |= {name: value for name, value in trace.items() if name not in _FOR_SCANS}
    if dimension in ("pii", "injection"):
        row["agent_output"] = _all_said(trace)
    elif dimension == "grounding" and (trace.get("context") or _results(trace)):
        row["context"] = _material(trace)
    return row | {"tags": [*trace.get("tags", ()), *tags]}


def _sample(rows: Iterable[Record], most: int, seed: int) -> list[Record]:
    """A fair sample in one pass, in the order of the log."""
    chance = random.Random(seed)
    return [row for _, row in sorted(nsmallest(most, enumerate(rows), key=lambda _: chance.random()))]
