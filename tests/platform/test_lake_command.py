"""`sdcor monitor-all` on a folder, with either reader, and killed half way."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.monitor.lakes import alerts, daily
from tests.platform.processes import SDCOR, run, started, wait_until

ODD = "o'dd `name` [1] {a,b} 50%"
CONFIG = """
[tables.orders]
owner = "checkout"
reader = "spark"
rules = { known = "channel <> 'shop'" }
"""


@pytest.fixture(scope="module")
def local_result():
    """This test needs no scan to compare with."""


def test_a_killed_run_is_finished_by_the_next(tmp_path):
    lake, state = tmp_path / "lake", tmp_path / "state"
    for name, broken in (("orders", []), (ODD, [4]), ("damaged", [])):
        (lake / name).mkdir(parents=True)
        rows = pa.concat_tables(daily(4, broken).parts.values())
        pq.write_table(rows, lake / name / "part-0.parquet", coerce_timestamps="us")
    (lake / "damaged/part-0.parquet").write_bytes(b"PAR1 cut short")
    (lake / "stores.csv").write_text("id,city\n1,Oslo\n2,Rome\n")
    (tmp_path / "lake.toml").write_text(CONFIG)
    command = [SDCOR, "monitor-all", lake, "--output", state, "--config", tmp_path / "lake.toml"]
    command += ["--until", "2024-01-06"]

    with started([*command, "--parallel=1"], cwd=tmp_path) as killed:
        wait_until(lambda: list(state.glob("tables/*/ledger")), killed)
    assert not (state / "report.html").exists()

    printed, _ = run(command, cwd=tmp_path, expect=3)
    summary = json.loads((state / "summary.json").read_text())
    assert dict(alerts(summary)) == {ODD: "nulls:amount", "damaged": "failed", "orders": "rule:known"}
    assert summary["tables"]["stores"]["status"] == "healthy"
    assert "orders (checkout): alerted, watched by at." in printed
    assert set(pq.read_table(state / "history")["table_name"].to_pylist()) == {ODD, "orders", "stores"}
