"""Every notebook, run by a real kernel. The Databricks one gets local Spark and stand-ins for its globals."""

import json
import os
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.platform.processes import PATIENCE, ROOT
from tests.report.tables import drifted, orders

NOTEBOOKS = ROOT / "notebooks"
DATABRICKS = """
import sys
from types import SimpleNamespace
from IPython.display import HTML, display
from sdcor_spark.spark.session import open_session

widgets = {}
sys.modules["databricks.sdk.runtime"] = SimpleNamespace(
    spark=open_session("local[2]"),
    displayHTML=lambda page: display(HTML(page)),
    dbutils=SimpleNamespace(
        widgets=SimpleNamespace(
            text=lambda name, default, label: widgets.setdefault(name, default), get=widgets.__getitem__
        ),
        notebook=SimpleNamespace(exit=print),
    ),
)
"""


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("MPLBACKEND", raising=False)


def executed(notebook, folder, **options):
    client = NotebookClient(notebook, timeout=PATIENCE, startup_timeout=PATIENCE, **options)
    return client.execute(cwd=str(folder)).cells


def shown(cells, kind):
    outputs = (output for cell in cells for output in cell.get("outputs", []))
    return [output.data[kind] for output in outputs if kind in output.get("data", {})]


def test_the_notebooks_are_the_ones_run_here_and_hold_no_outputs():
    names = {path.name for path in NOTEBOOKS.glob("[!._]*.*")}
    assert names == {"quick_start.ipynb", "stages.ipynb", "scheduled_scan.py"}
    for path in NOTEBOOKS.glob("*.ipynb"):
        assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)


def test_the_quick_start_shows_a_summary_a_report_a_model_and_a_plot(tmp_path):
    cells = executed(nbformat.read(NOTEBOOKS / "quick_start.ipynb", 4), tmp_path)
    summary, report, model = shown(cells, "text/html")
    assert "wind_speed is 1048.36" in summary
    assert "flagged as unusual" in report
    assert "Threshold" in model
    assert len(shown(cells, "image/png")) == 1
    assert "1048.36" in cells[-1].outputs[-1].text


def test_the_walk_through_the_stages_draws_every_plot(tmp_path):
    from sdcor_spark.report import plots

    cells = executed(nbformat.read(NOTEBOOKS / "stages.ipynb", 4), tmp_path)
    source = "".join(cell.source for cell in cells if cell.cell_type == "code")
    assert all(f"plots.{name}(" in source for name in plots.__all__)
    assert len(shown(cells, "image/png")) == source.count("plots.")


def test_the_scheduled_scan_passes_a_usual_day_and_fails_a_drifted_one_after_its_report(tmp_path):
    orders().to_parquet(tmp_path / "monday.parquet")
    drifted().to_parquet(tmp_path / "tuesday.parquet")
    commands = (NOTEBOOKS / "scheduled_scan.py").read_text().split("# COMMAND ----------")
    monday = {"input": "monday.parquet", "output": "first", "features": "items, amount, distance"}
    tuesday = {"input": "tuesday.parquet", "output": "second", "model": "first"}
    days = [[f"widgets.clear(); widgets.update({given!r})", *commands] for given in (monday, tuesday)]
    notebook = nbformat.v4.new_notebook(
        cells=list(map(nbformat.v4.new_code_cell, [DATABRICKS, *days[0], *days[1]]))
    )
    cells = executed(notebook, tmp_path, allow_errors=True)

    errors = [output.ename for cell in cells for output in cell.outputs if output.output_type == "error"]
    assert errors == ["GateTripped"] == [cells[-1].outputs[0].ename]
    assert json.loads(cells[len(days[0])].outputs[0].text)["rows"] == 6000
    first, second = shown(cells, "text/html")
    assert "since the model was fitted" not in first
    assert "flagged as unusual" in first
    assert "The column distance has changed" in second
