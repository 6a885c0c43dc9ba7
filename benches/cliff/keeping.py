"""What checkpoints and spill cost on the race's jobs."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from race.jobs import FLAGS

from .rig import Check, Job, Rig, against
from .scaling import race_job

VISITORS = 1_000_000


def checkpoints(rig: Rig) -> Iterator[Check]:
    state, rows = rig.folder / "state", rig.folder / "rows.ndjson"

    def clear() -> None:
        shutil.rmtree(state, ignore_errors=True)
        rows.unlink(missing_ok=True)

    for name in FLAGS:
        plain = replace(race_job(rig, name, rig.size(VISITORS), f"-o '{rows}'"), prepare=clear)
        usual, often = (
            replace(plain, flags=f"{plain.flags} --state '{state}' {every}")
            for every in ("", "--checkpoint-every 0.1s")
        )
        usual_s, often_s, plain_s = rig.seconds(usual, often, plain)
        yield Check(f"{name}: time with --state", usual_s / plain_s, "x", against(usual_s, plain_s), most=1.1)
        yield Check(f"{name}: with a checkpoint every 0.1 s", often_s / plain_s, "x", against(often_s, plain_s))
    clear()


def spill(rig: Rig) -> Iterator[Check]:
    free = Job("join", race_job(rig, "key", rig.size(VISITORS)).inputs, FLAGS["key"])
    for size, most_mb, most in (("32MiB", 96, 8), ("4MiB", None, None)):
        held = replace(free, flags=f"{free.flags} --memory {size}")
        held_s, free_s = rig.seconds(held, free)
        name = f"key, whole documents, {size}"
        yield Check(f"{name}: time", held_s / free_s, "x", against(held_s, free_s), most=most)
        yield Check(f"{name}: memory", rig.peak_mb(held), " MB", f"{rig.peak_mb(free):.0f} MB without", most=most_mb)
