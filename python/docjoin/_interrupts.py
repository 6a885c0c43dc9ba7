"""Lets threads other than the main one see Ctrl-C.

Python runs signals' handlers only on the main thread. In DuckDB, that one can be waiting for another that waits for
rows, so neither would ever stop.
"""

import contextlib
import signal
import socket
import threading

# The two ends of the socket that Python writes each signal's number to, as the signal comes.
_ends: list[socket.socket] = []


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def watch() -> None:
    """Does nothing if the program handles Ctrl-C itself, or has its own use for such a socket."""
    if _ends or not _is_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return
    _ends.extend(socket.socketpair())
    for end in _ends:
        end.setblocking(False)
    earlier = signal.set_wakeup_fd(_ends[1].fileno(), warn_on_full_buffer=False)
    if earlier != -1:
        signal.set_wakeup_fd(earlier)
        _close()


def unwatch() -> None:
    if _ends and _is_main_thread():
        current = signal.set_wakeup_fd(-1)
        if current != _ends[1].fileno():
            signal.set_wakeup_fd(current)
        _close()


def has_come() -> bool:
    """Whether Ctrl-C has come since the last call. On the main thread, Python itself raises it."""
    with contextlib.suppress(IndexError, OSError):
        return signal.SIGINT in _ends[0].recv(4096) and not _is_main_thread()
    return False


def _close() -> None:
    while _ends:
        _ends.pop().close()
