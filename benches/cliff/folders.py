"""An input that is a great many small files."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .growth import GROWTH, growth
from .rig import Check, Job, Rig, against

FILES = 12_500
MOST_SLOWDOWN = 1.5


def fill(count: int, folder: Path) -> None:
    folder.mkdir()
    for n in range(count):
        (folder / f"{n:07}.json").write_text(f'{{"id":{n},"name":"file {n}"}}\n')


def many_files(rig: Rig) -> Iterator[Check]:
    state, rows = rig.folder / "state", rig.folder / "rows.ndjson"

    def clear() -> None:
        shutil.rmtree(state, ignore_errors=True)
        rows.unlink(missing_ok=True)

    def job(flags: str, count: int) -> Job:
        folder = rig.made(f"files-{count}", partial(fill, count))
        return Job("filter", [folder], f"--select id -o '{rows}' {flags}", rows=count, prepare=clear)

    plain, saved, count = partial(job, ""), partial(job, f"--state '{state}'"), rig.size(FILES)
    yield growth(rig, "small files", count, plain)
    yield growth(rig, "small files, --state", count, saved)
    plain_s, saved_s = rig.seconds(plain(count * GROWTH), saved(count * GROWTH))
    name = f"{count * GROWTH:,} files: time with --state"
    yield Check(name, saved_s / plain_s, "x", against(saved_s, plain_s), most=MOST_SLOWDOWN)
    clear()
