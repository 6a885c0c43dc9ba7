"""What a cluster on loopback gains and costs on the race's jobs. Linux only."""

import json
import os
import resource
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from race.jobs import FLAGS

from .rig import Check, Job, Rig, against
from .scaling import race_job

VISITORS = 1_000_000
FIRST_PORT = 17_200


@dataclass(frozen=True)
class Run:
    wall_s: float
    cpu_s: float
    network_bytes: int
    documents: int
    rows: int
    state_bytes: list[int]
    peak_mb: float


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def run(rig: Rig, job: Job, count: int, stall_s: float = 0) -> Run:
    """Runs `count` processes, or for 0 one with no --cluster. The last is stopped for `stall_s` once under way."""
    hosts = rig.folder / "hosts"
    hosts.write_text("".join(f"127.0.0.1:{FIRST_PORT + rank}\n" for rank in range(count)))
    paths = [rig.folder / f"stats-{rank}.json" for rank in range(max(count, 1))]
    start_bytes, start_s, processes = loopback_bytes(), time.perf_counter(), []
    for rank, path in enumerate(paths):
        argv = [*rig.argv(job), "--stats", str(path), *(["--cluster", str(hosts), f"--rank={rank}"] if count else [])]
        processes.append(subprocess.Popen(argv, stdout=subprocess.DEVNULL))
    if stall_s:
        time.sleep(0.15)
        processes[-1].send_signal(signal.SIGSTOP)
        time.sleep(stall_s)
        processes[-1].send_signal(signal.SIGCONT)
    endings = [os.wait4(process.pid, 0) for process in processes]
    wall_s = time.perf_counter() - start_s
    if any(status for _, status, _ in endings):
        sys.exit(f"failed on {count} processes: {shlex.join(rig.argv(job))}")
    stats = [json.loads(path.read_text()) for path in paths]
    return Run(
        wall_s=wall_s,
        cpu_s=sum(usage.ru_utime + usage.ru_stime for _, _, usage in endings),
        network_bytes=loopback_bytes() - start_bytes,
        documents=sum(own[side]["read"] for own in stats for side in ("left", "right")),
        rows=sum(own["rows"] for own in stats),
        state_bytes=[own["peak_state_bytes"] for own in stats],
        peak_mb=max(usage.ru_maxrss for _, _, usage in endings) / 1024,
    )


def costs(rig: Rig) -> Iterator[Check]:
    for name in FLAGS:
        job, counts = race_job(rig, name, rig.size(VISITORS), "--threads 1"), (0, 2, 4, 8)
        rounds = [[run(rig, job, count) for count in counts] for _ in range(rig.runs)]
        alone, two, *_ = best = [min(runs, key=lambda one: one.wall_s) for runs in zip(*rounds, strict=True)]
        if len({(one.rows, one.documents) for runs in rounds for one in runs}) > 1:
            sys.exit(f"{name}: the counts differ with the number of processes")
        least, detail = 1.5 if name in ("window", "near") else None, against(two.wall_s, alone.wall_s)
        yield Check(f"{name}: speed of two processes over one", alone.wall_s / two.wall_s, "x", detail, least=least)
        for count, one in zip(counts, best, strict=True):
            detail = f"{one.network_bytes / one.documents:.0f} network bytes, {one.peak_mb:.0f} MB a process"
            yield Check(
                f"{name}: CPU a document, {max(count, 1)} of them", 1e6 * one.cpu_s / one.documents, " us", detail
            )


def shares(rig: Rig) -> Iterator[Check]:
    """With no --lateness, so that the state is large beside a block."""
    for name in FLAGS:
        job = race_job(rig, name, rig.size(VISITORS), "--threads 1")
        job = replace(job, flags=job.flags.replace("--lateness 2s", ""))
        (whole_bytes,), most_bytes = run(rig, job, 0).state_bytes, max(run(rig, job, 4).state_bytes)
        detail = f"{most_bytes / 1e6:.1f} MB against {whole_bytes / 1e6:.1f} MB"
        yield Check(f"{name}: most state of four, over one's", 100 * most_bytes / whole_bytes, "%", detail, most=35)


def stall(rig: Rig) -> Iterator[Check]:
    job = race_job(rig, "window", rig.size(VISITORS), "--threads 1")
    steady, stalled = run(rig, job, 3), run(rig, job, 3, stall_s=3)
    # A child's peak memory starts from its parent's.
    if steady.peak_mb <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:
        sys.exit("stall: this script's own memory hides docjoin's; run this subset alone")
    detail = f"{stalled.peak_mb:.0f} MB against {steady.peak_mb:.0f} MB"
    yield Check("memory with one of three stopped for 3 s", stalled.peak_mb / steady.peak_mb, "x", detail, most=1.5)
