"""lxml's streaming parser."""

from collections.abc import Iterator
from typing import Any

from lxml import etree

from . import Jobs
from .by_hand import key_join


def records(path: str, tag: str) -> Iterator[Any]:
    for _, record in etree.iterparse(path, tag=tag):
        yield record
        record.getparent().remove(record)


def key(output: str, events: str, visitors: str) -> None:
    topics = {e.findtext("Message"): e.findtext("Title/Topic") for e in records(events, "Event")}
    heard = ((v.findtext("Heard"), v.findtext("Id"), v.findtext("Profile/Name")) for v in records(visitors, "Visitor"))
    key_join(topics, heard, output)


JOBS: Jobs = {"key-xml": key}
