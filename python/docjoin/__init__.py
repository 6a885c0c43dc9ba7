"""Exact, live joins of document streams and data frames by key, time, place and pattern.

`join`, `enrich`, `filter` and `sql` take the flags of the `docjoin` command as keywords, and give `Rows`.
"""

from ._errors import (
    ClusterError,
    DocjoinWarning,
    Error,
    InputError,
    InputNotFoundError,
    InputTypeError,
    KeywordError,
    OptionError,
    OutputError,
    RejectedError,
    ScriptError,
    StateError,
    WarehouseError,
)
from ._functions import enrich, filter, join, sql
from ._native import __version__
from ._rows import Rows

__all__ = [
    "ClusterError",
    "DocjoinWarning",
    "Error",
    "InputError",
    "InputNotFoundError",
    "InputTypeError",
    "KeywordError",
    "OptionError",
    "OutputError",
    "RejectedError",
    "Rows",
    "ScriptError",
    "StateError",
    "WarehouseError",
    "__version__",
    "enrich",
    "filter",
    "join",
    "sql",
]
