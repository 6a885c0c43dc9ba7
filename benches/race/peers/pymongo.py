"""pymongo's BSON decoder."""

from bson import decode_file_iter

from . import Jobs
from .by_hand import key_join


def key(output: str, events: str, visitors: str) -> None:
    with open(events, "rb") as e_file, open(visitors, "rb") as v_file:
        topics = {e["Message"]: e["Title"]["Topic"] for e in decode_file_iter(e_file)}
        key_join(topics, ((v["Heard"], v["Id"], v["Profile"]["Name"]) for v in decode_file_iter(v_file)), output)


JOBS: Jobs = {"key-bson": key}
