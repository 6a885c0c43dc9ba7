"""The result: dicts or Arrow, once."""

import io
import itertools
import json
import signal
import threading
import uuid
from datetime import datetime, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import docjoin

DOCUMENTS = [{"n": n, "name": f"é{n}", "inner": {"tags": [n]}} for n in range(5)]


def by_duckdb(rows):
    return duckdb.connect().sql("SELECT * FROM rows").to_arrow_table().to_pylist()


CONSUMERS = {
    "pyarrow": lambda rows: pa.table(rows).to_pylist(),
    "Polars": lambda rows: pl.DataFrame(rows).to_dicts(),
    "DuckDB": by_duckdb,
}


@pytest.mark.parametrize("wrap", [list, iter])
@pytest.mark.parametrize("consumer", CONSUMERS)
def test_arrow_has_the_same_rows_once(consumer, wrap):
    rows = docjoin.filter(wrap(DOCUMENTS))
    assert CONSUMERS[consumer](rows) == DOCUMENTS
    assert rows.stats["rows"] == rows.stats["input"]["read"] == 5
    with pytest.raises(Exception, match="taken already"):
        CONSUMERS[consumer](rows)
    with pytest.raises(docjoin.Error, match="taken as Arrow"):
        list(rows)


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_an_empty_result_is_explained_to_any_consumer(consumer):
    with pytest.warns(docjoin.DocjoinWarning, match="no match"):
        assert CONSUMERS[consumer](docjoin.join(DOCUMENTS, DOCUMENTS, on="n=name", select="left.n")) == []


def test_pandas_takes_the_dicts():
    assert pd.DataFrame(docjoin.filter(DOCUMENTS)).to_dict("records") == DOCUMENTS


def test_dicts_can_be_taken_in_slices_but_not_twice():
    rows = docjoin.filter(DOCUMENTS)
    assert [*itertools.islice(rows, 2), *rows] == DOCUMENTS
    with pytest.warns(docjoin.DocjoinWarning, match="none is left"):
        assert list(rows) == []
    for use in [pa.table, docjoin.filter]:
        with pytest.raises(docjoin.Error, match="taken"):
            use(rows)


def test_threads_share_the_dicts():
    rows, taken = docjoin.filter([{"n": n} for n in range(30_000)]), []
    threads = [threading.Thread(target=taken.extend, args=(iter(lambda: next(rows, None), None),)) for _ in range(3)]
    for step in [threading.Thread.start, threading.Thread.join]:
        for thread in threads:
            step(thread)
    assert sorted(row["n"] for row in taken) == list(range(30_000))


def test_numbers_lose_no_digits():
    text = b'{"big":123456789012345678901234567890,"long":0.12345678901234567890123,"huge":1e400,"usual":2.50}'
    [row] = docjoin.filter(io.BytesIO(text))
    assert row == json.loads(text, parse_float=Decimal) and type(row["usual"]) is float


def test_typed_times_are_datetimes_and_spelt_ones_stay():
    script = """CREATE STREAM s WITH (time = 't');
        SELECT WINDOWSTART AS since, MAX(t) AS last FROM s WINDOW TUMBLING (SIZE 1 MINUTE)"""
    [row] = docjoin.sql(script, s=[{"t": "2026-01-01T01:00:30+01:00"}])
    assert row == {"since": datetime(2026, 1, 1, tzinfo=timezone.utc), "last": "2026-01-01T01:00:30+01:00"}


def test_a_frames_dates_and_times_keep_their_types():
    day = datetime(2026, 5, 1, 7, 5, 0, 1)
    documents = [{"k": 1, "at": day, "text": "2026-05-01", "inner": {"days": [day.date()], "clock": day.time()}}]
    table = pa.Table.from_pylist(documents)
    assert list(docjoin.join(table, table, on="k", time="at")) == [{"left": documents[0], "right": documents[0]}]
    assert list(docjoin.sql('SELECT t."at" AS since FROM t', t=table)) == [{"since": day}]
    fine = pa.table({"at": pa.array([1], pa.timestamp("ns"))})
    assert list(docjoin.filter(fine)) == [{"at": "1970-01-01T00:00:00.000000001"}]


def test_signals_are_left_as_they_were():
    pa.table(docjoin.filter(DOCUMENTS))
    assert signal.set_wakeup_fd(-1) == -1


def test_another_jobs_rows_are_all_seen_before_types_are_chosen():
    documents = [{"n": 1}] * 50_000 + [{"n": 1.5}]
    assert pa.table(docjoin.filter(docjoin.filter(documents)))["n"][-1].as_py() == 1.5


def test_bsons_types(tmp_path):
    oid, key = {"$oid": "0123456789abcdef01234567"}, uuid.UUID(int=7)
    wrapped = {
        "o": oid,
        "u": {"$uuid": str(key)},
        "d": {"$numberDecimal": "1.10"},
        "t": {"$date": "2026-01-01T00:00:00Z"},
    }
    docjoin.filter([wrapped], output=tmp_path / "row.bson")
    [row] = docjoin.filter(tmp_path / "row.bson")
    assert row == {"o": oid, "u": key, "d": Decimal("1.10"), "t": datetime(2026, 1, 1, tzinfo=timezone.utc)}


def test_a_job_with_an_output_runs_in_the_call(tmp_path):
    result = docjoin.filter(iter(DOCUMENTS), output=tmp_path / "rows.ndjson", stats=tmp_path / "stats.json")
    assert list(map(json.loads, (tmp_path / "rows.ndjson").read_text().splitlines())) == DOCUMENTS
    assert result.stats == json.loads((tmp_path / "stats.json").read_text()) and list(result) == []
    with pytest.raises(docjoin.Error, match="outputs"):
        pa.table(result)


def late_failure(rows):
    """It fails only after the consumer has its stream."""
    yield {"n": 1}
    while rows[0]._reader is None:
        threading.Event().wait(0.01)
    raise ZeroDivisionError("too late")


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_the_users_exception_comes_through_a_consumer(consumer):
    held = []
    held.append(docjoin.filter(late_failure(held)))
    with pytest.raises(ZeroDivisionError, match="too late"), held[0] as rows:
        CONSUMERS[consumer](rows)


def test_a_stream_that_is_closed_early_does_not_pass_for_whole():
    with docjoin.filter({"n": n} for n in itertools.count()) as rows:
        reader = pa.RecordBatchReader.from_stream(rows)
        assert reader.read_next_batch()["n"][0].as_py() == 0
    with pytest.raises(Exception, match="closed before their end"):
        reader.read_all()
