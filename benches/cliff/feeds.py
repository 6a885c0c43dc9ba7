"""The scan's speed on real feeds, each repeated to size in its own format and layout."""

import gzip
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .rig import Check, Job, Rig

SIZE_BYTES = 200_000_000


@dataclass(frozen=True)
class Sample:
    """A file, cut so that its records can be repeated between its head and its tail."""

    records: bytes
    count: int
    head: bytes = b""
    separator: bytes = b""
    tail: bytes = b""

    def write(self, copies: int, path: Path) -> None:
        with path.open("wb") as out:
            out.writelines([self.head, self.records, *[self.separator + self.records] * (copies - 1), self.tail])


def enveloped(opening: bytes, closing: bytes, separator: bytes, paths: list[Path]) -> Sample:
    """The records of all the files, in the last one's envelope.

    Each record starts with `opening`, and the last `closing` in a file is what follows its records.
    """
    runs = []
    for path in paths:
        text = path.read_bytes()
        start = text.index(opening)
        end = len(text[: text.rindex(closing)].rstrip())
        runs.append(text[start:end])
    records = separator.join(runs)
    return Sample(records, records.count(opening), text[:start], separator, text[end:])


def dumped(paths: list[Path]) -> Sample:
    """Unpacked, since the time would otherwise be gzip's."""
    records = b"".join(gzip.decompress(path.read_bytes()) for path in paths)
    count = offset = 0
    while offset < len(records):
        offset += max(1, int.from_bytes(records[offset : offset + 4], "little"))
        count += 1
    return Sample(records, count)


@dataclass(frozen=True)
class Feed:
    glob: str
    extension: str
    cut: Callable[[list[Path]], Sample]
    flags: str


FEEDS = {
    "USGS earthquakes": Feed(
        "usgs/all_week.geojson",
        "geojson",
        partial(enveloped, b'{"type":"Feature",', b'],"bbox"', b",\n"),
        "--select 'id, properties.mag, properties.time, geometry.coordinates'",
    ),
    "METAR": Feed(
        "metar/metars.xml",
        "xml",
        partial(enveloped, b"<METAR>", b"</data>", b"\n    "),
        "--record METAR --select 'station_id, observation_time, temp_c, wind_speed_kt'",
    ),
    "ADS-B": Feed(
        "adsb/history_*.json",
        "json",
        partial(enveloped, b'{"hex":', b"]", b",\n    "),
        "--record aircraft --select 'hex, flight, lat, lon'",
    ),
    "SIRI": Feed(
        "siri/vehicles.xml",
        "xml",
        partial(enveloped, b"<VehicleActivity ", b"</VehicleMonitoringDelivery>", b"\n          "),
        "--record VehicleActivity --select 'RecordedAtTime, MonitoredVehicleJourney.VehicleRef,"
        " MonitoredVehicleJourney.VehicleLocation.Latitude, MonitoredVehicleJourney.VehicleLocation.Longitude'",
    ),
    "restaurants": Feed("mongo/restaurants.bson.gz", "bson", dumped, "--select 'name, cuisine, address.coord'"),
}


def feeds(rig: Rig) -> Iterator[Check]:
    if not rig.feeds:
        print("feeds: skipped, since no --feeds folder is given")
        return
    for name, feed in FEEDS.items():
        if not (paths := sorted(rig.feeds.glob(feed.glob))):
            print(f"feeds: {name} is skipped, since there is no {rig.feeds / feed.glob}")
            continue
        sample = feed.cut(paths)
        copies = math.ceil(rig.size(SIZE_BYTES) / len(sample.records))
        file_name = f"{Path(feed.glob).parent}-{len(sample.records)}x{copies}.{feed.extension}"
        path, rows = rig.made(file_name, partial(sample.write, copies)), copies * sample.count
        (time_s,) = rig.seconds(Job("filter", [path], f"{feed.flags} --threads 1", rows=rows))
        size_bytes = path.stat().st_size
        detail = f"{rows:,} records, {size_bytes / 1e6:.0f} MB of {feed.extension} in {time_s:.3f} s"
        yield Check(f"{name}: the scan on one thread", size_bytes / 1e9 / time_s, " GB/s", detail)
