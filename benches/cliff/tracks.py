"""A fleet among fences: what --track costs beside the plain join."""

import json
import math
import random
from collections.abc import Iterator
from functools import partial

from .crowds import START_MS
from .rig import Check, Job, Rig, against

KEYS = 100_000
GRID = 100
CELL_DEGREES = 0.01
VERTICES = 24
MOST_SLOWDOWN = 1.3


def fences() -> Iterator[str]:
    """One in each cell of a grid. They cover half of it."""
    for n in range(GRID * GRID):
        angles = (math.tau * (vertex % VERTICES) / VERTICES for vertex in range(VERTICES + 1))
        corners = ((n % GRID + 0.5 + 0.4 * math.cos(a), n // GRID + 0.5 + 0.4 * math.sin(a)) for a in angles)
        ring = [[round(8 + x * CELL_DEGREES, 6), round(50 + y * CELL_DEGREES, 6)] for x, y in corners]
        yield json.dumps({"zone": n, "geometry": {"type": "Polygon", "coordinates": [ring]}})


def positions(count: int) -> Iterator[str]:
    """Each van reports every 10 s, from up to 100 m further on."""
    rng = random.Random(1)
    vans = [(n, rng.uniform(50, 51), rng.uniform(8, 9)) for n in rng.sample(range(KEYS), KEYS)]
    for n in range(count):
        van, lat, lon = vans[n % KEYS]
        van, lat, lon = vans[n % KEYS] = van, lat + rng.uniform(-9e-4, 9e-4), lon + rng.uniform(-9e-4, 9e-4)
        place = f'"lat":{lat:.6f},"lon":{lon:.6f},"speed":{rng.randrange(90)},"heading":{rng.randrange(360)}'
        yield f'{{"van":"van-{van:06}","time":{START_MS + n * 10_000 // KEYS},{place}}}'


def tracks(rig: Rig) -> Iterator[Check]:
    count = rig.size(4_000_000)
    inputs = [rig.written(f"fleet-{count}.ndjson", partial(positions, count)), rig.written("fences.ndjson", fences)]
    plain = "--left-time time --left-lateness 1s --left-place lat,lon --right-place geometry --inside --type inner"
    select = "--select left.van,left.time,right.zone"
    cases = {
        "--track": (select, "--track van"),
        "--track, whole rows": ("", "--track van"),
        "--track --dwell --lost": (select, "--track van --dwell 1min --lost 5min"),
    }
    for name, (shown, flags) in cases.items():
        track_s, plain_s = rig.seconds(*(Job("enrich", [*inputs], f"{plain} {shown} {more}") for more in (flags, "")))
        yield Check(f"{name}, over the join", track_s / plain_s, "x", against(track_s, plain_s), most=MOST_SLOWDOWN)
