import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurat import InputError, PipelineError
from jurat.fields import Template
from jurat.spec import yamlfile
from jurat.spec.order import Order
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from tests.support.pipelines import HAS_WINDOW, counts, write_pipeline
from tests.support.provider import votes

GOOD = """\
project: p
target: {adapter: openai_compat, model: m, endpoint: "http://127.0.0.1:9/v1"}
judges:
  j: {provider: openai_compat, model: g, endpoint: "http://127.0.0.1:9/v1"}
suites:
  - id: s
    cases:
      - id: one
        input: hello
        checks:
          - uses: contains
            with: {value: hi}
          - {name: kind, judge: j, rubric: It is kind.}
"""
SECRET = "sk-Zx81abcdEFGH0123456789"


def plan(text, **files):
    return Plan(Source.sent(text, "jurat.yaml", {f"{name}.yaml": body for name, body in files.items()}))


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("checks:", "chekcs:", 10, 'unknown key. Did you mean "checks"?'),
        ("model: m,", "model: m, limits: {concurency: 2},", 2, 'Did you mean "concurrency"?'),
        ("uses: contains", "uses: contain", 11, 'no check called "contain". Did you mean "contains"?'),
        ("{value: hi}", "{valeu: hi}", 12, 'Did you mean "value"?'),
        ("{value: hi}", '{value: hi, valeu: "{{ id }}"}', 12, "unknown key"),
        ("{value: hi}", "{value: 1.10}", 12, "Put quotes around it"),
        ("{value: hi}", "{value: {{ id }}}", 12, "Put quotes around"),
        ("{value: hi}", '{value: "{{ id | upper }}"}', 12, "more than a field's name"),
        ("{value: hi}", '{value: "{{ nope }}"}', 8, 'the field "nope" is missing'),
        ("judge: j,", "judge: k,", 13, 'no judge or panel called "k"'),
        ("name: kind, ", "", 13, "needs a `name`"),
        ("It is kind.", "kind.yaml", 13, "was not sent"),
        ("It is kind.", "{dimensions: [{id: a, question: q, min_score: 5}]}", 13, "nothing could pass"),
        ("name: kind,", "name: contains, required: false,", 13, "both a required and an optional"),
        ("uses: contains", "uses: checks/mine.py", 11, '"checks/mine.py" was not sent'),
        ("adapter: openai_compat", "adapter: openai-compat", 2, 'Did you mean "openai_compat"?'),
        ("model: m, ", "", 2, "no default model"),
        ("model: m,", "model: m, params: {n: 3},", 2, "Use `repeats`"),
        ("suites:", "thresholds: {knid: 0.5}\nsuites:", 5, 'Did you mean "kind"?'),
        ("suites:", "thresholds: {kind: 90}\nsuites:", 5, "write 90% as 0.9"),
        ("suites:", "panels: {all: {judges: [j, j]}}\nsuites:", 5, "used twice"),
        ("suites:", "project: q\nsuites:", 5, "given twice"),
        ("    cases:", "    cases:\n      - {id: one, checks: [{uses: valid_json}]}", 9, "used twice"),
        ("    cases:", "    cases:\n      - {id: two}", 8, "nothing would check this case"),
        ("    cases:", "\tcases:", 7, "not tabs"),
    ],
)
def test_a_mistake_is_reported_with_its_file_line_and_fix(old, new, line, said):
    with pytest.raises(PipelineError) as caught:
        plan(GOOD.replace(old, new))
    assert f"jurat.yaml, line {line}:" in str(caught.value)
    assert said in str(caught.value)


def test_a_mistake_in_a_rubric_file_names_that_file():
    with pytest.raises(PipelineError, match=r'kind.yaml, line 3: sample: unknown key. Did you mean "samples"'):
        plan(GOOD.replace("It is kind.", "kind.yaml"), kind="dimensions:\n  - {id: a, question: q}\nsample: 3")


