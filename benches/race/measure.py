"""What a process costs, and whether two wrote the same rows."""

import json
import shlex
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a bare interpreter starts the command in place of this one.
WEIGH = """
import os, sys, time
silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start_s = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence), 0)
peak_mb = usage.ru_maxrss / (1024 * 1024 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, peak_mb)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def measure(argv: list[str]) -> Cost:
    """Runs a command with its stdout thrown away. Ends the benchmark if it fails."""
    run = subprocess.run([sys.executable, "-S", "-c", WEIGH, *argv], capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"failed: {shlex.join(argv)}\n{run.stderr}")
    return Cost(*map(float, run.stdout.split()))


def fingerprint(path: Path, ignored: Collection[str] = ()) -> tuple[int, int]:
    """The row count and an order-free hash of the rows, less their `ignored` fields."""
    rows = total = 0
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            rows += 1
            total += hash(tuple(sorted(field for field in json.loads(line).items() if field[0] not in ignored)))
    return rows, total
