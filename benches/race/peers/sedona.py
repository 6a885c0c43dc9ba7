"""SedonaDB's spatial join. It has no reader or writer of nested JSON, so DuckDB does those parts."""

import json
import warnings
from typing import Any

import duckdb
import pyarrow
import sedonadb

from . import Jobs
from .duckdb import PLACE, read, write

JOIN = """
    WITH shapes AS (SELECT name, ST_GeomFromText(wkt) AS shape FROM zones),
        points AS (SELECT visitor, ST_Point(lon, lat) AS point FROM visitors)
    SELECT visitor, name AS zone FROM shapes JOIN points ON ST_Intersects(shape, point)
"""


def zone_table(path: str) -> Any:
    rows = []
    with open(path, encoding="utf-8") as lines:
        for zone in map(json.loads, lines):
            (outline,) = zone["geometry"]["coordinates"]
            rows.append({"name": zone["name"], "wkt": f"POLYGON(({','.join(f'{x} {y}' for x, y in outline)}))"})
    return pyarrow.Table.from_pylist(rows)


def visitor_table(path: str) -> Any:
    source = read(path, Id="TEXT", Current=f"STRUCT(Location {PLACE})")
    query = f"SELECT v.Id AS visitor, v.Current.Location.lat AS lat, v.Current.Location.lon AS lon FROM {source} AS v"
    return duckdb.sql(query).to_arrow_table()


def areas(output: str, visitors: str, zones: str) -> None:
    warnings.filterwarnings("ignore", "Failed to configure (PROJ|GDAL)")  # The join uses neither.
    sedona = sedonadb.connect()
    for name, table in (("visitors", visitor_table(visitors)), ("zones", zone_table(zones))):
        sedona.create_data_frame(table).to_view(name)
    duckdb.register("inside", sedona.sql(JOIN).to_arrow_table())
    write(output, "FROM inside")


JOBS: Jobs = {"areas": areas}
