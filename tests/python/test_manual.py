"""Runs the examples in docs/python.md. Each prints the `text` block that follows it."""

import re
import shutil
import subprocess
import sys


def test_every_example_prints_what_the_page_says(root, tmp_path, monkeypatch, capsys):
    shutil.copytree(root / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    page, names = (root / "docs/python.md").read_text(), {}
    examples = re.findall(r"```python\n([^`]*)```\s*```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") > 0
    for program, printed in examples:
        exec(program, names)
        assert capsys.readouterr().out == printed


def test_a_type_checker_knows_the_keywords(tmp_path):
    lines = [
        "import datetime, docjoin",
        "rows = docjoin.join('a.csv', [{'k': 1}], on=['k'], within=datetime.timedelta(1), left_from='t')",
        "total: int = rows.stats['rows'] + sum(row['n'] for row in docjoin.sql('SELECT 1', t=rows, threads=1))",
        "plan: str = docjoin.filter(open('a.csv', 'rb'), explain=True)",
        "docjoin.filter('a.csv', on='k')",
        "docjoin.enrich('a.csv', 'b.csv', strict='yes')",
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    done = subprocess.run([sys.executable, "-m", "mypy", "use.py"], cwd=tmp_path, capture_output=True, text=True)
    assert set(re.findall(r"^use.py:(\d): error", done.stdout, re.MULTILINE)) == {"5", "6"}, done.stdout
