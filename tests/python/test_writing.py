"""Reads the Parquet and Arrow that the command writes, with pyarrow, DuckDB and Polars."""

import datetime as dt
import json
import os
import struct
import subprocess
import time
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

DOCJOIN = str(Path(os.environ.get("DOCJOIN", "target/debug/docjoin")).resolve())
UTC = dt.timezone.utc


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def docjoin(*arguments, status=0, **options):
    done = subprocess.run([DOCJOIN, *arguments], capture_output=True, check=False, **options)
    assert done.returncode == status, done.stderr.decode()
    return done


def ndjson(name, rows):
    with open(name, "a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def read_by_all(path):
    """The rows of a file or a folder of Parquet, which all three readers must agree on."""
    rows = pq.read_table(path).to_pylist()
    assert pl.read_parquet(path).to_dicts() == rows
    files = f"{path}/*.parquet" if Path(path).is_dir() else path
    assert pa.table(duckdb.read_parquet(files)).to_pylist() == rows
    return rows


def eventually(holds):
    """The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


DOCUMENTS = [
    {"id": 1, "name": "Ann", "score": 2, "tags": ["a", "b"], "home": {"city": "Oslo", "at": [10.7, 59.9]}},
    {"id": 2, "name": None, "score": 0.5, "tags": [], "home": None},
    {"id": 3, "name": "Zoë", "score": None, "tags": None, "home": {"city": None, "at": [1.0, None]}},
]


def test_nested_documents_are_structs_and_lists():
    ndjson("in.ndjson", DOCUMENTS)
    for name in ["out.parquet", "out.arrow", "out.feather", "out.arrows"]:
        docjoin("filter", "in.ndjson", "-o", name)
    assert read_by_all("out.parquet") == DOCUMENTS
    assert pa.ipc.open_file("out.arrow").read_all().to_pylist() == DOCUMENTS
    assert pl.read_ipc("out.feather").to_dicts() == DOCUMENTS
    assert pl.read_ipc_stream("out.arrows").to_dicts() == DOCUMENTS
    assert (
        pa.ipc.open_stream(docjoin("filter", "in.ndjson", "--to", "arrow").stdout).read_all().to_pylist() == DOCUMENTS
    )
    piped = docjoin("filter", "--to", "parquet", input=Path("in.ndjson").read_bytes()).stdout
    assert pq.read_table(pa.BufferReader(piped)).to_pylist() == DOCUMENTS


def test_a_side_that_is_absent_is_null():
    ndjson("a.ndjson", [{"k": 1}, {"k": 2}])
    ndjson("b.ndjson", [{"k": 2, "v": "x"}])
    docjoin("join", "a.ndjson", "b.ndjson", "--on", "k", "--type", "left", "-o", "out.parquet")
    rows = sorted(read_by_all("out.parquet"), key=lambda row: row["left"]["k"])
    assert rows == [{"left": {"k": 1}, "right": None}, {"left": {"k": 2}, "right": {"k": 2, "v": "x"}}]


def test_late_values_widen_the_whole_file():
    late = {"n": 0.5, "big": 0.25, "note": "at last", "mixed": "seven", "new": True}
    ndjson("in.ndjson", [{"n": 1, "big": 2**53 + 1, "note": None, "mixed": 7}] * 250_000 + [late])
    docjoin("filter", "in.ndjson", "-o", "out.parquet")
    assert pq.ParquetFile("out.parquet").num_row_groups > 1
    table = duckdb.sql("SELECT DISTINCT * FROM 'out.parquet' ORDER BY n")
    assert [str(kind) for kind in table.types] == ["DOUBLE", "DECIMAL(38,2)", "VARCHAR", "JSON", "BOOLEAN"]
    assert table.fetchall() == [(0.5, Decimal("0.25"), "at last", '"seven"', True), (1, 2**53 + 1, None, "7", None)]
    assert pl.read_parquet("out.parquet")["mixed"][-1] in ('"seven"', b'"seven"')


def test_the_bytes_do_not_depend_on_the_threads():
    docjoin("generate", "visitors", "-n", "60000", "-o", "in.ndjson")
    docjoin("generate", "visitors", "-n", "60000", "-o", "generated.parquet")
    for threads in "13":
        docjoin("filter", "in.ndjson", "--threads", threads, "-o", f"{threads}.parquet")
    assert Path("1.parquet").read_bytes() == Path("3.parquet").read_bytes()
    assert pq.read_table("generated.parquet") == pq.read_table("1.parquet")


@pytest.mark.parametrize("rows", [[], [{"t": "2026-05-01T10:00:30+02:00", "price": "1.5"}]])
def test_casts_and_windows_give_types(rows):
    ndjson("in.ndjson", rows)
    script = """CREATE STREAM s (price DECIMAL(9, 2)) WITH (source = 'in.ndjson', time = 't');
        SELECT WINDOWSTART AS start, COUNT(*) AS n, MAX(price) AS price, CAST(MAX(t) AS DATE) AS day
        FROM s WINDOW TUMBLING (SIZE 1 MINUTE)"""
    docjoin("run", "-e", script, "-o", "out.parquet")
    assert pq.read_schema("out.parquet").types == [
        pa.timestamp("us", "UTC"),
        pa.int64(),
        pa.decimal128(9, 2),
        pa.date32(),
    ]
    start = dt.datetime(2026, 5, 1, 8, tzinfo=UTC)
    assert read_by_all("out.parquet") == [
        {"start": start, "n": 1, "price": Decimal("1.50"), "day": start.date()}
    ] * len(rows)


def typed_table():
    columns = {
        "k": pa.array([1, 2], pa.int16()),
        "u": pa.array([2**64 - 1, None], pa.uint64()),
        "f": pa.array([0.1, float("inf")], pa.float32()),
        "d": pa.array([Decimal("-12.30"), None], pa.decimal128(7, 2)),
        "wide": pa.array([Decimal("-" + "9" * 50 + ".5"), Decimal(0)], pa.decimal256(60, 1)),
        "ns": pa.array([1_700_000_000_123_456_789, -1], pa.timestamp("ns", "Europe/Oslo")),
        "naive": pa.array([dt.datetime(9999, 12, 31, 23, 59, 59), dt.datetime(1, 1, 1)], pa.timestamp("ms")),
        "end": pa.array([dt.datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC), None], pa.timestamp("us", "UTC")),
        "day": pa.array([dt.date(1969, 12, 31), dt.date.max]),
        "clock": pa.array([1, 86_399_999_999_999], pa.time64("ns")),
        "span": pa.array([-1500, None], pa.duration("ms")),
        "bytes": pa.array([b"\xff\x00", b""]),
        "code": pa.array([b"ab", None], pa.binary(2)),
        "large": pa.array(["12", None], pa.large_string()),
        "view": pa.array(["a text that is longer than twelve bytes", None], pa.string_view()),
        "id": pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
        "pair": pa.array([[1, 2], [3, None]], pa.list_(pa.int8(), 2)),
        "counts": pa.array([[(1, "a"), (2, None)], None], pa.map_(pa.int32(), pa.string())),
        "inner": pa.array([{"at": [dt.date(2026, 5, 1)]}, None], pa.struct({"at": pa.large_list(pa.date32())})),
        "nothing": pa.array([None, None], pa.float64()),
    }
    return pa.table(columns)


@pytest.mark.parametrize("name", ["out.parquet", "out.arrow"])
def test_an_input_s_columns_keep_their_types(name):
    table = typed_table()
    pq.write_table(table, "in.parquet")

    def written(*arguments):
        docjoin(*arguments, "-o", name)
        return pq.read_table(name) if name.endswith("parquet") else pa.ipc.open_file(name).read_all()

    assert written("filter", "in.parquet") == table
    assert written("filter", "in.parquet", "--keep", "k > 5") == table.slice(0, 0)
    assert written("run", "-e", "SELECT * FROM 'in.parquet' ORDER BY k") == table
    joined = written("run", "-e", "SELECT a.*, b.* FROM 'in.parquet' a LEFT JOIN 'in.parquet' b ON a.k = b.k + 1")
    assert joined.schema.types == table.schema.types * 2
    assert joined["ns_1"].drop_null() == table["ns"][:1]
    columns = ["k", "u", "f", "d", "ns", "naive", "day", "clock", "span"]
    least = written(
        "run", "-e", f"SELECT {', '.join(f'MIN({it}) AS {it}' for it in columns)} FROM 'in.parquet' WHERE k = 1"
    )
    assert least == table.select(columns).slice(0, 1)
    keys = ", ".join(f'"{it}"' for it in table.column_names)
    assert written("run", "-e", f"SELECT {keys} FROM 'in.parquet' GROUP BY {keys} ORDER BY k") == table


def test_geometry_stays_geoparquet():
    shapes = [struct.pack("<BIdd", 1, 1, 10.7, 59.9), struct.pack("<BII6d", 1, 1002, 2, 0, 0, 5, 1, 1, 6), None]
    geo = {"version": "1.1.0", "primary_column": "g", "columns": {"g": {"encoding": "WKB", "geometry_types": []}}}
    pq.write_table(pa.table({"g": shapes}).replace_schema_metadata({"geo": json.dumps(geo)}), "in.parquet")
    docjoin("filter", "in.parquet", "--select", "g AS place", "-o", "out.parquet")
    written = json.loads(pq.read_metadata("out.parquet").metadata[b"geo"])
    assert written == geo | {"primary_column": "place", "columns": {"place": geo["columns"]["g"]}}
    assert pq.read_table("out.parquet")["place"].cast(pa.binary()).to_pylist() == shapes
    assert duckdb.sql("SELECT place::VARCHAR FROM 'out.parquet'").fetchall()[0] == ("POINT (10.7 59.9)",)


def test_a_reference_system_that_has_only_a_name_is_kept():
    marks = {"ARROW:extension:name": "geoarrow.wkb", "ARROW:extension:metadata": '{"crs": "EPSG:3857"}'}
    schema = pa.schema([pa.field("g", pa.binary(), metadata=marks)])
    with pa.ipc.new_file("in.arrow", schema) as file:
        file.write(pa.table({"g": [struct.pack("<BIdd", 1, 1, 1000, 2000)]}, schema))
    docjoin("filter", "in.arrow", "-o", "out.parquet")
    assert docjoin("filter", "out.parquet").stdout == docjoin("filter", "in.arrow").stdout
    assert duckdb.sql("SELECT g::VARCHAR FROM 'out.parquet'").fetchall() == [("POINT (1000 2000)",)]
    assert b'"id":{"authority":"EPSG","code":3857}' in pq.read_metadata("out.parquet").metadata[b"geo"]
    assert pl.read_parquet("out.parquet").height == 1


def test_a_live_stream_is_flushed_and_fails_at_a_value_that_does_not_fit():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([DOCJOIN, "filter", "--to", "arrow"], bufsize=0, **pipes) as job:
        job.stdin.write(b'{"n":1}\n')
        stream = pa.ipc.open_stream(os.fdopen(job.stdout.fileno(), "rb", closefd=False))
        assert stream.read_next_batch().to_pylist() == [{"n": 1}]
        job.stdin.write(b'{"n":2.5}\n')
        assert job.wait() == 2
        assert b"CAST(n AS DOUBLE)" in job.stderr.read()


def test_a_live_folder_is_read_while_it_grows_and_keeps_its_types_after_a_kill():
    def parts():
        return sorted(Path("out.parquet").glob("*.parquet"))

    rows = [{"n": 0.5, "s": "a"}, {"n": 2, "s": None}, {"n": 3.0, "s": "c"}]
    for count, row in enumerate(rows, 1):
        ndjson("feed.ndjson", [row])
        command = [DOCJOIN, "filter", "feed.ndjson", "--follow", "-o", "out.parquet", "--state", "state"]
        with subprocess.Popen([*command, "--checkpoint-every", "10ms"]) as job:
            try:
                eventually(lambda count=count: len(parts()) == count)
                assert read_by_all("out.parquet") == rows[:count]
            finally:
                job.kill()


def test_without_checkpoints_parts_close_in_time_and_a_wider_type_is_warned_of():
    command = [DOCJOIN, "filter", "-o", "out.parquet"]
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdin.write(b'{"n":1}\n')
        eventually(lambda: list(Path("out.parquet").glob("*.parquet")))
        job.stdin.write(b'{"n":2.5}\n')
        job.stdin.close()
        assert b"the column n is new or has a wider type" in job.stderr.read()
    assert duckdb.read_parquet("out.parquet/*.parquet", union_by_name=True).fetchall() == [(1,), (2.5,)]
