"""Weather stations and their reports, as NOAA's METARs are when their XML is turned into JSON.

Every value of a report is text, most fields are optional, and the sky condition
is an object or an array. That makes some 300 shapes, of about 490 bytes each.
Three reports in four are warmer than 20 °C.
"""

import json
import random
import string
from itertools import groupby, product
from pathlib import Path
from xml.etree import ElementTree

from .town import Document

STATIONS = 9_700
REPORTING_STATIONS = 4_900
# How many in a hundred reports have a sky with no height, and with 1, 2, 3 and 4 layers of cloud.
LAYER_WEIGHTS = [57, 24, 13, 5, 1]
FLAG_WEIGHTS = {
    "auto auto_station": 38,
    "": 21,
    "auto": 13,
    "no_signal": 11,
    "auto_station": 8,
    "auto auto_station maintenance_indicator_on": 5,
    "auto no_signal": 2,
    "auto_station maintenance_indicator_on": 2,
}
# Only an automatic station reports these.
REMARKS = ("sea_level_pressure_mb", "three_hr_pressure_tendency_mb", "precip_in")
# The share of reports that lack each group of fields.
GAPS = {
    ("latitude", "longitude", "elevation_m"): 0.01,
    ("temp_c", "dewpoint_c"): 0.01,
    ("wind_dir_degrees", "wind_speed_kt", "wind_gust_kt"): 0.01,
    ("wind_gust_kt",): 0.85,
    ("visibility_statute_mi", "sky_condition", "flight_category", "altim_in_hg"): 0.08,
    REMARKS: 0.35,
    ("three_hr_pressure_tendency_mb",): 0.87,
    ("wx_string", "precip_in"): 0.94,
    ("precip_in",): 0.4,
}
SITE_WORDS = ["Port", "Lake", "Fort", "North", "Cedar", "Granite", "Saint", "Bay", "Valley", "Harbor", "Ridge", "Mesa"]
SITE_KINDS = ["Arpt", "Intl", "Muni", "Rgnl", "Field", "Heliport"]


def station(rng: random.Random, code: str) -> Document:
    return {
        "icaoId": code,
        "iataId": rng.choice([code[1:], "-"]),
        "faaId": rng.choice([code[1:], "-"]),
        "wmoId": rng.choice([f"{rng.randrange(10**5):05}", "-"]),
        "lat": round(rng.uniform(-55, 75), 3),
        "lon": round(rng.uniform(-180, 180), 3),
        "elev": int(rng.expovariate(1 / 350)),
        "site": " ".join([*rng.sample(SITE_WORDS, rng.randint(1, 3)), rng.choice(SITE_KINDS)]),
        "state": code[2:],
        "country": code[:2],
        "priority": rng.randrange(10),
    }


def sky(rng: random.Random) -> list[Document]:
    (layers,) = rng.choices(range(len(LAYER_WEIGHTS)), LAYER_WEIGHTS)
    heights_ft = sorted(rng.sample(range(500, 25_000, 100), layers))
    clouds = [{"sky_cover": rng.choice(["FEW", "SCT", "BKN", "OVC"]), "cloud_base_ft_agl": str(h)} for h in heights_ft]
    return clouds or [{"sky_cover": rng.choice(["CLR", "CAVOK"])}]


def report(rng: random.Random, origin: Document) -> Document:
    minute, wind_degrees, wind_kt = rng.randrange(60), 10 * rng.randrange(36), rng.randrange(20)
    temp_c, pressure_mb, layers = rng.gauss(25, 7), rng.gauss(1014, 6), sky(rng)
    dewpoint_c, pressure_in = temp_c - rng.uniform(0, 15), pressure_mb / 33.8639
    flags = rng.choices(list(FLAG_WEIGHTS), list(FLAG_WEIGHTS.values()))[0].split()
    coded = [
        f"{origin['icaoId']} 2114{minute:02}Z{' AUTO' * ('auto' in flags)} {wind_degrees:03}{wind_kt:02}KT 10SM",
        *(layer["sky_cover"] + layer.get("cloud_base_ft_agl", "")[:-2] for layer in layers),
        f"{temp_c:02.0f}/{dewpoint_c:02.0f} A{100 * pressure_in:.0f}",
        *([f"RMK AO2 T{10 * temp_c:04.0f}{10 * dewpoint_c:04.0f}"] if "auto_station" in flags else []),
    ]
    whole = {
        "raw_text": " ".join(coded),
        "station_id": origin["icaoId"],
        "observation_time": f"2026-09-21T14:{minute:02}:00Z",
        "latitude": f"{origin['lat']:.2f}",
        "longitude": f"{origin['lon']:.2f}",
        "temp_c": f"{temp_c:.1f}",
        "dewpoint_c": f"{dewpoint_c:.1f}",
        "wind_dir_degrees": str(wind_degrees),
        "wind_speed_kt": str(wind_kt),
        "wind_gust_kt": str(wind_kt + rng.randrange(5, 15)),
        "visibility_statute_mi": rng.choice(["10.0", "10.0", "6.21", "4.0"]),
        "altim_in_hg": f"{pressure_in:.6f}",
        "sea_level_pressure_mb": f"{pressure_mb:.1f}",
        "quality_control_flags": dict.fromkeys(flags, "TRUE"),
        "wx_string": rng.choice(["-RA", "BR", "HZ", "VCTS", "-SHRA BR"]),
        "sky_condition": layers if len(layers) > 1 else layers[0],
        "flight_category": rng.choice(["VFR", "VFR", "VFR", "MVFR", "IFR"]),
        "three_hr_pressure_tendency_mb": f"{rng.gauss(0, 1):.1f}",
        "precip_in": f"{rng.expovariate(20):.3f}",
        "metar_type": "SPECI" if rng.random() < 0.05 else "METAR",
        "elevation_m": f"{origin['elev']:.1f}",
    }
    lacking = {name for names, share in GAPS.items() if rng.random() < share for name in names}
    if "auto_station" not in flags:
        lacking.update(REMARKS)
    return {name: value for name, value in whole.items() if value and name not in lacking}


def made_up(rng: random.Random) -> tuple[list[Document], list[Document]]:
    """An hour's reports, and the stations."""
    codes = rng.sample(list(product(string.ascii_uppercase, repeat=4)), STATIONS)
    stations = [station(rng, "".join(letters)) for letters in sorted(codes)]
    return [report(rng, origin) for origin in rng.sample(stations, REPORTING_STATIONS)], stations


def from_xml(parent: ElementTree.Element) -> Document:
    """Attributes and children become fields, and a run of children with one name an array."""
    document: Document = dict(parent.attrib)
    for name, run in groupby(parent, key=lambda child: child.tag):
        values = [from_xml(child) or child.text for child in run]
        document[name] = values if len(values) > 1 else values[0]
    return document


def real(metars: Path, stations: Path) -> tuple[list[Document], list[Document]]:
    """The same from aviationweather.gov's cache files."""
    reports = [from_xml(metar) for metar in ElementTree.parse(metars).iter("METAR")]
    return reports, json.loads(stations.read_bytes())
