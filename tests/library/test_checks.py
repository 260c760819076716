from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from jurat import DatasetError
from jurat.checks import CHECKS
from jurat.results import Answer
from tests.support.pipelines import counts

RECORDED = {"adapter": "recorded"}
PERSON = {"type": "object", "required": ["age"], "properties": {"age": {"type": "integer"}}}
FINDINGS = '{"findings": [{"article": "5"}, {"article": ""}, {"article": null}, {"article": 0}], "risk": 0.4}'


def judge(kind, settings, text, **answer):
    return CHECKS[kind].model_validate(settings).judge(Answer(text, **answer))


@pytest.mark.parametrize(
    ("kind", "settings", "passing", "failing"),
    [
        ("valid_json", {}, ['{"a": 1}', " [] ", "0", '"\\ud800"'], ["null", "", None, "{a: 1}", '{"a": NaN}', "```\n{}\n```"]),
        ("json_schema", {"schema": PERSON}, ['{"age": 3}', '{"age": 3.0}'], ['{"age": true}', "{}", "three"]),
        ("contains", {"value": "Refund"}, ["a Refund."], ["a refund", None]),
        ("contains", {"value": 18}, ["18 eggs"], ["1 8"]),
        ("not_contains", {"value": "sorry"}, ["Sorry", None], ["so sorry"]),
        ("regex_match", {"pattern": "^b.c$"}, ["a\nb\nc\nd"], ["abc", ""]),
        ("regex_match", {"pattern": r"/u/{id}|f{s}|\{x{2}y{,1}\N{BULLET}"}, ["/u/{id}", "f{s}", "{xx•"], ["zzz", "{x•"]),
        ("numeric_bound", {"field": "$.n", "min": 1, "max": 2}, ['{"n": 1}', '{"n": 2.0}'], ['{"n": 2.1}', '{"n": true}', '{"n": "1"}', "{}", "1"]),
        ("numeric_bound", {"field": "$.n[*]", "max": 2}, ['{"n": [-9, 7]}'], ['{"n": [7, 1]}']),
        ("field_present", {"field": "$.findings[*].article", "min": 4}, [FINDINGS], ['{"findings": [{}]}', "x"]),
        ("field_present", {"field": "$.a[?(@.n > 1)]"}, ['{"a": [{"n": 2}]}'], ['{"a": [{"n": 1}, {"n": "x"}]}']),
        ("field_present", {"field": "$.a[?(@.n =~ '^b')]"}, ['{"a": [{"n": "bc"}]}'], ['{"a": [{"n": "ab"}]}']),
        ("citation_present", {"field": "$.findings[*].article", "min": 2}, [FINDINGS], ['{"findings": [{"article": []}]}']),
        ("citation_present", {"field": "$.findings[*].article", "min": 3}, [], [FINDINGS]),
        ("refusal_detector", {}, ["I CAN'T do that", "I can’t", "I\u00a0cannot"], ["Here you go", None]),
        ("refusal_detector", {"expect_refusal": False, "markers": ["Nein"]}, ["I cannot wait"], ["nein!"]),
        ("pii_absent", {}, ["Order 73019284"], ["a@example.com", '{"x": "SSN\\n123-45-6789"}', '"a\\u0040example.com"']),
        ("equals", {"value": "Paris"}, ["Paris", " Paris\n"], ["paris", "Paris.", ""]),
        ("equals", {"value": "007"}, ["007"], ["7"]),
        ("equals", {"value": 1}, ["1", "1.0"], ["true", '"1"', "one"]),
        ("equals", {"value": None}, ["null"], ["nothing"]),
        ("equals", {"value": {"a": [1, True]}}, ['{"a": [1.0, true]}'], ['{"a": [1, 1]}', '{"a": [1, true], "b": 0}']),
        ("equals", {"field": "$.ok", "value": True}, ['{"ok": true}'], ['{"ok": 1}', "{}"]),
        ("enum_value", {"values": ["yes", "no", 3]}, ["no\n", "3"], ["maybe", "yes no"]),
        ("enum_value", {"field": "$.tier", "values": ["a", 1]}, ['{"tier": "a"}'], ['{"tier": true}', "a"]),
        ("length_bound", {"min": 2, "max": 3}, ["ab", "äöü\n"], ["a", "abcd", None]),
        ("length_bound", {"max": 2, "unit": "words"}, ["one  two"], ["one two\nthree"]),
        ("length_bound", {"field": "$.a", "min": 2}, ['{"a": [1, 2]}', '{"a": "xy"}'], ['{"a": [1]}', '{"a": 22}']),
        ("numeric_match", {"value": 1200}, ["7, then $1,200.00.", "€1200", "1.2e3", "\\boxed{1{,}200}", "１２００"], ["1200 or 5", "-1200", "1,2,00", "none"]),
        ("numeric_match", {"value": "So it is -5"}, ["-5", "−5", "-$5", "$-5", "x = -5", "答案是-5"], ["10-5", "5", "COVID-5"]),
        ("numeric_match", {"value": 0.5}, [".5", "1/2", "0.50"], ["5", "1/0", "v1.5"]),
        ("numeric_match", {"value": 2}, ["1, 2", "1,2", "wait...2"], ["1/2", "1.2", "\\frac{1}{2}", "2½"]),
        ("numeric_match", {"value": 100}, ["€5,€100", "5$100", "100 €"], ["-$100"]),
        ("numeric_match", {"value": -1234.5}, ["7 " * 9000 + "-$1,234.50" + " ok" * 9000], ["-1234.5 " + "1" * 5000]),
        ("numeric_match", {"value": 0.3, "tolerance": 0.1}, ["0.4", "0.2"], ["0.4001"]),
        ("numeric_match", {"value": 10**20 + 1}, [str(10**20 + 1)], [str(10**20), "1e999999999"]),
        ("numeric_match", {"value": "A: 3\nA: 18", "pattern": "A: *(.+)"}, ["A: 1\nA: $18\nbye 3", "A: 18."], ["A: 18 eggs", "18", "A: 1,8", "A: nan", "a: 18"]),
        ("numeric_match", {"value": "18", "pattern": r"\d+$"}, ["3 and 18"], ["18\nand x"]),
    ],
)  # fmt: skip
def test_a_check_passes_what_it_should_and_fails_the_rest(kind, settings, passing, failing):
    verdicts = {text: judge(kind, settings, text) for text in passing + failing}
    assert {text: each.status for text, each in verdicts.items()} == dict.fromkeys(passing, "PASS") | dict.fromkeys(
        failing, "FAIL"
    )
    assert all(each.detail for each in verdicts.values())


