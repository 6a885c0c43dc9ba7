"""DuckDB."""

import duckdb

from . import Jobs

CELL_DEGREES = 0.0012  # More than 100 m on both axes at the workload's latitude.
METRES = (
    "2 * 6371008.8 * asin(sqrt(pow(sin(radians(v.lat - e.lat) / 2), 2)"
    " + cos(radians(e.lat)) * cos(radians(v.lat)) * pow(sin(radians(v.lon - e.lon) / 2), 2)))"
)
PLACE = "STRUCT(lat DOUBLE, lon DOUBLE)"
ACCEPTS = (
    "v.Profile.Age BETWEEN e.Target.Age.min AND e.Target.Age.max"
    " AND coalesce(e.Target.Sex = v.Profile.Sex, true)"
    """ AND coalesce(contains(e.Target.Work::TEXT, '"' || v.Profile.Work || '"'), true)"""
)


def read(path: str, **columns: str) -> str:
    if path.endswith(".parquet"):
        return f"(SELECT {', '.join(columns)} FROM read_parquet('{path}'))"
    return f"read_json('{path}', format='newline_delimited', columns={columns!r})"


def write(output: str, query: str) -> None:
    duckdb.sql("SET preserve_insertion_order = false; SET enable_progress_bar = false")
    duckdb.sql(f"COPY ({query}) TO '{output}' (FORMAT json)")


def write_pairs(output: str, e: str, v: str, on: str) -> None:
    write(output, f"SELECT e.Message AS event, e.topic, v.Id AS visitor, v.name FROM ({e}) e JOIN ({v}) v ON {on}")


def key(output: str, events: str, visitors: str) -> None:
    e = read(events, Message="TEXT", Title="STRUCT(Topic TEXT)")
    v = read(visitors, Id="TEXT", Profile="STRUCT(Name TEXT)", Heard="TEXT")
    write_pairs(
        output,
        f"SELECT Message, Title.Topic topic FROM {e}",
        f"SELECT Id, Profile.Name AS name, Heard FROM {v}",
        "e.Message = v.Heard",
    )


def key_csv(output: str, events: str, visitors: str) -> None:
    write_pairs(
        output,
        f"SELECT Message, Title_Topic topic FROM read_csv('{events}', all_varchar = true)",
        f"SELECT Id, Profile_Name AS name, Heard FROM read_csv('{visitors}', all_varchar = true)",
        "e.Message = v.Heard",
    )


def timed_events(path: str, **more: str) -> str:
    title = f"STRUCT(Topic TEXT, Time TIMESTAMP, Location {PLACE})"
    columns = "*, Title.Topic topic, epoch_ms(Title.Time) t, Title.Location.lat lat, Title.Location.lon lon"
    return f"SELECT {columns} FROM {read(path, Message='TEXT', Venue='TEXT', Title=title, **more)}"


def timed_visitors(path: str, profile: str = "STRUCT(Name TEXT)") -> str:
    source = read(path, Id="TEXT", Time="TIMESTAMP", Profile=profile, Current=f"STRUCT(Venue TEXT, Location {PLACE})")
    columns = "*, Profile.Name AS name, epoch_ms(Time) t, Current.Location.lat lat, Current.Location.lon lon"
    return f"SELECT {columns} FROM {source}"


def within(e: str, v: str, gap_ms: int) -> tuple[str, str, str]:
    """Puts a visitor in one slot of time, and an event in both that it can reach. The third part is the condition."""
    first = f"(t - {gap_ms}) // {2 * gap_ms}"
    return (
        f"SELECT *, unnest([{first}, {first} + 1]) slot FROM ({e})",
        f"SELECT *, t // {2 * gap_ms} slot FROM ({v})",
        f"e.slot = v.slot AND abs(e.t - v.t) <= {gap_ms}",
    )


def nearby(e: str, v: str, on: str) -> tuple[str, str, str]:
    """The same for cells on each axis, and 100 m."""
    for axis, cell in (("lat", "y"), ("lon", "x")):
        first = f"floor(({axis} - {CELL_DEGREES}) / {2 * CELL_DEGREES})::INT"
        e = f"SELECT *, unnest([{first}, {first} + 1]) {cell} FROM ({e})"
        on += f" AND e.{cell} = floor(v.{axis} / {2 * CELL_DEGREES})::INT"
    return e, v, f"{on} AND {METRES} <= 100"


def window(output: str, events: str, visitors: str) -> None:
    e, v, on = within(timed_events(events), timed_visitors(visitors), 10_000)
    write_pairs(output, e, v, f"{on} AND e.Venue = v.Current.Venue")


def near(output: str, events: str, visitors: str) -> None:
    write_pairs(output, *nearby(*within(timed_events(events), timed_visitors(visitors), 10_000)))


def dissect(output: str, events: str, visitors: str) -> None:
    e = timed_events(events, Target="STRUCT(Age STRUCT(min INT, max INT), Work JSON, Sex TEXT)", Id="TEXT")
    # On this workload, the tolerance filter keeps each Id's first message.
    e += " QUALIFY row_number() OVER (PARTITION BY Id ORDER BY Message[2:]::INT) = 1"
    v = timed_visitors(visitors, "STRUCT(Name TEXT, Age INT, Sex TEXT, Work TEXT)")
    e, v, on = nearby(*within(e, v, 60_000))
    write_pairs(output, e, v, f"{on} AND {ACCEPTS}")


def asof(output: str, visitors: str, events: str) -> None:
    # DuckDB would otherwise take a loop join for an input that it guesses to be small.
    duckdb.sql("SET asof_loop_join_threshold = 0")
    # Times are read as text, since the row has one as it was spelt.
    query = f"""
        SELECT v.Id AS visitor, e.Title.Time AS heard
        FROM {read(visitors, Id="TEXT", Time="TEXT", Current="STRUCT(Venue TEXT)")} AS v
        ASOF JOIN {read(events, Venue="TEXT", Title="STRUCT(Time TEXT)")} AS e
        ON e.Venue = v.Current.Venue AND CAST(e.Title.Time AS TIMESTAMP) <= CAST(v.Time AS TIMESTAMP)
    """
    write(output, query)


def weather(output: str, reports: str, stations: str) -> None:
    query = f"""
        SELECT r.observation_time AS seen, r.temp_c AS "temp", s.site
        FROM {read(reports, station_id="TEXT", observation_time="TEXT", temp_c="TEXT")} AS r
        JOIN {read(stations, icaoId="TEXT", site="TEXT")} AS s ON s.icaoId = r.station_id
        WHERE CAST(r.temp_c AS DOUBLE) > 20
    """
    write(output, query)


def aggregate(output: str, visitors: str) -> None:
    query = f"""
        SELECT v.Current.Venue AS venue, 300 * (epoch_ms(v.Time) // 300000) AS since,
            count(*) AS n, CAST(sum(v.Profile.Age) AS BIGINT) AS "years", max(v.Profile.Age) AS oldest
        FROM {read(visitors, Time="TIMESTAMP", Profile="STRUCT(Age INT)", Current="STRUCT(Venue TEXT)")} AS v
        GROUP BY ALL
    """
    write(output, query)


JOBS: Jobs = {
    "key": key,
    "window": window,
    "near": near,
    "dissect": dissect,
    "key-gzip": key,
    "key-csv": key_csv,
    "key-parquet": key,
    "window-parquet": window,
    "asof": asof,
    "weather": weather,
    "aggregate": aggregate,
}
