"""Inputs that defeat an index. Each job writes a row a document, so its CPU time should grow as the input does."""

import random
from collections.abc import Iterator
from functools import partial

from .growth import growth
from .rig import Check, Job, Rig

START_MS = 1_790_000_000_000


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
        if "--memory" in flags:
            return Job("enrich", [path, path], f"{flags} --index-dir {path}.index --select left.id", rows=count)
        return Job("join", [path, path], f"{flags} --select left.id", rows=count)

    for name, flags in cases.items():
        yield growth(rig, name, rig.size(50_000), partial(job, flags))


def hot_key(rig: Rig) -> Iterator[Check]:
    cases = {
        "narrow window": "--on hot --time time --within 1ms --lateness 1min",
        "narrow window, nothing forgotten": "--on hot --time time --within 1ms",
        "semi join": "--on hot --type semi",
        "semi join, a table on disk": "--on hot --type semi --memory 1MiB",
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


def once(rig: Rig) -> Iterator[Check]:
    cases = {
        "hot key, left": "--on hot --once left.id",
        "hot key, right": "--on hot --once right.id",
        "hot key, and a field of both": "--on hot --once 'left.id, right.hot'",
        "hot key, for a while": "--on hot --time instant --within 1s --lateness 1s --once left.id --once-for 1h",
        "one spot": "--place spot --near 100m --once left.id",
        "one time": "--time instant --within 10s --lateness 2s --once left.id",
        "a wide window, for a while": "--on hot --time time --within 1h --once left.id --once-for 1h",
        "no window, for a while, left": "--on hot --time time --once left.id --once-for 1h",
        "no window, for a while, right": "--on hot --time time --once right.id --once-for 1h",
        "a wide window, full join": "--on hot --time time --within 1h --type full --once left.id",
        "a wide window, a field of both": "--on hot --time time --within 1h --once 'left.id, right.hot'",
        "a wide radius, full join": "--place place --near 500km --type full --once left.id",
        "a table on disk, left": "--on hot --once left.id --memory 1MiB",
        "a table on disk, right": "--on hot --once right.id --memory 1MiB",
        "computed from both": "--on hot --once 'left.id + length(right.hot)'",
    }
    return crowded(rig, cases)


def ties(rig: Rig) -> Iterator[Check]:
    """Every candidate is as good as any other, and a condition may rule out most of them."""
    choices = {
        "nearest place": "--place spot --nearest place --near 1km",
        "nearest time": "--time instant --nearest time",
        "as-of": "--time instant --asof",
    }
    conditions = {
        "": "",
        ", hot key": "--on hot",
        ", the first alone passes": "--where 'right.id = 0'",
        ", a pair in ten passes": "--where '(left.id + right.id) % 10 = 0'",
    }
    cases = {name + more: f"{flags} {extra}" for name, flags in choices.items() for more, extra in conditions.items()}
    return crowded(rig, cases | {"nearest place, no radius": "--place spot --nearest place"})


def versions(rig: Rig) -> Iterator[Check]:
    """Every document is a version of one thing."""
    latest = "--right-latest-by hot --within 0s"
    between = "--left-time '(time + 5)' --right-time time"
    cases = {
        "by key": f"{latest} {between} --on hot",
        "by key, forgetting": f"{latest} {between} --on hot --lateness 1s",
        "by place": f"{latest} {between} --place spot --near 100m",
        "newest first": f"{latest} --left-time '(time + 5)' --right-time '(2 * instant - time)' --on hot",
        "all at one time": f"{latest} --left-time '(instant + 5)' --right-time instant --on hot",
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