@pytest.mark.parametrize(
    "setting",
    [
        f"key_env: {SECRET}",
        f"key_env: {SECRET.replace('-', '_')}",
        f"api_key: {SECRET}",
        f"params: {{api_key: {SECRET}}}",
        f"params: {{extra_headers: {{Authorization: {SECRET}}}}}",
        f'endpoint: "http://me:{SECRET}@127.0.0.1:9/v1"',
        f'endpoint: "http://127.0.0.1:9/v1?key={SECRET}"',
    ],
)
def test_a_literal_credential_is_refused_and_not_echoed(setting):
    with pytest.raises(PipelineError) as caught:
        plan(GOOD.replace('model: m, endpoint: "http://127.0.0.1:9/v1"', f"model: m, {setting}"))
    assert SECRET[3:] not in str(caught.value)


def test_yaml_keeps_text_as_text():
    parsed = yamlfile.parse("[no, 007, 12:30, 2027-01-02, .nan, 1e3, -4, true, ~, {<<: {a: 1}, b: 2}]", "f").value
    assert parsed == ["no", "007", "12:30", "2027-01-02", ".nan", 1000.0, -4, True, None, {"a": 1, "b": 2}]


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)),
        "[" * 100 + "]" * 100,
        "&a [*a]",
    ],
    ids=["aliases", "depth", "cycle"],
)
def test_yaml_that_would_explode_is_refused(text):
    with pytest.raises(PipelineError, match="more than"):
        yamlfile.parse(text, "f")


@given(st.integers(0, len(GOOD)), st.integers(0, 12), st.text("{}[]:,-&*!|'\"\n a1\0", max_size=4))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(at, cut, noise):
    try:
        assert plan(GOOD[:at] + noise + GOOD[at + cut :]).targets
    except PipelineError as error:
        assert str(error).startswith("jurat.yaml")  # noqa: PT017


@given(st.text(), st.sampled_from(["{{ b }}", "{# x", "{% raw %}", "\\1"]))
def test_a_rows_value_is_substituted_once_and_unchanged(text, trap):
    assert Template("<{{ a.x }}|{{b}}>").render({"a": {"x": text + trap}, "b": 1}) == f"<{text}{trap}|1>"


def test_a_lone_placeholder_keeps_its_type():
    template = Template(["{{ a }}", " {{ a }}", "{{ a.0 }}", "{{ two words }}", '{{ "{{" }} a }}', '{{"k": 1}}'])
    assert template.render({"a": [1, None], "two words": 2}) == [
        [1, None],
        " [1,null]",
        1,
        2,
        "{{ a }}",
        '{{"k": 1}}',
    ]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(1, 4), st.integers(1, 3)), min_size=1, max_size=3),
    st.integers(1, 7),
)
def test_chunks_of_any_size_cover_each_trial_once(shapes, size):
    suites = [
        {"id": f"s{index}", "dataset": f"d{index}", "repeats": repeats, "checks": [HAS_WINDOW]}
        | {"cases": [{"id": f"c{n}", "input": {"agent_output": ""}} for n in range(inline)]}
        for index, (inline, _, repeats) in enumerate(shapes)
    ]
    made = plan({"project": "p", "target": {"adapter": "recorded"}, "suites": suites})
    order = Order(made, {f"d{index}": shape[1] for index, shape in enumerate(shapes)})
    found = [
        (case.suite.id, case.id, repeat)
        for start in range(0, order.total, size)
        for _, case, repeat in order.trials(range(start, start + size), lambda _, numbers: {n: {} for n in numbers})
    ]
    assert found == [
        (f"s{index}", name, repeat + 1)
        for index, (inline, rows, repeats) in enumerate(shapes)
        for name in [f"c{n}" for n in range(inline)] + [f"row-{n + 1}" for n in range(rows)]
        for repeat in range(repeats)
    ]


