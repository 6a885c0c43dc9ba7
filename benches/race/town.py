"""A town's events, visitors and zones.

Both streams cover the same span of event time and are at most 2 s out of order.
About half of the event messages are re-broadcasts, within 25 m and 5 s of the first.
"""

import math
import random
import time
from collections.abc import Iterator
from typing import Any

Document = dict[str, Any]
Place = dict[str, float]

START_MS = 1_790_000_000_000
VISITORS_PER_SECOND = 200
EVENT_MESSAGES_PER_VISITOR = 0.4
VENUES = 2_000
ZONES = 500
ZONE_VERTICES = 200
WORKS = ["nurse", "teacher", "engineer", "student", "driver", "chef", "farmer", "artist"]
ACTIVITIES = ["walking", "queueing", "eating", "shopping", "resting"]
WORDS = [
    "open",
    "stage",
    "north",
    "hall",
    "tour",
    "free",
    "entry",
    "café",
    "talk",
    "demo",
    "late",
    "gate",
    "music",
    "robot",
    "garden",
    "전시",
    "workshop",
    '"live"',
    "R&D",
    "family",
    "market",
    "film",
]


def stamp(ms: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(ms // 1000)) + f".{ms % 1000:03d}Z"


def around(rng: random.Random, place: Place, degrees: float) -> Place:
    return {axis: round(value + rng.uniform(-degrees, degrees), 6) for axis, value in place.items()}


def phrase(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(WORDS, k=words))


def target(rng: random.Random) -> Document:
    """A pattern: a missing leaf matches anyone, a list is any-of, min/max is a range."""
    youngest = rng.randrange(15, 60)
    pattern: Document = {"Age": {"min": youngest, "max": youngest + rng.choice([5, 10, 20])}}
    if rng.random() < 0.9:
        pattern["Work"] = rng.choice(WORKS) if rng.random() < 0.7 else rng.sample(WORKS, 2)
    if rng.random() < 0.5:
        pattern["Sex"] = rng.choice("FM")
    return pattern


def place_venues(rng: random.Random) -> list[Place]:
    return [around(rng, {"lat": 36.63, "lon": 127.46}, 0.05) for _ in range(VENUES)]


def events(rng: random.Random, venues: list[Place], count: int, span_ms: int) -> Iterator[Document]:
    announced = first_ms = 0
    for n in range(count):
        now = START_MS + span_ms * n // count
        if n == 0 or now - first_ms > 2_000 or rng.random() < 0.5:
            venue = rng.randrange(VENUES)
            first_ms = now
            first: Document = {
                "Id": f"e{announced}",
                "Venue": f"v{venue}",
                "Title": {"Topic": phrase(rng, 3), "Location": venues[venue]},
                "Target": target(rng),
                "Body": {"Text": phrase(rng, 22), "Tags": rng.sample(WORDS, 3), "Seats": rng.randrange(500)},
            }
            announced += 1
        title = {
            "Topic": first["Title"]["Topic"],
            "Location": around(rng, first["Title"]["Location"], 0.00005),
            "Time": stamp(now - rng.randrange(2_000)),
        }
        yield {
            "Message": f"m{n}",
            **first,
            "Title": title,
            "Relay": {"Node": rng.randrange(64), "Rssi": -rng.randrange(40, 110)},
        }


def visitors(rng: random.Random, venues: list[Place], count: int, span_ms: int, messages: int) -> Iterator[Document]:
    for n in range(count):
        now = START_MS + span_ms * n // count
        venue = rng.randrange(VENUES)
        yield {
            "Id": f"u{n}",
            "Time": stamp(now - rng.randrange(2_000)),
            "Profile": {
                "Name": f"visitor {rng.randrange(10**6)}",
                "Age": rng.randrange(15, 80),
                "Sex": rng.choice("FM"),
                "Work": rng.choice(WORKS),
            },
            "Current": {
                "Activity": rng.choice(ACTIVITIES),
                "Venue": f"v{venue}",
                "Location": around(rng, venues[venue], 0.001),
            },
            "Future": {"Activity": rng.choice(ACTIVITIES), "Time": stamp(now + rng.randrange(3_600_000))},
            "Device": {
                "Battery": round(rng.random(), 2),
                "Beacons": [rng.randrange(10**5) for _ in range(4)],
                "Note": phrase(rng, 8),
            },
            "Heard": f"m{rng.randrange(messages * 2)}",
        }


def zones(rng: random.Random, venues: list[Place]) -> Iterator[Document]:
    """A jagged polygon, about 500 m across, around each of the first venues. Neighbours overlap."""
    for n, venue in enumerate(venues[:ZONES]):
        outline = []
        for vertex in range(ZONE_VERTICES):
            bearing, reach_degrees = math.tau * vertex / ZONE_VERTICES, rng.uniform(0.002, 0.003)
            east, north = reach_degrees * math.cos(bearing), reach_degrees * math.sin(bearing)
            outline.append([venue["lon"] + east, venue["lat"] + north])
        yield {"name": f"z{n}", "geometry": {"type": "Polygon", "coordinates": [outline + outline[:1]]}}
