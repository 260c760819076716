"""One reader, for files as people really save them."""

import csv
import gzip
import io
import json
import zipfile
from datetime import date

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jurat
from jurat import DatasetError, datasets
from jurat.datasets import json_rows
from jurat.datasets.cells import Ambiguous, typed
from jurat.datasets.lines import Unreadable
from tests.library.test_datasets import VALUES
from tests.support.pipelines import counts, write_pipeline
from tests.support.rows import EXPECTED, ROWS, verdicts

FRAME = pd.DataFrame(ROWS)
AS_JSON = FRAME.map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell)


def titled(path):
    AS_JSON.rename(columns=lambda name: name.replace("_", " ").title()).to_excel(
        path, startrow=3, startcol=1, index=False
    )
    book = openpyxl.load_workbook(path)
    book.active["A1"] = "Agent runs"
    book.create_sheet("Notes").append(["Made on Tuesday"])
    book.save(path)


SAVERS = {
    "pandas.csv": FRAME.to_csv,
    "pandas.csv.gz": FRAME.to_csv,
    "german.csv": lambda path: AS_JSON.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n", index=False),
    "unicode.txt": lambda path: AS_JSON.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "titled.csv": lambda path: path.write_text("sep=|\nRuns|of Tuesday\n||\n\n" + AS_JSON.to_csv(sep="|") + "\n||\n"),
    "pandas.xlsx": FRAME.to_excel,
    "titled.xlsx": titled,
    "pandas.parquet": AS_JSON.to_parquet,
    "zipped.parquet.gz": lambda path: path.write_bytes(gzip.compress(AS_JSON.to_parquet())),
    "columns.json": FRAME.to_json,
    **{f"{orient}.json": lambda path, o=orient: FRAME.to_json(path, orient=o) for orient in ("records", "split", "index", "table")},
    "lines.json": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "array.jsonl": lambda path: path.write_text(json.dumps(ROWS, indent=2)),
    "pretty.jsonl": lambda path: path.write_text("\n".join(json.dumps(row, indent=2) for row in ROWS)),
    "wrapped": lambda path: path.write_text(json.dumps({"rows": ROWS}), "utf-16"),
    **{name: lambda path: jurat.write_dataset(FRAME, path) for name in ("ours.jsonl", "ours.json.gz")},
}  # fmt: skip


def read(data, name="rows.csv"):
    rows = [row for _, row in datasets.scan(io.BytesIO(data.encode() if isinstance(data, str) else data), name)]
    return [row.message if isinstance(row, Unreadable) else row for row in rows]


def workbook(*rows, edit=lambda book: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    edit(book)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_verdicts_in_the_sdk_and_over_the_api(client, tmp_path, name):
    SAVERS[name](tmp_path / name)
    assert verdicts(jurat.evaluate(dataset=tmp_path / name, config={})) == EXPECTED
    suite = {"id": "s", "dataset": str(tmp_path / name), "by_row": {}}
    run = client.run({"project": "p", "target": {"adapter": "recorded"}, "suites": [suite]})
    assert verdicts(client.scorecard(run["id"])) == EXPECTED


def test_cells_stay_text_unless_the_field_has_a_type():
    text = 'id,input,zip,flag,should_refuse,cost_usd,tags,usage.input_tokens\n007,1e3,007,TRUE,TRUE,$0.50,"a, b",5\n,NA,,null,,,,\n'
    assert read(text) == [
        {"id": "007", "input": "1e3", "zip": "007", "flag": "TRUE", "should_refuse": True, "cost_usd": 0.5, "tags": ["a", "b"], "usage": {"input_tokens": 5}},
        {"id": "", "input": "NA", "zip": "", "flag": "null", "should_refuse": None, "cost_usd": None, "tags": None},
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "columns", "count"),
    [
        ("question\ta\nHello, who?\tbot\nWell, what?\tgo\nSo, why?\tno", ["question", "a"], 3),
        ("question;answer\nq1;1,5\nq2;2,5\nq3;3,5", ["question", "answer"], 3),
        ('question\n"Hello, world"\nfoo; bar\nbaz; qux', ["question"], 3),
        ("question,answer,kind\nq1,a1,math\nq2,input,context\nq3,a3,math", ["question", "answer", "kind"], 3),
        ("Exported,2026-01-01\n,\nquestion,answer\nq1,a1", ["question", "answer"], 1),
        ("Our questions\nBy,the team\n\nquestion,answer,kind\nq1,a1,k\nq2,a2,k", ["question", "answer", "kind"], 2),
        ("question,answer\n\nq1,a1\n\nq2,a2", ["question", "answer"], 2),
        ("Results\nid,input\na,b", ["id", "input"], 1),
        ('{"question": ["q1", "q2"], "answer": ["a1", "a2"]}', ["question", "answer"], 2),
        ('{"version": 1, "questions": [{"q": "a"}, {"q": "b"}]}', ["q"], 2),
        ('{"input": {"a": "q1", "b": "q2"}, "answer": {"a": 1, "b": 2}}', ["id", "input", "answer"], 2),
    ],
)
def test_the_header_is_found_and_no_row_is_lost(text, columns, count):
    assert [list(row) for row in read(text, "rows")] == [columns] * count


