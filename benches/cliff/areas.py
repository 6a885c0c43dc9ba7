"""Points against polygons, beside the cost of only reading those points."""

import json
import math
import random
from collections.abc import Iterator
from functools import partial

from .rig import Check, Job, Rig, against

CELL_DEGREES = 15
VERTICES = 500
MOST_SLOWDOWN = 3


def points(count: int) -> Iterator[str]:
    rng = random.Random(1)
    for n in range(count):
        yield f'{{"id":{n},"lat":{rng.uniform(-75, 75):.5f},"lon":{rng.uniform(-180, 180):.5f}}}'


def islands() -> Iterator[str]:
    """A ragged polygon in each cell of a grid: about as many, and as detailed, as a map's countries."""
    rng = random.Random(1)
    for west in range(-180, 180, CELL_DEGREES):
        for south in range(-75, 75, CELL_DEGREES):
            ring, phase = [], rng.uniform(0, math.tau)
            for vertex in range(VERTICES):
                angle = math.tau * vertex / VERTICES
                reach = 0.38 + 0.08 * math.sin(5 * angle + phase) + rng.uniform(-0.02, 0.02)
                lon = west + CELL_DEGREES * (0.5 + reach * math.cos(angle))
                lat = south + CELL_DEGREES * (0.5 + reach * math.sin(angle))
                ring.append([round(lon, 5), round(lat, 5)])
            geometry = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
            yield json.dumps({"type": "Feature", "properties": {"name": f"{west},{south}"}, "geometry": geometry})


def areas(rig: Rig) -> Iterator[Check]:
    count = rig.size(1_000_000)
    path = rig.written(f"points-{count}.ndjson", partial(points, count))
    polygons = rig.areas or rig.written("islands.ndjson", islands)
    join = Job("join", [path, polygons], "--left-place lat,lon --right-place geometry --inside --select left.id")
    join_s, filter_s = rig.seconds(join, Job("filter", [path], "--place lat,lon --select id", rows=count))
    name = f"{count:,} points: --inside over filter"
    yield Check(name, join_s / filter_s, "x", against(join_s, filter_s), most=MOST_SLOWDOWN)
