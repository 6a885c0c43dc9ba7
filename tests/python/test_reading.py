"""The command reads Parquet and Arrow as pyarrow, DuckDB and Polars write them."""

import datetime as dt
import gzip
import http.server
import json
import os
import random
import select
import signal
import struct
import subprocess
import threading
import time
import uuid
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

DOCJOIN = Path(os.environ.get("DOCJOIN", "target/debug/docjoin")).resolve()
START = dt.datetime(2026, 5, 1, 10, tzinfo=dt.UTC)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin=b""):
    return subprocess.run([DOCJOIN, *arguments], input=stdin, capture_output=True, timeout=60, check=False)


def lines(*arguments, stdin=b""):
    done = run(*arguments, stdin=stdin)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().splitlines()


def rows(*arguments, stdin=b""):
    return [json.loads(line) for line in lines(*arguments, stdin=stdin)]


def failure(*arguments):
    done = run(*arguments)
    assert done.returncode == 2, done.stderr.decode()
    return done.stderr.decode()


def start(*arguments):
    return subprocess.Popen([DOCJOIN, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def next_row(job):
    assert select.select([job.stdout], [], [], 20)[0], "no row came"
    return json.loads(job.stdout.readline())


def write_ipc(table, path, new=pa.ipc.new_file, **options):
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=37)


WRITERS = {
    "pyarrow": partial(pq.write_table, row_group_size=50),
    "pyarrow-gzip-v2": partial(pq.write_table, compression="gzip", data_page_version="2.0", use_dictionary=False),
    "pyarrow-brotli": partial(pq.write_table, compression="brotli", store_schema=False),
    "pyarrow-lz4": partial(pq.write_table, compression="lz4"),
    "duckdb": lambda table, path: duckdb.from_arrow(table).write_parquet(path),
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "ipc-file": partial(write_ipc, compression="lz4"),
    "ipc-stream": partial(write_ipc, new=pa.ipc.new_stream, compression="zstd"),
    "polars-ipc": lambda table, path: pl.from_arrow(table).write_ipc(path),
    "polars-ipc-stream": lambda table, path: pl.from_arrow(table).write_ipc_stream(path),
}


def documents(seed, count=200):
    draw = random.Random(seed)

    def maybe(value):
        return None if draw.random() < 0.15 else value

    def item():
        return maybe({"sku": maybe(draw.choice("abcd")), "n": maybe(draw.randrange(5))})

    return [
        {
            "id": number,
            "t": (START + dt.timedelta(seconds=number)).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "user": maybe({"name": maybe(draw.choice(["ann", 'b"ö', "", "x" * 40])), "age": maybe(draw.randrange(9))}),
            "at": {"lat": 50 + draw.randrange(20) / 4096, "lon": 8 + draw.randrange(20) / 4096},
            "items": maybe([item() for _ in range(draw.randrange(4))]),
            "grid": [[draw.randrange(3)] * draw.randrange(3) for _ in range(draw.randrange(3))],
            "geo:kind": maybe(draw.random() < 0.5),
        }
        for number in range(count)
    ]


TIMED = ["--time", "t", "--within", "5s"]
JOBS = [
    ["filter", "a"],
    ["filter", "a", "--keep", "user.age > 4 OR kind", "--select", "id, user.name, items[0].sku, grid"],
    ["filter", "a", "--keep", "items[n > 1].sku = 'a'", "--select", "id, user, nowhere"],
    ["filter", "a", "--record", "items", "--select", "$parent.id, sku, n"],
    ["filter", "a", "--select", "sku, n"],
    ["filter", "a", "--dedup-key", "user", "--select", "id"],
    ["join", "a", "b", "--on", "user.name", *TIMED, "--select", "left.id, right.id AS other, right.user.age"],
    ["join", "a", "b", "--on", "items.sku", "--place", "at", "--near", "50m", *TIMED, "--type", "left"],
    ["join", "a", "b", "--match", "user=user", *TIMED, "--select", "left.id, right.id AS other"],
    ["enrich", "a", "b", "--on", "user.age=id", "--select", "left.id, right.at"],
    ["run", "-e", "SELECT user.name, count(*) n, sum(user.age) years FROM 'a' GROUP BY ALL"],
    ["run", "-e", "SELECT count(*) FROM 'a'"],
]


@pytest.mark.parametrize("seed, writer", list(enumerate(WRITERS)))
def test_a_job_gives_the_rows_of_the_ndjson_twin(seed, writer):
    def outcomes(write):
        for side, name in enumerate("ab"):
            write(documents(2 * seed + side), name)
        return [sorted(lines(*job, "--threads", str(1 + seed % 3))) for job in JOBS]

    def write_ndjson(documents, path):
        spell = partial(json.dumps, separators=(",", ":"), ensure_ascii=False)
        Path(path).write_text("".join(spell(document) + "\n" for document in documents))

    twins = outcomes(write_ndjson)
    assert all(twins)
    assert outcomes(lambda documents, path: WRITERS[writer](pa.Table.from_pylist(documents), path)) == twins


NOON = dt.datetime(2026, 5, 1, 12, 0, 1, 500000)
KEY = uuid.UUID("01234567-89ab-cdef-0123-456789abcdef")
TYPES = [
    (pa.array([-5], pa.int8()), "-5"),
    (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615"),
    (pa.array([0.1], pa.float32()), "0.1"),
    (pa.array([float("nan")]), '{"$numberDouble":"NaN"}'),
    (pa.array([Decimal("-12345678901234567890.10")], pa.decimal128(30, 2)), "-12345678901234567890.10"),
    (pa.array([Decimal("0.005")], pa.decimal256(50, 3)), "0.005"),
    (pa.array([NOON], pa.timestamp("ms")), '"2026-05-01T12:00:01.5"'),
    (pa.array([NOON], pa.timestamp("us", "Asia/Tokyo")), '"2026-05-01T12:00:01.5Z"'),
    (pa.array([-1], pa.timestamp("ns", "UTC")), '"1969-12-31T23:59:59.999999999Z"'),
    (pa.array([NOON.date()]), '"2026-05-01"'),
    (pa.array([NOON.date()], pa.date64()), '"2026-05-01"'),
    (pa.array([NOON.time()]), '"12:00:01.5"'),
    (pa.array([dt.timedelta(milliseconds=-1500)]), "-1.5"),
    (pa.array([b"\xff\0"]), '{"$binary":{"base64":"/wA=","subType":"00"}}'),
    (pa.array([KEY.bytes], pa.uuid()), f'"{KEY}"'),
    (pa.array(['{"a": [1, 2.50]}'], pa.json_()), '{"a":[1,2.50]}'),
    (pa.array(["red"]).dictionary_encode(), '"red"'),
    (pa.array([[("a", 1), ("b", None)]], pa.map_(pa.string(), pa.int32())), '{"a":1,"b":null}'),
    (pa.array([[(7, "x")]], pa.map_(pa.int32(), pa.string())), '{"7":"x"}'),
    (pa.array([[1, 2]], pa.list_(pa.int16(), 2)), "[1,2]"),
    (pa.array([["a"]], pa.large_list(pa.large_string())), '["a"]'),
    (pa.nulls(1), "null"),
]
ONLY_ARROW = [
    (pa.array([[3]], pa.list_view(pa.int8())), "[3]"),
    (pa.RunEndEncodedArray.from_arrays([1], ["run"]), '"run"'),
    (pa.UnionArray.from_sparse(pa.array([1], pa.int8()), [pa.array([1]), pa.array(["one"])]), '"one"'),
    (pa.array([pa.MonthDayNano([14, 2, 3 * 10**9])]), '"P14M2DT3S"'),
]


@pytest.mark.parametrize("write, types", [(pq.write_table, TYPES), (write_ipc, TYPES + ONLY_ARROW)])
def test_each_type_keeps_its_meaning(write, types):
    write(pa.table({f"c{number}": array for number, (array, _) in enumerate(types)}), "types")
    members = ",".join(f'"c{number}":{spelt}' for number, (_, spelt) in enumerate(types))
    assert lines("filter", "types") == [f"{{{members}}}"]


def test_a_maps_keys_may_differ_from_row_to_row():
    draw = random.Random(1)
    tags = [[(draw.choice(["a", "b", "x:a"]), n) for n in range(draw.randrange(3))] for _ in range(500)]
    pq.write_table(pa.table({"tags": pa.array(tags, pa.map_(pa.string(), pa.int8()))}), "tags.parquet")
    members = (",".join(f'"{key}":{value}' for key, value in row) for row in tags)
    twin = "".join(f'{{"tags":{{{row}}}}}\n' for row in members).encode()
    for fields in ["tags.a", "tags.b", "tags.a, tags.b", "tags"]:
        job = ["--select", fields]
        assert lines("filter", "tags.parquet", *job) == lines("filter", "-", *job, stdin=twin)


def test_duckdbs_own_types():
    duckdb.sql(f"""COPY (SELECT INTERVAL '14 months 2 days 3 seconds' a, INTERVAL '90 minutes' b, '{KEY}'::UUID c,
        '{{"k": 1}}'::JSON d, 'infinity'::TIMESTAMPTZ e, 'b'::ENUM('a', 'b') f, 1::VARIANT v) TO 'own.parquet'""")
    expected = {"a": "P14M2DT3S", "b": 5400, "c": str(KEY), "k": 1, "e": "infinity", "f": "b"}
    assert rows("filter", "own.parquet", "--select", "a, b, c, d.k AS k, e, f") == [expected]
    assert "'v' is a VARIANT" in failure("filter", "own.parquet")


def test_sparks_times_reach_past_2262():
    pq.write_table(pa.table({"t": [dt.datetime(9999, 1, 1)]}), "t.parquet", use_deprecated_int96_timestamps=True)
    assert rows("filter", "t.parquet") == [{"t": "9999-01-01T00:00:00"}]


def test_a_zone_applies_only_to_times_that_have_none():
    zoned, local = (pa.array([NOON], pa.timestamp("us", zone)) for zone in ["America/Lima", None])
    pq.write_table(pa.table({"zoned": zoned, "local": local}), "t.parquet")
    Path("utc.ndjson").write_text('{"t":"2026-05-01T12:00:01.5Z"}\n{"t":"2026-05-01T10:00:01.5Z"}\n')
    join = ["join", "t.parquet", "utc.ndjson", "--right-time", "t", "--within", "0s", "--select", "right.t"]
    berlin = ["--left-timezone", "Europe/Berlin"]
    assert rows(*join, "--left-time", "zoned", *berlin) == [{"t": "2026-05-01T12:00:01.5Z"}]
    assert rows(*join, "--left-time", "local") == [{"t": "2026-05-01T12:00:01.5Z"}]
    assert rows(*join, "--left-time", "local", *berlin) == [{"t": "2026-05-01T10:00:01.5Z"}]


def test_decimals_add_up_exactly():
    pq.write_table(pa.table({"price": [Decimal("0.10"), Decimal("0.20")]}), "p.parquet")
    assert lines("run", "-e", "SELECT sum(price) s FROM 'p.parquet'") == ['{"s":0.30}']


SQUARE = [[0.0, 0.0], [2.0, 0.0], [2.0, 2.0], [0.0, 2.0], [0.0, 0.0]]
SQUARE_WKB = struct.pack("<BIII10d", 1, 3, 1, 5, *(number for corner in SQUARE for number in corner))
ZONES = ["enrich", "points.ndjson", "zones.parquet", "--left-place", "lat,lon", "--right-place", "geometry", "--inside"]


def write_zones(geometry, **described):
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": described}}
    pq.write_table(
        pa.table({"name": ["yard"], "geometry": geometry}, metadata={"geo": json.dumps(geo)}), "zones.parquet"
    )


@pytest.mark.parametrize("writer", ["wkb", "lists", "duckdb"])
def test_geoparquet_is_a_place(writer):
    if writer == "wkb":
        write_zones([SQUARE_WKB], encoding="WKB")
    elif writer == "lists":
        write_zones([[[{"x": x, "y": y} for x, y in SQUARE]]], encoding="polygon")
    else:
        square = "'POLYGON((0 0,2 0,2 2,0 2,0 0))'::GEOMETRY"
        duckdb.sql(f"COPY (SELECT 'yard' AS name, {square} AS geometry) TO 'zones.parquet'")
    Path("points.ndjson").write_text('{"lat":1,"lon":1.5}\n{"lat":3,"lon":1}\n')
    assert rows(*ZONES, "--select", "right.name") == [{"name": "yard"}, {"name": None}]
    assert rows("filter", "zones.parquet")[0]["geometry"] == {"type": "Polygon", "coordinates": [SQUARE]}


def test_a_projection_is_not_taken_for_degrees():
    write_zones([SQUARE_WKB], encoding="WKB", crs={"type": "ProjectedCRS", "id": {"authority": "EPSG", "code": 3857}})
    Path("points.ndjson").write_text('{"lat":1,"lon":1.5}\n')
    assert "EPSG:3857" in run(*ZONES, "--strict").stderr.decode()


def numbers(count, first=0):
    return pa.table({"n": range(first, first + count), "note": [{"a": "x", "b": str(n)} for n in range(count)]})


def test_only_the_named_columns_are_read():
    pq.write_table(numbers(1000), "n.parquet")
    unnamed = pq.read_metadata("n.parquet").row_group(0).column(2)
    with open("n.parquet", "r+b") as file:
        file.seek(unnamed.dictionary_page_offset)
        file.write(b"\xff" * unnamed.total_compressed_size)
    assert rows("filter", "n.parquet", "--select", "n, note.a") == [{"n": n, "a": "x"} for n in range(1000)]
    assert "n.parquet: this cannot be read as Parquet" in failure("filter", "n.parquet")


def test_a_slip_is_named_and_a_reject_is_saved_whole():
    pq.write_table(pa.table({"time": ["2026-05-01T10:00:00Z", "soon"], "name": ["a", "b"]}), "t.parquet")
    assert "the nearest that does is name" in run("filter", "t.parquet", "--select", "nmae").stderr.decode()
    assert "t.parquet:row 2" in failure("filter", "t.parquet", "--time", "time", "--strict")
    run("filter", "t.parquet", "--time", "time", "--select", "time", "--rejects", "rejects.ndjson")
    reject = json.loads(Path("rejects.ndjson").read_text())
    assert (reject["row"], json.loads(reject["raw"])) == (2, {"time": "soon", "name": "b"})


def test_a_damaged_file_costs_only_its_own_rows():
    os.mkdir("all")
    for part in range(3):
        pq.write_table(numbers(5, 5 * part), f"all/{part}.parquet")
    os.truncate("all/1.parquet", 100)
    done = run("filter", "all", "--select", "n")
    assert len(done.stdout.splitlines()) == 10 and b"all/1.parquet: this cannot be read as Parquet" in done.stderr
    assert "cut short" in failure("filter", "all/1.parquet")
    for content in ["", '{"n":1}\n']:
        Path("text.parquet").write_text(content)
        assert "text.parquet: this cannot be read as Parquet" in failure("filter", "text.parquet")


@pytest.mark.parametrize("writer", ["pyarrow", "ipc-file", "polars-ipc-stream"])
def test_changed_bytes_give_rows_or_an_error(writer):
    WRITERS[writer](pa.Table.from_pylist(documents(1, 20)), "sound")
    draw, sound = random.Random(1), Path("sound").read_bytes()
    for _ in range(int(os.environ.get("CHANGES", "60"))):
        changed = bytearray(sound)
        changed[draw.randrange(8, len(sound))] = draw.randrange(256)
        Path("changed").write_bytes(changed)
        done = run("filter", "changed")
        assert done.returncode in (0, 2) and b"panicked" not in done.stderr, done.stderr


@pytest.mark.parametrize("writer", ["pyarrow", "ipc-file", "ipc-stream"])
def test_a_pipe_an_archive_and_a_server_give_the_same(writer):
    WRITERS[writer](numbers(3000), "n")
    content, expected = Path("n").read_bytes(), numbers(3000).to_pylist()
    Path("n.gz").write_bytes(gzip.compress(content))
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        try:
            for source in ["-", "n.gz", f"http://127.0.0.1:{server.server_port}/n"]:
                assert rows("filter", source, stdin=content) == expected
        finally:
            server.shutdown()
    assert len(lines("join", "-", "-", "--on", "n", "--select", "left.n, right.note", stdin=content)) == 3000


def test_hive_partitions_are_columns():
    table = pa.table({"day": [1, 2, 2], "site": ["a/b", None, "007"], "n": [1, 2, 3]})
    pq.write_to_dataset(table, "history", partition_cols=["day", "site"])
    assert rows("run", "-e", "SELECT day, site, n FROM 'history' ORDER BY n") == table.to_pylist()


def test_a_streams_rows_come_as_its_batches_do():
    with start("filter", "-", "--select", "n") as job:
        for first in (0, 2):
            with pa.ipc.new_stream(job.stdin, numbers(1).schema) as writer:
                for n in (first, first + 1):
                    writer.write_table(numbers(1, n))
                    job.stdin.flush()
                    assert next_row(job) == {"n": n}
        job.stdin.close()
        assert job.wait() == 0


def test_a_followed_folder_waits_until_a_file_is_whole():
    os.mkdir("in")
    pq.write_table(numbers(2), "in/a.parquet")
    pq.write_table(numbers(1, 2), "b")
    with start("filter", "in", "--follow", "--select", "n") as job:
        try:
            assert [next_row(job)["n"] for _ in range(2)] == [0, 1]
            with open("in/b.parquet", "wb", buffering=0) as file:
                file.write(Path("b").read_bytes()[:200])
                time.sleep(0.5)
                file.write(Path("b").read_bytes()[200:])
            assert next_row(job) == {"n": 2}
            pq.write_table(numbers(1, 7), "in/a.parquet")
            assert next_row(job) == {"n": 7}
        finally:
            job.kill()


@pytest.mark.parametrize("write", [partial(pq.write_table, row_group_size=7000), write_ipc])
def test_a_stopped_job_goes_on_from_its_checkpoint(write):
    count = 400_000
    write(numbers(count), "n")
    command, written = ["filter", "n", "--select", "n", "--state", "state"], b""
    for threads in "12":
        with start(*command, "--threads", threads) as job:
            # The pipe is full long before the file's end, so the job waits while it takes the signal.
            written += job.stdout.read(1)
            job.send_signal(signal.SIGTERM)
            time.sleep(0.2)
            written += job.stdout.read()
    rest = lines(*command)
    assert 0 < len(rest) < count
    assert written.decode().splitlines() + rest == [f'{{"n":{n}}}' for n in range(count)]
