"""Keywords are the command's flags, and errors and warnings speak of them."""

import ast
import inspect
import os
import pickle
import re
import subprocess
import threading
import warnings
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import docjoin
from docjoin import _native

FUNCTIONS = {"join": "join", "enrich": "enrich", "filter": "filter", "sql": "run"}
LEFT = [{"k": 1, "t": "2026-01-01T00:00:10Z", "n": -1}, {"k": 2, "t": "2026-01-01T00:00:20Z", "n": 2}]
RIGHT = [{"k": 1, "t": "2026-01-01T00:00:08.5Z"}, {"k": 2, "t": "2026-01-01T00:01:00Z"}]


def test_the_main_job_gives_the_commands_rows(samples, command_rows):
    keywords = {
        "left_time": "Title.Time",
        "left_place": "Title.Location",
        "left_dedup_key": "Target",
        "right_time": "Time",
        "right_place": "Current.Location",
        "match": "Target=Profile",
        "near": "100m",
        "within": "60s",
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in keywords.items()]
    for left, right in [("events.xml", "visitors.ndjson"), ("events.ndjson", "visitors.xml")]:
        expected = command_rows("join", samples / left, samples / right, *flags)
        assert expected and list(docjoin.join(samples / left, str(samples / right), **keywords)) == expected


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_flag_in_the_help_is_a_keyword(function):
    argv = [os.environ["DOCJOIN"], FUNCTIONS[function], "--help"]
    flags = set(re.findall(r"^  (?:-\w,|   ) --([a-z-]+)", subprocess.check_output(argv, text=True), re.MULTILINE))
    keywords = {name.rstrip("_").replace("_", "-") for name in inspect.signature(getattr(docjoin, function)).parameters}
    assert len(flags) > 20 and flags - keywords <= {"help", "execute"}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_stubs_have_each_keyword_with_its_type(function):
    stubs = ast.parse(Path(docjoin.__file__).with_suffix(".pyi").read_text()).body
    classes = {node.name: node for node in stubs if isinstance(node, ast.ClassDef)}
    aliases = {node.target.id: ast.unparse(node.value) for node in stubs if isinstance(node, ast.AnnAssign)}

    def fields(node):
        inherited = [fields(classes[base.id]) for base in node.bases if base.id in classes]
        own = {field.target.id: field.annotation for field in node.body if isinstance(field, ast.AnnAssign)}
        return {name: annotation for part in [*inherited, own] for name, annotation in part.items()}

    overloads = [node.args for node in stubs if isinstance(node, ast.FunctionDef) and node.name == function]
    assert len(overloads) == 2
    for arguments in overloads:
        listed = {argument.arg: argument.annotation for argument in arguments.kwonlyargs if argument.arg != "explain"}
        if function != "sql":
            listed |= fields(classes[arguments.kwarg.annotation.slice.id])
        stubbed = {name: aliases[annotation.id] for name, annotation in listed.items()}
        assert stubbed == {name: f"{kind} | None" for name, kind in _native.keyword_types(function).items()}


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"within": timedelta(seconds=1.5)}, [1]),
        ({"within": timedelta(days=1)}, [1, 2]),
        ({"between": (timedelta(seconds=-2), "0s")}, [1]),
        ({"between": "-1s..1min"}, [2]),
        ({"where": "-1 = left.n", "within": None, "asof": False}, [1]),
        ({"asof": True, "threads": 1, "memory": 1 << 20, "timezone": ZoneInfo("Europe/Paris")}, [1]),
        ({"on": ["k", "n=k"]}, [2]),
        ({"from_": "t", "within": "2s", "type": "anti"}, [2]),
        ({"from": "t", "within": "2s"}, [1]),
    ],
)
def test_values_take_pythons_types(keywords, expected):
    rows = docjoin.join(LEFT, RIGHT, **{"on": "k", "time": "t", "select": ["left.k", "1 AS one"], **keywords})
    assert list(rows) == [{"k": k, "one": 1} for k in expected]


