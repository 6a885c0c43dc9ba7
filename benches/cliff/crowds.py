"""Inputs that defeat an index. Each job writes a row a document, so its time should grow as the input does."""

import random
from collections.abc import Callable, Iterator
from functools import partial

from .rig import Check, Job, Rig, against

GROWTH = 4
# Linear is 4, and the product of the inputs is 16; the margin is for caches and logarithms.
MOST_SLOWDOWN = 7
START_MS = 1_790_000_000_000


def growth(rig: Rig, name: str, count: int, job: Callable[[int], Job]) -> Check:
    small_s, large_s = rig.seconds(job(count), job(count * GROWTH))
    return Check(f"{name}: time at {GROWTH}n", large_s / small_s, "x", against(large_s, small_s), most=MOST_SLOWDOWN)


def crowd(count: int) -> Iterator[str]:
    """Each document has a key, a time and a place of its own, and one of each that all share."""
    for n in range(count):
        place = f"[{127 + n % 1000 / 1000:.3f},{36 + n // 1000 / 1000:.3f}]"
        own = f'"id":{n},"time":{START_MS + n * 10},"place":{place}'
        yield f'{{{own},"hot":"key","instant":{START_MS},"spot":[127.46,36.63]}}'


def crowded(rig: Rig, cases: dict[str, str]) -> Iterator[Check]:
    def job(flags: str, count: int) -> Job:
        path = rig.written(f"crowd-{count}.ndjson", partial(crowd, count))
        if "--dedup" in flags:
            return Job("filter", [path], f"{flags} --select id", rows=count)
        return Job("join", [path, path], f"{flags} --select left.id", rows=count)

    for name, flags in cases.items():
        yield growth(rig, name, rig.size(50_000), partial(job, flags))


def hot_key(rig: Rig) -> Iterator[Check]:
    cases = {
        "narrow window": "--on hot --time time --within 1ms --lateness 1min",
        "narrow window, nothing forgotten": "--on hot --time time --within 1ms",
        "semi join": "--on hot --type semi",
        "as-of join": "--on hot --time time --asof",
        "dedup": "--dedup-key hot --time time --dedup-window 1ms",
    }
    return crowded(rig, cases)


def one_spot(rig: Rig) -> Iterator[Check]:
    cases = {
        "narrow window": "--place spot --near 100m --time time --within 1ms --lateness 1min",
        "narrow window, nothing forgotten": "--place spot --near 100m --time time --within 1ms",
        "by key": "--place spot --near 100m --on id",
        "semi join": "--place spot --near 100m --type semi",
        "dedup": "--place spot --dedup-radius 25m --time time --dedup-window 1ms",
    }
    return crowded(rig, cases)


def one_time(rig: Rig) -> Iterator[Check]:
    cases = {
        "by key": "--time instant --within 10s --lateness 2s --on id",
        "by place": "--time instant --within 10s --lateness 2s --place place --near 10m",
        "semi join": "--time instant --within 10s --lateness 2s --type semi",
        "dedup": "--time instant --dedup-window 5s --lateness 2s --place place --dedup-radius 10m",
    }
    return crowded(rig, cases)


def standing(kind: str, sides: tuple[str, str], count: int) -> Iterator[str]:
    """All of one side, then all of the other. A pattern's first leaf accepts many, and its second one subject."""
    rng = random.Random(1)
    for side in sides:
        for n in rng.sample(range(count), count):
            age, score = 20 + n % 50, 10 * n
            if kind == "equalities":
                body = f'{{"Age":{age},"Work":"w{n}"}}'
            elif side == "Target":
                body = f'{{"Age":{{"min":{age - 9},"max":{age + 9}}},"Score":{{"min":{score - 4},"max":{score + 4}}}}}'
            else:
                body = f'{{"Age":{age},"Score":{score}}}'
            yield f'{{"side":"{side}","id":{n},"{side}":{body}}}'


def patterns(rig: Rig) -> Iterator[Check]:
    # One mixed stream fixes the order of arrival without a time condition.
    flags = """--left-keep "side = 'Target'" --right-keep "side = 'Profile'" --match Target=Profile --select left.id"""

    def job(kind: str, sides: tuple[str, str], count: int) -> Job:
        path = rig.written(f"{kind}-{sides[0]}-{count}.ndjson", partial(standing, kind, sides, count))
        return Job("join", ["-", "-"], flags, stdin=path, rows=count)

    for kind in ("equalities", "ranges"):
        for first, sides in (("patterns", ("Target", "Profile")), ("subjects", ("Profile", "Target"))):
            yield growth(rig, f"{kind}, {first} first", rig.size(25_000), partial(job, kind, sides))
