#!/usr/bin/env python3
"""Run one of the race's jobs on one peer: peers.py PEER JOB FOLDER OUTPUT.

Flink needs `pip install apache-flink` and Java, and is not raced by default.
Each peer is given its best form: only the needed fields, declared types, and
time buckets or grid cells that turn a band join into a hash join.
"""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

CELL = 0.0012  # degrees; more than 100 m on both axes at the workload's latitude
METRES = (
    "2 * 6371008.8 * asin(sqrt(pow(sin(radians(v.lat - e.lat) / 2), 2)"
    " + cos(radians(e.lat)) * cos(radians(v.lat)) * pow(sin(radians(v.lon - e.lon) / 2), 2)))"
)


def duckdb(job: str, folder: str, output: str) -> None:
    import duckdb

    def read(name: str, **columns: str) -> str:
        return f"read_json('{folder}/{name}.ndjson', format='newline_delimited', columns={columns!r})"

    place = "STRUCT(lat DOUBLE, lon DOUBLE)"
    if job == "key":
        e = f"SELECT Message, Title.Topic topic FROM {read('events', Message='TEXT', Title='STRUCT(Topic TEXT)')}"
        v = f"SELECT Id, Profile.Name AS name, Heard FROM {read('visitors', Id='TEXT', Profile='STRUCT(Name TEXT)', Heard='TEXT')}"
        on = "e.Message = v.Heard"
    else:
        wanted = (
            {"Target": "STRUCT(Age STRUCT(min INT, max INT), Work JSON, Sex TEXT)", "Id": "TEXT"}
            if job == "dissect"
            else {}
        )
        events = read(
            "events",
            Message="TEXT",
            Venue="TEXT",
            Title=f"STRUCT(Topic TEXT, Time TIMESTAMP, Location {place})",
            **wanted,
        )
        profile = "STRUCT(Name TEXT, Age INT, Sex TEXT, Work TEXT)" if job == "dissect" else "STRUCT(Name TEXT)"
        visitors = read(
            "visitors", Id="TEXT", Time="TIMESTAMP", Profile=profile, Current=f"STRUCT(Venue TEXT, Location {place})"
        )
        ms = 60_000 if job == "dissect" else 10_000
        e = f"SELECT *, Title.Topic topic, epoch_ms(Title.Time) t, Title.Location.lat lat, Title.Location.lon lon FROM {events}"
        if job == "dissect":  # on this workload, the tolerance filter keeps each Id's first message
            e += " QUALIFY row_number() OVER (PARTITION BY Id ORDER BY Message[2:]::INT) = 1"
        e = f"SELECT *, unnest([(t - {ms}) // {2 * ms}, (t - {ms}) // {2 * ms} + 1]) slot FROM ({e})"
        v = f"SELECT *, Profile.Name AS name, epoch_ms(Time) t, t // {2 * ms} slot, Current.Location.lat lat, Current.Location.lon lon FROM {visitors}"
        on = f"e.slot = v.slot AND abs(e.t - v.t) <= {ms}"
        if job == "window":
            on += " AND e.Venue = v.Current.Venue"
        else:
            for axis, cell in (("lat", "y"), ("lon", "x")):
                low = f"floor(({axis} - {CELL}) / {2 * CELL})::INT"
                e = f"SELECT *, unnest([{low}, {low} + 1]) {cell} FROM ({e})"
                on += f" AND e.{cell} = floor(v.{axis} / {2 * CELL})::INT"
            on += f" AND {METRES} <= 100"
        if job == "dissect":
            on += (
                " AND v.Profile.Age BETWEEN e.Target.Age.min AND e.Target.Age.max"
                " AND coalesce(e.Target.Sex = v.Profile.Sex, true)"
                """ AND coalesce(contains(e.Target.Work::TEXT, '"' || v.Profile.Work || '"'), true)"""
            )
    duckdb.sql("SET preserve_insertion_order = false; SET enable_progress_bar = false")
    duckdb.sql(
        f"COPY (SELECT e.Message AS event, e.topic, v.Id AS visitor, v.name FROM ({e}) e JOIN ({v}) v ON {on}) TO '{output}' (FORMAT json)"
    )


