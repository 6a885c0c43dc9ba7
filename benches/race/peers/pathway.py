"""Pathway, a streaming engine: on files for speed, and on stdin for a row's delay.

Its window join is given no cutoff, so unlike docjoin's it spends no time on forgetting.
"""

import json
import os
import sys
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import pathway as pw

from . import Jobs

THREADS = 2
GAP = timedelta(seconds=10)
Paths = dict[str, str]
"""For each column, a JSON Pointer to its text."""
Join = Callable[[Any, Any], Any]

EVENT = {"ident": "/Message", "label": "/Title/Topic"}
VISITOR = {"ident": "/Id", "label": "/Profile/Name"}


def by_key(e: Any, v: Any) -> Any:
    return e.join(v, e.ident == v.key)


def by_window(e: Any, v: Any) -> Any:
    time = pw.this.stamp.dt.strptime("%Y-%m-%dT%H:%M:%S.%fZ")
    e, v = (side.select(side.ident, side.label, side.key, at=time) for side in (e, v))
    return e.interval_join(v, e.at, v.at, pw.temporal.interval(-GAP, GAP), e.key == v.key)


def run(output: str, pairs: Any) -> None:
    rows = pairs.select(event=pw.left.ident, topic=pw.left.label, visitor=pw.right.ident, name=pw.right.label)
    pw.io.jsonlines.write(rows, output)
    os.environ["PATHWAY_THREADS"] = str(THREADS)
    # Telemetry goes with a licence key, and monitoring with a server. The environment may have set either.
    pw.set_license_key(None)
    pw.set_monitoring_config(server_endpoint=None)
    pw.run(monitoring_level=pw.MonitoringLevel.NONE, default_logging=False)


def schema(columns: dict[str, type]) -> Any:
    typed = {name: pw.column_definition(dtype=kind) for name, kind in columns.items()}
    return pw.schema_builder(typed, properties=pw.SchemaProperties(append_only=True))


def from_files(join: Join, e_paths: Paths, v_paths: Paths, output: str, events: str, visitors: str) -> None:
    def read(path: str, paths: Paths) -> Any:
        columns = schema(dict.fromkeys(paths, str))
        return pw.io.jsonlines.read(path, schema=columns, json_field_paths=paths, mode="static")

    run(output, join(read(events, e_paths), read(visitors, v_paths)))


class Stdin(pw.io.python.ConnectorSubject):  # type: ignore[misc]
    """Events and visitors, mixed. Pathway's own reader of files takes each whole, so it cannot read a pipe."""

    deletions_enabled = False

    def __init__(self, e_paths: Paths, v_paths: Paths, commits_each_read: bool) -> None:
        super().__init__()
        self.commits_each_read = commits_each_read
        self.blank = dict.fromkeys(e_paths | v_paths, "")
        self.steps = {
            is_event: {name: path.split("/")[1:] for name, path in paths.items()}
            for is_event, paths in ((True, e_paths), (False, v_paths))
        }

    def send(self, document: Any) -> None:
        is_event, row = "Message" in document, self.blank.copy()
        for name, steps in self.steps[is_event].items():
            value = document
            for step in steps:
                value = value[step]
            row[name] = value
        self.next(is_event=is_event, **row)

    def run(self) -> None:
        rest = b""
        while chunk := os.read(sys.stdin.fileno(), 1 << 20):
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                self.send(json.loads(line))
            if self.commits_each_read:
                self.commit()


def from_stdin(join: Join, e_paths: Paths, v_paths: Paths, output: str, commit_ms: str) -> None:
    """Commits at the given interval, or for 0 after each read."""
    columns = schema({"is_event": bool, **dict.fromkeys(e_paths | v_paths, str)})
    interval_ms = int(commit_ms) or None
    stdin = Stdin(e_paths, v_paths, commits_each_read=interval_ms is None)
    both = pw.io.python.read(stdin, schema=columns, autocommit_duration_ms=interval_ms)
    run(output, join(*both.split(both.is_event)))


KEY = by_key, EVENT, VISITOR | {"key": "/Heard"}
WINDOW = (
    by_window,
    EVENT | {"key": "/Venue", "stamp": "/Title/Time"},
    VISITOR | {"key": "/Current/Venue", "stamp": "/Time"},
)
JOBS: Jobs = {
    "key": partial(from_files, *KEY),
    "window": partial(from_files, *WINDOW),
    "live-key": partial(from_stdin, *KEY),
    "live-window": partial(from_stdin, *WINDOW),
}
