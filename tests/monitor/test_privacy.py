import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sdcor_spark import GateTripped, monitor
from tests.monitor.orders import DAY, FIRST, orders


def test_a_monitor_that_becomes_private_shows_no_single_value_from_then_on(spark, tmp_path):
    rows = orders(days=19, rows=100)
    day = rows["day"].to_pandas()
    payout = np.where(day.duplicated(), np.nan, np.where(day == day.max(), 987_654, 7_351))
    pq.write_table(rows.append_column("payout", pa.array(payout, from_pandas=True)), tmp_path / "t.parquet")
    table, state = tmp_path / "t.parquet", tmp_path / "state"
    monitor(spark, table, state, time_col="day", until=FIRST + 18 * DAY)
    assert "7,351" in (state / "report.html").read_text()

    monitor(spark, table, state, until=FIRST + 18 * DAY, report_rows=0)
    with pytest.raises(GateTripped):
        monitor(spark, table, state, until=FIRST + 19 * DAY)
    shown = "".join(
        file.read_text()
        for file in state.rglob("*.*")
        if file.suffix in (".html", ".json") and "models" not in file.parts
    )
    assert not [each for each in ("7,351", "7351.", "987,654", "987654") if each in shown]
    levels = pd.read_parquet(state / "history").query("measure == 'level'").set_index("column")
    assert levels.loc["payout", ["value", "low", "expected", "high"]].isna().all(axis=None)
    assert levels.loc["amount", "value"].notna().any()
    assert not (state / "periods/2024-01-19/scores").exists()