@pytest.mark.parametrize(
    ("keywords", "kind", "text"),
    [
        ({"withn": "1s"}, TypeError, "join() got an unexpected keyword argument 'withn'; did you mean within?"),
        ({"how": "left"}, TypeError, 'the kind of join is `type`, as in type="left"'),
        ({"strict": "yes"}, TypeError, "`strict` takes bool"),
        ({"where": True}, TypeError, "`where` takes str"),
        ({"near": timedelta(1)}, TypeError, "`near` takes str"),
        ({"within": 60}, ValueError, "`within`: a duration needs a unit, such as 60s"),
        ({"within": "100m"}, ValueError, "use `near` for a distance"),
        ({"within": timedelta(seconds=-1)}, ValueError, "`within`: '-1s' is negative"),
        ({"within": timedelta.max}, ValueError, "limit of 1000 years"),
        ({"within": "1s"}, ValueError, 'time="PATH"'),
        ({"type": "lefft"}, ValueError, "did you mean left?"),
        ({"threads": 0}, ValueError, "`threads`: 0 is not in 1..=256"),
        ({"asof": True, "next": True}, ValueError, "`asof` cannot be used with `next`"),
        ({"once_for": "1s"}, ValueError, "`once_for` needs `once`"),
        ({"left_lateness": "soon"}, ValueError, "`left_lateness`: 'soon' is not a duration"),
        ({"on": None}, ValueError, "a join needs a condition: `on`"),
        ({"rejects": ""}, ValueError, "`rejects` cannot be empty"),
        ({"to": "csv"}, ValueError, "`output`"),
        ({"explain": "all"}, ValueError, "`explain`"),
    ],
)
def test_a_mistake_is_raised_by_the_call_in_the_keywords_words(keywords, kind, text):
    with pytest.raises(kind, match=re.escape(text)) as caught:
        docjoin.join(LEFT, RIGHT, **{"on": "k", **keywords})
    assert isinstance(caught.value, docjoin.Error) and "--" not in str(caught.value)


def test_errors_have_their_details_also_in_another_process(tmp_path):
    with pytest.raises(docjoin.OptionError) as caught:
        docjoin.join(LEFT, RIGHT, on="k", right_idle="soon")
    assert pickle.loads(pickle.dumps(caught.value)).keyword == "right_idle"
    with pytest.raises(docjoin.ScriptError, match="\\^") as caught:
        docjoin.sql("SELECT k\nFROM nothing")
    assert (caught.value.line, caught.value.column) == (2, 6)
    with pytest.raises(docjoin.InputNotFoundError, match="absent.csv"):
        docjoin.filter(tmp_path / "absent.csv")
    with pytest.raises(FileNotFoundError, match="absent.csv"):
        docjoin.sql("SELECT * FROM t", t=tmp_path / "absent.csv")
    with pytest.raises(docjoin.RejectedError, match="input:row 2: .*`strict`"):
        list(docjoin.filter([LEFT[0], {"t": "never"}], time="t", strict=True))
    with pytest.raises(docjoin.OutputError):
        docjoin.filter(LEFT, output=tmp_path / "absent" / "rows.csv")


def test_a_password_stays_out_of_a_message():
    with pytest.raises(docjoin.OptionError) as caught:
        docjoin.filter(LEFT, memory="mongodb://me:secret@localhost/shop.orders")
    assert "secret" not in str(caught.value)


def test_sql_takes_inputs_by_name_and_a_script_from_a_file(tmp_path):
    script = "SELECT a.n FROM a JOIN state ON a.k = state.k ORDER BY a.n"
    (tmp_path / "job.sql").write_text(script)
    for given in [script, tmp_path / "job.sql"]:
        assert list(docjoin.sql(given, {"state": RIGHT}, a=LEFT, threads=1)) == [{"n": -1}, {"n": 2}]
    assert len(list(docjoin.sql(script, a=LEFT, state=RIGHT))) == 2
    with pytest.raises(docjoin.KeywordError, match="did you mean output"):
        docjoin.sql("SELECT 1 AS n", outpt="rows.csv")


def test_explain_gives_a_script_with_the_same_rows(samples):
    keywords = {"keep": "Profile.Age > 40", "select": "Profile.Name"}
    assert "json" in docjoin.filter(samples / "visitors.ndjson", explain=True, **keywords)
    script = docjoin.filter(samples / "visitors.ndjson", explain="sql", **keywords)
    assert list(docjoin.sql(script)) == list(docjoin.filter(samples / "visitors.ndjson", **keywords)) != []


def test_warnings_come_on_the_callers_thread_and_line():
    heard = []
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda text, kind, file, *_: heard.append((str(text), kind, file, threading.get_ident()))
        inner = docjoin.filter([LEFT[0], {"t": "never"}], time="t")
        assert len(list(docjoin.filter(inner))) == 1
    assert {entry[1:] for entry in heard} == {(docjoin.DocjoinWarning, __file__, threading.get_ident())}
    assert heard[0][0].startswith("input:row 2: ")
    assert heard[-1][0] == '1 rejected or late document(s) were not saved; rejects="FILE" keeps them'


def test_a_warning_can_be_made_an_error_and_a_clean_job_has_none():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(list(docjoin.join(LEFT, RIGHT, on="k"))) == 2
        with pytest.raises(docjoin.DocjoinWarning, match="no match"):
            list(docjoin.join(LEFT, RIGHT, on="k=t"))


def test_a_note_is_a_warning_only_if_it_explains_missing_rows(samples, caplog):
    with caplog.at_level("INFO", "docjoin"), pytest.warns(docjoin.DocjoinWarning) as caught:
        assert list(docjoin.filter(samples / "events.xml", keep="Title.Topic = 'none'")) == []
    assert len(caught) == 1 and "filtered" in str(caught[0].message)
    assert "the records are Event; to choose others, give `record`" in caplog.text
