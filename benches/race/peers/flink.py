"""Flink. It needs `pip install apache-flink` and Java, and is in no race; peer.py runs it."""

import tempfile
from pathlib import Path

from pyflink.table import EnvironmentSettings, TableEnvironment

from . import Jobs

SETTINGS = {"parallelism.default": "2", "pipeline.object-reuse": "true", "table.local-time-zone": "UTC"}
PAIRS = "SELECT e.Message, e.Title.Topic, v.Id, v.Profile.Name FROM e JOIN v ON e.Message = v.Heard"


def key(output: str, events: str, visitors: str) -> None:
    env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    for name, value in SETTINGS.items():
        env.get_config().set(name, value)

    def table(name: str, columns: str, path: str) -> None:
        options = (
            f"'connector'='filesystem', 'path'='{path}', 'format'='json', 'json.timestamp-format.standard'='ISO-8601'"
        )
        env.execute_sql(f"CREATE TABLE {name} ({columns}) WITH ({options})")

    table("e", "Message STRING, Title ROW<Topic STRING>", events)
    table("v", "Id STRING, Profile ROW<Name STRING>, Heard STRING", visitors)
    with tempfile.TemporaryDirectory() as parts:
        table("pairs", "event STRING, topic STRING, visitor STRING, name STRING", parts)
        env.execute_sql(f"INSERT INTO pairs {PAIRS}").wait()
        Path(output).write_bytes(b"".join(part.read_bytes() for part in Path(parts).iterdir()))


JOBS: Jobs = {"key": key}
