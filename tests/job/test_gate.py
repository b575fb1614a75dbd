import numpy as np
import pandas as pd
import pytest

from sdcor_spark import GateTripped, fit, scan, score, update


@pytest.mark.parametrize("lost", [[], ["email"]])
def test_the_gate_trips_on_a_column_gone_null_or_lost_until_that_is_accepted(spark, tmp_path, lost):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(600, 2)), columns=["amount", "weight"])
    rows["email"] = [f"{each}@example.com" for each in range(600)]
    rows["refund"] = np.where(np.arange(600) % 30, np.nan, random.normal(size=600))
    past, today, model = (tmp_path / name for name in ("past.parquet", "today.parquet", "model"))
    rows[:400].to_parquet(past, index=False)
    rows[400:].assign(email=None, refund=np.nan).drop(columns=lost).to_parquet(today, index=False)
    fit(spark, past, model)

    with pytest.raises(GateTripped, match=r"almost all null: email\.$"):
        score(spark, today, model, tmp_path / "first", fail_above=1)
    assert "almost all null: email" in (tmp_path / "first/report.html").read_text()
    update(spark, today, model, model, overwrite=True, accept=True)
    assert not score(spark, today, model, tmp_path / "second", fail_above=1)["gate"]["tripped"]


def test_the_gate_trips_on_a_load_that_came_twice(spark, tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["amount", "weight"])
    pd.concat([rows, rows[:100]]).to_parquet(tmp_path / "load.parquet", index=False)
    with pytest.raises(GateTripped, match="More than 10% of the rows are copies"):
        scan(spark, tmp_path / "load.parquet", tmp_path / "first", fail_above=0.1)
    assert not scan(spark, tmp_path / "load.parquet", tmp_path / "second", fail_above=0.2)["gate"]["tripped"]
