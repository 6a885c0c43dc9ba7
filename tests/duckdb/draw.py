"""Draws queries that DuckDB and docjoin both take, over the files that compare.py writes."""

SIGNS = ["<", "<=", ">", ">="]


def interval(rng):
    return f"INTERVAL '{rng.choice([0, 10, 60, 120, 700])}' SECOND"


def band(rng):
    """A condition between `a`, an event, and `b`, an alert."""
    below, above, seconds = rng.choice(SIGNS[:2]), rng.choice(SIGNS[2:]), rng.choice([10, 60, 600])
    unit = rng.choice(["second", "minute", "hour"])
    return rng.choice(
        [
            f"b.t BETWEEN a.t {rng.choice('+-')} {interval(rng)} AND a.t + {interval(rng)}",
            f"a.t {above} b.t - {interval(rng)} AND a.t - {interval(rng)} {below} b.t",
            "a.t BETWEEN b.t AND b.e",
            f"a.t {above} b.t AND (b.e IS NULL OR a.t {below} b.e)",
            f"a.t {above} b.e - {interval(rng)} AND b.e {above} a.t",
            "a.v BETWEEN b.lo AND b.hi",
            f"abs(a.v - b.w) {below} 2",
            f"b.ms BETWEEN a.ms - {seconds}000 AND a.ms + {seconds}000",
            f"abs(epoch(a.t) - epoch(b.t)) {below} {seconds}",
            f"a.t - b.t BETWEEN -{interval(rng)} AND {interval(rng)}",
            f"date_diff('{unit}', a.t, b.t) BETWEEN {rng.choice([-2, 0, 1])} AND 2",
            f"date_trunc('{unit}', a.t) = date_trunc('{unit}', b.t)",
            "a.k IS NOT DISTINCT FROM b.k AND a.v = b.lo",
        ]
    ) + rng.choice(["", " AND a.k = b.k"])


def test(rng):
    """A condition on an event that asks a subquery."""
    tie = rng.choice(["b.w > 8", "b.w > 99", "b.k = a.k", "b.k = a.k AND b.w < 9", "b.w < a.v", band(rng), band(rng)])
    rows, no = f"FROM al b WHERE {tie}", rng.choice(["", "NOT "])
    return rng.choice(
        [
            f"{no}EXISTS (SELECT 1 {rows})",
            f"{no}EXISTS (SELECT b.k {rows} GROUP BY b.k HAVING count(*) > 1)",
            f"a.v {no}IN (SELECT {rng.choice(['b.w', 'b.lo'])} {rows})",
            f"a.v {rng.choice(SIGNS)} {rng.choice(['ANY', 'ALL'])} (SELECT {rng.choice(['b.w', 'b.lo'])} {rows})",
            f"a.v {rng.choice(SIGNS)} (SELECT {rng.choice(['avg', 'max', 'count'])}(b.w) {rows})",
            f"a.v > (SELECT b.lo {rows} ORDER BY b.t DESC LIMIT 1)",
        ]
    )


def rows(rng):
    """A query of the columns id, k, v and t."""
    kind = rng.choice(["", "LEFT", "RIGHT", "FULL"])
    both = f"SELECT a.id, b.k, b.w AS v, {rng.choice('ab')}.t FROM ev a"
    return rng.choice(
        [
            "SELECT id, k, v, t FROM ev",
            f"SELECT id, k, v, t FROM ev a WHERE {test(rng)}",
            f"SELECT id, k, v, t FROM ev a WHERE {test(rng)} {rng.choice(['AND', 'OR'])} {test(rng)}",
            f"SELECT id, k, CASE ({test(rng)}) WHEN true THEN 1 WHEN false THEN 0 END AS v, t FROM ev a",
            f"{both} {kind} JOIN al b ON {band(rng)}",
            f"{both}, al b WHERE {band(rng)}",
            f"SELECT a.id, u.k, score AS v, b.t FROM ev a, us u, al b WHERE u.k = b.k AND {band(rng)}",
            f"SELECT id, k, score AS v, t FROM ev {kind} JOIN us USING (k)",
        ]
    )


def query(rng):
    bucket = rng.choice(
        [
            f"date_trunc('{rng.choice(['minute', 'hour', 'day', 'week', 'month'])}', t)",
            f"time_bucket(INTERVAL '{rng.choice([5, 7, 90])}' MINUTE, t)",
            "t::DATE",
        ]
    )
    operation = rng.choice(["UNION", "EXCEPT", "INTERSECT"]) + rng.choice(["", " ALL"])
    return f"WITH r AS ({rows(rng)}) " + rng.choice(
        [
            "SELECT * FROM r",
            "SELECT * FROM r",
            f"SELECT DISTINCT {rng.choice(['k, v', f'k, {bucket} AS b'])} FROM r",
            f"SELECT {bucket} AS b, k, count(*) AS n, sum(v) AS s FROM r GROUP BY ALL",
            f"SELECT k, v FROM r {operation} SELECT k, v FROM ({rows(rng)})",
            f"SELECT k, v, count(*) AS n FROM r GROUP BY {rng.choice(['ROLLUP', 'CUBE'])} (k, v)",
            f"SELECT id, v FROM r QUALIFY rank() OVER (PARTITION BY {bucket} ORDER BY v DESC) <= 2",
            f"SELECT id, k, v FROM r ORDER BY ALL LIMIT 9 OFFSET {rng.randrange(20)}",
        ]
    )