def test_targets_are_crossed_with_prompts_and_a_glob_picks_some(client, provider, tmp_path):
    provider.models |= {"a": "30 days", "b": "never"}
    prompts = {
        "plain": "{{ input }}",
        "chat": [{"role": "system", "content": "Hi"}, {"role": "user", "content": "{{ id }}"}],
    }
    targets = {name: provider.target(name) for name in "ab"}
    path = write_pipeline(tmp_path, None, rows=2, suite={"repeats": 3}, targets=targets, prompts=prompts)
    summary = client.run(path)
    assert {name: card["decision"] for name, card in summary["targets"].items()} == {
        "a/plain": "PASS", "a/chat": "PASS", "b/plain": "FAIL", "b/chat": "FAIL"
    }  # fmt: skip
    assert summary["progress"] == {"done": 24, "total": 24}
    assert {call.text for call in provider.calls} == {"question 1", "question 2", "row-1", "row-2"}
    assert list(client.run(path, targets=["*/chat"])["targets"]) == ["a/chat", "b/chat"]
    assert list(client.run(path, targets=["b"])["targets"]) == ["b/plain", "b/chat"]
    with pytest.raises(InputError, match='No target matches "c"'):
        client.run(path, targets=["a", "c"])


def test_columns_name_other_fields(run, provider):
    rows = [{"id": 1, "key": name, "q": {"text": "hello"}, "topic": "x"} for name in ("a", "b")]
    _, trials = run(provider.target(), rows=rows, suite={"columns": {"id": "key", "input": "q.text", "tags": "topic"}})
    assert [(each["case"], each["input"], each["tags"]) for each in trials] == [
        ("a", "hello", ["x"]),
        ("b", "hello", ["x"]),
    ]


def test_an_assay_file_runs_unchanged(client, provider, tmp_path):
    provider.models |= {"desk": '{"days": 7}', "grader": votes(2, ['"days": 7'], "states_policy")}
    (tmp_path / "generated").mkdir()
    (tmp_path / "generated/reply.json").write_text(json.dumps({"required": ["days"]}))
    (tmp_path / "generated/refund.yaml").write_text(
        "judge: primary\nrequire_evidence: true\nsamples: 3\ndimensions:\n"
        "  - {id: states_policy, question: Is the rule given?, scale: {0: no, 1: partly, 2: fully}, min_score: 2}\n"
    )
    (tmp_path / "assay.yaml").write_bytes(
        f"""\
version: 1
project: parcels
target: {{adapter: openai_compat, model: desk, endpoint: "{provider.url}", key_env: "", params: {{temperature: 0.70}}}}
judges:
  primary: {{provider: openai_compat, model: grader, endpoint: "{provider.url}"}}
gating: {{fail_run_if: any required check fails, regression_against: last_done}}
suites:
  - id: refunds
    requirement_ref: requirements.md#R1
    cases:
      - id: late
        input: {{prompt: "Nine days late."}}
        context: {{policy: Refunds start after seven days.}}
        gate: all_required
        checks:
          - {{type: template, uses: latency_bound, with: {{max_ms: 30000}}, required: no}}
          - {{type: template, uses: json_schema, with: {{schema_ref: generated/reply.json}}}}
          - {{type: judge, judge: primary, rubric: generated/refund.yaml, threshold: 0.75}}
      - id: other
        input: {{order: 7}}
        checks: [{{type: template, uses: valid_json}}]
""".replace("\n", "\r\n").encode("utf-8-sig")
    )
    summary = client.run(tmp_path / "assay.yaml")
    names = [each["name"] for each in summary["targets"]["desk"]["dimensions"]]
    assert names == ["latency_bound_optional", "json_schema", "refund", "valid_json"]
    assert [counts(summary, name) for name in names] == [(1, 0, 0)] * 4
    assert {call.text for call in provider.to("desk")} == {"Nine days late.", '{"order":7}'}
    assert "Refunds start after seven days." in provider.to("grader")[0].text


def test_an_inline_cases_input_supplies_fields_that_the_case_does_not_set():
    [case] = plan(GOOD.replace("input: hello", "input: {context: DOC, id: inner}")).suites[0].inline
    assert (case.row["context"], case.row["id"]) == ("DOC", "one")
