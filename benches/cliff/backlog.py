"""Jobs that hold all their input until its end, under a small budget of memory."""

import random
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from .rig import Check, Job, Rig, against

ROWS = 600_000
BUDGET = "16MiB"
MOST_MB = 96
START_MS = 1_790_000_000_000

QUERIES = {
    "LAG, by 1,000 keys": "SELECT id, LAG(v) OVER (PARTITION BY few) AS p FROM s",
    "LAG, a key to a row": "SELECT id, LAG(v) OVER (PARTITION BY name) AS p FROM s",
    "tumbling count": "SELECT few, COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY few",
    "sessions": "SELECT name, COUNT(*) AS n FROM s WINDOW SESSION (1 SECOND) GROUP BY name",
    "ORDER BY": "SELECT id, name FROM s ORDER BY v",
    "RANK": "SELECT id, RANK() OVER (PARTITION BY few ORDER BY v) AS r FROM s",
    "COUNT DISTINCT": "SELECT COUNT(DISTINCT name) AS n FROM s",
    "COUNT DISTINCT, one session": "SELECT COUNT(DISTINCT name) AS n FROM s WINDOW SESSION (1 SECOND)",
    "sessions that end together": "SELECT name, COUNT(*) AS n FROM still WINDOW SESSION (1 SECOND) GROUP BY name",
    "one long frame": "SELECT id, MIN(name) OVER (ROWS 500000 PRECEDING) AS least FROM s",
    "long frames, by 1,000 keys": "SELECT id, SUM(v) OVER (PARTITION BY few ROWS 500 PRECEDING) AS total FROM s",
}
JOINS = {
    "spans": "--right-from t --right-until until --time t --within 0s",
    "nearest place": "--place lat,lon --nearest place --near 1km",
    "patterns": "--match wanted=has",
    "versions": "--on few --time t --right-latest-by few --within 0s",
}


def rows(count: int) -> Iterator[str]:
    rng = random.Random(1)
    for n in range(count):
        time_ms = START_MS + 100 * n
        own = f'"id":{n},"name":"name {n}","few":{rng.randrange(1000)},"v":{rng.randrange(10**9)}'
        where = f'"t":{time_ms},"until":{time_ms + 50},"lat":{rng.uniform(40, 50):.5f},"lon":{rng.uniform(0, 10):.5f}'
        yield f'{{{own},{where},"wanted":{{"code":{n}}},"has":{{"code":{n}}},"start":{START_MS}}}'


def backlog(rig: Rig) -> Iterator[Check]:
    count = rig.size(ROWS)
    path = rig.written(f"backlog-rows-{count}.ndjson", partial(rows, count))
    source = f"CREATE STREAM s WITH (source = '{path}', time = 't');"
    source += f"CREATE STREAM still WITH (source = '{path}', time = 'start');"
    jobs = {name: Job("run", [], f'-e "{source} {query}"') for name, query in QUERIES.items()}
    for name, flags in JOINS.items():
        jobs[name] = Job("join", [path, path], f"{flags} --select left.id,right.name", rows=count)
    for name, free in jobs.items():
        held = replace(free, flags=f"{free.flags} --memory {BUDGET}")
        held_s, free_s = rig.seconds(held, free)
        detail = f"{rig.peak_mb(free):.0f} MB without; {against(held_s, free_s)}"
        yield Check(f"{name}: memory in {BUDGET}", rig.peak_mb(held), " MB", detail, most=MOST_MB)

    state = rig.folder / "state"
    for name in ("COUNT DISTINCT", "one long frame"):
        shutil.rmtree(state, ignore_errors=True)
        flags = f"{jobs[name].flags} --memory {BUDGET} --state '{state}' --checkpoint-every 0.2s"
        yield Check(f"{name}: with checkpoints", rig.peak_mb(replace(jobs[name], flags=flags)), " MB", most=MOST_MB)
    shutil.rmtree(state, ignore_errors=True)
