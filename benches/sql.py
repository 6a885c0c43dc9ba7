#!/usr/bin/env python3
"""Measure `docjoin run`: against the flags, against DuckDB, and as windows and inputs grow.

    pip install -r benches/race/requirements.txt
    python benches/sql.py target/sql --docjoin target/release/docjoin

Prints each figure beside its target, and exits with 1 if any is missed. Times
are of whole processes, the best of --runs. Inputs (about 2 GB at scale 1) are
kept in the folder for the next run.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from cliff.rig import Check, Job, Rig, against
from cliffs import report
from race.jobs import FLAGS, SELECT
from race.measure import fingerprint

CLICKS = 4_000_000
CLICK_FLAGS = "--rate 1000"
COLUMNS = "e.Message AS event, e.Title.Topic AS topic, v.Id AS visitor, v.Profile.Name AS name"
EVENT_TIME = ", time = 'Title.Time', lateness = '2s'"
VISITOR_TIME = ", time = 'Time', lateness = '2s'"
DEDUP = ", place = 'Title.Location', dedup_key = 'Id', dedup_radius = '25m', dedup_window = '5s'"
NEAR = "distance(e.Title.Location, v.Current.Location) <= 100"
JOINS = {  # the race's job: (the events' options, the visitors' options, the condition)
    "key": ("", "", "ON e.Message = v.Heard"),
    "window": (EVENT_TIME, VISITOR_TIME, "WITHIN 10 SECONDS ON e.Venue = v.Current.Venue"),
    "near": (EVENT_TIME, VISITOR_TIME, f"WITHIN 10 SECONDS ON {NEAR}"),
    "dissect": (EVENT_TIME + DEDUP, VISITOR_TIME, f"WITHIN 60 SECONDS ON {NEAR} AND matches(e.Target, v.Profile)"),
}
TOTALS = "COUNT(*) AS n, SUM(bytes) AS total, MAX(bytes) AS most"
TUMBLING = f"SELECT userid, WINDOWSTART AS since, {TOTALS} FROM c WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY userid"
# DuckDB is told the three columns' types, which is its fastest way. It prints how long the query alone took.
DUCKDB = f"""
import duckdb, sys, time
source, target, threads = sys.argv[1:]
connection = duckdb.connect(config={{"threads": int(threads)}})
start_s = time.perf_counter()
connection.execute(f'''COPY (
    SELECT userid, strftime(epoch_ms(minute * 60000), '%Y-%m-%dT%H:%M:%SZ') AS since, n, total, most FROM (
        SELECT userid, _time // 60000 AS minute, {TOTALS}
        FROM read_ndjson('{{source}}', columns = {{{{userid: 'BIGINT', _time: 'BIGINT', bytes: 'BIGINT'}}}})
        GROUP BY ALL)
) TO '{{target}}' (FORMAT json)''')
print(time.perf_counter() - start_s)
"""


def script(text: str, flags: str = "") -> Job:
    return Job("run", [], f"-e {shlex.quote(text)} {flags}")


def over_clicks(clicks: Path, query: str, flags: str = "") -> Job:
    return script(f"CREATE STREAM c WITH (source = '{clicks}', time = '_time', lateness = '2s'); {query}", flags)


def sliding(frame: str) -> str:
    calls = [f"{name}(bytes) OVER (PARTITION BY status {frame} PRECEDING) AS {name}" for name in ("min", "max", "avg")]
    return f"SELECT {', '.join(calls)} FROM c"


def write_rows(rig: Rig, job: Job, name: str) -> tuple[int, int]:
    subprocess.run([*rig.argv(job), "-o", rig.folder / name], check=True)
    return fingerprint(rig.folder / name)


def flags(rig: Rig) -> Iterable[Check]:
    events, visitors = rig.generated("events", rig.size(400_000)), rig.generated("visitors", rig.size(1_000_000))
    for name, (event_options, visitor_options, condition) in JOINS.items():
        as_flags = Job("join", [events, visitors], f"{FLAGS[name]} --select '{SELECT}'")
        as_sql = script(
            f"CREATE STREAM e WITH (source = '{events}'{event_options});"
            f"CREATE STREAM v WITH (source = '{visitors}'{visitor_options});"
            f"SELECT {COLUMNS} FROM e JOIN v {condition}"
        )
        if write_rows(rig, as_sql, "rows.json") != write_rows(rig, as_flags, "rows.json"):
            sys.exit(f"{name}: SQL and the flags give different rows")
        sql_s, flags_s = rig.seconds(as_sql, as_flags)
        yield Check(f"{name}: SQL's time over the flags'", sql_s / flags_s, "x", against(sql_s, flags_s), most=1.05)


def tumbling(rig: Rig) -> Iterable[Check]:
    count, ours, theirs = rig.size(CLICKS), rig.folder / "rows.json", rig.folder / "duckdb.json"
    clicks = rig.generated("clicks", count, CLICK_FLAGS)
    for threads in sorted({1, os.cpu_count() or 1}):
        argv = rig.argv(over_clicks(clicks, TUMBLING, f"--threads {threads} -o {shlex.quote(str(ours))}"))
        peer = [sys.executable, "-c", DUCKDB, str(clicks), str(theirs), str(threads)]
        rounds = []
        for _ in range(rig.runs):
            start_s = time.perf_counter()
            subprocess.run(argv, check=True)
            elapsed_s = time.perf_counter() - start_s
            rounds.append((elapsed_s, float(subprocess.check_output(peer).split()[-1])))
        if fingerprint(ours) != fingerprint(theirs):
            sys.exit("tumbling: docjoin and DuckDB give different rows")
        ours_s, peer_s = map(min, zip(*rounds, strict=True))
        yield Check(f"{threads} thread(s): events a second a core", count / ours_s / threads / 1e6, "M", least=2)
        yield Check(f"{threads} thread(s): lead over DuckDB", peer_s / ours_s, "x", against(ours_s, peer_s), least=3)


def lengths(rig: Rig) -> Iterable[Check]:
    clicks = rig.generated("clicks", rig.size(CLICKS // 4), CLICK_FLAGS)
    for short, long in [("RANGE 1 SECOND", "RANGE 300 SECONDS"), ("ROWS 10", "ROWS 100000")]:
        long_s, short_s = rig.seconds(*(over_clicks(clicks, sliding(frame)) for frame in (long, short)))
        yield Check(f"{long} over {short}", long_s / short_s, "x", against(long_s, short_s), most=1.2)


def memory(rig: Rig) -> Iterable[Check]:
    inputs = [rig.generated("clicks", rig.size(count), CLICK_FLAGS) for count in (CLICKS, CLICKS // 10)]
    queries = {
        "tumbling": TUMBLING,
        "session": f"SELECT userid, {TOTALS} FROM c WINDOW SESSION (5 SECONDS) GROUP BY userid",
        "sliding": sliding("RANGE 60 SECONDS"),
        "outer join, hopping": "SELECT COUNT(b.ip) FROM c a LEFT JOIN c b WITHIN 1 SECOND ON a.userid = b.userid "
        "WINDOW HOPPING (SIZE 1 MINUTE, ADVANCE BY 10 SECONDS) GROUP BY a.userid",
    }
    for name, query in queries.items():
        long_mb, short_mb = (rig.peak_mb(over_clicks(clicks, query)) for clicks in inputs)
        detail = f"{long_mb:.0f} MB against {short_mb:.0f} MB"
        yield Check(f"{name}: at ten times the input", long_mb / short_mb, "x", detail, most=1.2)


SUBSETS: dict[str, Callable[[Rig], Iterable[Check]]] = {
    subset.__name__: subset for subset in (flags, tumbling, lengths, memory)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to keep the generated inputs")
    parser.add_argument("subsets", nargs="*", metavar="subset", help=f"{', '.join(SUBSETS)} (default: all)")
    parser.add_argument("--docjoin", required=True, help="the release binary")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every input's size (default: 1)")
    parser.add_argument("--runs", type=int, default=5, help="how often to time each job (default: 5)")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.subsets if name not in SUBSETS]:
        parser.error(f"no subset is called {unknown[0]}; choose from {', '.join(SUBSETS)}")
    if not shutil.which(args.docjoin):
        parser.error(f"--docjoin: {args.docjoin} is not a program")
    if not all(0 < value < 1e6 for value in (args.scale, args.runs)):
        parser.error("--scale and --runs are more than 0 and less than a million")
    args.folder.mkdir(parents=True, exist_ok=True)
    rig = Rig(args.docjoin, args.folder, args.scale, args.runs, timeout_s=60 * max(args.scale, 1), areas=None)
    return report((name, SUBSETS[name](rig)) for name in args.subsets or SUBSETS)


if __name__ == "__main__":
    sys.exit(main())
