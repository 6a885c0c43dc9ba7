# The keywords are the command's flags. A test fails if they differ.

from collections.abc import Mapping
from datetime import timedelta, tzinfo
from os import PathLike
from typing import Literal, TypeAlias, TypedDict, overload

from typing_extensions import Unpack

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
from ._inputs import Input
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

_Switch: TypeAlias = bool | None
_Text: TypeAlias = str | None
_Duration: TypeAlias = str | timedelta | None
_Range: TypeAlias = str | tuple[str | timedelta, str | timedelta] | None
_Number: TypeAlias = int | str | None
_Path: TypeAlias = str | PathLike[str] | None
_Zone: TypeAlias = str | tzinfo | None
_List: TypeAlias = str | list[str] | tuple[str, ...] | None
_Run: TypeAlias = Literal[False] | None
_Explain: TypeAlias = Literal[True, "plan", "sql"]

class _FilterKeywords(TypedDict, total=False):
    format: _Text
    encoding: _Text
    delimiter: _Text
    decimal: _Text
    columns: _List
    record: _Text
    time: _Text
    time_format: _Text
    timezone: _Zone
    arrival_time: _Switch
    from_: _Text
    until: _Text
    latest_by: _Text
    delete: _Text
    cdc: _Text
    place: _List
    planar: _Switch
    schema: _Path
    require: _List
    keep: _Text
    lateness: _Duration
    max_ahead: _Duration
    dedup_key: _List
    dedup_radius: _Text
    dedup_window: _Duration
    dedup_prefer: _Text
    idle: _Duration
    follow: _Switch
    poll: _Duration
    header_env: _List
    refresh: _Duration
    select: _List
    to: _Text
    array: _List
    csv_raw: _Switch
    rejects: _Path
    duplicates: _Path
    ignore_case: _Switch
    strict: _Switch
    max_document: _Number
    memory: _Number
    threads: _Number
    retry_for: _Duration
    block_size: _Number
    no_shapes: _Switch
    output: _Path
    output_key: _Text
    output_header_env: _List
    stats: _Path
    serve: _Number
    state: _Path
    checkpoint_every: _Duration
    cluster: _Path
    rank: _Number

class _JoinKeywords(_FilterKeywords, total=False):
    on: _List
    match: _Text
    within: _Duration
    between: _Range
    near: _Text
    inside: _Switch
    where: _Text
    asof: _Switch
    next: _Switch
    nearest: _Text
    top: _Number
    type: _Text
    once: _List
    once_for: _Duration
    track: _Text
    dwell: _Duration
    lost: _Duration
    left_format: _Text
    left_encoding: _Text
    left_delimiter: _Text
    left_decimal: _Text
    left_columns: _List
    left_record: _Text
    left_time: _Text
    left_time_format: _Text
    left_timezone: _Zone
    left_arrival_time: _Switch
    left_from: _Text
    left_until: _Text
    left_latest_by: _Text
    left_delete: _Text
    left_cdc: _Text
    left_place: _List
    left_planar: _Switch
    left_schema: _Path
    left_require: _List
    left_keep: _Text
    left_lateness: _Duration
    left_max_ahead: _Duration
    left_dedup_key: _List
    left_dedup_radius: _Text
    left_dedup_window: _Duration
    left_dedup_prefer: _Text
    left_idle: _Duration
    left_follow: _Switch
    left_poll: _Duration
    left_header_env: _List
    left_refresh: _Duration
    right_format: _Text
    right_encoding: _Text
    right_delimiter: _Text
    right_decimal: _Text
    right_columns: _List
    right_record: _Text
    right_time: _Text
    right_time_format: _Text
    right_timezone: _Zone
    right_arrival_time: _Switch
    right_from: _Text
    right_until: _Text
    right_latest_by: _Text
    right_delete: _Text
    right_cdc: _Text
    right_place: _List
    right_planar: _Switch
    right_schema: _Path
    right_require: _List
    right_keep: _Text
    right_lateness: _Duration
    right_max_ahead: _Duration
    right_dedup_key: _List
    right_dedup_radius: _Text
    right_dedup_window: _Duration
    right_dedup_prefer: _Text
    right_idle: _Duration
    right_follow: _Switch
    right_poll: _Duration
    right_header_env: _List
    right_refresh: _Duration
    names: _List

class _EnrichKeywords(_JoinKeywords, total=False):
    index_dir: _Path
    lookup_batch: _Number
    no_cache: _Switch

@overload
def join(left: Input, right: Input, *, explain: _Run = None, **keywords: Unpack[_JoinKeywords]) -> Rows: ...
@overload
def join(left: Input, right: Input, *, explain: _Explain, **keywords: Unpack[_JoinKeywords]) -> str: ...
@overload
def enrich(stream: Input, table: Input, *, explain: _Run = None, **keywords: Unpack[_EnrichKeywords]) -> Rows: ...
@overload
def enrich(stream: Input, table: Input, *, explain: _Explain, **keywords: Unpack[_EnrichKeywords]) -> str: ...
@overload
def filter(input: Input, *, explain: _Run = None, **keywords: Unpack[_FilterKeywords]) -> Rows: ...
@overload
def filter(input: Input, *, explain: _Explain, **keywords: Unpack[_FilterKeywords]) -> str: ...
@overload
def sql(
    script: str | PathLike[str],
    inputs: Mapping[str, Input] | None = None,
    *,
    explain: _Run = None,
    to: _Text = None,
    array: _List = None,
    csv_raw: _Switch = None,
    rejects: _Path = None,
    duplicates: _Path = None,
    ignore_case: _Switch = None,
    strict: _Switch = None,
    max_document: _Number = None,
    memory: _Number = None,
    threads: _Number = None,
    retry_for: _Duration = None,
    block_size: _Number = None,
    no_shapes: _Switch = None,
    output: _Path = None,
    output_key: _Text = None,
    output_header_env: _List = None,
    stats: _Path = None,
    serve: _Number = None,
    state: _Path = None,
    checkpoint_every: _Duration = None,
    cluster: _Path = None,
    rank: _Number = None,
    index_dir: _Path = None,
    lookup_batch: _Number = None,
    no_cache: _Switch = None,
    timezone: _Zone = None,
    warehouse: _Path = None,
    tracks: _Number = None,
    schedule: _Text = None,
    partition_tracks: _Text = None,
    inherit: _Text = None,
    **named_inputs: Input,
) -> Rows: ...
@overload
def sql(
    script: str | PathLike[str],
    inputs: Mapping[str, Input] | None = None,
    *,
    explain: _Explain,
    to: _Text = None,
    array: _List = None,
    csv_raw: _Switch = None,
    rejects: _Path = None,
    duplicates: _Path = None,
    ignore_case: _Switch = None,
    strict: _Switch = None,
    max_document: _Number = None,
    memory: _Number = None,
    threads: _Number = None,
    retry_for: _Duration = None,
    block_size: _Number = None,
    no_shapes: _Switch = None,
    output: _Path = None,
    output_key: _Text = None,
    output_header_env: _List = None,
    stats: _Path = None,
    serve: _Number = None,
    state: _Path = None,
    checkpoint_every: _Duration = None,
    cluster: _Path = None,
    rank: _Number = None,
    index_dir: _Path = None,
    lookup_batch: _Number = None,
    no_cache: _Switch = None,
    timezone: _Zone = None,
    warehouse: _Path = None,
    tracks: _Number = None,
    schedule: _Text = None,
    partition_tracks: _Text = None,
    inherit: _Text = None,
    **named_inputs: Input,
) -> str: ...
