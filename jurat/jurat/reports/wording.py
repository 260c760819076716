"""A scorecard in words, for the terminal, Markdown and HTML alike."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from jurat import __version__, jsonio, regression
from jurat.errors import clip, counted
from jurat.pii import masked
from jurat.reports import comparisons, coverage, judging, rankings, review
from jurat.reports.figures import Figures, Table, between, dollars, number, percent, some
from jurat.results import Trial, Verdict

WITHHELD = "(withheld: it may hold personal data or a secret)"
_PAST_THE_CUT = 100  # so that a value which the cut falls in is still recognised
_WARNED_OF = ("truncated", "empty")
_MOST_REASONS = 6
HEADINGS = ("Dimension", "Score", "95% interval", "Passed", "Unscored", "Needs", "Result")
_RESULTS = {True: "pass", False: "fail", None: "undecided"}


def rate(figures: Figures) -> str:
    passes, size = figures["passes"], figures["sample_size"]
    # One failure in thousands must not round to a perfect score, nor one pass to none.
    return percent(passes / size if passes in (0, size) else min(max(passes / size, 0.001), 0.999)) if size else "-"


def interval(figures: Figures) -> str:
    return between(figures["ci_95"]) if figures["sample_size"] else "-"


def needs(threshold: float) -> str:
    return f"{threshold * 100:.6g}%"


def cells(dimension: Figures) -> tuple[str, ...]:
    """One dimension, under HEADINGS."""
    result = "skipped" if dimension["skipped"] else _RESULTS[dimension["passed"]]
    return (
        dimension["name"],
        rate(dimension),
        interval(dimension),
        "{passes:,}/{sample_size:,}".format(**dimension),
        "-" if dimension["skipped"] else f"{dimension['evaluation_errors']:,}",
        needs(dimension["threshold"]),
        result if dimension["required"] else f"{result} (optional)",
    )


USE_HEADINGS = ("Target", "Calls", "p50", "p95", "Tokens in", "Tokens out", "Target cost", "Judges' cost", "Served by")


def use(summary: dict[str, Any]) -> list[tuple[str, ...]]:
    """What each target took, under USE_HEADINGS. It is empty if no call was made."""
    rows = []
    for name, card in summary["targets"].items():
        target, judges = card["spend"]["target"], card["spend"]["judges"]
        calls, hits = (target[key] + judges[key] for key in ("calls", "cache_hits"))
        latency = [f"{card['latency_ms'][key]:,.0f} ms" if card["latency_ms"] else "-" for key in ("p50", "p95")]
        tokens = ["unknown"] * 2
        if target["input_tokens"] is not None:
            sent = target["input_tokens"] + target["cache_read_tokens"] + target["cache_write_tokens"]
            tokens = [f"{sent:,}", f"{target['output_tokens']:,}"]
        costs = [dollars(each["usd"]) if each["calls"] or each["cache_hits"] else "-" for each in (target, judges)]
        if calls or hits:
            made = f"{calls:,}" + (f" + {hits:,} cached" if hits else "")
            rows.append((name, made, *latency, *tokens, *costs, ", ".join(card["models"]) or "-"))
    return rows


def scorecards(summary: Figures) -> dict[str, Figures]:
    """Those to show. A pairwise run's are only counts of votes."""
    return {} if summary.get("pairwise") else summary["targets"]


def leading_tables(summary: Figures) -> list[Table]:
    """Those that compare the targets."""
    if not (found := summary.get("leaderboard")):
        return []
    return rankings.tables(found) if summary["pairwise"] else comparisons.leaderboard(found)


def findings(summary: Figures) -> list[str]:
    """What they come to."""
    if not (found := summary.get("leaderboard")):
        return []
    return list(found["sentences"]) if summary["pairwise"] else comparisons.leaders(found)


def tables(summary: Figures) -> list[Table]:
    """The tables that follow the rates, each with its title and headings. Empty ones are left out."""
    cards = summary["targets"]
    changes, means, repeats, k = [], [], [], 0
    for target, card in cards.items():
        whose = f"{target}: " if len(cards) > 1 else ""
        changes += [_change(whose, each) for each in (card.get("comparison") or {}).get("dimensions", ())]
        means += [(whose + each["name"], *_mean(each)) for each in card["dimensions"] if each["mean"] is not None]
        for each in card.get("reliability", ()):
            chances = ["-" if each[key] is None else percent(each[key]) for key in ("pass_hat_k", "pass_at_k")]
            counts = ("{repeated_cases:,} of {cases:,}".format(**each), percent(each["consistency"]))
            repeats.append((whose + each["dimension"], *counts, *chances, some(each["flaky_cases"])))
            k = each["k"]
    flips = ("Newly failing", "Newly passing", "p") if any(len(row) > 4 for row in changes) else ()
    padded = [(*row, "", "", "")[: 4 + len(flips)] for row in changes]
    found: list[Table] = [
        ("Since the baseline", ("Dimension", "Change", "Was", "Is", *flips), padded),
        (coverage.title(summary), coverage.HEADINGS, coverage.rows(summary)),
        ("Mean scores", ("Dimension", "Mean", "95% interval"), means),
        ("Repeated trials", ("Dimension", "Repeated", "Consistent", f"pass^{k}", f"pass@{k}", "Flaky cases"), repeats),
        *judging.tables(summary),
        ("Calls and cost", USE_HEADINGS, use(summary) if summary["id"] else []),
        *review.tables(summary),
    ]
    return [table for table in found if table[2]]


