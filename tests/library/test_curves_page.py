import doctest
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "curves.md"


def test_the_page_on_curves_runs_as_written(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    results = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert results.attempted > 10
    assert not results.failed
    assert (tmp_path / "mcycle.svg").exists()