def test_parquet_keeps_a_counting_index_and_whole_numbers():
    frame = pd.DataFrame({"expected": [7, None]}, index=pd.RangeIndex(1, 3, name="id"))
    assert json.dumps(read(frame.to_parquet())) == '[{"id": "1", "expected": 7}, {"id": "2", "expected": null}]'


def test_a_workbooks_cells_read_as_they_are_shown():
    def pad(book):
        book.active["A2"].number_format = "000"

    data = workbook(["id", "n", "day", "agent_output", "last"], [7, 2.0, date(2026, 3, 1), "=1+1"], edit=pad)
    assert read(data) == [{"id": "007", "n": "2", "day": "2026-03-01", "agent_output": "=1+1", "last": ""}]


def test_parquets_structs_do_not_invent_null_arguments():
    calls = [[{"name": "f", "arguments": {"a": 1}}], [{"name": "f", "arguments": {"b": "x"}}]]
    assert read(pd.DataFrame({"id": [1, 2], "tool_calls": calls}).to_parquet()) == [
        {"id": "1", "tool_calls": calls[0]},
        {"id": "2", "tool_calls": calls[1]},
    ]


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        *[("number", cell, 1234.5) for cell in ("1,234.5", "1.234,5", "1 234,5", "1234.50", "1.2345E+03")],
        ("number", "0,125", 0.125),
        ("number", "1.200", 1.2),
        ("number", "1,200", Ambiguous),
        ("number", "soon", "soon"),
        ("list", "$1,200", ["$1,200"]),
        ("list", "['a', \"it's\"]", ["a", "it's"]),
        ("list", "['a' 'b']", Ambiguous),
        ("list", "Dr. Rao, 2 June", Ambiguous),
        ("names", "a; b|c", ["a", "b", "c"]),
        ("json", "{'a': True, 'b': None}", {"a": True, "b": None}),
    ],
)
def test_a_typed_cell_is_read_or_called_ambiguous(kind, cell, value):
    if value is Ambiguous:
        with pytest.raises(Ambiguous):
            typed(kind, cell)
    else:
        assert typed(kind, cell) == value


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ("id;latency_ms\na;1.200\n", 'line 2: column "latency_ms": "1.200" could be 1.2 or 1200'),
        ("id\tlatency_ms\na\t3.000\nb\t1,5\n", 'line 2: column "latency_ms": "3.000" could be 3 or 3000'),
        ("id,input\na,b\nc,d,e\n", "line 3: column 3 has no name"),
        ('id,input\n"a\nb",c\nd,"never closed\n', "line 4: the row is not valid CSV"),
        ("id,Input,input\na,b,c\n", 'line 1: two columns are called "input"'),
        ("id,input\na,b\nc,é".encode("cp1252"), 'line 3: this is not UTF-8.*"CSV UTF-8"'),
        ("question,answer,\nq1,a1,checked\nq2,a2,checked", "line 2: column 3 has no name"),
        ("id,input\n", "there are no rows"),
        (gzip.compress(b"id,input\na,b\n")[:-9], "damaged or cut short"),
        (b"PAR1 and no more", "cannot be read as Parquet"),
        (b"\xd0\xcf\x11\xe0....", "old .xls"),
        (workbook(["id", "input"], ["a", "#N/A"]), "line 2: cell B2 is the error #N/A"),
        (workbook(["id"], ["a"], edit=lambda book: book.copy_worksheet(book.active)), "several sheets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_line(tmp_path, data, said):
    (tmp_path / "rows.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    with pytest.raises(DatasetError, match=f"rows.csv.*{said}"):
        jurat.load_dataset(tmp_path / "rows.csv")


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(datasets, "_ALWAYS_UNPACKED", 2**20)
    monkeypatch.setattr("jurat.datasets.excel.MAX_UNPACKED", 2**20)
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", bytes(2**22))
    for data in (gzip.compress(bytes(2**22)), archive.getvalue()):
        with pytest.raises(DatasetError, match="unpack"):
            read(data)


CELLS = st.text(st.characters(codec="utf-8", exclude_characters="\ufeff"), max_size=8)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["", "Title\r\n\r\n"]))  # fmt: skip
def test_any_text_survives_a_table(cells, separator, encoding, title):
    rows = [{"id": f"r{n}", "input": first, "more": second} for n, (first, second) in enumerate(cells)]
    writer = csv.DictWriter(text := io.StringIO(), rows[0], delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    assert read((title + text.getvalue()).encode(encoding)) == rows


@given(
    st.lists(st.dictionaries(st.text(), VALUES, max_size=3), min_size=1, max_size=4),
    st.sampled_from([None, 1]),
    st.integers(1, 40),
)
def test_an_array_is_read_alike_wherever_its_blocks_end(rows, indent, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_BLOCK", block)
        assert read(json.dumps(rows, indent=indent), "rows.json") == rows


@given(st.sampled_from([b"", b"id,input\n", b"[{", b'{"a', b"PK\x03\x04", b"\x1f\x8b", b"\xff\xfe"]), st.binary(max_size=30), st.sampled_from(["a.csv", "a.json", "a"]))  # fmt: skip
def test_any_bytes_are_read_or_refused(start, rest, name):
    try:
        assert json.dumps(read(start + rest, name), ensure_ascii=False).encode()
    except DatasetError as error:
        assert str(error).startswith(name)  # noqa: PT017


def test_a_pipeline_reads_a_table_and_types_the_columns_that_it_names(client, tmp_path):
    (tmp_path / "t.csv").write_text('Answer,Expected,Options\n"{""n"": 7}",007,"[""7"", ""8""]"\n')
    checks = [{"name": "n", "uses": "equals", "with": {"field": "$.n", "value": "{{ expected }}"}}]
    checks.append({"name": "any", "uses": "contains_any", "with": {"values": "{{ options }}"}})
    for types, passes in (({}, 0), ({"expected": "number"}, 1)):
        suite = {"dataset": "t.csv", "types": types}
        summary = client.run(write_pipeline(tmp_path, {"adapter": "recorded", "field": "answer"}, checks, suite=suite))
        assert (counts(summary, "n")[0], counts(summary, "any")[0]) == (passes, 1)


def test_a_dataset_that_cannot_be_written_leaves_the_old_one(tmp_path):
    path = jurat.write_dataset(ROWS, tmp_path / "deep/rows.jsonl")
    with pytest.raises(DatasetError, match="Row 2"):
        jurat.write_dataset([{"id": "a"}, {"id": object()}], path)
    assert jurat.load_dataset(path) == ROWS
