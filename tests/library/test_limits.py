"""Past a limit, the refusal is quick and clear. Each test runs in a process with little memory and processor time."""

import asyncio
import gzip
import io
import json
import resource
import subprocess
import sys
import zlib
from functools import wraps
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from jurat import datasets, json_schemas, jsonio, requirements
from jurat.errors import DatasetError, InputError, PipelineError, Problems
from jurat.interfaces.stored import load_operation
from jurat.spec import yamlfile
from jurat.spec.source import Source

MIB = 2**20
CAPS = {resource.RLIMIT_DATA: 768 * MIB, resource.RLIMIT_CPU: 15, resource.RLIMIT_CORE: 0}
DEEP = "[" * 200_000 + "]" * 200_000


def capped(test):
    @wraps(test)
    def in_a_process():
        root = Path(__file__).parents[2]
        done = subprocess.run([sys.executable, __file__, test.__name__], cwd=root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]

    return in_a_process


def read(content, name):
    problems = Problems(DatasetError)
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    rows = sum(1 for _ in datasets.read_rows(file, name, problems))
    problems.raise_any()
    return rows


def operation(document):
    return load_operation(Source.sent({}, "p", {"api.json": json.dumps(document)}), "api.json", None)


@capped
def test_aliases_and_nesting_in_yaml():
    def doubling(form, times):
        return "a0: &a0 {k: v}\n" + "".join(
            f"a{n + 1}: &a{n + 1} {form.replace('*', f'*a{n}')}\n" for n in range(times)
        )

    for text in [
        doubling("[*, *, *, *]", 40),
        doubling("{<<: [*, *, *, *]}", 20),
        doubling("[" * 40 + "*" + "]" * 40, 100),
        f"a: &a {'x' * MIB}\nb: [{'*a, ' * 1000}]",
        "a: &a [*a]",
        "a: &a {<<: *a}",
        "- " * 200_000,
    ]:
        with pytest.raises(PipelineError, match=r"p\.yaml, line \d+: .* 2,000,000 values .* or 50 levels"):
            yamlfile.parse(text, "p.yaml")
    for text in (DEEP, "{a: " * 200_000):  # some versions of libyaml refuse these themselves
        with pytest.raises(PipelineError, match=r"line 1: .*(50 levels|nesting depth)"):
            yamlfile.parse(text, "p.yaml")
    assert yamlfile.parse(f"a: &a {'[' * 25}{']' * 25}\nb: {'[' * 24}*a{']' * 24}", "p.yaml")
    with pytest.raises(ValueError, match="over 16 MiB"):
        yamlfile.read_text(Path(), "/dev/zero")


@capped
def test_nesting_in_json_tables_and_requirements():
    for text in (DEEP, '{"a":' * 200_000, "[" * 101 + "]" * 101):
        with pytest.raises(ValueError, match="more than 100 levels"):
            jsonio.loads(text)
    with pytest.raises(PipelineError, match="more than 100 levels"):
        Source.sent({}, "p", {"schema.json": DEEP}).file("schema.json")
    for name, text, said in [
        ("rows.jsonl", f'{{"input": {DEEP}}}\n', "more than 100 levels"),
        ("rows.json", f'[{{"input": {DEEP}}}]', "nested too deep"),
        ("rows.json", f'{{"rows": [{{"input": {DEEP}}}]}}', "nested too deep"),
        ("rows.csv", f"input,usage\na,{DEEP}\n", "is not JSON"),
        ("rows.csv", f"input,usage{'.a' * 5000}\na,1\n", "more than 100 levels"),
    ]:
        with pytest.raises(DatasetError, match=rf"{name}, line \d: .*{said}"):
            read(text, name)
    for text, said in [
        (">" * 200_000 + " Be brief.", "nested too deep"),
        ("".join(f"{'  ' * level}- Be brief.\n" for level in range(60)), "nested too deep"),
        ("<!--\n" * 200_000, "over 5,000 comments"),
        (("|a" * 250 + "\n" + "|-" * 250 + "\n" + ".\n" * 250 + "\n") * 600, "too many paragraphs or cells"),
    ]:
        with pytest.raises(InputError, match=said):
            requirements.split(text)


