"""The package's `docjoin` command behaves as the program does."""

import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import docjoin

SCRIPT = [str(Path(sysconfig.get_path("scripts")) / "docjoin")]
MODULE = [sys.executable, "-m", "docjoin"]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--version"], 0),
        (["join", "--help"], 0),
        (["filter", "--to", "bson"], 0),
        (["filter", "--time", "n"], 1),
        (["filter", b"caf\xe9.json"], 2),
        (["join", "a", "b", "--how", "left"], 2),
    ],
)
def test_it_prints_the_same_with_the_same_status(arguments, status):
    def outcome(program):
        done = subprocess.run([*program, *arguments], input=b'{"n":1}\n{"n":"x"}\n', capture_output=True)
        return done.returncode, done.stdout, done.stderr

    expected = outcome([os.environ["DOCJOIN"]])
    assert expected[0] == status and outcome(SCRIPT) == outcome(MODULE) == expected


def test_the_version_is_the_programs():
    assert subprocess.check_output([*SCRIPT, "--version"], text=True) == f"docjoin {docjoin.__version__}\n"


def test_a_benchmark_starts_its_trials_in_the_same_environment():
    options = ["--master", "100", "--stream", "10", "--runs", "1", "--structure", "structured"]
    done = subprocess.run([*SCRIPT, "bench", "semi-stream", *options], capture_output=True, text=True)
    assert done.returncode == 0 and "structured" in done.stdout, done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_job(number):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*SCRIPT, "filter"], bufsize=0, **pipes) as process:
        process.stdin.write(b'{"n":1}\n')
        assert process.stdout.readline() == b'{"n":1}\n'
        process.send_signal(number)
        assert (process.wait(60), process.stderr.read()) == (2, b"docjoin: note: interrupted\n")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the setting")
def test_importing_the_package_leaves_huge_pages_on():
    assert "THP_enabled:\t0" not in Path("/proc/self/status").read_text()
