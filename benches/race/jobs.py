"""Each race's inputs, docjoin's command, the peers and the targets."""

import shlex
from dataclasses import dataclass
from pathlib import Path

SELECT = "left.Message AS event, left.Title.Topic AS topic, right.Id AS visitor, right.Profile.Name AS name"
FLAT_SELECT = "left.Message AS event, left.Title_Topic AS topic, right.Id AS visitor, right.Profile_Name AS name"
TIMES = "--left-time Title.Time --right-time Time --lateness 2s"
PLACES = "--left-place Title.Location --right-place Current.Location --near 100m"
DEDUP = "--left-dedup-key Id --left-dedup-radius 25m --left-dedup-window 5s"
FLAGS = {
    "key": "--on Message=Heard",
    "window": f"--on Venue=Current.Venue {TIMES} --within 10s",
    "near": f"{TIMES} {PLACES} --within 10s",
    "dissect": f"{DEDUP} --match Target=Profile {TIMES} {PLACES} --within 60s",
}
ASOF = (
    "--on Current.Venue=Venue --left-time Time --right-time Title.Time --lateness 2s --asof"
    " --select 'left.Id AS visitor, right.Title.Time AS heard'"
)
AREAS = (
    "--left-place Current.Location --right-place geometry --inside --type inner"
    " --select 'left.Id AS visitor, right.name AS zone'"
)
WEATHER = (
    "--on station_id=icaoId --where 'left.temp_c > 20'"
    " --select 'left.observation_time AS seen, left.temp_c AS temp, right.site'"
)
AGGREGATE = (
    "CREATE STREAM v WITH (source = '{}', time = 'Time', lateness = '2s');"
    " SELECT Current.Venue AS venue, epoch(WINDOWSTART) AS since, COUNT(*) AS n, SUM(Profile.Age) AS years,"
    " MAX(Profile.Age) AS oldest FROM v WINDOW TUMBLING (SIZE 5 MINUTES) GROUP BY Current.Venue"
)


@dataclass(frozen=True)
class Race:
    inputs: list[str]
    command: str
    """docjoin's arguments, with {} for each input's path in turn."""
    peers: list[str]
    least_lead: float
    most_mb: float | None = None

    def paths(self, folder: Path) -> list[str]:
        return [str(folder / name) for name in self.inputs]

    def arguments(self, folder: Path) -> list[str]:
        paths = iter(self.paths(folder))
        return [word.format(next(paths)) if "{}" in word else word for word in shlex.split(self.command)]


def streams(extension: str) -> list[str]:
    return [f"events.{extension}", f"visitors.{extension}"]


def join(name: str, select: str = SELECT) -> str:
    return f"join {{}} {{}} {FLAGS[name]} --select '{select}'"


FRAMES = ["duckdb", "polars"]
RACES = {
    "key": Race(streams("ndjson"), join("key"), [*FRAMES, "clickhouse", "pathway"], least_lead=4, most_mb=80),
    "window": Race(streams("ndjson"), join("window"), [*FRAMES, "clickhouse", "pathway"], least_lead=4.5, most_mb=48),
    "near": Race(streams("ndjson"), join("near"), ["duckdb"], least_lead=6, most_mb=48),
    "dissect": Race(streams("ndjson"), join("dissect"), ["duckdb"], least_lead=6, most_mb=48),
    "key-gzip": Race(streams("ndjson.gz"), join("key"), FRAMES, least_lead=2.5),
    "key-csv": Race(streams("csv"), join("key", FLAT_SELECT), FRAMES, least_lead=3),
    "key-parquet": Race(streams("parquet"), join("key"), ["duckdb"], least_lead=1),
    "window-parquet": Race(streams("parquet"), join("window"), ["duckdb"], least_lead=1),
    "asof": Race(["visitors.ndjson", "events.ndjson"], "join {} {} " + ASOF, FRAMES, least_lead=4),
    "areas": Race(["visitors.ndjson", "zones.ndjson"], "enrich {} {} " + AREAS, ["sedona"], least_lead=5),
    "weather": Race(["reports.ndjson", "stations.ndjson"], "join {} {} " + WEATHER, FRAMES, least_lead=4),
    "aggregate": Race(["visitors.ndjson"], f'run -e "{AGGREGATE}"', FRAMES, least_lead=4),
    "key-xml": Race(streams("xml"), join("key"), ["lxml"], least_lead=60),
    "key-bson": Race(streams("bson"), join("key"), ["pymongo"], least_lead=30),
}
