"""Every kind of input gives the rows that a file of the same documents does."""

import dataclasses
import enum
import gzip
import io
import json
import math
import os
import queue
import random
import uuid
from collections import OrderedDict
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from types import MappingProxyType

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import docjoin

UTC = timezone.utc


def ndjson(documents):
    return "".join(json.dumps(document) + "\n" for document in documents).encode()


def parquet(documents):
    pq.write_table(pa.Table.from_pylist(documents), content := io.BytesIO())
    return content.getvalue()


class OnlyStream:
    def __init__(self, documents):
        self.table = pa.Table.from_pylist(documents)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__()


KINDS = {
    "list": list,
    "generator": lambda documents: (document for document in documents),
    "BytesIO": lambda documents: io.BytesIO(ndjson(documents)),
    "Parquet in BytesIO": lambda documents: io.BytesIO(parquet(documents)),
    "Parquet in a reader": lambda documents: io.BufferedReader(io.BytesIO(parquet(documents))),
    "gzip file": lambda documents: gzip.open(io.BytesIO(gzip.compress(ndjson(documents)))),  # noqa: SIM115
    "pyarrow": pa.Table.from_pylist,
    "pyarrow reader": lambda documents: pa.Table.from_pylist(documents).to_reader(7),
    "Arrow stream": OnlyStream,
    "Polars": pl.DataFrame,
    "pandas": lambda documents: pd.DataFrame(documents, index=[n * n for n in range(len(documents))]),
    "DuckDB": lambda documents: duckdb.from_arrow(pa.Table.from_pylist(documents)),
    "rows": docjoin.filter,
}
JOBS = [
    lambda left, right: docjoin.join(left, right, on="k", time="t", within="30s", type="full"),
    lambda left, right: docjoin.join(left, right, on="k", time="t", asof=True, select="left.id, right.p.n"),
    lambda left, right: docjoin.enrich(left, right, on="k", where="left.p.n < right.p.n"),
    lambda left, right: docjoin.sql("SELECT k, MAX(b.p.n) AS n FROM a JOIN b USING (k) GROUP BY k", a=left, b=right),
]


def draw(rng, count):
    """In no order of time."""
    times = [f"2026-01-01T00:{rng.randrange(9):02}:{rng.randrange(60):02}Z" for _ in range(count)]
    return [{"id": n, "k": f"k{rng.randrange(9)}", "t": t, "p": {"n": rng.randrange(99)}} for n, t in enumerate(times)]


@pytest.mark.filterwarnings("ignore:.* is live")
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_the_rows_of_files(kind, tmp_path):
    rng = random.Random(kind)
    sides, files = [draw(rng, 60), draw(rng, 40)], [tmp_path / "left.ndjson", tmp_path / "right.ndjson"]
    for documents, file in zip(sides, files, strict=True):
        file.write_bytes(ndjson(documents))
    for job in JOBS:
        expected = sorted(map(json.dumps, job(*files)))
        assert expected and sorted(map(json.dumps, job(*map(KINDS[kind], sides)))) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["list", "BytesIO", "Polars"])
def test_data_in_memory_is_no_worse_than_a_file(kind, tmp_path):
    documents = [{"k": 1, "a": "x"}, {"k": 2, "a": "y"}]
    data = KINDS[kind](documents)
    assert len(list(docjoin.join(data, data, on="k"))) == 2
    # Only the names of the inputs' fields can tell whose `b` this is.
    script = "CREATE TABLE t WITH (format = 'json'); SELECT b, u.a FROM s JOIN t ON s.k = t.k JOIN t u ON s.k = u.k"
    assert list(docjoin.sql(script, s=[{"k": 2, "b": 0}], t=data)) == [{"b": 0, "a": "y"}]

    keywords = {"state": tmp_path / "state", "output": tmp_path / "rows.ndjson"}
    docjoin.filter(data, **keywords)
    docjoin.filter(KINDS[kind](documents), **keywords)
    assert list(docjoin.filter(tmp_path / "rows.ndjson")) == documents
    with pytest.raises(docjoin.StateError, match="has changed"):
        docjoin.filter(KINDS[kind](documents[::-1]), **keywords)


