"""A few documents with very many fields or items, whose cost should grow as their width does."""

import json
import random
from collections.abc import Callable, Iterator
from functools import partial

from .growth import growth
from .rig import Check, Job, Rig

WIDTH = 5_000
DOCUMENTS = 8


def objects(width: int) -> Iterator[str]:
    """A document's a and b have the same fields in different orders. Documents differ in one field."""
    rng = random.Random(1)
    for n in range(DOCUMENTS):
        fields = [*((f"field{k}", k) for k in range(width - 1)), ("own", n)]
        yield json.dumps({"id": n, "a": dict(fields), "b": dict(rng.sample(fields, width))})


def arrays(width: int) -> Iterator[str]:
    """The arrays in a document's a and b share their last item, and no other document has any of their items."""
    for n in range(DOCUMENTS):
        a, b = ([*(f"{side}{n}-{k}" for k in range(width - 1)), f"own{n}"] for side in "ab")
        yield json.dumps({"id": n, "a": {"tags": a}, "b": {"tags": b}})


def choices(rig: Rig, flags: str, count: int) -> Job:
    """One pattern, and a subject for each of its choices."""
    works = [f"w{n}" for n in range(count)]
    pattern = rig.written(f"choices-{count}.ndjson", lambda: [json.dumps({"hot": 1, "a": {"Work": works}})])
    subjects = rig.written(f"chosen-{count}.ndjson", lambda: (json.dumps({"hot": 1, "b": {"Work": w}}) for w in works))
    return Job("join", [pattern, subjects], f"{flags} --select right.b", rows=count)


def wide(rig: Rig) -> Iterator[Check]:
    def job(documents: Callable[[int], Iterator[str]], command: str, flags: str, width: int) -> Job:
        path = rig.written(f"wide-{documents.__name__}-{width}.ndjson", partial(documents, width))
        if command == "filter":
            return Job(command, [path], f"{flags} --select id", rows=DOCUMENTS)
        return Job(command, [path, path], f"{flags} --select left.id", rows=DOCUMENTS)

    cases = {
        "objects, --match": (objects, "join", "--match a=b"),
        "objects, --match by key": (objects, "join", "--on id --match a=b"),
        "objects, matches()": (objects, "filter", "--keep 'matches(a, b)'"),
        "objects, --on": (objects, "join", "--on a=b"),
        "objects, =": (objects, "filter", "--keep 'a = b'"),
        "objects, --dedup-key": (objects, "filter", "--dedup-key b"),
        "arrays, --match": (arrays, "join", "--match a=b"),
        "arrays, --match by key": (arrays, "join", "--on id --match a=b"),
        "arrays, --on": (arrays, "join", "--on a.tags=b.tags"),
        "arrays, =": (arrays, "filter", "--keep 'a.tags = b.tags'"),
    }
    for name, case in cases.items():
        yield growth(rig, name, rig.size(WIDTH), partial(job, *case))
    for name, flags in {"choices": "--match a=b", "choices, by key": "--on hot --match a=b"}.items():
        yield growth(rig, name, rig.size(WIDTH), partial(choices, rig, flags))