def workbook(rows, claimed=None):
    """One with more XML after its rows. `claimed` is the size that the archive gives for the sheet."""
    from openpyxl import Workbook

    book, plain, packed = Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["id", "input"])
    book.active.append(["a", "b"])
    book.save(plain)
    with ZipFile(plain) as source, ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))
        if claimed:
            archive.getinfo("xl/worksheets/sheet1.xml").file_size = claimed
    return packed.getvalue()


@capped
def test_gzip_files_and_workbooks():
    long_row = b'<row r="3"><c r="A3" t="inlineStr"><is><t>%s</t></is></c></row>' % (b"x" * 17 * MIB)
    for name, content, said in [
        ("rows.jsonl.gz", gzip.compress(b"\n" * MIB) * 400, "unpacks to over 256 MiB"),
        ("rows.jsonl.gz", gzip.compress(b"x" * MIB) * 40, "at most 16,777,216 characters"),
        ("rows.xlsx", workbook(b"", claimed=3 * 2**30), "at most 2 GiB"),
        ("rows.xlsx", workbook(b" " * MIB, claimed=2000), "cannot be read as XLSX"),
        ("rows.xlsx", workbook(b'<row r="2000000000"/>'), "at most 1,048,576 rows"),
        ("rows.xlsx", workbook(long_row), "line 3: a row may hold at most"),
    ]:
        with pytest.raises(DatasetError, match=said):
            read(content, name)


@capped
def test_parquet_files():
    import pyarrow as pa
    from pyarrow.parquet import write_table

    def packed(columns):
        write_table(pa.table(columns), file := io.BytesIO(), compression="zstd", store_schema=False)
        return file.getvalue()

    def repeated(size):
        return packed({"input": pa.DictionaryArray.from_arrays([0] * 500, ["x" * size])})

    assert next(datasets.scan(io.BytesIO(repeated(8 * MIB)), "rows.parquet")) == (1, {"input": "x" * 8 * MIB})
    with pytest.raises(DatasetError, match="line 1: a row may hold at most"):
        read(repeated(17 * MIB), "rows.parquet")
    nulls = pa.ListArray.from_arrays([0, MIB], pa.nulls(MIB))
    with pytest.raises(DatasetError, match="a row group unpacks to over 256 MiB"):
        read(packed({f"column{n}": nulls for n in range(33)}), "rows.parquet")


@capped
def test_bundles():
    from jurat import bundles
    from jurat.signing import NotVerified

    with TemporaryDirectory() as folder:
        path = Path(folder, "report.zip")
        for blocks, said in [([DEEP.encode()], "nested too deep"), (repeat(b"x" * MIB, 260), "damaged")]:
            with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive, archive.open("record.json", "w") as file:
                file.writelines(blocks)
            with pytest.raises(NotVerified, match=said):
                bundles.verify(path, None)


