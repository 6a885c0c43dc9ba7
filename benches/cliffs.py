#!/usr/bin/env python3
"""Look for cliffs: inputs unlike the race's on which docjoin might be slow.

    python benches/cliffs.py target/cliffs --docjoin target/release/docjoin

Prints each figure beside its target, and exits with 1 if any is missed. Times
are the best of --runs. Inputs (about 3 GB at scale 1) are kept in the folder
for the next run.
"""

import argparse
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from cliff import (
    areas,
    backlog,
    clauses,
    cluster,
    cores,
    crowds,
    feeds,
    folders,
    keeping,
    latency,
    lists,
    scaling,
    scanning,
    tracks,
    wide,
)
from cliff.rig import Check, Rig

SUBSETS: dict[str, Callable[[Rig], Iterable[Check]]] = {
    "shapes": scanning.shapes,
    "pretty": scanning.pretty,
    "large": scanning.large,
    "pipe": scanning.pipe,
    "clauses": clauses.clauses,
    "hot-key": crowds.hot_key,
    "one-spot": crowds.one_spot,
    "one-time": crowds.one_time,
    "once": crowds.once,
    "ties": crowds.ties,
    "versions": crowds.versions,
    "patterns": crowds.patterns,
    "wide": wide.wide,
    "lists": lists.lists,
    "files": folders.many_files,
    "length": scaling.length,
    "threads": scaling.threads,
    "cores": cores.balance,
    "serial": cores.serial,
    "areas": areas.areas,
    "tracks": tracks.tracks,
    "state": keeping.checkpoints,
    "spill": keeping.spill,
    "backlog": backlog.backlog,
    "cluster": cluster.costs,
    "shares": cluster.shares,
    "stall": cluster.stall,
    # Last, since the memory that they take would count as a cluster's.
    "feeds": feeds.feeds,
    "latency": latency.latency,
    "pathway": latency.pathway,
}


def show(subset: str, name: str, figure: str, target: str, verdict: str, detail: str) -> None:
    print(f"{subset:9}{name:52}{figure:>11}{target:>12}  {verdict:6}{detail}".rstrip(), flush=True)


def report(subsets: Iterable[tuple[str, Iterable[Check]]]) -> int:
    """Prints the checks as they are made, and returns the exit status."""
    show("subset", "measurement", "figure", "target", "", "from")
    misses = 0
    for subset, checks in subsets:
        for check in checks:
            show(subset, check.name, check.figure_text(), check.target_text(), check.verdict(), check.detail)
            misses += check.verdict() == "MISS"
    return 1 if misses else 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to keep the generated inputs")
    parser.add_argument("subsets", nargs="*", metavar="subset", help=f"{', '.join(SUBSETS)} (default: all)")
    parser.add_argument("--docjoin", required=True, help="the release binary")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every input's size (default: 1)")
    parser.add_argument("--runs", type=int, default=3, help="how often to time each job (default: 3)")
    parser.add_argument("--timeout", type=float, default=10.0, help="seconds that a job may take (default: 10)")
    parser.add_argument("--areas", type=Path, help="GeoJSON polygons to use instead of generated ones")
    globs = ", ".join(feed.glob for feed in feeds.FEEDS.values())
    parser.add_argument("--feeds", type=Path, metavar="DIR", help=f"real data for the subset feeds: {globs}")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.subsets if name not in SUBSETS]:
        parser.error(f"no subset is called {unknown[0]}; choose from {', '.join(SUBSETS)}")
    if not shutil.which(args.docjoin):
        parser.error(f"--docjoin: {args.docjoin} is not a program")
    if args.areas and not args.areas.is_file():
        parser.error(f"--areas: {args.areas} is not a file")
    if args.feeds and not args.feeds.is_dir():
        parser.error(f"--feeds: {args.feeds} is not a folder")
    if not all(0 < value < 1e6 for value in (args.scale, args.runs, args.timeout)):
        parser.error("--scale, --runs and --timeout are more than 0 and less than a million")
    return args


def main() -> int:
    args = parse_arguments()
    args.folder.mkdir(parents=True, exist_ok=True)
    rig = Rig(args.docjoin, args.folder, args.scale, args.runs, args.timeout, args.areas, args.feeds)
    return report((name, SUBSETS[name](rig)) for name in args.subsets or SUBSETS)


if __name__ == "__main__":
    sys.exit(main())
