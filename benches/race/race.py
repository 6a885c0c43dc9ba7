#!/usr/bin/env python3
"""Race docjoin against its peers on the same jobs, side by side in one run.

Every contender runs as a whole process, in turn, and must write the same set
of rows. The lead is the fastest peer's median wall time over docjoin's.
Without --docjoin, only the peers run.

    pip install -r benches/race/requirements.txt
    python benches/race/workload.py target/race
    python benches/race/race.py target/race --docjoin target/release/docjoin
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

MAXRSS_PER_MB = 1024 * 1024 if sys.platform == "darwin" else 1024
SELECT = "left.Message AS event, left.Title.Topic AS topic, right.Id AS visitor, right.Profile.Name AS name"
TIMES = "--left-time Title.Time --right-time Time --lateness 2s"
PLACES = "--left-place Title.Location --right-place Current.Location --near 100m"
DEDUP = "--left-dedup-key Id --left-dedup-radius 25m --left-dedup-window 5s"
FLAGS = {
    "key": "--on Message=Heard",
    "window": f"--on Venue=Current.Venue {TIMES} --within 10s",
    "near": f"{TIMES} {PLACES} --within 10s",
    "dissect": f"{DEDUP} --match Target=Profile {TIMES} {PLACES} --within 60s",
}
RACES = {  # name: (job, format, peers)
    "key": ("key", "ndjson", ["duckdb", "polars", "clickhouse"]),
    "window": ("window", "ndjson", ["duckdb", "polars", "clickhouse"]),
    "near": ("near", "ndjson", ["duckdb"]),
    "dissect": ("dissect", "ndjson", ["duckdb"]),
    "key-xml": ("key", "xml", ["lxml"]),
    "key-bson": ("key", "bson", ["pymongo"]),
}


def measure(command: list[str]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak resident MB of one process."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / MAXRSS_PER_MB


def fingerprint(path: str) -> tuple[int, int]:
    """The row count and an order-free hash of the rows."""
    rows = total = 0
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            rows += 1
            total += hash(tuple(sorted(json.loads(line).items())))
    return rows, total


def race(name: str, folder: Path, docjoin: str | None, runs: int, scratch: str) -> None:
    job, suffix, peers = RACES[name]
    script = str(Path(__file__).with_name("peers.py"))
    commands = {peer: [sys.executable, script, peer, job, str(folder), f"{scratch}/{peer}"] for peer in peers}
    if docjoin:
        inputs = [f"{folder}/{stream}.{suffix}" for stream in ("events", "visitors")]
        commands["docjoin"] = [
            docjoin,
            "join",
            *inputs,
            *FLAGS[job].split(),
            "--select",
            SELECT,
            "-o",
            f"{scratch}/docjoin",
        ]
    rounds = []
    for _ in range(runs):
        for old in Path(scratch).iterdir():
            old.unlink()
        rounds.append({who: measure(command) for who, command in commands.items()})
    answers = {who: fingerprint(f"{scratch}/{who}") for who in commands}
    walls = {}
    for who in commands:
        walls[who], cpu, rss = (statistics.median(figure) for figure in zip(*(one[who] for one in rounds), strict=True))
        costs = f"{walls[who]:7.2f} s wall{cpu:7.2f} s cpu{rss:7.0f} MB"
        print(f"{name:9}{who:11}{costs}{answers[who][0]:10} rows", flush=True)
    if len(set(answers.values())) > 1:
        sys.exit(f"{name}: the contenders' rows differ")
    if docjoin:
        print(f"{name}: lead {min(walls[peer] for peer in peers) / walls['docjoin']:.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="written by workload.py")
    parser.add_argument("races", nargs="*", metavar="race", help=", ".join(RACES))
    parser.add_argument("--docjoin", help="the release binary")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.races if name not in RACES]:
        parser.error(f"no race is called {unknown[0]}; choose from {', '.join(RACES)}")
    if not (args.folder / "events.ndjson").exists():
        parser.error(f"{args.folder} has no workload; write it with workload.py {args.folder}")
    if args.runs < 1:
        parser.error("--runs is at least 1")
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.races or RACES:
            race(name, args.folder, args.docjoin, args.runs, scratch)


if __name__ == "__main__":
    main()
