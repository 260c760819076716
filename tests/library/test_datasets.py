import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurat import DatasetError, datasets, jsonio
from jurat.datasets.lines import MAX_LINE
from jurat.errors import Problems
from tests.support.pipelines import counts, write_pipeline
from tests.support.provider import Reply

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
ECHO = {"name": "echo", "uses": "contains", "with": {"value": "{{ expected }}"}}
ROW = b'{"input": "q", "expected": "x"}\n'


def read(data):
    problems = Problems(DatasetError)
    rows = list(datasets.read_rows(io.BytesIO(data), "rows.jsonl", problems))
    problems.raise_any()
    return rows


@given(
    st.lists(st.dictionaries(st.text(), VALUES, max_size=3), min_size=1, max_size=4),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n \n"]),
    st.booleans(),
)
def test_rows_are_read_alike_however_the_file_was_saved(rows, encoding, newline, escaped):
    data = newline.join(json.dumps(row, ensure_ascii=escaped) for row in rows).encode(encoding)
    assert [(row.number, row.fields) for row in read(data)] == list(enumerate(rows, 1))


@given(st.binary(max_size=40))
def test_any_bytes_are_read_or_refused(data):
    try:
        assert jsonio.dumps([row.fields for row in read(ROW + data)])
    except DatasetError as error:
        assert "rows.jsonl, line" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (ROW + b'\n{"input": "q",\n' + ROW, "line 3: not valid JSON at column 15"),
        (ROW + b"[1]\n", "line 2: the row is not a JSON object"),
        (b"input,expected\nq,x\n", "line 1: not valid JSON.*In JSONL each line"),
        (ROW + '{"input": "é"}'.encode("cp1252"), "line 2: this is not UTF-8"),
        (ROW + b'{"a":' * 200 + b"1" + b"}" * 200, "line 2: .*nested more than 100"),
        (b"[\n" + ROW + ROW + b"]", 'line 3: not valid JSON: a "," or'),
        (b"\n\n", "there are no rows"),
        (b'{"id": 7, "input": "q", "expected": "x"}\n' + ROW + b'{"id": "7"}', 'line 3: duplicate id "7", first used on line 1'),
        (ROW + b'{"id": "row-1"}', 'line 2: duplicate id "row-1"'),
        (ROW * 2500 + b'{"input": "q", "expect": "x"}', 'line 2501: the field "expected" is missing.*Did you mean "expect"'),
        (ROW + b'{"expected": "x"}', 'line 2: the field "input" is missing'),
        (ROW + b'{"input": null, "expected": "x"}', 'line 2: the field "input" is null'),
        (ROW + b'{"input": "q", "expected": ""}', 'line 2: "expected" cannot be used as `value`: must not be empty'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_a_bad_row_is_refused_with_its_line_before_any_call(client_on_each_db, provider, tmp_path, data, said):
    path = write_pipeline(tmp_path, provider.target(), [ECHO])
    (tmp_path / "rows.jsonl").write_bytes(data)
    with pytest.raises(DatasetError, match=f"rows.jsonl.*{said}"):
        client_on_each_db.start(path)
    assert (provider.calls, list(client_on_each_db.runs())) == ([], [])


def test_a_duplicate_is_found_in_the_column_that_each_suite_uses(client, tmp_path):
    suite = {"dataset": "rows.jsonl", "checks": [{"uses": "valid_json"}]}
    suites = [suite | {"id": "a"}, suite | {"id": "b", "columns": {"id": "key"}}]
    path = write_pipeline(tmp_path, {"adapter": "recorded"}, rows=[{"key": 1, "agent_output": ""}] * 2, suites=suites)
    with pytest.raises(DatasetError, match='line 2: duplicate id "1"'):
        client.start(path)


def test_a_line_past_the_limit_is_refused():
    with pytest.raises(DatasetError, match="line 2: a row may hold at most"):
        read(ROW + b" " * (MAX_LINE + 1))


def test_the_same_file_is_stored_once(client_on_each_db, tmp_path):
    (tmp_path / "rows.jsonl").write_bytes(ROW * 3)
    first = client_on_each_db.upload(tmp_path / "rows.jsonl")
    assert first == client_on_each_db.upload(tmp_path / "rows.jsonl") == {"id": first["id"], "rows": 3}


def test_nul_lone_surrogates_and_nan_lose_nothing(client_on_each_db, provider, tmp_path):
    def echo(call):
        choice = {"message": {"content": call.text + "\0\udfff"}, "finish_reason": "stop"}
        return Reply({"choices": [choice], "model": "\0", "usage": {"prompt_tokens": float("nan")}})

    provider.models["target"] = echo
    rows = [
        {"id": "nul\0", "input": "a\0b", "expected": "a\0b", "weight": float("nan"), "\ud800": float("inf")},
        {"id": "half\ud83d", "input": "a\ud83d", "expected": "a\ud83d", "tags": ["\0"]},
        {"id": "plain", "input": "\u2028😀\\", "expected": "😀"},
    ]
    summary = client_on_each_db.run(write_pipeline(tmp_path, provider.target(), [ECHO], rows, project="p\0"))
    assert counts(summary, "echo") == (3, 0, 0)
    lines = b"".join(client_on_each_db.export(summary["id"])).decode().splitlines()
    assert [(each["case"], each["output"]) for each in map(json.loads, lines)] == [
        ("nul\0", "a\0b\0\ufffd"),
        ("half\ufffd", "a\ufffd\0\ufffd"),
        ("plain", "\u2028😀\\\0\ufffd"),
    ]