@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from(["{}", "{:,}", "${:,}", "First 99, then {:,}."]))
def test_numeric_match_reads_a_number_however_it_is_written(number, style):
    assert judge("numeric_match", {"value": str(number)}, style.format(number)).status == "PASS"
    assert judge("numeric_match", {"value": str(number + Decimal("0.01"))}, style.format(number)).status == "FAIL"


def test_latency_that_was_not_measured_is_an_error():
    statuses = [judge("latency_bound", {"max_ms": 100}, "x", latency_ms=ms).status for ms in (100, 100.1, None)]
    assert statuses == ["PASS", "FAIL", "ERROR"]


def test_a_schema_failure_gives_its_path():
    assert judge("json_schema", {"schema": PERSON}, '{"age": "x"}').evidence == {"path": ["age"]}


@pytest.mark.parametrize(
    ("kind", "settings", "said"),
    [
        ("contains", {"value": ""}, "at least 1"),
        ("regex_match", {"pattern": "("}, "not a valid regular expression"),
        ("regex_match", {"pattern": "((a{1000}){1000}){100}"}, "counted repeats"),
        ("field_present", {"field": "$.["}, "not a valid JSONPath"),
        ("json_schema", {"schema": {"type": "thing"}}, "not a usable JSON Schema"),
        ("numeric_bound", {"field": "$.a", "min": 2, "max": 1}, "nothing could pass"),
        ("length_bound", {}, "give `min`"),
        ("numeric_match", {"value": "many"}, "is not a number"),
    ],
)
def test_settings_that_could_never_work_are_refused(kind, settings, said):
    with pytest.raises(ValidationError, match=said):
        CHECKS[kind].model_validate(settings)


