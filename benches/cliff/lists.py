"""Expressions with many constants, which should cost a row no more than a few do."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial

from .rig import Check, Job, Rig, against

ROUNDS = 500
CODES = 1_000
# Every list has these, and then only odd numbers, which no row has. So long and short lists write the same rows.
PRESENT = [0, 666, 1332, 1998]
LONG = 1_000
# An expression may chain at most 200 operators.
LONG_CHAIN = 190
MOST_SLOWDOWN = 1.5

Spell = Callable[[list[int]], str]


def coded(count: int) -> Iterator[str]:
    for n in range(count):
        code = 2 * (n * 7 % CODES)
        yield f'{{"id":{n},"code":{code},"name":"code {code}"}}'


def constants(length: int) -> list[int]:
    absent = length - len(PRESENT)
    return sorted([*PRESENT, *(2 * (n * CODES // absent) + 1 for n in range(absent))])


def each(form: str, separator: str, codes: list[int]) -> str:
    return separator.join(form.format(code) for code in codes)


def lists(rig: Rig) -> Iterator[Check]:
    rounds = rig.size(ROUNDS)
    count, hits = rounds * CODES, rounds * len(PRESENT)
    path = rig.written(f"coded-{count}.ndjson", partial(coded, count))

    def check(name: str, length: int, job: Callable[[list[int]], Job]) -> Check:
        short_s, long_s = rig.cpu_seconds(job(PRESENT), job(constants(length)))
        name = f"{name}: CPU of {length:,} over {len(PRESENT)}"
        return Check(name, long_s / short_s, "x", against(long_s, short_s), most=MOST_SLOWDOWN)

    def keep(spell: Spell, rows: int, codes: list[int]) -> Job:
        return Job("filter", [path], f"--keep {shlex.quote(spell(codes))} --select id", rows=rows)

    def where(codes: list[int]) -> Job:
        condition = f"greatest(left.code, right.code) IN ({numbers(codes)})"
        return Job("join", [path, path], f"--on id --where '{condition}' --select left.id", rows=hits)

    numbers, texts = partial(each, "{}", ", "), partial(each, "'code {}'", ", ")
    cases: list[tuple[str, int, int, Spell]] = [
        ("IN, numbers", LONG, hits, lambda codes: f"code IN ({numbers(codes)})"),
        ("IN, text", LONG, hits, lambda codes: f"name IN ({texts(codes)})"),
        ("NOT IN, numbers", LONG, count - hits, lambda codes: f"code NOT IN ({numbers(codes)})"),
        ("NOT IN, text", LONG, count - hits, lambda codes: f"name NOT IN ({texts(codes)})"),
        ("OR of equalities", LONG_CHAIN, hits, partial(each, "code = {}", " OR ")),
        ("AND of inequalities", LONG_CHAIN, count - hits, partial(each, "code <> {}", " AND ")),
        ("simple CASE", LONG, hits, lambda codes: f"CASE code {each('WHEN {0} THEN {0}', ' ', codes)} END >= 0"),
        ("searched CASE", LONG, hits, lambda codes: f"CASE {each('WHEN code = {0} THEN {0}', ' ', codes)} END >= 0"),
    ]
    for name, length, rows, spell in cases:
        yield check(name, length, partial(keep, spell, rows))
    yield check("IN, over a pair", LONG, where)
