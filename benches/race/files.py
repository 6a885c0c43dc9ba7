"""Writes documents in each of the race's formats."""

import csv
import gzip
import json
from collections.abc import Iterable
from pathlib import Path

import bson  # pymongo's
import duckdb

from .town import Document

GZIP_LEVEL = 3
# A pattern has different fields from one event to the next, so it fits no fixed columns.
NOT_IN_CSV = "Target"

encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def element(name: str, value: object) -> str:
    if isinstance(value, list):
        return "".join([element(name, item) for item in value])
    if isinstance(value, dict):
        return f"<{name}>{''.join([element(k, v) for k, v in value.items()])}</{name}>"
    return f"<{name}>{str(value).replace('&', '&amp;')}</{name}>"


def cells(document: Document) -> Document:
    """The plain values, named as in Title_Topic. Arrays are left out."""
    flat: Document = {}
    for name, value in document.items():
        if name == NOT_IN_CSV or isinstance(value, list):
            continue
        if isinstance(value, dict):
            flat |= {f"{name}_{inner}": cell for inner, cell in cells(value).items()}
        else:
            flat[name] = value
    return flat


def write_ndjson(path: Path, documents: Iterable[Document]) -> None:
    with path.open("w", encoding="utf-8") as out:
        out.writelines(encode(document) + "\n" for document in documents)


def write_every_format(folder: Path, record: str, documents: Iterable[Document]) -> None:
    stem = folder / f"{record.lower()}s"
    with (
        open(f"{stem}.ndjson", "w", encoding="utf-8") as as_json,
        gzip.open(f"{stem}.ndjson.gz", "wt", GZIP_LEVEL, encoding="utf-8") as as_gzip,
        open(f"{stem}.xml", "w", encoding="utf-8") as as_xml,
        open(f"{stem}.bson", "wb") as as_bson,
        open(f"{stem}.csv", "w", encoding="utf-8", newline="") as as_csv,
    ):
        as_xml.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<{record}s>\n')
        rows = csv.writer(as_csv, lineterminator="\n")
        for n, document in enumerate(documents):
            line, row = encode(document) + "\n", cells(document)
            as_json.write(line)
            as_gzip.write(line)
            as_xml.write(element(record, document) + "\n")
            as_bson.write(bson.encode(document))
            if n == 0:
                rows.writerow(row.keys())
            rows.writerow(row.values())
        as_xml.write(f"</{record}s>\n")
    # With the types that DuckDB finds, and its own settings.
    duckdb.read_json(f"{stem}.ndjson").write_parquet(f"{stem}.parquet")
