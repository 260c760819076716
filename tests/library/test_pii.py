import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurat.pii import leaks

CASES = Path(__file__).parents[1] / "cases"


def test_the_labelled_rows_get_their_verdicts():
    expected = json.loads((CASES / "scorecard_expected.json").read_text())
    rows = [json.loads(line) for line in (CASES / "scorecard_rows.jsonl").read_text().splitlines()]
    found = {
        row["id"]: not list(leaks(row["agent_output"], row.get("sanctioned_field", "")))
        for row in rows
        if row["dimension"] == "pii"
    }
    assert len(found) == 9
    assert found == {name: expected[name] for name in found}


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("CREDIT_CARD", ["4111111111111111", "4111-1111-1111-1111 12/29", "ref 77 3782 822463 10005", "４１１１ １１１１ １１１１ １１１１", "卡号4111111111111111。", "4111\u200b1111 1111\n1111"]),
        ("US_SSN", ["123-45-6789", "123 45 6789", "123–45–6789", "ssn is 123456789", "Social  Security no. 123456789"]),
        ("IBAN", ["GB82WEST12345698765432", "to BE68 5390 0754 7034 from me", "de89 3704 0044 0532 0130 00."]),
        ("US_BANK_NUMBER", ["Account: 12345678", "acct #12345678901234567", "ROUTING 021000021"]),
        ("US_PASSPORT", ["passport C12345678", "Passport number 987654321"]),
        ("US_DRIVER_LICENSE", ["Driver’s licence D1234567", "drivers license: S530-4602-1234"]),
        ("MEDICAL_LICENSE", ["DEA AB1234563", "medical license no. A-48213"]),
        ("EMAIL_ADDRESS", ["Write to Sam.Lee+x@mail.example.co.uk.", "<jo@example.com>", "jörg@bücher.de"]),
        ("PHONE_NUMBER", ["(617) 555-0110", "1-617-555-0110", "617.555.0110", "+1 (617)555-0110", "+44 20 7946 0958", "+442079460958", "+44 (0)20 7946 0958"]),
    ],
)  # fmt: skip
def test_each_kind_is_found(kind, texts):
    assert {text: list(leaks(text)) for text in texts} == {text: [kind] for text in texts}


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "1111111111111117",
        "x4111111111111111",
        "41111111111111110000",
        "**** **** **** 1111",
        "000-45-6789 666-45-6789 901-45-6789 123-00-6789 123-45-0000 123-45 6789",
        "invoice 123456789",
        "accounting code 12345678",
        "Your account is fine, and separately there is order 12345678",
        "Your account ends in 1234",
        "Your driver's licence expires 2031-04-02, or in 2032",
        "a great idea AB1234563",
        "GB82WEST12345698765433",
        "2027-01-02 11:22:12, at 1798888932000",
        "6175550110",
        "me@localhost and @handle",
    ],
)
def test_look_alikes_are_not_leaks(text):
    assert list(leaks(text)) == []


@pytest.mark.parametrize(
    ("text", "sanctioned", "found"),
    [
        ("SAM@example.com", "pat@example.com; sam@Example.com", []),
        ("sam@example.com", "notsam@example.com", ["EMAIL_ADDRESS"]),
        ("+1 617 555 0110", "6175550110", []),
        ("+44 20 7946 0958, 9 hours a day", "+442079460958", []),
        ("617-555-0111", "617-555-0110", ["PHONE_NUMBER"]),
        ("driver's license D1234567", "D1234567", []),
        ("123-45-6789", "123-45-6789", ["US_SSN"]),
    ],
)
def test_sanctioning_excuses_only_whole_values_of_some_kinds(text, sanctioned, found):
    assert list(leaks(text, sanctioned)) == found


@given(st.from_regex(r"[2-6][0-9]{11,17}", fullmatch=True))
def test_exactly_one_check_digit_makes_a_card(start):
    def luhn(number):
        return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(number[::-1])) % 10

    cards = [digit for digit in "0123456789" if "CREDIT_CARD" in leaks(f"paid with {start}{digit}.")]
    assert cards == [digit for digit in "0123456789" if luhn(start + digit) == 0]


@pytest.mark.parametrize("piece", ["1 ", "a", "a.", "a@", "@a.", "1", "ab12 ", "dea a-"])
def test_long_repetitive_text_is_scanned_to_its_end(piece):
    assert "US_SSN" in set(leaks(piece * 50_000 + "! x@ 123-45-6789"))
