"""The package's exceptions and warnings."""


class Error(Exception):
    """A job could not start or finish."""


class KeywordError(Error, TypeError):
    """There is no such keyword, or it takes another type."""


class OptionError(Error, ValueError):
    """A keyword's value cannot be used, or keywords are missing or exclude each other."""

    def __init__(self, message: str, keyword: str | None = None) -> None:
        super().__init__(message)
        self.keyword = keyword


class ScriptError(Error, ValueError):
    """A script has a mistake. Its `line` and `column` count from 1."""

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.line = line
        self.column = column


class InputError(Error):
    """An input cannot be opened, or read any further."""


class InputNotFoundError(InputError, FileNotFoundError):
    """An input's file or folder does not exist."""


class InputTypeError(InputError, TypeError):
    """An object cannot be an input, a document or a value in one."""


class OutputError(Error):
    """The rows cannot be written."""


class RejectedError(Error):
    """A strict job met a document that is invalid or late, or a row was refused."""


class StateError(Error):
    """A checkpoint, or state on disk, cannot be read, written or used by this job."""


class ClusterError(Error):
    """A process of the cluster is missing, has failed, or runs another job."""


class WarehouseError(Error):
    """The warehouse's database failed, or does not fit this job."""


class DocjoinWarning(UserWarning):
    """Documents were dropped, or the rows may not be those that were meant."""