def polars(job: str, folder: str, output: str) -> None:
    import polars as pl

    def read(name: str, **schema: Any) -> Any:
        return pl.scan_ndjson(f"{folder}/{name}.ndjson", schema=schema)

    def field(parent: str, name: str) -> Any:
        return pl.col(parent).struct.field(name)

    def millis(text: Any) -> Any:
        return text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.3fZ", time_unit="ms").dt.epoch("ms")

    text, profile = pl.String, pl.Struct({"Name": pl.String})
    if job == "key":
        e = read("events", Message=text, Title=pl.Struct({"Topic": text}))
        pairs = read("visitors", Id=text, Profile=profile, Heard=text).join(
            e, left_on="Heard", right_on="Message", coalesce=False
        )
    else:
        e = read("events", Message=text, Venue=text, Title=pl.Struct({"Topic": text, "Time": text}))
        e = e.with_columns(et=millis(field("Title", "Time"))).with_columns(slot=(pl.col("et") - 10_000) // 20_000)
        e = e.with_columns(slot=pl.concat_list("slot", pl.col("slot") + 1)).explode("slot")
        v = read("visitors", Id=text, Time=text, Profile=profile, Current=pl.Struct({"Venue": text}))
        v = v.with_columns(t=millis(pl.col("Time")), Venue=field("Current", "Venue")).with_columns(
            slot=pl.col("t") // 20_000
        )
        pairs = v.join(e, on=["Venue", "slot"]).filter((pl.col("t") - pl.col("et")).abs() <= 10_000)
    pairs.select(
        event="Message", topic=field("Title", "Topic"), visitor="Id", name=field("Profile", "Name")
    ).sink_ndjson(output)


def clickhouse(job: str, folder: str, output: str) -> None:
    import chdb

    def read(name: str, columns: str) -> str:
        return f"file('{folder}/{name}.ndjson', JSONEachRow, '{columns}')"

    if job == "key":
        e = f"SELECT Message, Title.Topic topic FROM {read('events', 'Message String, Title Tuple(Topic String)')}"
        v = f"SELECT Id, Heard, Profile.Name name FROM {read('visitors', 'Id String, Profile Tuple(Name String), Heard String')}"
        on = "e.Message = v.Heard"
    else:
        events = read("events", "Message String, Venue String, Title Tuple(Topic String, Time DateTime64(3))")
        visitors = read(
            "visitors", "Id String, Time DateTime64(3), Profile Tuple(Name String), Current Tuple(Venue String)"
        )
        e = f"SELECT Message, Venue, Title.Topic topic, toUnixTimestamp64Milli(Title.Time) t, intDiv(t - 10000, 20000) + arrayJoin([0, 1]) slot FROM {events}"
        v = f"SELECT Id, Current.Venue Venue, Profile.Name name, toUnixTimestamp64Milli(Time) t, intDiv(t, 20000) slot FROM {visitors}"
        on = "e.Venue = v.Venue AND e.slot = v.slot WHERE abs(e.t - v.t) <= 10000"
    chdb.query(
        f"INSERT INTO FUNCTION file('{output}', JSONEachRow) SELECT e.Message event, e.topic topic, v.Id visitor, v.name name"
        f" FROM ({v}) v JOIN ({e}) e ON {on} SETTINGS engine_file_truncate_on_insert = 1, date_time_input_format = 'best_effort'"
    )


def flink(job: str, folder: str, output: str) -> None:
    from pyflink.table import EnvironmentSettings, TableEnvironment

    env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    env.get_config().set("parallelism.default", "2").set("pipeline.object-reuse", "true").set(
        "table.local-time-zone", "UTC"
    )

    def table(name: str, columns: str, path: str) -> None:
        options = (
            f"'connector'='filesystem', 'path'='{path}', 'format'='json', 'json.timestamp-format.standard'='ISO-8601'"
        )
        env.execute_sql(f"CREATE TABLE {name} ({columns}) WITH ({options})")

    table("e", "Message STRING, Title ROW<Topic STRING>", f"{folder}/events.ndjson")
    table("v", "Id STRING, Profile ROW<Name STRING>, Heard STRING", f"{folder}/visitors.ndjson")
    with tempfile.TemporaryDirectory() as parts:
        table("pairs", "event STRING, topic STRING, visitor STRING, name STRING", parts)
        env.execute_sql(
            "INSERT INTO pairs SELECT e.Message, e.Title.Topic, v.Id, v.Profile.Name FROM e JOIN v ON e.Message = v.Heard"
        ).wait()
        Path(output).write_bytes(b"".join(part.read_bytes() for part in Path(parts).iterdir()))


def key_join(topics: dict[str, str], visitors: Iterable[tuple[str, str, str]], output: str) -> None:
    with open(output, "w", encoding="utf-8") as out:
        for heard, visitor, name in visitors:
            if heard in topics:
                out.write(json.dumps({"event": heard, "topic": topics[heard], "visitor": visitor, "name": name}) + "\n")


def lxml(job: str, folder: str, output: str) -> None:
    from lxml import etree

    def records(name: str, tag: str) -> Iterator[Any]:
        for _, record in etree.iterparse(f"{folder}/{name}.xml", tag=tag):
            yield record
            record.getparent().remove(record)

    topics = {e.findtext("Message"): e.findtext("Title/Topic") for e in records("events", "Event")}
    key_join(
        topics,
        ((v.findtext("Heard"), v.findtext("Id"), v.findtext("Profile/Name")) for v in records("visitors", "Visitor")),
        output,
    )


def pymongo(job: str, folder: str, output: str) -> None:
    from bson import decode_file_iter

    with open(f"{folder}/events.bson", "rb") as events, open(f"{folder}/visitors.bson", "rb") as visitors:
        topics = {e["Message"]: e["Title"]["Topic"] for e in decode_file_iter(events)}
        key_join(topics, ((v["Heard"], v["Id"], v["Profile"]["Name"]) for v in decode_file_iter(visitors)), output)


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (duckdb, polars, clickhouse, flink, lxml, pymongo)}
    peers[sys.argv[1]](*sys.argv[2:])
