"""A job at work, with the threads that feed it."""

import atexit
import contextvars
import logging
import os
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Generator, Iterator
from types import FrameType
from typing import Any

from . import _interrupts, _native
from ._errors import DocjoinWarning, InputError

# A job that has not stopped by then is stuck in a call that cannot be cancelled, and ends when that returns.
_STOP_LIMIT_S = 3.0
# Nor can a generator that waits be woken.
_FEEDER_LIMIT_S = 0.2


def warn(message: str) -> None:
    """Warns from the nearest line that is not the package's own."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DocjoinWarning, stacklevel=level)


def _wait_until(is_done: Callable[[], bool]) -> None:
    deadline_s = time.monotonic() + _STOP_LIMIT_S
    while not is_done() and time.monotonic() < deadline_s:
        time.sleep(0.0002)


class Feeder:
    """Passes on the items of a live input from a thread, so that one input can wait while the job goes on.

    Only Python's own threads run the user's code, since the interpreter can end those safely when it exits.
    """

    def __init__(self, feed: _native.Feed, items: Iterator[Any], upstream: "Run | None" = None) -> None:
        self.upstream = upstream
        self.error: BaseException | None = None
        self._feed = feed
        work: Callable[..., None] = contextvars.copy_context().run
        self.thread = threading.Thread(target=work, args=(self._pass_on, items), name="docjoin input", daemon=True)

    def _pass_on(self, items: Iterator[Any]) -> None:
        is_whole = False
        try:
            is_whole = self._send_all(items)
        except BaseException as error:
            self.error = error
        finally:
            self._feed.close(is_whole)

    def _send_all(self, items: Iterator[Any]) -> bool:
        try:
            for item in items:  # noqa: SIM110 - only a loop lets other threads run between the items of a built-in
                if not self._feed.send(item):
                    return False
            return True
        finally:
            if isinstance(items, Generator):
                items.close()


class BatchFeeder(Feeder):
    """Python ends a thread that wakes while it exits, which aborts the process if that thread is inside pyarrow."""

    threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()

    def __init__(self, feed: _native.Feed, batches: Iterator[Any]) -> None:
        super().__init__(feed, batches)
        self.threads.add(self.thread)


class Run:
    """The thread that holds `lock` takes its rows, and any can close it."""

    def __init__(self, job: _native.Job, feeders: list[Feeder]) -> None:
        self.job = job
        self.lock = threading.RLock()
        self.is_complete = False
        self._feeders = feeders
        self._losses: str | None = None

    def start(self, as_arrow: bool = False) -> None:
        if self.job.is_closed:
            return
        self.job.start(as_arrow)
        _started.add(self)
        for feeder in self._feeders:
            feeder.thread.start()

    def finish(self) -> None:
        """Runs a job whose rows all go elsewhere."""
        self.start()
        self.take()

    def take(self, warns: bool = True) -> Any:
        """Waits for the next list of dicts, schema or batch. `None` once the job has ended or been closed."""
        try:
            return self._wait(warns)
        except BaseException as error:
            raised = [feeder.error for feeder in self._feeders if feeder.error is not None]
            self.close()
            if not raised or not isinstance(error, InputError):
                raise
        # Out here, it does not get the job's own error as its context.
        raise raised[0]

    def _wait(self, warns: bool) -> object:
        # Between two polls, Python runs the handlers of signals.
        while not self.job.is_closed:
            if self in _streaming and _interrupts.has_come():
                for run in list(_streaming):
                    run.job.close()
                raise KeyboardInterrupt
            try:
                is_ready, item = self.job.poll()
                if is_ready and item is None:
                    self.is_complete, self._losses = True, self.job.losses()
                    self.close()
            finally:
                if warns:
                    self.warn()
            if is_ready:
                return item
        return None

    def warn(self) -> None:
        """Passes on what the job has said since the last call, and what those before it have."""
        for feeder in self._feeders:
            if feeder.upstream:
                feeder.upstream.warn()
        for is_note, message in self.job.take_messages():
            if is_note:
                logging.getLogger("docjoin").info(message)
            else:
                warn(message)
        losses, self._losses = self._losses, None
        if losses:
            warn(losses)

    def close_at_interrupt(self) -> None:
        """For an Arrow consumer, which may wait for rows on threads of its own."""
        _streaming.add(self)
        _interrupts.watch()

    def close(self) -> None:
        self.job.close()
        _streaming.discard(self)
        if not _streaming:
            _interrupts.unwatch()
        _wait_until(lambda: self.job.has_ended)
        for feeder in self._feeders:
            if feeder.upstream:
                feeder.upstream.close()
            if feeder.thread.is_alive() and feeder.thread is not threading.current_thread():
                feeder.thread.join(_FEEDER_LIMIT_S)


_started: weakref.WeakSet[Run] = weakref.WeakSet()
_streaming: weakref.WeakSet[Run] = weakref.WeakSet()


def _forget_all() -> None:
    """A forked process has none of the jobs' threads."""
    _started.clear()
    _streaming.clear()
    _interrupts.unwatch()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_all)


@atexit.register
def _close_all() -> None:
    runs = [run for run in _started if not run.is_complete]
    for run in runs:
        run.job.close()
    for run in runs:
        run.close()
    _wait_until(_native.shut_out_consumers)
    _wait_until(lambda: not any(thread.is_alive() for thread in BatchFeeder.threads))
