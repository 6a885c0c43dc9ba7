"""The other contenders, a module to each, so that a run loads one library alone.

A module's JOBS has a function for each of its races, which takes the output's
path and then the inputs'. Each peer is given its best form: only the needed
fields, declared types, and time buckets or grid cells that turn a band join
into a hash join.
"""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

Jobs = dict[str, Callable[..., None]]

# What a peer adds to each row, and cannot be told to leave out.
ADDED_FIELDS = {"pathway": ("time", "diff")}


def argv(peer: str, job: str, output: Path, inputs: Iterable[str] = ()) -> list[str]:
    return [sys.executable, str(Path(__file__).parents[2] / "peer.py"), peer, job, str(output), *inputs]
