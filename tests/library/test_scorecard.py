import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from jurat.scorecard import meets
from jurat.stats import wilson_ci
from tests.support.pipelines import counts, dimension

RECORDED = {"adapter": "recorded"}


def has(word, **more):
    return {"name": word, "uses": "contains", "with": {"value": word}} | more


def answers(*texts):
    return [{"agent_output": text} for text in texts]


@pytest.mark.parametrize(
    ("passes", "n", "interval"),
    [(9, 10, (0.5958, 0.9821)), (1, 1, (0.2065, 1)), (0, 10, (0, 0.2775)), (50, 100, (0.4038, 0.5962)), (0, 0, (0, 0))],
)
def test_known_wilson_intervals(passes, n, interval):
    assert wilson_ci(passes, n) == pytest.approx(interval, abs=5e-5)


@given(st.integers(0, 5000), st.integers(1, 5000))
def test_wilson_agrees_with_scipy(passes, fails):
    expected = binomtest(passes, passes + fails).proportion_ci(method="wilson")
    assert wilson_ci(passes, passes + fails) == pytest.approx(tuple(expected), abs=2e-5)


@given(st.integers(0, 30), st.integers(0, 30), st.integers(0, 30), st.integers(0, 100))
def test_a_dimension_is_decided_only_if_the_unscored_could_not_change_it(passes, fails, unscored, percent):
    total = passes + fails + unscored
    endings = {(passes + extra) * 100 >= percent * total for extra in range(unscored + 1)}
    expected = endings.pop() if len(endings) == 1 and passes + fails else None
    assert meets(passes, fails, total, percent / 100) is expected


@pytest.mark.parametrize(("threshold", "decision"), [(0.5, "PASS"), (0.75, "INCOMPLETE"), (0.76, "FAIL")])
def test_errors_are_bounds_and_never_scores(run, threshold, decision):
    summary, _ = run(RECORDED, [has("a")], answers("a", "a", "b", None), thresholds={"a": threshold})
    assert (summary["decision"], counts(summary, "a")) == (decision, (2, 1, 1))
    assert (dimension(summary, "a")["score"], dimension(summary, "a")["attempted"]) == (0.6667, 4)


def test_a_run_of_only_errors_has_no_score(run):
    summary, _ = run(RECORDED, [has("a")], answers(None), thresholds={"a": 0})
    assert (summary["decision"], dimension(summary, "a")["score"]) == ("INCOMPLETE", None)


def test_fail_outranks_incomplete_and_a_run_takes_its_worst_scorecard(run):
    targets = {name: {"adapter": "recorded", "field": name} for name in "xyz"}
    summary, _ = run(None, [has("a")], [{"x": "a", "y": None, "z": "b"}], targets=targets)
    assert [card["decision"] for card in summary["targets"].values()] == ["PASS", "INCOMPLETE", "FAIL"]
    assert summary["decision"] == "FAIL"


def test_an_optional_check_gates_nothing(run):
    optional = {"uses": "contains", "with": {"value": "z"}, "required": False}
    summary, _ = run(RECORDED, [has("a"), optional], answers("a"))
    assert (summary["decision"], dimension(summary, "contains_optional")["passed"]) == ("PASS", False)
    assert run(RECORDED, [optional], answers("z"))[0]["decision"] == "INCOMPLETE"


def test_checks_that_share_a_name_count_once_for_each_trial(run):
    timed = {"name": "a", "uses": "latency_bound", "with": {"max_ms": 5}}
    rows = [{"agent_output": "a", "latency_ms": 1}, {"agent_output": "a"}, {"agent_output": "b"}]
    assert counts(run(RECORDED, [has("a"), timed], rows)[0], "a") == (1, 1, 1)


@pytest.mark.parametrize(
    ("policy", "thresholds", "decision", "cases"),
    [
        ({"type": "all_required"}, {}, "FAIL", (1, 1, 0)),
        ({"type": "threshold", "value": 0.5}, {}, "PASS", (1, 1, 0)),
        ({"type": "threshold", "value": 0.5}, {"b": 0.9}, "FAIL", (1, 1, 0)),
        ({"type": "must_pass_tags", "tags": ["R1"]}, {}, "FAIL", (1, 1, 0)),
        ({"type": "must_pass_tags", "tags": ["R2"]}, {}, "INCOMPLETE", (0, 0, 0)),
    ],
)
def test_a_pass_policy_replaces_the_default_gates(run, policy, thresholds, decision, cases):
    options = {"pass_policy": policy, "thresholds": thresholds, "suite": {"requirement_ref": "R1"}}
    summary, _ = run(RECORDED, [has("a"), has("b")], answers("ab", "a"), **options)
    assert (summary["decision"], counts(summary, "cases")) == (decision, cases)
