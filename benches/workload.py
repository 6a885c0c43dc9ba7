#!/usr/bin/env python3
"""Write the inputs of races.py.

Events and visitors are written as NDJSON, gzipped NDJSON, XML, BSON and
Parquet, which hold the same documents, and as CSV, which holds their plain
values. Zones, weather stations and weather reports are NDJSON. An hour's
reports are repeated until there are as many as visitors.
"""

import argparse
import random
from itertools import cycle, islice
from pathlib import Path

from race import town, weather
from race.files import write_every_format, write_ndjson


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--visitors", type=int, default=1_000_000, help="default: 1000000")
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument(
        "--weather",
        type=Path,
        nargs=2,
        metavar=("METARS.xml", "STATIONS.json"),
        help="real reports and stations from aviationweather.gov, to use instead of generated ones",
    )
    args = parser.parse_args()
    if args.visitors < 10:
        parser.error("--visitors is at least 10")
    if missing := [path for path in args.weather or () if not path.is_file()]:
        parser.error(f"--weather: {missing[0]} is not a file")
    return args


def main() -> None:
    args = parse_arguments()
    folder, count = args.folder, args.visitors
    folder.mkdir(parents=True, exist_ok=True)

    reports, stations = weather.real(*args.weather) if args.weather else weather.made_up(random.Random(args.seed))
    write_ndjson(folder / "reports.ndjson", islice(cycle(reports), count))
    write_ndjson(folder / "stations.ndjson", stations)

    rng = random.Random(args.seed)
    venues = town.place_venues(rng)
    span_ms = count * 1000 // town.VISITORS_PER_SECOND
    messages = int(count * town.EVENT_MESSAGES_PER_VISITOR)
    write_every_format(folder, "Event", town.events(rng, venues, messages, span_ms))
    write_every_format(folder, "Visitor", town.visitors(rng, venues, count, span_ms, messages))
    write_ndjson(folder / "zones.ndjson", town.zones(rng, venues))


if __name__ == "__main__":
    main()
