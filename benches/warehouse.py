#!/usr/bin/env python3
"""Measure `docjoin run --warehouse` on SQLite: loading, refreshing as history grows, and a row's delay.

    python benches/warehouse.py --docjoin target/release/docjoin

Prints each figure beside its target, and exits with 1 if any is missed.
"""

import argparse
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from cliff.rig import Check, against
from cliffs import report

LOAD_ROWS = 1_000_000
PARTITION_ROWS = 30_000
PATIENCE_S = 60
LOAD = """
CREATE STREAM rides WITH (source = 'rides.csv', time = 'dropoff_datetime', lateness = '1min');
CREATE TABLE trips AS SELECT medallion, CAST(total_amount AS DOUBLE) AS fare FROM rides;
"""
VIEWS = """
CREATE MATERIALIZED VIEW takings AS
  SELECT partition_start, medallion, SUM(fare) AS fare FROM trips GROUP BY partition_start, medallion;
CREATE MATERIALIZED VIEW best AS SELECT medallion, SUM(fare) AS fare FROM takings GROUP BY medallion;
"""
CHAIN = """
CREATE STREAM s WITH (source = '-', time = 't');
CREATE TABLE base WITH (period = '{period}') AS SELECT k FROM s;
CREATE MATERIALIZED VIEW v1 AS SELECT partition_start, k, COUNT(*) AS n FROM base GROUP BY partition_start, k;
CREATE MATERIALIZED VIEW v2 AS SELECT partition_start, SUM(n) AS n FROM v1 GROUP BY partition_start;
CREATE MATERIALIZED VIEW v3 AS SELECT SUM(n) AS n FROM v2;
"""


@dataclass
class Chain:
    """A live job with three levels of views, and a reader of the third."""

    pipe: IO[str]
    reader: sqlite3.Connection
    sent: int = 0

    def delay_s(self, hour: int, rows: int) -> float:
        """From sending rows for one partition until the top view counts them."""
        started_s = time.perf_counter()
        self.pipe.writelines(f'{{"t":{hour * 3600},"k":{row % 1000}}}\n' for row in range(rows))
        self.pipe.flush()
        self.sent += rows
        while time.perf_counter() - started_s < PATIENCE_S:
            with suppress(sqlite3.OperationalError):  # The view is not there yet.
                if self.reader.execute("SELECT n FROM v3").fetchall() == [(self.sent,)]:
                    return time.perf_counter() - started_s
            time.sleep(0.001)
        sys.exit("the rows never reached the view")


@contextmanager
def chain(docjoin: str, period: str) -> Iterator[Chain]:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "w.db")
        argv = [docjoin, "run", "-e", CHAIN.format(period=period), "--warehouse", str(store)]
        with (
            subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as job,
            closing(sqlite3.connect(store)) as reader,
        ):
            assert job.stdin
            yield Chain(job.stdin, reader)


def loading(docjoin: str) -> Iterable[Check]:
    with tempfile.TemporaryDirectory() as folder:
        generate = [docjoin, "generate", "taxi", "--count", str(LOAD_ROWS), "--rate", "10", "-o", "rides.csv"]
        subprocess.run(generate, cwd=folder, check=True)
        for number, (name, script) in enumerate([("a table alone", LOAD), ("with two views", LOAD + VIEWS)]):
            times_s = []
            for run in range(3):
                store, started_s = Path(folder, f"{number}-{run}.db"), time.perf_counter()
                subprocess.run([docjoin, "run", "-e", script, "--warehouse", store], cwd=folder, check=True)
                times_s.append(time.perf_counter() - started_s)
                with closing(sqlite3.connect(store)) as reader:
                    if reader.execute("SELECT COUNT(*) FROM trips").fetchall() != [(LOAD_ROWS,)]:
                        sys.exit("rows are missing")
            detail = ", ".join(f"{time_s:.2f} s" for time_s in times_s)
            yield Check(name, LOAD_ROWS / statistics.median(times_s) / 1000, "k/s", detail, least=200)


def history(docjoin: str) -> Iterable[Check]:
    with chain(docjoin, "1ms") as short, chain(docjoin, "1ms") as long:
        for job, hours in [(short, 5), (long, 50)]:
            for hour in range(hours):
                job.delay_s(hour, PARTITION_ROWS)
        # They take turns, so that a busy spell slows them alike.
        pairs = [(long.delay_s(2, 1), short.delay_s(2, 1)) for _ in range(41)]
    long_s, short_s = (statistics.median(times_s) for times_s in zip(*pairs, strict=True))
    yield Check("one partition, 10x the history", long_s / short_s, "x", against(long_s, short_s), most=1.2)


def delay(docjoin: str) -> Iterable[Check]:
    with chain(docjoin, "1s") as job:
        delays_s = []
        for _ in range(15):
            # A row sent just after a batch waits longest.
            time.sleep(random.choice([0, random.random()]))
            delays_s.append(job.delay_s(0, 1))
    yield Check("third-level view, worst of 15", max(delays_s), " s", "period 1s", most=2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--docjoin", required=True, type=Path, help="the release binary")
    docjoin = str(parser.parse_args().docjoin.resolve())
    return report((subset.__name__, subset(docjoin)) for subset in (loading, history, delay))


if __name__ == "__main__":
    sys.exit(main())
