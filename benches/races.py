#!/usr/bin/env python3
"""Race docjoin against its peers on the same jobs, side by side in one run.

Every contender runs as a whole process, in turn, and must write the same set
of rows. The lead is the fastest peer's median wall time over docjoin's. The
time to only read the input is that of `cat`. Without --docjoin, only the peers
run.

    pip install -r benches/race/requirements.txt
    python benches/workload.py target/race
    python benches/races.py target/race --docjoin target/release/docjoin
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from race import peers
from race.jobs import RACES, Race
from race.measure import Cost, fingerprint, measure


def median_costs(commands: dict[str, list[str]], runs: int, scratch: Path) -> dict[str, Cost]:
    """The commands take turns, so that a busy spell slows them alike."""
    costs: dict[str, list[Cost]] = {who: [] for who in commands}
    for _ in range(runs):
        for old in scratch.iterdir():
            old.unlink()
        for who, command in commands.items():
            costs[who].append(measure(command))
    return {who: Cost(*map(statistics.median, zip(*own, strict=True))) for who, own in costs.items()}


def verdict(target: str, is_met: bool) -> str:
    return f"(target {target}: {'ok' if is_met else 'MISS'})"


def summary(race: Race, ours: Cost, theirs: dict[str, Cost], reading: Cost) -> str:
    parts = []
    if theirs:
        fastest = min(theirs, key=lambda peer: theirs[peer].wall_s)
        lead = theirs[fastest].wall_s / ours.wall_s
        parts.append(f"lead {lead:.2f}x over {fastest} {verdict(f'{race.least_lead:g}x', lead >= race.least_lead)}")
    parts.append(f"{ours.wall_s / reading.wall_s:.1f}x the {reading.wall_s:.3f} s to read the input")
    parts.append(f"peak {ours.peak_mb:.0f} MB")
    if race.most_mb:
        parts[-1] += " " + verdict(f"{race.most_mb:g} MB", ours.peak_mb <= race.most_mb)
    return "; ".join(parts)


def run(name: str, args: argparse.Namespace, scratch: Path) -> None:
    race = RACES[name]
    inputs = race.paths(args.folder)
    commands = {peer: peers.argv(peer, name, scratch / peer, inputs) for peer in race.peers if peer not in args.skip}
    if args.docjoin:
        commands["docjoin"] = [args.docjoin, *race.arguments(args.folder), "-o", str(scratch / "docjoin")]
    # cat goes first, so that it and no contender brings the input into the page cache.
    costs = median_costs({"cat": ["cat", *inputs]} | commands, args.runs, scratch)
    reading = costs.pop("cat")
    answers = {who: fingerprint(scratch / who, peers.ADDED_FIELDS.get(who, ())) for who in commands}
    for who, cost in costs.items():
        figures = f"{cost.wall_s:8.3f} s wall{cost.cpu_s:8.3f} s cpu{cost.peak_mb:7.0f} MB"
        print(f"{name:15}{who:11}{figures}{answers[who][0]:10} rows", flush=True)
    if len(set(answers.values())) > 1:
        sys.exit(f"{name}: the contenders' rows differ")
    if ours := costs.pop("docjoin", None):
        print(f"{name}: {summary(race, ours, costs, reading)}", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="written by workload.py")
    parser.add_argument("races", nargs="*", metavar="race", help=f"{', '.join(RACES)} (default: all)")
    parser.add_argument("--docjoin", help="the release binary")
    parser.add_argument("--runs", type=int, default=3, help="how often to time each contender (default: 3)")
    raced = sorted({peer for race in RACES.values() for peer in race.peers})
    parser.add_argument("--skip", action="append", default=[], choices=raced, help="a peer to leave out; repeatable")
    args = parser.parse_intermixed_args()
    args.races = args.races or list(RACES)
    if unknown := [name for name in args.races if name not in RACES]:
        parser.error(f"no race is called {unknown[0]}; choose from {', '.join(RACES)}")
    if missing := [path for name in args.races for path in RACES[name].paths(args.folder) if not Path(path).exists()]:
        parser.error(f"{missing[0]} is missing; write it with workload.py {args.folder}")
    if args.docjoin and not shutil.which(args.docjoin):
        parser.error(f"--docjoin: {args.docjoin} is not a program")
    if args.runs < 1:
        parser.error("--runs is at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.races:
            run(name, args, Path(scratch))


if __name__ == "__main__":
    main()
