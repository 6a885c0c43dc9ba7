"""How long after its document goes into a pipe a row comes out."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from itertools import islice

from .rig import Check, Job, Rig

PACE_PER_S = 100_000
BATCH = 100
# Each document is on both sides and matches itself, so it completes exactly one row.
FLAGS = "--on Id --time Time --within 100ms --lateness 0s --select right.Id"


def listen(descriptor: int, arrivals: list[tuple[float, bytes]], started: threading.Event) -> None:
    while chunk := os.read(descriptor, 1 << 20):
        arrivals.append((time.perf_counter(), chunk))
        started.set()


def feed(rig: Rig, first: bytes, batches: list[bytes]) -> tuple[list[float], list[tuple[float, bytes]]]:
    """When each batch was offered, and when each piece of the output came."""
    sent_s: list[float] = []
    arrivals: list[tuple[float, bytes]] = []
    started = threading.Event()
    argv = rig.argv(Job("join", ["-", "-"], FLAGS))
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        listener = threading.Thread(target=listen, args=(process.stdout.fileno(), arrivals, started))
        listener.start()
        # The first row shows that the program has started, which is not what is measured.
        process.stdin.write(first)
        process.stdin.flush()
        started.wait(rig.timeout_s)
        start_s = time.perf_counter()
        for index, batch in enumerate(batches):
            time.sleep(max(0.0, start_s + index * BATCH / PACE_PER_S - time.perf_counter()))
            sent_s.append(time.perf_counter())
            process.stdin.write(batch)
            process.stdin.flush()
        process.stdin.close()
        listener.join()
    return sent_s, arrivals


def latency(rig: Rig) -> Iterator[Check]:
    count = rig.size(3_000) * BATCH
    with rig.generated("visitors", count + 1, f"--rate {PACE_PER_S} --disorder 0s").open("rb") as lines:
        first = next(lines)
        batches = [b"".join(islice(lines, BATCH)) for _ in range(count // BATCH)]
    sent_s, arrivals = feed(rig, first, batches)
    delays_ms: list[float] = []
    rest = b""
    for arrived_s, chunk in arrivals:
        rows, _, rest = (rest + chunk).rpartition(b"\n")
        numbers = map(int, re.findall(rb'"u(\d+)"', rows))
        delays_ms += (1e3 * (arrived_s - sent_s[(number - 1) // BATCH]) for number in numbers if number)
    if len(delays_ms) != count:
        sys.exit(f"latency: {len(delays_ms)} rows, not {count}")
    delays_ms.sort()
    # A full pipe would hold the sender back, and hide the delay.
    pace_per_s = (count - BATCH) / (sent_s[-1] - sent_s[0])
    yield Check("pace kept", 100 * pace_per_s / PACE_PER_S, "%", f"{pace_per_s:,.0f} documents/s", least=98)
    for percent, most_ms in ((50, None), (90, None), (99, 5), (99.9, None)):
        yield Check(f"{percent}% of rows leave within", delays_ms[int(count * percent / 100)], " ms", most=most_ms)
