"""How evenly a job's work falls on its threads, and what that allows on more cores. Linux only."""

import contextlib
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from race.race import PLACES, TIMES

from .rig import Check, Job, Rig, against
from .scaling import race_job

VISITORS = 1_000_000
THREADS = 8
MODELLED_CORES = (8, 32, 100)
ASOF = (
    "--on Current.Venue=Venue --left-time Time --right-time Title.Time --lateness 2s --asof"
    " --select 'left.Id AS visitor, right.Title.Time AS heard'"
)
AGGREGATE = (
    "CREATE STREAM v WITH (source = '{visitors}', time = 'Time', lateness = '2s');"
    " SELECT Current.Venue, epoch(WINDOWSTART) AS since, COUNT(*) AS n, SUM(Profile.Age) AS years,"
    " MAX(Profile.Age) AS oldest FROM v WINDOW TUMBLING (SIZE 5 MINUTES) GROUP BY Current.Venue"
)
# Each document has many candidates, and few of them match.
CROWDED = f"{TIMES} {PLACES} --within 300s --where 'length(left.Title.Topic) + right.Profile.Age = 70' --select right.Id"


def jobs(rig: Rig) -> dict[str, Job]:
    key, dissect = (race_job(rig, name, rig.size(VISITORS)) for name in ("key", "dissect"))
    events, visitors = key.inputs
    return {
        "key": key,
        "dissect": dissect,
        "asof": Job("join", [visitors, events], ASOF),
        "aggregate": Job("run", [], f"-e {shlex.quote(AGGREGATE.format(visitors=visitors))}"),
        "many candidates": Job("join", [events, visitors], CROWDED),
    }


def thread_seconds(argv: list[str]) -> list[float]:
    """The CPU time of each thread, the busiest first. A thread is last seen a few milliseconds before it ends."""
    run_ns: dict[str, int] = {}
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                for task in Path(f"/proc/{process.pid}/task").iterdir():
                    run_ns[task.name] = int((task / "schedstat").read_text().split()[0])
            time.sleep(0.004)
    if process.returncode:
        sys.exit(f"failed: {shlex.join(argv)}")
    return sorted((ns / 1e9 for ns in run_ns.values()), reverse=True)


def balance(rig: Rig) -> Iterator[Check]:
    for name, job in jobs(rig).items():
        argv = [*rig.argv(job), f"--threads={THREADS}", "-o", str(rig.folder / "rows.ndjson")]
        share = statistics.median(run[0] / sum(run) for run in (thread_seconds(argv) for _ in range(rig.runs)))
        # The busiest thread has all the serial work, and its part of the rest.
        serial = max(0.0, (share * THREADS - 1) / (THREADS - 1))
        speeds = ", ".join(f"{1 / (serial + (1 - serial) / cores):.0f}x on {cores}" for cores in MODELLED_CORES)
        detail = f"{100 * serial:.1f}% serial, which allows {speeds}"
        yield Check(f"{name}: the busiest of {THREADS} threads", 100 * share, "%", detail, most=20)
    (rig.folder / "rows.ndjson").unlink()
    crowded = jobs(rig)["many candidates"]
    one_s, two_s = rig.seconds(*(replace(crowded, flags=f"{crowded.flags} --threads {count}") for count in (1, 2)))
    yield Check("many candidates: two threads over one", one_s / two_s, "x", against(two_s, one_s), least=1.7)
