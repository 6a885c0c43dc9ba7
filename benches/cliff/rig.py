"""Makes and caches inputs, times docjoin on them, and judges figures."""

import json
import math
import resource
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from race.measure import measure


@dataclass(frozen=True)
class Check:
    """A figure and the bound, if any, that it should keep. NaN stands for a job that timed out."""

    name: str
    figure: float
    unit: str
    detail: str = ""
    most: float | None = None
    least: float | None = None

    def figure_text(self) -> str:
        return "timed out" if math.isnan(self.figure) else f"{self.figure:.2f}{self.unit}"

    def target_text(self) -> str:
        if self.most is not None:
            return f"<= {self.most:g}{self.unit}"
        return "" if self.least is None else f">= {self.least:g}{self.unit}"

    def verdict(self) -> str:
        if self.most is not None:
            return "ok" if self.figure <= self.most else "MISS"
        if self.least is not None:
            return "ok" if self.figure >= self.least else "MISS"
        return ""


@dataclass(frozen=True)
class Job:
    command: str
    inputs: list[Path | str]
    flags: str
    stdin: Path | None = None
    through_pipe: bool = False
    rows: int | None = None
    """How many it must write, so that a job that matches nothing cannot pass for a fast one."""
    prepare: Callable[[], None] = field(default=lambda: None)


@dataclass(frozen=True)
class Rig:
    docjoin: str
    folder: Path
    scale: float
    runs: int
    timeout_s: float
    areas: Path | None
    feeds: Path | None = None

    def size(self, count: int) -> int:
        return max(10, round(count * self.scale))

    def made(self, name: str, make: Callable[[Path], None]) -> Path:
        """A file or folder that is made once. One that was cut short is never taken for whole."""
        path = self.folder / name
        if not path.exists():
            draft = path.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            make(draft)
            draft.rename(path)
        return path

    def written(self, name: str, lines: Callable[[], Iterable[str]]) -> Path:
        def write(path: Path) -> None:
            with path.open("w", encoding="utf-8") as out:
                out.writelines(f"{line}\n" for line in lines())

        return self.made(name, write)

    def generated(self, kind: str, count: int, flags: str = "") -> Path:
        words = flags.split()
        path = self.folder / ("-".join([kind, str(count), *(word.lstrip("-") for word in words)]) + ".ndjson")
        if not path.exists():
            subprocess.run([self.docjoin, "generate", kind, "--count", str(count), *words, "-o", path], check=True)
        return path

    def argv(self, job: Job) -> list[str]:
        return [self.docjoin, job.command, *map(str, job.inputs), *shlex.split(job.flags)]

    def seconds(self, *jobs: Job) -> list[float]:
        """The best wall time of each."""
        return self._best_seconds(jobs, time.perf_counter)

    def cpu_seconds(self, *jobs: Job) -> list[float]:
        """The least user and system time of each, to which more threads and other programs make little difference."""
        return self._best_seconds(jobs, children_cpu_s)

    def _best_seconds(self, jobs: Sequence[Job], clock: Callable[[], float]) -> list[float]:
        """The jobs take turns, so that a busy spell slows them alike."""
        best_s = [math.inf] * len(jobs)
        for _ in range(self.runs):
            for index, job in enumerate(jobs):
                best_s[index] = min(self._seconds_once(job, clock), best_s[index])
                if math.isnan(best_s[index]):
                    return [math.nan if math.isinf(time_s) else time_s for time_s in best_s]
        return best_s

    def _seconds_once(self, job: Job, clock: Callable[[], float]) -> float:
        stats = self.folder / "stats.json"
        argv = [*self.argv(job), "--stats", str(stats)]
        job.prepare()
        with ExitStack() as stack:
            stdin = stack.enter_context(job.stdin.open("rb")) if job.stdin else None
            deadline_s, start_s = time.perf_counter() + self.timeout_s, clock()
            cat = None
            if job.through_pipe:
                cat = stack.enter_context(subprocess.Popen(["cat"], stdin=stdin, stdout=subprocess.PIPE))
            source = cat.stdout if cat else stdin
            process = subprocess.Popen(argv, stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            # Waiting with a timeout would poll, and blur a short time.
            alarm = threading.Timer(self.timeout_s, process.kill)
            alarm.start()
            stack.callback(alarm.cancel)
            _, errors = process.communicate()
            elapsed_s = clock() - start_s
        if time.perf_counter() >= deadline_s:
            return math.nan
        if process.returncode:
            sys.exit(f"failed: {shlex.join(argv)}\n{errors}")
        rows = json.loads(stats.read_text())["rows"]
        if job.rows not in (None, rows):
            sys.exit(f"{rows} rows, not {job.rows}: {shlex.join(argv)}\n{errors}")
        return elapsed_s

    def peak_mb(self, job: Job) -> float:
        return measure([*self.argv(job), "-o", "/dev/null"]).peak_mb


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def against(first_s: float, second_s: float) -> str:
    return f"{first_s:.3f} s against {second_s:.3f} s"
