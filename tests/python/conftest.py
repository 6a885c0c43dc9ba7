"""These tests need the package to be installed, and the program at $DOCJOIN. `.ci/run` sees to both."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
os.environ["DOCJOIN"] = str(Path(os.environ.get("DOCJOIN", ROOT / "target/debug/docjoin")).resolve())


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def samples():
    return ROOT / "samples"


@pytest.fixture
def command_rows():
    """The rows that the program gives for some arguments."""

    def run(*arguments):
        done = subprocess.run([os.environ["DOCJOIN"], *map(str, arguments)], capture_output=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.fixture
def start_python(tmp_path):
    """Starts a program in another interpreter, whose standard streams are pipes of text."""
    started = []

    def start(program):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        argv = [sys.executable, "-u", "-c", "import docjoin\n" + textwrap.dedent(program)]
        started.append(subprocess.Popen(argv, text=True, cwd=tmp_path, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
