"""`join`, `enrich`, `filter` and `sql`. Their signatures for type checkers are in `__init__.pyi`."""

import inspect
import os
from collections.abc import Callable, Mapping
from typing import TypeVar

from . import _native
from ._errors import InputTypeError, KeywordError, OptionError
from ._inputs import Input, is_data, open_inputs
from ._rows import Rows
from ._run import Run

_Function = TypeVar("_Function", bound=Callable[..., object])


def _showing_keywords(function: _Function) -> _Function:
    """Lets `help` and a notebook's completion list the keywords."""
    own = inspect.signature(function).parameters.values()
    names = [*_native.keyword_types(function.__name__), "explain"]
    listed = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
    inputs = [parameter for parameter in own if parameter.kind is not parameter.VAR_KEYWORD]
    by_name = [parameter for parameter in own if parameter.kind is parameter.VAR_KEYWORD and function.__name__ == "sql"]
    function.__signature__ = inspect.Signature([*inputs, *listed, *by_name])  # type: ignore[attr-defined]
    return function


@_showing_keywords
def join(left: Input, right: Input, **keywords: object) -> Rows | str:
    """Joins two streams. `docjoin join --help` describes the keywords."""
    return _call("join", {"left": left, "right": right}, keywords)


@_showing_keywords
def enrich(stream: Input, table: Input, **keywords: object) -> Rows | str:
    """Joins a stream, which is `left`, with a table, which is `right`. See `docjoin enrich --help`."""
    return _call("enrich", {"left": stream, "right": table}, keywords)


@_showing_keywords
def filter(input: Input, **keywords: object) -> Rows | str:
    """Drops invalid, late and duplicate documents, and reshapes the rest. See `docjoin filter --help`."""
    return _call("filter", {"input": input}, keywords)


@_showing_keywords
def sql(script: str | os.PathLike[str], inputs: Mapping[str, Input] | None = None, **keywords: object) -> Rows | str:
    """Runs streaming SQL: a script's text, or its file as a `Path`. See `docjoin run --help`.

    Any other keyword gives the script the input of that name. So does `inputs`, which is for a path whose name is a
    keyword already, such as `state`.
    """
    if not isinstance(script, str | os.PathLike):
        raise KeywordError(f"a script is a str or a Path, not a {type(script).__name__}")
    if not isinstance(inputs, Mapping | None):
        raise InputTypeError("give each input a name, as in sql('SELECT * FROM clicks', clicks=frame)")
    named: dict[str, object] = dict(inputs or {})
    options = {*_native.keyword_types("sql"), "explain"}
    for name, value in list(keywords.items()):
        # A name that the script lacks is a slip, and is refused as a keyword.
        is_in_script = not isinstance(script, str) or name.lower() in script.lower()
        if is_in_script and (name not in options or is_data(value)):
            if name in named:
                raise KeywordError(f"sql() got the input '{name}' twice")
            named[name] = keywords.pop(name)
    return _call("sql", named, keywords, script)


def _call(
    function: str,
    inputs: Mapping[str, object],
    keywords: dict[str, object],
    script: str | os.PathLike[str] | None = None,
) -> Rows | str:
    explain = keywords.pop("explain", None)
    if explain not in (None, False, True, "plan", "sql"):
        raise OptionError(f"`explain`: {explain!r} is not True, 'plan' or 'sql'", "explain")
    # The keywords come first, so that a mistake in them costs no input.
    options = _native.Options(function, keywords, script)
    sources, feeders = open_inputs(inputs)
    job = _native.Job(options, sources)
    if explain:
        return job.explain(explain == "sql")
    run = Run(job, feeders)
    if not job.has_rows:
        run.finish()
    return Rows(run)