def test_paths_and_open_files(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for file in files:
        file.write_text(f"title\nname\n{file.stem}\n")
    assert [row["title"] for row in docjoin.filter([files[0], str(files[1])])] == ["name", "a", "name", "b"]
    with files[0].open("rb") as file:
        assert list(docjoin.filter(file)) == [{"title": "name"}, {"title": "a"}]
        file.readline()
        assert list(docjoin.filter(file)) == [{"name": "a"}]
    assert list(docjoin.filter([])) == list(docjoin.filter(iter([]))) == []


def test_a_generators_rows_come_one_by_one():
    sent = queue.Queue()
    with docjoin.enrich(iter(sent.get, None), [{"k": n} for n in range(3)], on="k", select="right.k") as rows:
        for n in range(3):
            sent.put({"k": n})
            assert next(rows) == {"k": n}
        sent.put(None)
        assert list(rows) == []


def test_a_pipes_rows_come_one_by_one_and_it_can_be_closed_while_it_is_silent():
    reading, writing = os.pipe()
    with open(writing, "wb", buffering=0) as writer, open(reading, "rb") as reader:
        writer.write(b'a title\n{"n":1}\n')
        reader.readline()
        with docjoin.filter(reader) as rows:
            assert next(rows) == {"n": 1}
            writer.write(b'{"n":2}\n')
            assert next(rows) == {"n": 2}


@dataclasses.dataclass
class Point:
    x: int


class Colour(enum.Enum):
    RED = "red"


AWARE = datetime(2026, 5, 1, 12, 0, 0, 123456, timezone(timedelta(hours=2)))
KEPT = [None, True, -(2**63), 10**40, 0.1, math.inf, "é\0", b"\0\xff", Decimal("1.10"), AWARE, [[1], {"a": {}}]]
CHANGED = [
    (datetime(2026, 5, 1, 12), "2026-05-01T12:00:00"),
    (date(2026, 5, 1), "2026-05-01"),
    (time(7, 5), "07:05:00"),
    (timedelta(minutes=1), 60),
    (timedelta(milliseconds=-1500), -1.5),
    (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    ((1, 2), [1, 2]),
    ({1: 2}, {"1": 2}),
    (MappingProxyType(OrderedDict(a=1)), {"a": 1}),
    (Point(1), {"x": 1}),
    (Colour.RED, "red"),
    (Decimal("-Infinity"), -math.inf),
    (np.uint64(2**64 - 1), 2**64 - 1),
    (np.bool_(True), True),
    (np.array([[0.1]], np.float32), [[0.1]]),
    (np.datetime64("2026-05-01T12:00:00.000000001"), "2026-05-01T12:00:00.000000001"),
    (np.timedelta64(5, "ns"), Decimal("5e-9")),
    (pd.Timestamp(AWARE), AWARE),
    (pd.NaT, None),
    (pd.NA, None),
]


@pytest.mark.parametrize(("value", "expected"), [(value, value) for value in KEPT] + CHANGED, ids=repr)
def test_a_value_keeps_its_meaning(value, expected):
    for select in [None, "v"]:
        [row] = docjoin.filter([{"v": value}], select=select)
        assert (row["v"], type(row["v"])) == (expected, type(expected))


def test_values_mean_the_same_in_the_job():
    left = [{"t": AWARE, "price": Decimal("0.10"), "id": uuid.UUID(int=10), "big": 10**30 + 1, "nan": math.nan}]
    right = [{"t": datetime(2026, 5, 1, 11, 0, 0, 123456), "id": str(uuid.UUID(int=10)).upper(), "big": 10**30}]
    keywords = {"time": "t", "right_timezone": "Europe/London", "within": "0s", "where": "left.big > right.big"}
    [row] = docjoin.join(left, right, on="id", select="left.price * 3 AS sum, left.nan", **keywords)
    assert str(row["sum"]) == "0.30" and math.isnan(row["nan"])


def circular():
    document = {}
    document["self"] = document
    return document


@pytest.mark.parametrize("wrap", [list, iter])
@pytest.mark.parametrize(
    ("document", "text"),
    [
        ({"v": object()}, 'the field "v" has a value of type object'),
        ({(1, 2): 1}, "a field's name"),
        ({"v": "\ud800"}, "surrogates"),
        ([1], "a document is a dict"),
        (circular(), "holds itself"),
    ],
)
def test_what_is_no_document_is_named_by_its_number(wrap, document, text):
    with pytest.raises(docjoin.InputError, match=f"^input:row 2: .*{text}"):
        list(docjoin.filter(wrap([{}, document])))


@pytest.mark.parametrize(
    ("value", "text"), [(io.StringIO("{}"), "'rb'"), (b"{}", "BytesIO"), ({"a": 1}, "a list"), (None, "a path or URL")]
)
def test_what_is_no_input_is_refused_with_advice(value, text):
    with pytest.raises(docjoin.InputTypeError, match=text):
        docjoin.filter(value)


def test_one_generator_cannot_be_both_sides():
    documents = iter([{"k": 1}])
    with pytest.raises(docjoin.InputError, match="read only once"):
        docjoin.join(documents, documents, on="k")


class Broken(Exception):
    pass


def failing(*items):
    yield from items
    raise Broken("it broke")


class FailingFile(io.RawIOBase):
    def __init__(self):
        self.chunks = failing(b'{"n":1}\n')

    def read(self, size):
        return next(self.chunks)


BATCH = pa.record_batch({"n": [1]})
FAILING = {
    "generator": lambda: failing({"n": 1}),
    "file": FailingFile,
    "pyarrow reader": lambda: pa.RecordBatchReader.from_batches(BATCH.schema, failing(BATCH)),
    "rows": lambda: docjoin.filter(failing({"n": 1})),
}


@pytest.mark.parametrize("kind", FAILING)
def test_the_users_exception_comes_as_itself_after_the_rows_before_it(kind):
    rows = docjoin.filter(FAILING[kind]())
    assert next(rows) == {"n": 1}
    with pytest.raises(Broken, match="it broke"):
        next(rows)


@pytest.mark.filterwarnings("ignore:.* is live")
@pytest.mark.parametrize("kind", FAILING)
def test_a_failure_is_not_taken_for_the_inputs_end(kind):
    with pytest.raises(Broken):
        next(docjoin.sql("SELECT COUNT(*) AS n FROM t", t=FAILING[kind]()))


def test_data_frames_need_no_pyarrow(start_python):
    process = start_python("""
        import sys
        sys.modules["pyarrow"] = None
        import polars
        print(polars.DataFrame(docjoin.filter(polars.DataFrame({"n": [1, 2]}), keep="n > 1")).rows())
    """)
    assert process.communicate(timeout=60) == ("[(2,)]\n", "")