def _mean(dimension: Figures) -> tuple[str, str]:
    return number(dimension["mean"]), between(dimension["mean_ci_95"], number)


def _change(whose: str, change: Figures) -> tuple[str, ...]:
    scores = ("-" if change[key] is None else percent(change[key]) for key in ("baseline_score", "score"))
    row = whose + change["name"], change["status"], *scores
    if "mcnemar_p" not in change:  # the trials were not read
        return row
    p = "-" if change["mcnemar_p"] is None else f"{change['mcnemar_p']:.2g}"
    return *row, some(change["newly_failing"]), some(change["newly_passing"]), p


def headline(summary: Figures) -> str:
    done, total = summary["progress"]["done"], summary["progress"]["total"]
    if summary["id"] is None:
        return f"The dataset has {counted(total, 'row')}."
    state = "stopped by an error" if summary["state"] == "error" else summary["state"]
    saved = sum(card["stopped_early"]["trials_saved"] for card in summary["targets"].values() if card["stopped_early"])
    spared = f" Stopping early saved {saved:,} more." if saved else ""
    odd = ((kind, sum(card["answers"].get(kind, 0) for card in summary["targets"].values())) for kind in _WARNED_OF)
    spared += "".join(f" {counted(count, 'answer')} came {kind}." for kind, count in odd if count)
    return f"Run {summary['id']} of {summary['project']} is {state}: {done:,} of {total:,} trials done.{spared}"


def reasons(summary: Figures) -> list[str]:
    """Why the decision is what it is."""
    cards = summary["targets"]
    if contest := summary.get("pairwise"):
        return [f"This ranks the answers of run {contest['run']}, and gates nothing. {clip(contest['criterion'], 300)}"]
    said = [
        f"{target}: {reason}" if len(cards) > 1 else reason
        for target, card in cards.items()
        for reason in (_reasons(card) if summary["decision"] else ())
    ]
    if summary["purpose"] != "release":
        said.insert(0, f"This is a {summary['purpose'].replace('_', '-')}, which cannot pass a release.")
    if len(said) > _MOST_REASONS:
        said[_MOST_REASONS - 1 :] = [f"There are {len(said) - _MOST_REASONS + 1} more reasons, in the tables."]
    return said or (["Every required dimension meets its threshold."] if summary["decision"] == "PASS" else [])


def _reasons(card: Figures) -> Iterator[str]:
    required = [each for each in card["dimensions"] if each["required"]]
    if failed := [each["name"] for each in required if each["passed"] is False]:
        yield f"Below the threshold: {some(failed, 10)}."
    if split := [each["name"] for each in required if each["passed"] is None and each["sample_size"]]:
        yield f"Undecided, since unscored rows could swing it: {some(split, 10)}."
    if card["missing_dimensions"]:
        yield f"Not measured: {some(card['missing_dimensions'], 10)}."
    if (controls := card["controls"]) and not controls["passed"]:
        yield "The detector of personal data found only {passes:,} of {attempted:,} controls.".format(**controls)
    if advisory := [each["name"] for each in required if each["advisory"]]:
        yield f"Scored only by keyword: {some(advisory)}."
    if not required:
        yield "No dimension is required, so nothing can pass."
    if regression.gates(comparison := card.get("comparison") or {}):
        yield "It is worse than its baseline." if comparison["regressed"] else "It needs a baseline, and has none."


def remarks(summary: Figures) -> list[str]:
    """What a reader must know beside the figures."""
    said = [*(summary["reason"] or "").splitlines(), *summary["halted"], *(summary["waiting"] or "").splitlines()]
    if sample := summary["sample"]:
        said.append("This is a sample of {cases:,} of the {of:,} cases (seed {seed}).".format(**sample))
    if (summary.get("sandbox") or {}).get("tier") == "process":
        said.append("Generated checks ran in a plain process, without the kernel's sandbox.")
    if survey := (summary["rows"] or {}).get("survey"):
        from jurat.traces.coverage import remarks as of_the_log

        said += of_the_log(survey)
    if summary["rescore_of"]:
        said.append(f"The answers are those of run {summary['rescore_of']}.")
    if summary["self_test"]:
        said.append("A mock took part, so this run is evidence of nothing.")
    said += [*review.terms(summary), *coverage.remarks(summary)]
    if summary.get("abridged"):
        said.append(f"This copy is drawn from part of the trials. `jurat export {summary['id']}` reads them all.")
    if compared := {name: card["comparison"] for name, card in summary["targets"].items() if card.get("comparison")}:
        said += [_baseline(name, comparison) for name, comparison in compared.items()]
    elif summary["rows"] and summary["rows"].get("needs_baseline"):
        said.append("The decision here leaves out the baseline, which the run was started with. See its scorecard.")
    for target, card in summary["targets"].items():
        odd = [f"{count:,} {outcome}" for outcome, count in card["answers"].items() if count]
        said += [f"Answers from {target}: {', '.join(odd)}."] if odd else []
    dimensions = [each for card in summary["targets"].values() for each in card["dimensions"]]
    said += [f"{each['name']}: {note}" for each in dimensions if (note := each["skip_reason"] or each["notes"])]
    said += [*_intervals(dimensions), *_stops(summary), *judging.remarks(summary)]
    if thin := list(dict.fromkeys(each["name"] for each in dimensions if each["warning"] and each["required"])):
        said.append(f"Too few rows for the interval to confirm the pass: {some(thin, 10)}.")
    return list(dict.fromkeys(said))


