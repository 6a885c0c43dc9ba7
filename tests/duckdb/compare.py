"""Runs queries in docjoin and in DuckDB, on seeded random data, and compares their rows.

    python tests/duckdb/compare.py target/debug/docjoin [SEEDS]

Each query of queries.sql, and of those that draw.py makes, runs on bare files, and on streams that have a time and a
lateness. The streams come in small blocks, so that watermarks pass while the job runs, and for odd seeds they spill.
"""

import csv
import json
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import draw
import duckdb

FILES = {"ev": "ev.ndjson", "al": "al.ndjson", "us": "us.csv"}
BARE = "".join(f"CREATE VIEW {name} AS SELECT * FROM '{file}';" for name, file in FILES.items())
TIMED = """CREATE STREAM ev WITH (source = 'ev.ndjson', time = 't', lateness = '90s');
CREATE STREAM al WITH (source = 'al.ndjson', time = 't', lateness = '90s');
CREATE TABLE us WITH (source = 'us.csv');"""
DRAWN = 60


def write_data(folder, rng):
    """Times are out of order by under 90 seconds, differ within a file, and cross the night that the clocks change."""

    def maybe(value):
        return None if rng.random() < 0.12 else value

    def stamp(seconds):
        return (datetime(2026, 3, 28, 22, 30) + timedelta(seconds=seconds)).isoformat() + "Z"

    def times(count):
        now = 0
        for _ in range(count):
            now += rng.choice([10, 10, 20, 30, 60, 60, 600]) if rng.random() < 0.97 else 40_000
            yield now

    def write(name, documents):
        documents.sort(key=lambda document: document["ms"] + rng.randrange(80_000))
        (folder / name).write_text("".join(json.dumps(document) + "\n" for document in documents))

    def common(number, seconds):
        key = maybe(rng.randrange(1, 6))
        return {"id": number, "k": key, "t": stamp(seconds), "ms": 1_774_737_000_000 + 1000 * seconds}

    events = [
        common(number, seconds)
        | {"v": maybe(rng.randrange(-3, 20)), "name": rng.choice(["ant", "bee", "cat 7", "Dog"])}
        | {"tags": rng.sample(["x", "y", "z"], rng.randrange(3)), "o": {"a": rng.randrange(3), "b": "q"}}
        for number, seconds in enumerate(times(120))
    ]
    alerts = [
        common(number, seconds)
        | {"e": maybe(stamp(seconds + rng.randrange(900))), "lo": (low := rng.randrange(15))}
        | {"hi": maybe(low + rng.randrange(-1, 5)), "w": maybe(rng.randrange(20))}
        for number, seconds in enumerate(times(50))
    ]
    write("ev.ndjson", events)
    write("al.ndjson", alerts)
    with open(folder / "us.csv", "w", newline="") as file:
        users = [[key, rng.choice(["Oslo", "Pune", "Lima"]), maybe(rng.randrange(20))] for key in (1, 2, 3, 4, 9)]
        csv.writer(file).writerows([["k", "city", "score"], *users])


def plain(value):
    """One spelling for each number and each time."""
    match value:
        case dict():
            return {name: plain(member) for name, member in value.items()}
        case list():
            return [plain(item) for item in value]
        case bool() | None:
            return value
        case int() | float() | Decimal():
            return round(float(value) + 1e-9, 6)
        case datetime():
            return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC).isoformat()
        case date():
            return plain(datetime(value.year, value.month, value.day))
        case str() if re.fullmatch(r"-?\d+(\.\d+)?", value):
            return plain(float(value))
        case str() if re.match(r"\d{4}-\d\d-\d\d", value):
            return plain(datetime.fromisoformat(value))
    return value


def expected(judge, query):
    result = judge.execute(query)
    names = [column[0] for column in result.description]
    return names, [plain(list(row)) for row in result.fetchall()]


def difference(binary, folder, flags, script, wanted):
    """What is wrong with a script's rows, or None."""
    done = subprocess.run([binary, "run", "-e", script, *flags], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        return done.stderr
    rows, (names, wanted_rows) = [json.loads(line) for line in done.stdout.splitlines()], wanted
    # DuckDB leaves a repeated name as it is in a result, and spells a computed column in its own way.
    for name, own in zip(names, rows[0] if rows else [], strict=False):
        if re.fullmatch(r"\w+", name) and not re.fullmatch(rf"{name}(_\d+)?", own):
            return f"the column {name} is called {own}"
    both = [[json.dumps(row) for row in side] for side in ([plain(list(row.values())) for row in rows], wanted_rows)]
    if not re.search(r"ORDER BY [^()]*$", script):
        both = [sorted(side) for side in both]
    odd = next((pair for pair in zip(*(side + [None] for side in both), strict=False) if pair[0] != pair[1]), None)
    return odd and f"{len(both[0])} rows for {len(both[1])}; the first to differ is {odd[0]}, for {odd[1]}"


def written_queries():
    """Each is for both, unless DuckDB's follows it after `-- duckdb:`."""
    text = Path(__file__).with_name("queries.sql").read_text()
    for block in filter(str.strip, re.sub(r"(?m)^-- (?!duckdb:).*\n", "", text).split(";\n")):
        own, _, theirs = block.partition("-- duckdb:")
        yield own.strip(), theirs.strip() or own.strip()


def check(binary, seed):
    """Returns how many runs had rows, and the failures."""
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as judge, ThreadPoolExecutor(2) as pool:
        write_data(Path(folder), rng)
        judge.execute(f"SET file_search_path = '{folder}'; SET TimeZone = 'UTC';{BARE}")
        flags = ["--block-size", "400", "--threads", "2", *(["--memory", "1B"] if seed % 2 else [])]
        queries = [*(written_queries() if seed < 2 else []), *[(draw.query(rng),) * 2 for _ in range(DRAWN)]]
        runs = [
            (head + own, flags if head == TIMED else [], wanted)
            for own, theirs in queries
            for wanted in [expected(judge, theirs)]
            for head in ([TIMED] if "WINDOW TUMBLING" in own else [BARE, TIMED])
        ]
        found = pool.map(lambda run: difference(binary, folder, run[1], run[0], run[2]), runs)
        failures = [f"seed {seed}: {run[0]}\n  {why}" for run, why in zip(runs, found, strict=True) if why]
        return sum(bool(run[2][1]) for run in runs), failures


def main():
    binary, seeds = str(Path(sys.argv[1]).resolve()), int(sys.argv[2]) if len(sys.argv) > 2 else 3
    counts, failures = zip(*(check(binary, seed) for seed in range(seeds)), strict=True)
    failures = [failure.replace(BARE, "(bare) ").replace(TIMED, "(timed) ") for some in failures for failure in some]
    print(*failures, f"{len(failures)} failed; {sum(counts)} runs had rows", sep="\n")
    sys.exit(1 if failures or min(counts) < DRAWN else 0)


if __name__ == "__main__":
    main()
