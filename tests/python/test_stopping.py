"""Jobs that never end by themselves: they are slowed by their reader, and stop when they are told to."""

import itertools
import signal
import threading
import time

import duckdb
import pyarrow as pa
import pytest

import docjoin

LIMIT_S = 60


class Endless:
    def __init__(self):
        self.count = 0
        self.has_stopped = threading.Event()

    def __iter__(self):
        try:
            for self.count in itertools.count():  # noqa: B020
                yield {"n": self.count, "padding": "x" * 1000}
        finally:
            self.has_stopped.set()


def by_close(source):
    rows = docjoin.filter(source)
    next(rows)
    rows.close()
    return rows


def by_with(source):
    with docjoin.filter(docjoin.filter(source)) as rows:
        next(rows)
    return rows


def by_collection(source):
    next(docjoin.filter(source))


def by_limit(source):
    assert len(list(rows := docjoin.sql("SELECT n FROM s LIMIT 3", s=source))) == 3
    return rows


def by_release_of_the_stream(source):
    pa.RecordBatchReader.from_stream(rows := docjoin.filter(source)).read_next_batch()
    return rows


def by_duckdbs_limit(source):
    rows = docjoin.filter(source)
    with duckdb.connect() as connection:
        assert connection.sql("SELECT n FROM rows LIMIT 2").fetchall() == [(0,), (1,)]
    return rows


@pytest.mark.parametrize(
    "stop", [by_close, by_with, by_collection, by_limit, by_release_of_the_stream, by_duckdbs_limit]
)
def test_the_source_is_stopped(stop):
    source = Endless()
    _kept = stop(source)
    assert source.has_stopped.wait(LIMIT_S)


def test_a_slow_consumer_slows_the_source():
    source, counts = Endless(), []
    with docjoin.filter(source) as rows:
        next(rows)
        while len(counts) < 2 or counts[-1] != counts[-2]:
            assert source.count < 50_000
            time.sleep(0.3)
            counts.append(source.count)
        assert next(row for row in rows if row["n"] > counts[-1])


def test_another_thread_runs_while_the_job_waits_and_can_close_it():
    release = threading.Event()
    rows = docjoin.filter(iter(release.wait, True))
    threading.Timer(0.1, rows.close).start()
    assert list(rows) == []
    release.set()


SOURCES = """
import itertools, json, sys, time

def busy():
    yield from ({"n": n} for n in itertools.count())

def silent():
    yield {"n": 0}
    print("waiting")
    time.sleep(600)

def slow_batches():
    import pyarrow
    batch = pyarrow.record_batch({"n": [0]})
    return pyarrow.RecordBatchReader.from_batches(batch.schema, (time.sleep(0.21) or batch for _ in busy()))

def typed():
    yield {"n": 0}
    yield from map(json.loads, sys.stdin)
"""


@pytest.mark.parametrize(
    "consume",
    [
        "list(docjoin.filter(silent()))",
        "docjoin.filter(silent(), output='rows.ndjson')",
        "pyarrow.table(docjoin.filter(silent(), keep='n > 0'))",
        "pyarrow.table(rows)",
        "pyarrow.table(rows := docjoin.filter(busy_once_it_is_read()))",
        "polars.DataFrame(rows)",
        "with rows: duckdb.sql('SET threads = 8; SELECT * FROM rows').fetchall()",
    ],
)
def test_ctrl_c_is_a_keyboard_interrupt(start_python, consume):
    packages = [name for name in ["pyarrow", "polars", "duckdb"] if name in consume]
    process = start_python(f"""{SOURCES}
import {", ".join(["os", *packages])}

def silent_once_it_is_read():
    yield {{"n": 0}}
    while rows._reader is None:
        time.sleep(0.01)
    yield from silent()

def busy_once_it_is_read():
    yield from itertools.takewhile(lambda _: rows._reader is None, busy())
    print("waiting")
    yield from busy()

rows = docjoin.filter(silent_once_it_is_read())
try:
    {consume}
except KeyboardInterrupt:
    print("interrupted")
""")
    assert process.stdout.readline() == "waiting\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=LIMIT_S) == ("interrupted\n", "")


@pytest.mark.parametrize(
    "program",
    [
        "rows = [docjoin.filter(source()) for source in [busy, silent, typed]]; list(map(next, rows))",
        "rows = docjoin.join(busy(), sys.stdin.buffer, on='n'); threading.Thread(target=list, args=[rows], daemon=True).start()",  # noqa: E501
        "rows = docjoin.filter(slow_batches()); next(rows)",
        "import pyarrow; reader = pyarrow.RecordBatchReader.from_stream(docjoin.filter(busy())); next(reader)",
        "import duckdb; rows = docjoin.filter(busy()); next(r := duckdb.sql('FROM rows').to_arrow_reader(9))",
    ],
)
def test_the_interpreter_exits_in_order_while_a_job_runs(start_python, program):
    process = start_python(f"{SOURCES}\nimport threading, warnings\nwarnings.simplefilter('ignore')\n{program}")
    # Its standard input stays open.
    assert (process.wait(LIMIT_S), process.stderr.read()) == (0, "")


def test_a_job_with_state_goes_on_after_it_is_closed(tmp_path):
    log, keywords = tmp_path / "log.ndjson", {"follow": True, "state": tmp_path / "state", "checkpoint_every": "1h"}
    log.write_text('{"n":1}\n')
    with docjoin.filter(log, **keywords) as rows:
        assert next(rows) == {"n": 1}
    # The row was never known to be dealt with, so it comes again. Asking for the next one says that it is.
    with docjoin.filter(log, **keywords) as rows:
        assert next(rows) == {"n": 1}
        threading.Timer(0.5, rows.close).start()
        assert next(rows, None) is None
    with log.open("a") as file:
        file.write('{"n":2}\n')
    with docjoin.filter(log, **keywords) as rows:
        assert next(rows) == {"n": 2}
