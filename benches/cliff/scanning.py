"""Documents whose shapes, layout, size or way in differ from the race's."""

import json
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from .rig import Check, Job, Rig, against
from .scaling import race_job

SELECT = "--select 'Id, Profile.Name, Current.Venue, Heard'"
DOCUMENTS = 200_000
# Far more shapes than any scanner would remember, yet quick to make in Python.
DISTINCT_DOCUMENTS = 20_000
OPTIONAL_FIELDS = 100
LEAST_SHARE_OF_PLAIN_SPEED = 50

Respell = Callable[[random.Random, dict[str, Any]], str]


def compact(document: object) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def shuffled(rng: random.Random, value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: shuffled(rng, value[name]) for name in rng.sample(list(value), len(value))}


def with_options(rng: random.Random, document: dict[str, Any]) -> dict[str, Any]:
    return {f"option{n}": rng.randrange(1000) for n in range(OPTIONAL_FIELDS) if rng.random() < 0.3} | document


def respelt(rig: Rig, name: str, respell: Respell) -> Path:
    def lines() -> Iterator[str]:
        rng = random.Random(1)
        with rig.generated("visitors", rig.size(DISTINCT_DOCUMENTS)).open(encoding="utf-8") as plain:
            return islice(cycle([respell(rng, json.loads(line)) for line in plain]), rig.size(DOCUMENTS))

    return rig.written(f"{name}-{rig.size(DOCUMENTS)}.json", lines)


def shapes(rig: Rig) -> Iterator[Check]:
    variants: dict[str, Respell] = {
        "shuffled": lambda rng, document: compact(shuffled(rng, document)),
        "optional": lambda rng, document: compact(with_options(rng, document)),
    }
    for name, respell in variants.items():
        job = Job("filter", [respelt(rig, name, respell)], SELECT, rows=rig.size(DOCUMENTS))
        shapes_s, library_s = rig.seconds(job, replace(job, flags=f"{SELECT} --no-shapes"))
        detail = against(shapes_s, library_s)
        yield Check(f"{name} fields: time over --no-shapes", shapes_s / library_s, "x", detail, most=1.1)


def beside_plain(rig: Rig, name: str, path: Path, rows: int) -> Check:
    paths = [path, rig.generated("visitors", rig.size(DOCUMENTS))]
    times_s = rig.seconds(Job("filter", [path], SELECT, rows=rows), Job("filter", [paths[1]], SELECT))
    odd, plain = (each.stat().st_size / 1e6 / time_s for each, time_s in zip(paths, times_s, strict=True))
    detail = f"{odd:.0f} MB/s against {plain:.0f} MB/s"
    return Check(f"{name}: bytes/s of plain NDJSON's", 100 * odd / plain, "%", detail, least=LEAST_SHARE_OF_PLAIN_SPEED)


def pretty(rig: Rig) -> Iterator[Check]:
    path = respelt(rig, "pretty", lambda _, document: json.dumps(document, ensure_ascii=False, indent=2))
    yield beside_plain(rig, "pretty-printed", path, rig.size(DOCUMENTS))


def large(rig: Rig) -> Iterator[Check]:
    count = rig.size(10_000)
    yield beside_plain(rig, "10 KB of text", rig.generated("visitors", count, "--padding 10KB"), count)

    def with_history() -> Iterator[str]:
        rng = random.Random(1)
        with rig.generated("visitors", count).open(encoding="utf-8") as file:
            lines = file.read().splitlines()
        for line in lines:
            yield f'{line[:-1]},"History":[{",".join(rng.choices(lines, k=rng.randrange(20, 28)))}]}}'

    yield beside_plain(rig, "10 KB of fields", rig.written(f"history-{count}.ndjson", with_history), count)


def pipe(rig: Rig) -> Iterator[Check]:
    count = rig.size(100_000) * 10
    visitors = rig.generated("visitors", count)
    for job in (Job("filter", [visitors], SELECT), race_job(rig, "window", count)):
        piped = replace(job, inputs=[*job.inputs[:-1], "-"], stdin=visitors, through_pipe=True)
        pipe_s, file_s = rig.seconds(piped, job)
        name = f"{job.command}: a pipe's speed of a file's"
        yield Check(name, 100 * file_s / pipe_s, "%", against(pipe_s, file_s), least=70)
