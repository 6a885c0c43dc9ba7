"""The race's jobs on a longer stream, and on more threads."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial

from race.jobs import FLAGS, SELECT

from .rig import Check, Job, Rig, against

SHORT_VISITORS = 100_000
# The ratio of the two generated rates, so that both streams cover the same time.
EVENTS_PER_VISITOR = 0.4


def race_job(rig: Rig, name: str, visitors: int, flags: str = "", select: str = SELECT) -> Job:
    events = rig.generated("events", round(visitors * EVENTS_PER_VISITOR))
    flags = f"{FLAGS[name]} --select {shlex.quote(select)} {flags}"
    return Job("join", [events, rig.generated("visitors", visitors)], flags)


def first_rows_job(rig: Rig, visitors: int) -> Job:
    source = f"CREATE STREAM v WITH (source = '{rig.generated('visitors', visitors)}');"
    return Job("run", [], f'-e "{source} SELECT * FROM v ORDER BY Device.Battery LIMIT 3"', rows=3)


def length(rig: Rig) -> Iterator[Check]:
    jobs: dict[str, Callable[[int], Job]] = {
        name: partial(race_job, rig, name) for name in ("window", "near", "dissect")
    }
    jobs["ORDER BY with LIMIT"] = partial(first_rows_job, rig)
    for name, job in jobs.items():
        short, long = (job(rig.size(SHORT_VISITORS) * times) for times in (1, 10))
        short_s, long_s = rig.cpu_seconds(short, long)
        yield Check(f"{name}: CPU at 10x the stream", long_s / short_s, "x", against(long_s, short_s), most=11)
        short_mb, long_mb = rig.peak_mb(short), rig.peak_mb(long)
        detail = f"{long_mb:.0f} MB against {short_mb:.0f} MB"
        yield Check(f"{name}: memory at 10x the stream", long_mb / short_mb, "x", detail, most=1.25)
        yield Check(f"{name}: peak memory", long_mb, " MB", most=64)


def threads(rig: Rig) -> Iterator[Check]:
    for name in FLAGS:
        visitors = rig.size(SHORT_VISITORS) * 10
        one_s, two_s = rig.seconds(*(race_job(rig, name, visitors, f"--threads {count}") for count in (1, 2)))
        yield Check(f"{name}: speed of two threads over one", one_s / two_s, "x", against(two_s, one_s), least=1.7)
