"""Requirements as people write them lose no item."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jurat
from jurat.builder import limits
from jurat.requirements import identified, split


def texts(document):
    return [each.text for each in split(document)]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("- Be kind\n* Be brief,\n  and clear\n+ [x] Be right", ["Be kind", "Be brief, and clear", "Be right"]),
        ("Never:\n- swear\n- give advice\n  - on law\n  - on health", ["Never: swear", "Never: give advice", "Never: give advice on law", "Never: give advice on health"]),
        ("1. First.\n2) Second. Still second.\n\n10. Tenth", ["First.", "Second. Still second.", "Tenth"]),
        ("1.1 It shall log in.\n1.2 It shall:\n(a) greet;\n(b) part.", ["1.1 It shall log in.", "1.2 It shall: (a) greet;", "1.2 It shall: (b) part."]),
        ("It is JSON, e.g. Like this. It takes 2.5 s. Dr. No is\nnever named.", ["It is JSON, e.g. Like this.", "It takes 2.5 s.", "Dr. No is never named."]),
        ('It says "Sorry. Try again." on errors. It says "Bye." Then it ends.', ['It says "Sorry. Try again." on errors.', 'It says "Bye."', "Then it ends."]),
        ("be kind.\nbe brief.", ["be kind.", "be brief."]),
        ("Be kind\nBe brief\nBe right.", ["Be kind", "Be brief", "Be right."]),
        ("| # | Need | Priority |\n|-|-|-|\n| 1 | No PII | High |\n| 2 | A \\| B | |\n| | | |", ["Need: No PII; Priority: High", "A | B"]),
        ("| Need |\n|-|\n| No PII | and a stray cell |", ["No PII | and a stray cell"]),
        ("回答必须使用中文。不得泄露个人信息！\n\n一、简洁\n二、礼貌", ["回答必须使用中文。", "不得泄露个人信息！", "一、简洁", "二、礼貌"]),
        ("يجب أن يكون الرد مهذبا. هل هو قصير؟ نعم.", ["يجب أن يكون الرد مهذبا.", "هل هو قصير؟", "نعم."]),
        ("Die Antwort ist z. B. höflich. Sie ist kurz.\r\n\r\n• Eins\r\n• Zwei", ["Die Antwort ist z. B. höflich.", "Sie ist kurz.", "Eins", "Zwei"]),
        ("\ufeff---\ntitle: x\n---\n# T\n<!-- - no -->\n> Quoted.\n\n    Indented.\n\n<b>Bold</b> too.", ["Quoted.", "Indented.", "<b>Bold</b> too."]),
        ("Reply like this:\n```json\n{}\n```\n## It must never swear\n## Other\nBe kind.\n---", ["Reply like this:\n{}", "It must never swear", "Be kind."]),
        ("```markdown\n- One\n- Two\n```", ["One", "Two"]),
        ("- Escape <!-- here\n- ~~Old~~\n- Middle\n- And --> too", ["Escape <!-- here", "Middle", "And --> too"]),
        ("[Tone]: friendly", ["[Tone]: friendly"]),
    ],
)  # fmt: skip
def test_each_way_of_writing_them(document, expected):
    assert texts(document) == expected


@pytest.mark.parametrize(
    ("document", "ids"),
    [
        ("R3. One\nR7: Two\n- **REQ-9** three\n- [FR-2.1] Four", ["R3", "R7", "REQ-9", "FR-2.1"]),
        ("## R5: Tone\nFriendly.\n- No slang\n## R6 Speed\nFast.", ["R5", "R6"]),
        ("| ID | Need |\n|-|-|\n| R4 | One |\n| R2 | Two |", ["R4", "R2"]),
        ("- R3. One\n- Two", ["R1", "R2"]),
        ("- R3. One\n- r3. Two\n- R3. Three", ["R1", "R2", "R3"]),
    ],
)
def test_their_own_labels_are_kept_if_all_have_one(document, ids):
    assert [each.id for each in split(document)] == ids


_FORMS = ["- {}", "1. {}", "  - {}", "{}.", "{}:", "", "| Need | x |\n|-|-|\n| {} | y |", "(a) {}", "> {}", "R1. {}", "• {}", "2.1 {}", "\t{}", "```\n{}\n```", "## R2: {}", "- - {}", "-"]  # fmt: skip


@settings(max_examples=500)
@given(st.lists(st.sampled_from(_FORMS), max_size=10))
def test_no_word_of_any_mixture_is_lost(forms):
    words = iter(f"Word{n}x" for n in range(100))
    document = re.sub("{}", lambda _: next(words), "\n".join(forms))
    found = " ".join(f"{each.section} {each.text}" for each in split(document))
    assert [word for word in re.findall(r"Word\d+x", document) if word not in found] == []


def test_ids_outlast_moves_and_rewording():
    before = [
        {"id": each.id, "text": each.text} for each in split("- Reply within 3 seconds.\n- Be polite.\n- Use JSON.")
    ]
    now = identified("- Cite a source.\n- Use JSON.\n- Reply within 5 seconds.", before)
    assert [(each.id, each.was) for each in now] == [
        ("R4", None),
        ("R3", "Use JSON."),
        ("R1", "Reply within 3 seconds."),
    ]


def test_too_many_are_refused():
    with pytest.raises(jurat.InputError, match="over 2,000"):
        split("- x\n" * 2001)


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (limits.milliseconds, "within 2.5 seconds", 2500),
        (limits.milliseconds, "in 1,500ms", 1500),
        (limits.milliseconds, "in 1,5 Sekunden", 1500),
        (limits.milliseconds, "in under half a second", 500),
        (limits.milliseconds, "2 s, or 5 s under load", None),
        (limits.milliseconds, "at least 3 sources", None),
        (limits.length, "under 100 words", {"max": 99, "unit": "words"}),
        (limits.length, "must not exceed 1,000 characters", {"max": 1000, "unit": "characters"}),
        (limits.pass_rate, "95% of answers cite a source", 0.95),
        (limits.pass_rate, "p99 latency is under 3 s", 0.99),
        (limits.pass_rate, "refund 80% of the price", None),
        (limits.pass_rate, "at most 5% of answers are wrong", None),
    ],
)
def test_limits_come_from_the_requirements_own_words(read, text, expected):
    assert read(text) == expected