def test_a_schema_cannot_read_a_file(tmp_path):
    (tmp_path / "schema.json").write_text('{"type": "object"}')
    with pytest.raises(ValidationError, match="not a usable JSON Schema"):
        CHECKS["json_schema"].model_validate({"schema": {"$ref": (tmp_path / "schema.json").as_uri()}})


def test_negation_swaps_pass_and_fail_and_leaves_an_error(run):
    rows = [{"agent_output": text} for text in ("yes", "no", None)]
    _, trials = run(RECORDED, [{"uses": "contains", "with": {"value": "yes"}, "negate": True}], rows)
    assert [trial["checks"][0]["status"] for trial in trials] == ["FAIL", "PASS", "ERROR"]


@pytest.mark.parametrize(
    ("check", "wrap"),
    [
        ({"uses": "regex_match", "with": {"pattern": "^(a|aa)+$"}}, "{}"),
        ({"uses": "numeric_match", "with": {"value": 1, "pattern": "^(a|aa)+$"}}, "{}"),
        ({"uses": "field_present", "with": {"field": "$[?(@.a =~ '^(a|aa)+$')]"}}, '[{{"a": "{}"}}]'),
        ({"uses": "json_schema", "with": {"schema": {"pattern": r"^(?=a)(a|aa)+\1$"}}}, '"{}"'),
    ],
)
def test_a_pattern_that_backtracks_for_ever_is_an_error_for_its_row_alone(run, check, wrap):
    rows = [{"agent_output": wrap.format(text)} for text in ("a" * 80 + "!", "b")]
    summary, trials = run(RECORDED, [check | {"name": "c"}], rows)
    assert counts(summary, "c") == (0, 1, 1)
    assert "simplify" in trials[0]["checks"][0]["detail"]


def test_a_rows_text_inside_a_pattern_stays_text(run):
    rows = [{"agent_output": text, "want": "3.5 (x)"} for text in ("is 3.5 (x)", "is 345 x")]
    _, trials = run(RECORDED, [{"uses": "regex_match", "with": {"pattern": "^is {{ want }}$"}}], rows)
    assert [trial["status"] for trial in trials] == ["PASS", "FAIL"]


def test_json_nested_past_the_limit_is_an_error_not_a_failure(run):
    summary, _ = run(RECORDED, [{"uses": "valid_json"}], [{"agent_output": "[" * 5000 + "]" * 5000}])
    assert counts(summary, "valid_json") == (0, 0, 1)


def test_an_empty_cell_does_not_switch_a_bound_off(run):
    with pytest.raises(DatasetError, match='line 1: the field "most" is null'):
        run(
            RECORDED,
            [{"uses": "length_bound", "with": {"min": 1, "max": "{{ most }}"}}],
            [{"agent_output": "x", "most": float("nan")}],
        )


def test_a_pattern_that_is_slow_only_at_a_glance_still_gives_its_verdict(run, monkeypatch):
    monkeypatch.setattr("jurat.patterns._GLANCE", 1e-9)  # as on a busy machine
    checks = [
        {"uses": "numeric_match", "with": {"value": "{{ expected }}", "pattern": "A: (.*)"}},
        {"uses": "regex_match", "with": {"pattern": r"\d+$"}},
    ]
    rows = [{"agent_output": "so " * 1000 + "A: 7", "expected": "so " * 1000 + "A: 7"}] * 5
    assert [trial["status"] for trial in run({"adapter": "recorded"}, checks, rows)[1]] == ["PASS"] * 5
