"""bench/report.py's tables."""

import runpy
from pathlib import Path

import pytest

fill_tables = runpy.run_path(str(Path(__file__).resolve().parents[2] / "bench" / "report.py"))["fill_tables"]


def row(case, **us):
    rate, error = {name: 1200 / time for name, time in us.items()}, {name: 1 / time for name, time in us.items()}
    return {"case": case, "unit": "GB/s", "us": us, "rate": rate, "error": error}


def test_tables_are_replaced_and_the_rest_is_kept():
    rows = [row("a/1", tilec=1, cublas=8, triton=10), row("a/2", tilec=4, triton=2), row("b/1", cudnn=3)]
    page = fill_tables("Top\n<!-- summary: a -->\n\nMiddle\n<!-- cases: b|a -->\n\n| stale |\n\n| kept |\n", rows)
    assert "stale" not in page and "\n\nMiddle\n" in page and page.endswith("\n\n| kept |\n")
    assert "| a | 2 | 2.00 | 0.50 | 8.00 |\n" in page
    assert "| b/1 | GB/s | failed |  |  |  |  |\n| a/1 | GB/s | 1200 | 150 cuBLAS | 8.00 | 120 | 8.00 |\n" in page
    assert fill_tables(page, rows) == page


def test_a_part_of_a_run_is_refused():
    with pytest.raises(ValueError, match="no case of b"):
        fill_tables("<!-- cases: a|b -->\n", [row("a/1", tilec=1)])
