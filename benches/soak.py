#!/usr/bin/env python3
"""Run a live, checkpointed join for a while, and show its memory and disk use minute by minute. Linux only.

    python benches/soak.py --docjoin target/release/docjoin

Exits with 1 if the job falls behind, or if either grows by over a tenth from the first half to the second.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from race.jobs import FLAGS, SELECT

# Each stream's share of the documents, as in the race.
SHARES = {"events": 2 / 7, "visitors": 5 / 7}
MOST_GROWTH = 1.1


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def folder_mb(folder: Path) -> float:
    total = 0
    for file in folder.glob("*"):
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--docjoin", required=True, help="the release binary")
    parser.add_argument("--minutes", type=int, default=10, choices=range(2, 10_000), metavar="N", help="default: 10")
    parser.add_argument("--pace", type=int, default=200_000, help="documents a second (default: 200000)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, pipes = Path(scratch), []
        for kind, share in SHARES.items():
            count = round(args.pace * share * args.minutes * 60)
            feed = [args.docjoin, "generate", kind, "--pace", str(args.pace * share), "--count", str(count)]
            feeder = stack.enter_context(subprocess.Popen(feed, stdout=subprocess.PIPE))
            assert feeder.stdout
            pipes.append(feeder.stdout.fileno())
        join = [args.docjoin, "join", *(f"/dev/fd/{pipe}" for pipe in pipes), *shlex.split(FLAGS["dissect"])]
        join += ["--select", SELECT, "--state", str(folder / "state"), "--stats", str(folder / "stats.json")]
        job, start_s = subprocess.Popen(join, pass_fds=pipes, stdout=subprocess.DEVNULL), time.monotonic()
        peaks = []
        for minute in range(1, args.minutes + 1):
            memory_mb = disk_mb = 0.0
            while time.monotonic() - start_s < 60 * minute and job.poll() is None:
                memory_mb, disk_mb = max(memory_mb, resident_mb(job.pid)), max(disk_mb, folder_mb(folder / "state"))
                time.sleep(0.25)
            peaks.append((memory_mb, disk_mb))
            print(f"minute {minute:3}: at most {memory_mb:6.1f} MB of memory and {disk_mb:6.1f} MB on disk", flush=True)
        status, late_s = job.wait(), time.monotonic() - start_s - 60 * args.minutes
        print(f"ended {late_s:.1f} s after its time, with status {status}: {(folder / 'stats.json').read_text()}")
    half = len(peaks) // 2
    grew = any(max(series[half:]) > MOST_GROWTH * max(series[:half]) for series in zip(*peaks, strict=True))
    return int(bool(status) or grew or late_s > args.minutes)


if __name__ == "__main__":
    sys.exit(main())
