"""How evenly a job's work falls on its threads, and what that allows on more cores. Linux only, with perf."""

import contextlib
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from race.jobs import AGGREGATE, ASOF, PLACES, TIMES

from .rig import Check, Job, Rig, against
from .scaling import race_job

VISITORS = 1_000_000
THREADS = 8
MODELLED_CORES = (8, 32, 100)
# What runs under one of these runs on any thread.
PARALLEL_FRAMES = ("rayon::iter::plumbing", "Queues::scan_one", "Index::settle")
# Each document has many candidates, and few of them match.
CROWDED = (
    f"{TIMES} {PLACES} --within 300s --where 'length(left.Title.Topic) + right.Profile.Age = 70' --select right.Id"
)


def jobs(rig: Rig) -> dict[str, Job]:
    key, dissect = (race_job(rig, name, rig.size(VISITORS)) for name in ("key", "dissect"))
    events, visitors = key.inputs
    return {
        "key": key,
        "dissect": dissect,
        "asof": Job("join", [visitors, events], ASOF),
        "aggregate": Job("run", [], f"-e {shlex.quote(AGGREGATE.format(visitors))}"),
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
        yield Check(f"{name}: the busiest of {THREADS} threads", 100 * share, "%", most=20)
    (rig.folder / "rows.ndjson").unlink()
    crowded = jobs(rig)["many candidates"]
    one_s, two_s = rig.seconds(*(replace(crowded, flags=f"{crowded.flags} --threads {count}") for count in (1, 2)))
    yield Check("many candidates: two threads over one", one_s / two_s, "x", against(two_s, one_s), least=1.7)


def serial(rig: Rig) -> Iterator[Check]:
    """Epochs move from thread to thread, so no thread's time shows this. The stacks of a run on one thread do."""
    samples, rows = rig.folder / "perf.data", rig.folder / "rows.ndjson"
    for name, job in jobs(rig).items():
        record = ["perf", "record", "-q", "-F", "999", "--call-graph", "dwarf,16384", "-o", str(samples)]
        subprocess.run([*record, *rig.argv(job), "--threads=1", "-o", str(rows)], check=True)
        script = ["perf", "script", "-i", str(samples), "-F", "ip,sym", "--no-inline"]
        stacks = subprocess.run(script, check=True, capture_output=True, text=True).stdout.split("\n\n")
        # The others are of the program's start and end, or too deep to be followed.
        stacks = [stack for stack in stacks if "driver::drive" in stack]
        share = sum(not any(frame in stack for frame in PARALLEL_FRAMES) for stack in stacks) / len(stacks)
        speeds = ", ".join(f"{1 / (share + (1 - share) / cores):.1f}x on {cores}" for cores in MODELLED_CORES)
        yield Check(f"{name}: serial share", 100 * share, "%", f"which allows {speeds}")
        samples.unlink()
        rows.unlink()
