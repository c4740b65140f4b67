import doctest
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_python_page_runs_as_written(monkeypatch):
    monkeypatch.chdir(ROOT)
    results = doctest.testfile("docs/python.md", module_relative=False, encoding="utf-8")
    assert results.attempted > 10
    assert not results.failed
