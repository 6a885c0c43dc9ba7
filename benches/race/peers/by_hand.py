"""The key join in plain Python, for the peers that only parse."""

import json
from collections.abc import Iterable


def key_join(topics: dict[str, str], visitors: Iterable[tuple[str, str, str]], output: str) -> None:
    with open(output, "w", encoding="utf-8") as out:
        for heard, visitor, name in visitors:
            if heard in topics:
                out.write(json.dumps({"event": heard, "topic": topics[heard], "visitor": visitor, "name": name}) + "\n")
