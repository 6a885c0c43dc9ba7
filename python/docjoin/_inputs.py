"""Makes a job's inputs of whatever the user has."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized, ValuesView
from typing import Any, Protocol, TypeAlias

from ._errors import InputError, InputTypeError
from ._native import Documents, Feed, Source
from ._rows import Rows
from ._run import BatchFeeder, Feeder

_CHUNK_BYTES = 256 << 10


class BinaryFile(Protocol):
    def read(self, size: int, /) -> bytes | None: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Path: TypeAlias = str | os.PathLike[str]
Input: TypeAlias = Path | Sequence[Path] | BinaryFile | Iterable[Mapping[str, Any]] | ArrowStream


def open_inputs(inputs: Mapping[str, object]) -> tuple[list[tuple[str, Source]], list[Feeder]]:
    """The sources by name, and the feeders of those that are live."""
    sources, feeders, live = [], [], dict[int, str]()
    for name, value in inputs.items():
        if id(value) in live:
            raise InputError(f"{live[id(value)]} and {name} are one stream, which can be read only once; give a list")
        source, feeder = _open(name, value)
        sources.append((name, source))
        if feeder:
            feeders.append(feeder)
            if isinstance(value, Iterator) or hasattr(value, "read"):
                live[id(value)] = name
    return sources, feeders


def is_data(value: object) -> bool:
    """Whether it is an input that no keyword could take."""
    if isinstance(value, list | tuple):
        return any(isinstance(item, Mapping) for item in value)
    return isinstance(value, Iterator) or hasattr(type(value), "__arrow_c_stream__")


def _open(name: str, value: Any) -> tuple[Source, Feeder | None]:
    if isinstance(value, str | os.PathLike):
        return Source.paths([os.fsdecode(value)]), None
    if isinstance(value, Rows):
        return value._as_input(name)
    # A data frame's columns pass for attributes, but not for those of its type.
    if hasattr(type(value), "__arrow_c_stream__"):
        try:
            return _open_arrow(name, value)
        except ValueError as error:
            raise InputError(f"{name} cannot be read as a table of Arrow: {error}") from error
    if hasattr(value, "read"):
        return _open_file(name, value)
    if isinstance(value, bytes | bytearray | memoryview):
        raise InputTypeError(f"{name} is bytes; give a file's content as io.BytesIO(content)")
    if isinstance(value, Mapping):
        raise InputTypeError(f"{name} is one dict; give a list of them")
    if isinstance(value, Sequence) and value and all(isinstance(item, str | os.PathLike) for item in value):
        return Source.paths([os.fsdecode(item) for item in value]), None
    if isinstance(value, Sequence | ValuesView):
        documents = Documents(name)
        for document in value:
            documents.add(document)
        return documents.finish(), None
    if isinstance(value, Iterable):
        feed, source = Feed.documents(name, ends=False)
        return source, Feeder(feed, iter(value))
    raise InputTypeError(
        f"{name} cannot be this {type(value).__name__}; give a path or URL, a binary file, an iterable of dicts, "
        "or a data frame"
    )


def _open_arrow(name: str, value: Any) -> tuple[Source, Feeder | None]:
    if isinstance(value, Sized):
        return Source.frame(name, value), None
    # pyarrow's reader may run a generator, whose exception the C interface would reduce to text.
    if isinstance(value, Iterator) and hasattr(schema := getattr(value, "schema", None), "__arrow_c_schema__"):
        feed, source = Feed.batches(name, schema)
        return source, BatchFeeder(feed, value)
    return Source.stream(name, value), None


def _open_file(name: str, file: Any) -> tuple[Source, Feeder | None]:
    if isinstance(file, io.TextIOBase):
        raise InputTypeError(f"{name} is a text file; give a binary one, such as open(path, 'rb') or sys.stdin.buffer")
    if isinstance(file, io.BytesIO):
        return Source.content(name, file.getvalue()[file.tell() :]), None
    # Its extension may give the format.
    if isinstance(getattr(file, "name", None), str) and file.name:
        name = file.name
    raw = file.raw if type(file) is io.BufferedReader else file
    if type(raw) is io.FileIO and _is_at_start_of(file, name):
        return Source.paths([os.path.abspath(name) if name == "-" else name]), None
    head = b""
    if type(raw) is io.FileIO and raw is not file and not raw.seekable() and os.name == "posix":
        # A thread that waits in a buffered read holds a lock, which would stop the file from being closed.
        head, file = _take_buffered(file), raw
    feed, source = Feed.chunks(name)
    return source, Feeder(feed, _chunks(name, head, file))


def _is_at_start_of(file: io.BufferedReader, path: str) -> bool:
    """Whether the job can read the path instead, which it does on all its threads."""
    return os.path.isfile(path) and os.path.samestat(os.stat(path), os.fstat(file.fileno())) and file.tell() == 0


def _take_buffered(pipe: io.BufferedReader) -> bytes:
    was_blocking = os.get_blocking(pipe.fileno())
    os.set_blocking(pipe.fileno(), False)
    try:
        return pipe.read1()
    finally:
        os.set_blocking(pipe.fileno(), was_blocking)


def _chunks(name: str, head: bytes, file: Any) -> Iterator[bytes]:
    yield head
    # `read1` gives what has come, where `read` would wait for more. A subclass may have only the latter.
    has_read1 = getattr(type(file), "read1", io.BufferedIOBase.read1) is not io.BufferedIOBase.read1
    read = file.read1 if has_read1 else file.read
    while (chunk := read(_CHUNK_BYTES)) != b"":
        if not isinstance(chunk, bytes | bytearray | memoryview):
            raise InputTypeError(f"{name} gave a {type(chunk).__name__}; give a binary file that waits for its bytes")
        yield bytes(chunk)
