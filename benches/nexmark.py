#!/usr/bin/env python3
"""Race docjoin against DuckDB on Nexmark's queries, from NDJSON files to an NDJSON file.

    pip install -r benches/race/requirements.txt
    python benches/nexmark.py target/nexmark --docjoin target/release/docjoin

The queries are in benches/nexmark/, in Flink's dialect, with a twin for DuckDB
where it needs one. Both must write the same rows. docjoin is timed as a whole
process. DuckDB is told the columns' types, and only its query is timed. Times
are the best of --runs, and memory is the whole process's. A rate counts all
the events, whichever kinds the query reads.

Exits with 1 if a target is missed. Inputs (about 280 MB for a million events)
are kept in the folder for the next run.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import duckdb

from cliff.rig import Check, Rig
from cliffs import report
from race.measure import Cost, measure

FOLDER = Path(__file__).with_suffix("")
QUERIES = [f"q{number}" for number in range(23)]
LEAST_QUERIES = 20
SIDE_ROWS = 10_000
COLUMNS = {
    "person": "id name emailAddress creditCard city state dateTime extra",
    "auction": "id itemName description initialBid reserve dateTime expires seller category extra",
    "bid": "auction bidder price channel url dateTime extra",
    "side_input": "key value",
}
INTEGERS = ["id", "initialBid", "reserve", "seller", "category", "auction", "bidder", "price", "key"]
TYPES = dict.fromkeys(INTEGERS, "BIGINT") | dict.fromkeys(["dateTime", "expires"], "TIMESTAMP")
# It writes down how long the query alone took. Rows may leave in any order, which saves it time and memory.
DUCKDB = """
import duckdb, pathlib, sys, time
views, statement, threads, timing = sys.argv[1:]
connection = duckdb.connect(config={"threads": int(threads), "preserve_insertion_order": False})
connection.execute(views)
start_s = time.perf_counter()
connection.execute(statement)
pathlib.Path(timing).write_text(str(time.perf_counter() - start_s))
"""


class Result(NamedTuple):
    rows: int
    ours: Cost
    theirs: Cost

    def lead(self) -> float:
        return self.theirs.wall_s / self.ours.wall_s


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def inputs(rig: Rig, events: int) -> dict[str, Path]:
    files = {kind: rig.generated("nexmark", events, f"--only {kind}") for kind in ("person", "auction", "bid")}
    rows = (json.dumps({"key": key, "value": str(key)}) for key in range(SIDE_ROWS))
    return files | {"side_input": rig.written("side_input.ndjson", lambda: rows)}


def our_sources(files: dict[str, Path]) -> str:
    return "".join(
        f"CREATE TABLE {name} WITH (source = {literal(path)});\n"
        if name == "side_input"
        else f"CREATE STREAM {name} WITH (source = {literal(path)}, time = 'dateTime', lateness = '4s');\n"
        for name, path in files.items()
    )


def their_sources(files: dict[str, Path]) -> str:
    types = {name: {column: TYPES.get(column, "VARCHAR") for column in COLUMNS[name].split()} for name in files}
    return "".join(
        f"CREATE VIEW {name} AS FROM read_ndjson({literal(path)}, columns = {types[name]});\n"
        for name, path in files.items()
    )


def fingerprints(views: str, query: str, outputs: list[Path]) -> list[tuple[int, int, list[str]]]:
    """Each file's row count, an order-free hash of its rows, and its first row's names.

    Values are read as the query's types, since the two spell times differently. Numbers count to three decimals.
    """
    with duckdb.connect() as connection:
        connection.execute(views)
        described = connection.execute(f"DESCRIBE {query}").fetchall()
        types = {name: kind if kind in ("VARCHAR", "TIMESTAMP") else "DOUBLE" for name, kind, *_ in described}
        values = ", ".join(f'round("{name}", 3)' if kind == "DOUBLE" else f'"{name}"' for name, kind in types.items())
        found = []
        for path in outputs:
            totals = f"SELECT count(*), sum(hash({values})) FROM read_ndjson({literal(path)}, columns = {types})"
            [(rows, total)] = connection.execute(totals).fetchall()
            with path.open(encoding="utf-8") as lines:
                found.append((rows, total, list(json.loads(next(lines, "{}")))))
        return found


def race(rig: Rig, name: str, files: dict[str, Path], threads: int) -> Result | str:
    """The costs, or why there are none."""
    ours, theirs, timing = (rig.folder / file for file in ("rows.ndjson", "duckdb.ndjson", "duckdb.seconds"))
    query, twin, views = FOLDER / f"{name}.sql", FOLDER / f"{name}.duckdb.sql", their_sources(files)
    their_query = (twin if twin.exists() else query).read_text().rstrip(";\n")
    script = our_sources(files) + query.read_text()
    argv = [rig.docjoin, "run", "-e", script, "--threads", str(threads), "-o", str(ours)]
    statement = f"COPY ({their_query}) TO {literal(theirs)} (FORMAT json)"
    peer = [sys.executable, "-c", DUCKDB, views, statement, str(threads), str(timing)]
    try:
        trial = subprocess.run(argv, capture_output=True, text=True, timeout=rig.timeout_s)
    except subprocess.TimeoutExpired:
        return f"no end in {rig.timeout_s:.0f} s"
    if trial.returncode:
        return trial.stderr.partition("\n")[0] or f"status {trial.returncode}"
    rounds = []
    for _ in range(rig.runs):
        ours.unlink()
        theirs.unlink(missing_ok=True)
        rounds.append((measure(argv), measure(peer)._replace(wall_s=float(timing.read_text()))))
    found, expected = fingerprints(views, their_query, [ours, theirs])
    if found != expected:
        return f"the rows differ: {found[0]} of {found[2]}, against DuckDB's {expected[0]} of {expected[2]}"
    return Result(found[0], *map(min, zip(*rounds, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to keep the generated inputs")
    parser.add_argument("queries", nargs="*", metavar="query", help="q0 to q22 (default: all)")
    parser.add_argument("--docjoin", required=True, help="the release binary")
    parser.add_argument("--events", type=int, default=2_000_000, help="of all three kinds (default: 2000000)")
    parser.add_argument("--threads", type=int, default=os.cpu_count() or 1, help="for each (default: every core)")
    parser.add_argument("--runs", type=int, default=3, help="how often to time each query (default: 3)")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.queries if name not in QUERIES]:
        parser.error(f"no query is called {unknown[0]}; choose from q0 to q22")
    if not shutil.which(args.docjoin):
        parser.error(f"--docjoin: {args.docjoin} is not a program")
    if min(args.events, args.threads, args.runs) < 1:
        parser.error("--events, --threads and --runs are at least 1")
    args.folder.mkdir(parents=True, exist_ok=True)
    rig = Rig(args.docjoin, args.folder, 1, args.runs, timeout_s=max(60, args.events / 50_000), areas=None)
    files, names, leads = inputs(rig, args.events), args.queries or QUERIES, []
    print("| query | rows | million events a second a core | DuckDB's | lead | peak MB | DuckDB's |")
    print("| --- " * 7 + "|")
    for name in names:
        result = race(rig, name, files, args.threads)
        if isinstance(result, str):
            print(f"| {name} | {result} |", flush=True)
            continue
        leads.append(result.lead())
        rates = " | ".join(f"{args.events / cost.wall_s / args.threads / 1e6:.2f}" for cost in result[1:])
        peaks = f"{result.ours.peak_mb:.0f} | {result.theirs.peak_mb:.0f}"
        print(f"| {name} | {result.rows:,} | {rates} | {result.lead():.2f}x | {peaks} |", flush=True)
    checks = [Check("queries that give DuckDB's rows", len(leads), "", least=min(LEAST_QUERIES, len(names)))]
    if leads:
        checks.append(Check("the least lead", min(leads), "x", least=1))
        checks.append(Check("the geometric mean of the leads", statistics.geometric_mean(leads), "x", least=2))
    return report([("nexmark", checks)])


if __name__ == "__main__":
    sys.exit(main())
