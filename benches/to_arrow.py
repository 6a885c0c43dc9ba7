#!/usr/bin/env python3
"""Time the Python package from files to an Arrow table, against the command on the key race.

The two take turns. The command is timed as a whole process that writes NDJSON to
nowhere, and the package from its call until pyarrow has the table.

    pip install . pyarrow
    python benches/workload.py target/race
    python benches/to_arrow.py target/race --docjoin target/release/docjoin
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import docjoin
import pyarrow

from race.jobs import RACES
from race.measure import measure

MOST_RATIO = 1.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="written by workload.py")
    parser.add_argument("--docjoin", required=True, help="the release binary")
    parser.add_argument("--runs", type=int, default=7, help="how often to time each (default: 7)")
    args = parser.parse_args()

    _, left, right, *flags = arguments = RACES["key"].arguments(args.folder)
    keywords: dict[str, Any] = {
        flag[2:].replace("-", "_"): value for flag, value in zip(flags[::2], flags[1::2], strict=True)
    }
    # This also brings the input into the page cache.
    row_count = subprocess.check_output([args.docjoin, *arguments]).count(b"\n")
    command_s, package_s = [], []
    for _ in range(args.runs):
        command_s.append(measure([args.docjoin, *arguments]).wall_s)
        start_s = time.perf_counter()
        table = pyarrow.table(docjoin.join(left, right, **keywords))
        package_s.append(time.perf_counter() - start_s)
        if table.num_rows != row_count:
            sys.exit(f"the package gave {table.num_rows} rows, and the command {row_count}")
    command, package = statistics.median(command_s), statistics.median(package_s)
    verdict = "ok" if package <= MOST_RATIO * command else "MISS"
    print(f"{row_count} rows: command {command:.3f} s, package {package:.3f} s")
    print(f"{package / command:.2f}x the command's time (target {MOST_RATIO:g}x: {verdict})")


if __name__ == "__main__":
    main()
