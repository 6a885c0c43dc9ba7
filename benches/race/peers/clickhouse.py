"""ClickHouse, in process."""

import chdb

from . import Jobs


def read(path: str, columns: str) -> str:
    return f"file('{path}', JSONEachRow, '{columns}')"


def write_pairs(output: str, e: str, v: str, on: str) -> None:
    chdb.query(f"""
        INSERT INTO FUNCTION file('{output}', JSONEachRow)
        SELECT e.Message event, e.topic topic, v.Id visitor, v.name name FROM ({v}) v JOIN ({e}) e ON {on}
        SETTINGS engine_file_truncate_on_insert = 1, date_time_input_format = 'best_effort'
    """)


def key(output: str, events: str, visitors: str) -> None:
    e = read(events, "Message String, Title Tuple(Topic String)")
    v = read(visitors, "Id String, Profile Tuple(Name String), Heard String")
    write_pairs(
        output,
        f"SELECT Message, Title.Topic topic FROM {e}",
        f"SELECT Id, Heard, Profile.Name name FROM {v}",
        "e.Message = v.Heard",
    )


def window(output: str, events: str, visitors: str) -> None:
    e = f"""
        SELECT Message, Venue, Title.Topic topic, toUnixTimestamp64Milli(Title.Time) t,
            intDiv(t - 10000, 20000) + arrayJoin([0, 1]) slot
        FROM {read(events, "Message String, Venue String, Title Tuple(Topic String, Time DateTime64(3))")}
    """
    v = f"""
        SELECT Id, Current.Venue Venue, Profile.Name name, toUnixTimestamp64Milli(Time) t, intDiv(t, 20000) slot
        FROM {read(visitors, "Id String, Time DateTime64(3), Profile Tuple(Name String), Current Tuple(Venue String)")}
    """
    write_pairs(output, e, v, "e.Venue = v.Venue AND e.slot = v.slot WHERE abs(e.t - v.t) <= 10000")


JOBS: Jobs = {"key": key, "window": window}