async def endless_reply(status, headers, blocks):
    """The fault of a call to a server on loopback, which sends the blocks for as long as it is listened to."""
    from jurat.adapters.base import Request
    from jurat.calls.faults import Fault
    from jurat.calls.http import Route, open_session
    from jurat.calls.secrets import Secrets

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        for block in chain([f"HTTP/1.1 {status} X\r\n{headers}\r\n\r\n".encode()], blocks):
            writer.write(block)
            await writer.drain()
            await asyncio.sleep(0)

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    async with open_session(1) as session:
        route = Route(session, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/", {}, Secrets([]))
        with pytest.raises(Fault) as caught:
            await route.send(Request(b"{}"))
    server.close()
    return str(caught.value)


@capped
def test_replies_without_end():
    def compressed(bits):
        packer = zlib.compressobj(wbits=bits)
        first, later = (packer.compress(b"x" * MIB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
        return chain([first], repeat(later * 1000))

    events = b'data: {"choices": [{"delta": {"content": "more"}}]}\n\n' * 2000
    chunk = b"%x\r\n%s\r\n" % (len(events), events)
    for status, headers, blocks in [
        (200, "Connection: close", repeat(events)),
        (200, f"Content-Length: {2**50}", repeat(events)),
        (500, "Connection: close", repeat(events)),
        (200, "Content-Type: text/event-stream\r\nTransfer-Encoding: chunked", repeat(chunk)),
        (200, "Content-Type: application/x-ndjson", repeat(b"{}\n" * 50_000)),
        (200, "Content-Encoding: gzip", compressed(31)),
        (200, "Content-Type: text/event-stream\r\nContent-Encoding: deflate", compressed(15)),
    ]:
        assert asyncio.run(endless_reply(status, headers, blocks)) == "the reply is larger than 16 MiB", headers


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


@capped
def test_references_in_interfaces():
    def taking(named):
        body = {"content": {"application/json": {"schema": ref(0)}}}
        return operation({"openapi": "3.1.0", "paths": {"/": {"post": {"requestBody": body}}}, "$defs": named})

    fields = {f"field{n}": ref(0) for n in range(10)}
    for schema in [
        {"properties": fields},
        {"properties": fields, "description": "x" * MIB},
        {"properties": fields, "allOf": [ref(0)] * 3},
        {"properties": fields, "allOf": [ref(0)] * 3, "required": list(map(str, range(20_000)))},
    ]:
        found = taking({0: schema})
        assert found.input_fields == list(fields)
        assert len(jsonio.dumps(found)) < 24 * MIB
    with pytest.raises(ValueError, match="is circular"):
        taking({0: ref(1), 1: ref(0)})
    with pytest.raises(ValueError, match=r"over 50 \$refs in a row"):
        taking({n: ref(n + 1) for n in range(5000)})
    with pytest.raises(ValueError, match="variables expand to over"):
        operation({"item": [{"request": "/"}], "variable": [{"key": "a", "value": "{{a}}" * 20_000}]})


@capped
def test_references_in_json_schemas():
    def misfit(named, value=1):
        schema = ref(0) | {"$defs": {str(name): each for name, each in named.items()}}
        return json_schemas.misfit(json_schemas.validator(jsonio.dumps(schema)), value)

    for named, said in [
        *[
            ({n: {key: [ref(n + 1)] * 2} for n in range(40)} | {40: {}}, "expand")
            for key in ("allOf", "anyOf", "oneOf")
        ],
        ({n: {"$anchor": f"a{n}", "allOf": [{"$ref": f"#a{(n + 1) % 40}"}] * 2} for n in range(40)}, "expand"),
        ({n: {"allOf": list(map(ref, range(20)))} for n in range(20)}, "expand"),
        ({n: ref(n + 1) for n in range(500)} | {500: {}}, "100 levels"),
        ({n: {"items": ref(n + 1)} for n in range(30_000)}, "over 2,000 different"),
    ]:
        with pytest.raises(ValueError, match=f"not a usable JSON Schema .*{said}"):
            misfit(named)
    assert misfit({0: {"allOf": [ref(0)], "type": "string"}}).status == "FAIL"
    assert misfit({0: {"type": "array", "items": ref(0)}}, json.loads("[" * 100 + "]" * 100)) is None
    forking = {0: {"type": "array", "anyOf": [{"items": ref(0)}] * 2}}
    assert "too deep to say where" in misfit(forking, json.loads("[" * 99 + "1" + "]" * 99)).detail
    assert "anyOf" in misfit(forking, [[1]]).detail
    assert misfit(forking, json.loads("[" * 99 + "]" * 99)) is None
    assert misfit({0: {"items": {"type": "string"}}}, [1] * 4_000_000).detail.startswith("$[0]: 1 is not")


if __name__ == "__main__":
    for kind, most in CAPS.items():
        resource.setrlimit(kind, (most, most))
    globals()[sys.argv[1]].__wrapped__()
