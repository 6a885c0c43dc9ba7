"""How long after its documents go into a pipe a row comes out."""

import heapq
import json
import os
import shlex
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from race import peers
from race.jobs import FLAGS, SELECT

from .rig import Check, Job, Rig
from .scaling import race_job

BATCHES_PER_S = 1_000
FAST_PACE_PER_S = 100_000
# Each document is on both sides and matches itself, so it completes exactly one row.
SELF_JOIN = "--on Id --time Time --within 100ms --lateness 0s --select 'right.Id AS visitor'"
# Slow enough for Pathway on two cores.
SHARED_PACE_PER_S = 2_000
SHARED_VISITORS = 14_000
# Pathway is tried with a commit after each read (0) and at these intervals, and is judged by its best median.
COMMITS_MS = (0, 1, 5)
SIDES = "--left-keep 'Message IS NOT NULL' --right-keep 'Message IS NULL'"
START_TIMEOUT_S = 60


@dataclass(frozen=True)
class Run:
    delays_ms: dict[tuple[str, ...], float]
    """By the names of each row's documents, in the order that the rows came."""
    pace_per_s: float

    def within_ms(self, percent: float) -> float:
        return sorted(self.delays_ms.values())[int(len(self.delays_ms) * percent / 100)]

    def drift_ms(self) -> float:
        """How much later the last tenth of the rows are than the first. It shows a queue that grows in the program."""
        delays_ms, tenth = list(self.delays_ms.values()), len(self.delays_ms) // 10 + 1
        return statistics.median(delays_ms[-tenth:]) - statistics.median(delays_ms[:tenth])


def listen(descriptor: int, arrivals: list[tuple[float, bytes]], started: threading.Event) -> None:
    while chunk := os.read(descriptor, 1 << 20):
        arrivals.append((time.perf_counter(), chunk))
        started.set()
    started.set()


def feed(argv: list[str], first: bytes, batches: list[bytes]) -> tuple[list[float], list[tuple[float, bytes]]]:
    """When each batch was offered, and when each piece of the output came."""
    sent_s: list[float] = []
    arrivals: list[tuple[float, bytes]] = []
    started = threading.Event()
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        listener = threading.Thread(target=listen, args=(process.stdout.fileno(), arrivals, started))
        listener.start()
        # The first row shows that the program has started, which is not what is measured.
        process.stdin.write(first)
        process.stdin.flush()
        started.wait(START_TIMEOUT_S)
        if not arrivals:
            process.kill()
            sys.exit(f"no first row: {shlex.join(argv)}")
        start_s = time.perf_counter()
        for index, batch in enumerate(batches):
            time.sleep(max(0.0, start_s + index / BATCHES_PER_S - time.perf_counter()))
            sent_s.append(time.perf_counter())
            process.stdin.write(batch)
            process.stdin.flush()
        process.stdin.close()
        listener.join()
    if process.returncode:
        sys.exit(f"failed: {shlex.join(argv)}")
    return sent_s, arrivals


def name_of(line: bytes) -> str:
    document = json.loads(line)
    return str(document.get("Message") or document["Id"])


def paced(argv: list[str], first: bytes, lines: list[bytes], pace_per_s: int) -> Run:
    """`first` must give a row. A row's delay counts from the later of its `event` and its `visitor`."""
    size = pace_per_s // BATCHES_PER_S
    sent_s, arrivals = feed(argv, first, [b"".join(lines[n : n + size]) for n in range(0, len(lines), size)])
    sent_by_name_s = {name_of(line): sent_s[n // size] for n, line in enumerate(lines)}
    delays_ms, rest = {}, b""
    for arrived_s, chunk in arrivals:
        *rows, rest = (rest + chunk).split(b"\n")
        for row in map(json.loads, rows):
            names = tuple(row[side] for side in ("event", "visitor") if side in row)
            if times_s := [sent_by_name_s[name] for name in names if name in sent_by_name_s]:
                delays_ms[names] = 1e3 * (arrived_s - max(times_s))
    return Run(delays_ms, size * (len(sent_s) - 1) / (sent_s[-1] - sent_s[0]))


def pace_kept(name: str, run: Run, pace_per_s: int) -> Check:
    """A full pipe would hold the sender back, and hide the delay."""
    return Check(name, 100 * run.pace_per_s / pace_per_s, "%", f"{run.pace_per_s:,.0f} documents/s", least=98)


def read_lines(path: Path | str) -> list[bytes]:
    return Path(path).read_bytes().splitlines(keepends=True)


def latency(rig: Rig) -> Iterator[Check]:
    count = rig.size(3_000) * FAST_PACE_PER_S // BATCHES_PER_S
    first, *lines = read_lines(rig.generated("visitors", count + 1, f"--rate {FAST_PACE_PER_S} --disorder 0s"))
    run = paced(rig.argv(Job("join", ["-", "-"], SELF_JOIN)), first, lines, FAST_PACE_PER_S)
    if len(run.delays_ms) != count:
        sys.exit(f"latency: {len(run.delays_ms)} rows, not {count}")
    yield pace_kept("pace kept", run, FAST_PACE_PER_S)
    for percent, most_ms in ((50, None), (90, None), (99, 5), (99.9, None)):
        yield Check(f"{percent}% of rows leave within", run.within_ms(percent), " ms", most=most_ms)


def mixed(events: list[bytes], visitors: list[bytes]) -> tuple[bytes, list[bytes]]:
    """A pair that matches by key and by window, and then both streams as one, each spread evenly."""
    event, visitor = json.loads(events[0]), json.loads(visitors[0])
    visitor |= {"Id": "first", "Heard": event["Message"], "Time": event["Title"]["Time"]}
    visitor["Current"]["Venue"] = event["Venue"]
    spread = ([(n / len(lines), line) for n, line in enumerate(lines)] for lines in (events[1:], visitors))
    return events[0] + json.dumps(visitor).encode() + b"\n", [line for _, line in heapq.merge(*spread)]


def pathway(rig: Rig) -> Iterator[Check]:
    if not find_spec("pathway"):
        print("pathway: skipped, since it is not installed")
        return
    first, lines = mixed(*map(read_lines, race_job(rig, "key", rig.size(SHARED_VISITORS)).inputs))
    for race in ("key", "window"):
        job = Job("join", ["-", "-"], f"{SIDES} {FLAGS[race]} --select '{SELECT}'")
        ours = paced(rig.argv(job), first, lines, SHARED_PACE_PER_S)
        argv = peers.argv("pathway", f"live-{race}", Path("/dev/stdout"))
        theirs = {ms: paced([*argv, str(ms)], first, lines, SHARED_PACE_PER_S) for ms in COMMITS_MS}
        if not ours.delays_ms or any(run.delays_ms.keys() != ours.delays_ms.keys() for run in theirs.values()):
            sys.exit(f"{race}: docjoin and Pathway give different rows, or none")
        best_ms = min(theirs, key=lambda ms: theirs[ms].within_ms(50))
        commits = f", committed every {best_ms} ms" if best_ms else ", committed after each read"
        for who, run, how in (("docjoin", ours, ""), ("Pathway", theirs[best_ms], commits)):
            yield pace_kept(f"{race}, {who}: pace kept", run, SHARED_PACE_PER_S)
            yield Check(f"{race}, {who}: falls behind by", run.drift_ms(), " ms", most=10)
            for percent in (50, 99):
                detail = f"{len(run.delays_ms):,} rows{how}"
                yield Check(f"{race}, {who}: {percent}% of rows leave within", run.within_ms(percent), " ms", detail)
