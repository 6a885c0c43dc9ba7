"""Polars, with lazy frames."""

from typing import Any

import polars as pl

from . import Jobs

TEXT = pl.String


def read(path: str, **schema: Any) -> Any:
    """A dict in the schema stands for an object, whose fields become columns named as in Title_Topic."""
    types = {name: pl.Struct(kind) if isinstance(kind, dict) else kind for name, kind in schema.items()}
    nested = {name: kind for name, kind in schema.items() if isinstance(kind, dict)}
    fields = [pl.col(name).struct.field(leaf).alias(f"{name}_{leaf}") for name in nested for leaf in nested[name]]
    return pl.scan_ndjson(path, schema=types).select(*(name for name in schema if name not in nested), *fields)


def epoch_ms(column: str) -> Any:
    return pl.col(column).str.to_datetime("%Y-%m-%dT%H:%M:%S%.3fZ", time_unit="ms").dt.epoch("ms")


def write_pairs(output: str, pairs: Any) -> None:
    pairs.select(event="Message", topic="Title_Topic", visitor="Id", name="Profile_Name").sink_ndjson(output)


def join_by_key(output: str, e: Any, v: Any) -> None:
    write_pairs(output, v.join(e, left_on="Heard", right_on="Message", coalesce=False))


def key(output: str, events: str, visitors: str) -> None:
    e = read(events, Message=TEXT, Title={"Topic": TEXT})
    join_by_key(output, e, read(visitors, Id=TEXT, Profile={"Name": TEXT}, Heard=TEXT))


def key_csv(output: str, events: str, visitors: str) -> None:
    e = pl.scan_csv(events, infer_schema=False).select("Message", "Title_Topic")
    join_by_key(output, e, pl.scan_csv(visitors, infer_schema=False).select("Id", "Profile_Name", "Heard"))


def window(output: str, events: str, visitors: str) -> None:
    e = read(events, Message=TEXT, Venue=TEXT, Title={"Topic": TEXT, "Time": TEXT})
    e = e.with_columns(et=epoch_ms("Title_Time")).with_columns(slot=(pl.col("et") - 10_000) // 20_000)
    e = e.with_columns(slot=pl.concat_list("slot", pl.col("slot") + 1)).explode("slot")
    v = read(visitors, Id=TEXT, Time=TEXT, Profile={"Name": TEXT}, Current={"Venue": TEXT})
    v = v.with_columns(t=epoch_ms("Time")).with_columns(slot=pl.col("t") // 20_000)
    pairs = v.join(e, left_on=["Current_Venue", "slot"], right_on=["Venue", "slot"])
    write_pairs(output, pairs.filter((pl.col("t") - pl.col("et")).abs() <= 10_000))


def asof(output: str, visitors: str, events: str) -> None:
    v = read(visitors, Id=TEXT, Time=TEXT, Current={"Venue": TEXT})
    v = v.select(visitor="Id", venue="Current_Venue", ms=epoch_ms("Time")).sort("ms")
    e = read(events, Venue=TEXT, Title={"Time": TEXT})
    e = e.select(heard="Title_Time", venue="Venue", ms=epoch_ms("Title_Time")).sort("ms")
    # Polars' as-of join is a left join, and the race's is inner.
    latest = v.join_asof(e, on="ms", by="venue", check_sortedness=False).filter(pl.col("heard").is_not_null())
    latest.select("visitor", "heard").sink_ndjson(output)


def weather(output: str, reports: str, stations: str) -> None:
    r = read(reports, station_id=TEXT, observation_time=TEXT, temp_c=TEXT)
    warm = r.filter(pl.col("temp_c").cast(pl.Float64) > 20)
    sited = warm.join(read(stations, icaoId=TEXT, site=TEXT), left_on="station_id", right_on="icaoId")
    sited.select("site", seen="observation_time", temp="temp_c").sink_ndjson(output)


def aggregate(output: str, visitors: str) -> None:
    v = read(visitors, Time=TEXT, Profile={"Age": pl.Int64}, Current={"Venue": TEXT})
    windows = v.group_by(venue="Current_Venue", since=300 * (epoch_ms("Time") // 300_000))
    windows.agg(n=pl.len(), years=pl.sum("Profile_Age"), oldest=pl.max("Profile_Age")).sink_ndjson(output)


JOBS: Jobs = {
    "key": key,
    "window": window,
    "key-gzip": key,
    "key-csv": key_csv,
    "asof": asof,
    "weather": weather,
    "aggregate": aggregate,
}
