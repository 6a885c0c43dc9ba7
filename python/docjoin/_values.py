"""Values of the rarer types, as those that a document holds."""

import dataclasses
import enum
import os
import uuid
from collections import deque
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any


def simplify(value: Any) -> object:
    """A simpler value with the same meaning, or `NotImplemented`. Other packages' types are known without an import."""
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    if package == "numpy" and hasattr(value, "dtype"):
        return _simplify_numpy(value)
    if package == "pandas" and kind.__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, datetime):
        # pandas has nanoseconds, which only text can hold.
        if getattr(value, "nanosecond", 0):
            return value.isoformat()
        return datetime.combine(value.date(), value.timetz())
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds() if value.microseconds or getattr(value, "nanoseconds", 0) else value // _SECOND
    if isinstance(value, uuid.UUID | os.PathLike):
        return str(value) if isinstance(value, uuid.UUID) else os.fsdecode(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, set | frozenset | deque):
        return list(value)
    if hasattr(value, "__geo_interface__"):
        return value.__geo_interface__
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if package == "bson" and kind.__name__ == "ObjectId":
        return {"$oid": str(value)}
    return NotImplemented


_SECOND = timedelta(seconds=1)


def _simplify_numpy(value: Any) -> object:
    if value.ndim:
        return list(value)
    kind, simple = value.dtype.kind, value.item()
    if kind == "f":
        # The digits that a narrow float prints, and not those of its nearest double.
        return float(str(value))
    if kind == "M" and isinstance(simple, int):
        return str(value)
    if kind == "m" and isinstance(simple, int):
        return Decimal(int(value.astype("timedelta64[ns]").astype("int64"))).scaleb(-9)
    return NotImplemented if isinstance(simple, type(value)) else simple
