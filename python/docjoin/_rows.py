"""A job's result."""

import sys
import weakref
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import Any

from . import _native
from ._errors import Error
from ._run import Feeder, Run, warn

_TAKEN = "these rows have been taken already; to use them twice, keep them in a data frame"


class Rows:
    """A job's rows, as they become final: dicts from the iterator, or batches from `__arrow_c_stream__`.

    The job starts when the first row is asked for, and its rows can be taken once. It stops when this is closed or
    collected, or when its `with` block ends.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._taken_as: str | None = None
        self._ready: Iterator[dict[str, Any]] = iter(())
        self._schema: _native.Schema | None = None
        # Which of the Arrow streams that were asked for is being read, and what that one failed with.
        self._reader: object = None
        self._arrow_error: BaseException | None = None
        self._has_ended = False
        weakref.finalize(self, run.close).atexit = False

    @property
    def stats(self) -> dict[str, Any]:
        """The counts so far, as `--stats` writes them: `rows`, and each input's under its name."""
        return self._run.job.stats()

    def close(self) -> None:
        """Stops the job, and waits for that. Any thread can call it, and a loop over the rows then ends."""
        self._ready, self._has_ended = iter(()), True
        self._run.close()
        self._run.warn()

    def __enter__(self) -> "Rows":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()
        if isinstance(error, Exception) and self._arrow_error and self._arrow_error is not error:
            raise self._arrow_error

    def __iter__(self) -> "Rows":
        # An error would break those who take an iterator's items in slices, until one is empty.
        if self._has_ended and self._taken_as in (None, "dicts") and self._run.job.has_rows:
            warn("these rows have been taken or closed, so none is left; to use them twice, keep them in a list")
        return self

    def __next__(self) -> dict[str, Any]:
        while True:
            for row in self._ready:
                return row
            with self._run.lock:
                # Another thread may have fetched more while this one waited for the lock.
                for row in self._ready:
                    return row
                self._take_as("dicts")
                try:
                    rows = self._run.take()
                    self._ready, self._has_ended = iter(rows or ()), rows is None
                except BaseException:
                    # Ctrl-C may have come just after some rows did, so a later loop would miss those.
                    self._has_ended = True
                    self._run.close()
                    raise
            if rows is None:
                raise StopIteration

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows for pyarrow, Polars, DuckDB and the like. It waits until their types are known."""
        if not self._run.job.has_rows:
            raise Error("this job has no rows to give, since it writes them to its outputs")
        with self._run.lock:
            self._take_as("Arrow")
            if self._reader:
                raise Error(_TAKEN)
            self._schema = self._schema or self._run.take()
            if self._schema is None or self._run.job.is_closed:
                raise Error("these rows have been closed")
            reader = object()
            self._run.close_at_interrupt()
            return _native.arrow_stream(
                self._run.job, self._schema, lambda: self._next_batch(reader), self._fail_stream
            )

    def __repr__(self) -> str:
        state = "ended" if self._run.job.is_closed else "running" if self._taken_as else "not started"
        return f"<docjoin.Rows: {state}, {self.stats['rows']} so far>"

    def _take_as(self, use: str) -> None:
        if self._taken_as is None:
            self._taken_as = use
            self._run.start(as_arrow=use == "Arrow")
        elif self._taken_as != use:
            raise Error(f"these rows are taken as {self._taken_as} already; run the job again, or keep them")

    def _next_batch(self, reader: object) -> _native.Batch | None:
        # DuckDB asks for several streams, and reads one. The first to be read has the rows.
        with self._run.lock:
            self._reader = self._reader or reader
            if self._reader is not reader:
                raise Error(_TAKEN)
            batch: _native.Batch | None = self._run.take()
        if batch is None and not self._run.is_complete:
            raise Error("these rows were closed before their end")
        return batch

    def _fail_stream(self, error: BaseException) -> None:
        self._arrow_error = self._arrow_error or error
        self._run.close()
        _raise_after_consumer(error, sys._getframe().f_back)

    def _as_input(self, name: str) -> tuple[_native.Source, Feeder]:
        """Makes the rows another job's input. That job tells of this one's warnings, and closes it."""
        if self._taken_as or self._has_ended or not self._run.job.has_rows:
            raise Error("these rows have been taken, closed or written to an output, so they cannot be an input")
        self._taken_as = "another job's input"
        feed, source = _native.Feed.documents(name, self._run.job.ends)
        return source, Feeder(feed, self._forward(), self._run)

    def _forward(self) -> Iterator[dict[str, Any]]:
        self._run.start()
        while (rows := self._run.take(warns=False)) is not None:
            yield from rows
        if not self._run.is_complete:
            raise Error("the rows that are this job's input were closed before their end")


def _raise_after_consumer(error: BaseException, caller: FrameType | None) -> None:
    """Has `error` raised in place of the exception that the Arrow consumer is about to raise in `caller`.

    Arrow's interface passes on only an error's text, so Ctrl-C or a generator's exception would come out as some
    `ArrowInvalid`. A trace function is Python's one way to replace an exception. A debugger's is left alone.
    """

    def replace(frame: FrameType, event: str, argument: object) -> None:
        frame.f_trace = None
        sys.settrace(None)
        if event == "exception":
            raise error

    if caller and sys.gettrace() is None:
        sys.settrace(lambda *_: None)
        caller.f_trace = replace