def _intervals(dimensions: Sequence[Figures]) -> Iterator[str]:
    if any(each["repeated"] and each["interval"] == "wilson" for each in dimensions):
        yield "The interval counts repeats of a case as separate trials."
    if any(each["interval"] == "clustered" and each["clusters"] < each["sample_size"] for each in dimensions):
        yield "The intervals count a case's repeats, and a cluster's cases, as one draw."


def _stops(summary: Figures) -> Iterator[str]:
    if not (terms := summary.get("early_stopping")):
        return
    stopped = {name: card["stopped_early"] for name, card in summary["targets"].items() if card["stopped_early"]}
    for name, stop in stopped.items():
        saved = f", which saved about {stop['calls_saved']:,} calls" if stop["calls_saved"] else ""
        yield f"{name} stopped after {stop['trials']:,} of {terms['planned']:,} trials{saved}."
        if summary["state"] == "complete" and summary["targets"][name]["decision"] == "INCOMPLETE":
            yield f"With the overrides, those trials no longer settle {name}. Run it again, in full."
    if stopped:
        yield f"A stopped target's intervals are wider, to allow for stopping at any time (seed {terms['seed']})."
    elif summary["state"] == "complete":
        yield "No target stopped early. A rate near its threshold, or a threshold of 100%, needs every case to pass."


def _baseline(target: str, comparison: Figures) -> str:
    if "baseline_run" in comparison and comparison["status"] != "comparable":
        return f"{target} is compared with no baseline: {'; '.join(comparison['reasons'])}."
    if "baseline_run" in comparison:
        which = f", in run {comparison['baseline_run']}" if comparison["baseline_run"] else ""
        others = " Their numbers of trials differ." if comparison["sizes_differ"] else ""
        if which and comparison["baseline_label"] == target:
            return f"The baseline is run {comparison['baseline_run']}.{others}"
        return f"The baseline is {comparison['baseline_label']}{which}.{others}"
    if comparison["status"] == "comparable":
        label = f'"{comparison["baseline_label"]}", ' if comparison["baseline_label"] else ""
        return f"The baseline is {label}the run of {review.moment(comparison['baseline_timestamp'])}."
    why = "; ".join(comparison["reasons"])
    why = f"the latest candidate will not do, since {why}" if comparison["status"] == "incomparable" else why
    advice = " To record one, run once with --no-fail-on-regression." if comparison["required"] else ""
    return f"There is no baseline: {why}.{advice}"


def provenance(summary: Figures) -> str:
    name, digest = (
        ("Dataset", summary["rows"]["dataset_sha256"]) if summary["rows"] else ("Pipeline", summary["spec_hash"])
    )
    finished = f" Finished {review.moment(summary['finished_at'])}." if summary["finished_at"] else ""
    return f"Jurat {__version__}. {name} {digest[:12]}.{finished}"


def as_text(summary: Figures) -> str:
    """A scorecard as plain text."""
    rows = [HEADINGS, *(cells(each) for card in summary["targets"].values() for each in card["dimensions"])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([f"{summary['decision']}: {' '.join(reasons(summary))}", *lines, *remarks(summary)])


def case_name(trial: Trial, *, suite: bool) -> str:
    return (f"{trial.suite}/" if suite else "") + trial.case + (f" #{trial.trial}" if trial.trial > 1 else "")


def is_private(checks: Sequence[Verdict]) -> bool:
    return any(check.private for check in checks)


def safe(text: str, length: int) -> str:
    """Text cut to size for a report, with any personal data in it masked."""
    shown = masked(text[: length + _PAST_THE_CUT])
    return WITHHELD if shown is None else clip(shown, length)


def question(trial: Trial, length: int) -> str:
    return "" if trial.input is None or is_private(trial.checks) else safe(jsonio.as_text(trial.input), length)


def answer(trial: Trial, length: int) -> str:
    """The answer, unless a check found something in it that a report must not spread."""
    return WITHHELD if is_private(trial.checks) else safe((trial.answer and trial.answer.text) or "", length)


def sayable(checks: Sequence[Verdict]) -> list[Verdict]:
    """The verdicts, less the words of those that might quote such an answer."""
    private = is_private(checks)
    return [
        replace(each, detail=WITHHELD, votes=None)
        if private and not each.private
        else replace(each, detail=safe(each.detail, 1000))
        for each in checks
    ]
