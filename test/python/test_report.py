"""bench/report.py."""

import importlib
import json
from pathlib import Path

import pytest


@pytest.fixture
def report(monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "bench")
    return importlib.import_module("report")


def row(case, **us):
    rate, error = {name: 1200 / time for name, time in us.items()}, {name: 1 / time for name, time in us.items()}
    return {"case": case, "unit": "GB/s", "us": us, "rate": rate, "error": error, "failed": {}}


def test_tables_are_replaced_and_the_rest_is_kept(report):
    rows = [row("a/1", tilec=1, cublas=8, triton=10), row("a/2", tilec=4, triton=2), row("b/1", cudnn=3)]
    page = "Top\n<!-- summary: a -->\n\nMiddle\n<!-- cases: b|a -->\n\n| stale |\n\n| kept |\n"
    page = report.fill_tables(page, rows)
    assert "stale" not in page and "\n\nMiddle\n" in page and page.endswith("\n\n| kept |\n")
    assert "| a | 2 | 2.00 | 0.50 | 8.00 |\n" in page
    assert "| b/1 | GB/s | failed |  |  |  |  |\n| a/1 | GB/s | 1200 | 150 cuBLAS | 8.00 | 120 | 8.00 |\n" in page
    assert report.fill_tables(page, rows) == page


def test_only_a_whole_run_is_written(report, tmp_path):
    charted = [case for panel in importlib.import_module("charts").OVERVIEW.values() for case in panel]
    page, figures = tmp_path / "performance.md", tmp_path / "run.json"
    page.write_text(blank := "<!-- cases: gemm -->\n")

    def run(cases):
        figures.write_text(json.dumps({"device": "X1", "rows": [row(case, tilec=4, triton=5) for case in cases]}))
        report.main([str(figures), "--docs", str(tmp_path)])

    for cases, message in (([], "no case of gemm"), (charted[1:], "the chart needs")):
        with pytest.raises(SystemExit, match=message):
            run(cases)
        assert page.read_text() == blank and not list(tmp_path.glob("*.svg"))
    run(charted)
    assert "| 240 Triton | 1.25 |" in page.read_text()
    assert (tmp_path / "speed.svg").read_text().count(">300<") == len(charted)
    assert "X1" in (tmp_path / "attention.svg").read_text()
