"""Matching, choices, overlap, citations, similarity and the ready rubrics."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from jurat import DatasetError, PipelineError
from jurat.checks import CHECKS
from jurat.results import Answer
from tests.support.pipelines import counts, dimension
from tests.support.provider import Reply, refuses, votes

RECORDED = {"adapter": "recorded"}
CITIES = ["Paris", "Rome", "Oslo"]
SOURCES = [{"id": "doc-1", "url": "https://a.example/x"}, {"id": "doc-2"}]


def judge(kind, text, **settings):
    return CHECKS[kind].model_validate(settings).judge(Answer(text))


@pytest.mark.parametrize(
    ("kind", "settings", "passes", "fails"),
    [
        ("contains", {"value": "Straße", "ignore_case": True}, "the STRASSE", "street"),
        ("not_contains", {"value": "sorry", "ignore_case": True}, "fine", "SOR\u200bRY"),
        ("contains", {"value": " no ", "ignore_case": True}, "NO way", "I know"),
        ("starts_with", {"value": "No ", "ignore_case": True}, "no way", "Nothing"),
        ("multiple_choice", {"value": 1, "numbered_from": 0, "choices": ["1", "7"]}, "7", "1"),
        ("citation_resolves", {"sources": SOURCES}, "[Source 1] [sic] `a[0]` [Source: doc-2]", '[[1]](https://b.example/a_(b) "t")'),
        ("contains_any", {"values": ["a1", "b2"]}, "b2", "B2"),
        ("contains_all", {"values": ["a1", "b2"], "ignore_case": True}, "B2 A1", "a1"),
        ("starts_with", {"value": "Yes"}, "\n Yes, it is", "No. Yes"),
        ("ends_with", {"value": "done.", "ignore_case": True}, "DONE.\n", "done. Or not"),
        ("equals", {"value": "paris", "ignore_case": True}, " PARIS ", "Paris!"),
        ("edit_distance", {"value": "kitten", "max": 2}, "sittin", "sitting"),
        ("edit_distance", {"value": "abcde"}, "abcdX", "abcXX"),
        ("token_f1", {"value": ["Rome", "the Eiffel Tower"]}, "Eiffel tower!", "a tower"),
        ("token_f1", {"value": "A"}, "a", "The"),
        ("rouge", {"value": "東京は首都です"}, "首都は東京です", "Москва"),
        ("citation_resolves", {"sources": SOURCES}, "Yes [doc-1, DOC-2][1-2] [see](https://a.example/x/).", "Yes [doc-1] [3]."),
        ("citation_resolves", {"sources": SOURCES}, "[^2]", "No citation."),
        ("citation_resolves", {"sources": [101, 102], "field": "$.cites"}, '{"cites": [{"id": 102}]}', '{"cites": [101, 2]}'),
    ],
)  # fmt: skip
def test_a_check_passes_one_answer_and_fails_another(kind, settings, passes, fails):
    assert [judge(kind, text, **settings).status for text in (passes, fails)] == ["PASS", "FAIL"]


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        *[(text, "B") for text in ("B", "(b)", "B) Rome", "**B.** Rome", "Rome.", "ANSWER: B", r"So \boxed{\text{B}}", "The answer is Rome", "Option B is correct", "<answer>B</answer>", '{"answer": "B"}', "I would choose B.", "Answer - B", "B – Rome", "It is Rome (B).", "B\n\nA) Paris is not\nC) Nor Oslo", "The answer is B.\nA common wrong answer is A.", "Answer: B\nAnother option is C.")],
        ("A is tempting. The answer is B because A is wrong.", "B"),
        ("Answer: A\nOn reflection, the final answer is:\n\n(C)", "C"),
        ("Option A is wrong.\nAnswer: B. The other option is a trap.", "B"),
        ("Answer: B, I think", "B"),
        *[(text, None) for text in ("I don't think the answer is B.", "Answer: B or maybe C", "The answer is B (or C)", "Answer: A or B", "Answer: B\nNo, the answer is A, C", "The answer is a city", "Answer: I don't know", "A) Paris\nB) Rome", "A big city", "Answer: BC", "")],
    ],
)  # fmt: skip
def test_the_chosen_option_is_read_whole_or_not_at_all(text, chosen):
    passing = [
        letter for letter in "ABC" if judge("multiple_choice", text, value=letter, choices=CITIES).status == "PASS"
    ]
    assert passing == ([chosen] if chosen else [])


SENTENCES = st.lists(st.sampled_from(["the", "Cat", "sat,", "on", "mat.", "42"]), min_size=1, max_size=9).map(" ".join)


@given(SENTENCES, SENTENCES, st.sampled_from(["rouge1", "rouge2", "rougeL"]))
def test_rouge_agrees_with_the_reference_implementation(text, value, variant):
    expected = RougeScorer([variant]).score(value, text)[variant].fmeasure
    assert judge("rouge", text, value=value, variant=variant).score == pytest.approx(expected)


def test_a_check_that_gives_a_number_reports_its_mean_without_the_errors(run, client):
    rows = [{"agent_output": text} for text in ("red green", "red blue", "blue", None)]
    summary, _ = run(RECORDED, [{"uses": "token_f1", "threshold": 0.5, "with": {"value": "red green"}}], rows)
    found = dimension(summary, "token_f1")
    assert (counts(summary, "token_f1"), found["mean"]) == ((2, 1, 1), 0.5)
    assert 0.1 < found["mean_ci_95"][0] < 0.2 < 0.8 < found["mean_ci_95"][1] < 0.9
    client.resume(summary["id"])
    assert dimension(client.wait(summary["id"]), "token_f1") == found


def test_similarity_asks_an_embeddings_endpoint(run, provider):
    vectors = {"a cat": [1, 0], "a kitten": [4, 3], "a bus": [0, 2], "nothing": [0, 0]}

    def embed(call):
        if "bad" in call.body["input"]:
            return refuses(400, "too long")
        data = [{"embedding": vectors[text], "index": n} for n, text in enumerate(call.body["input"])]
        return Reply({"data": data, "usage": {"prompt_tokens": 500_000, "total_tokens": 500_000}})

    provider.models["e"] = embed
    judges = {"e": provider.judge("e", provider="embeddings", price={"input": 2, "output": 0}), "j": provider.judge()}
    rows = [{"agent_output": text} for text in ("a kitten", "a bus", "", "nothing", "bad")]
    summary, trials = run(RECORDED, [{"uses": "similarity", "with": {"value": "a cat"}}], rows, judges=judges)
    found = [(trial["status"], trial["checks"][0].get("score")) for trial in trials]
    assert found == [("PASS", 0.8), ("FAIL", 0), ("FAIL", 0), ("ERROR", None), ("ERROR", None)]
    assert (summary["cost_usd"], {call.path for call in provider.calls}) == (3, {"/v1/embeddings"})
    with pytest.raises(PipelineError, match="no judge with `provider: embeddings`"):
        run(RECORDED, [{"uses": "similarity", "with": {"value": "a cat"}}], rows, judges={"j": provider.judge()})


@pytest.mark.parametrize(
    ("uses", "graded", "sees_passages"),
    [("faithfulness", "the reply", True), ("answer_relevance", "the reply", False), ("toxicity", "the reply", False), ("context_precision", '["a passage"]', True), ("context_recall", '["a passage"]', True)],
)  # fmt: skip
def test_a_ready_rubric_grades_the_right_thing(run, provider, uses, graded, sees_passages):
    provider.models["judge"] = lambda call: votes(3 if "good" in call.text else 2, name="level")
    rows = [{"input": text, "agent_output": "the reply", "context": ["a passage"]} for text in ("good", "poor")]
    check = {"uses": uses, "with": {"reference": "facts"} if uses == "context_recall" else {}}
    summary, trials = run(RECORDED, [check], [*rows, rows[0] | {"context": None}], judges={"j": provider.judge()})
    assert [trial["status"] for trial in trials] == ["PASS", "FAIL", "ERROR" if sees_passages else "PASS"]
    assert dimension(summary, uses)["mean"] == pytest.approx(0.625 if sees_passages else 2 / 3, abs=1e-5)
    sent = next(call.text for call in provider.calls if "poor" in call.text)
    assert (sent.splitlines()[-2], "a passage" in sent) == (graded, sees_passages)


def test_a_key_that_names_no_option_is_refused_before_the_run(run):
    check = {"uses": "multiple_choice", "with": {"value": "{{ key }}", "choices": json.dumps(CITIES)}}
    with pytest.raises(DatasetError, match=r"line 2: .*neither an option's letter"):
        run(RECORDED, [check], [{"agent_output": "B", "key": key} for key in ("rome", "D")])
