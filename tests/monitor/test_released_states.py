import shutil
from pathlib import Path

import pandas as pd
import pytest

from sdcor_spark import GateTripped, InputError, accept, monitor
from tests.monitor.orders import said

SAVED = Path(__file__).parent / "saved_states/format-1"


@pytest.fixture
def released(tmp_path):
    """The table, and a state that has judged it up to 21 January."""
    shutil.copytree(SAVED / "state", tmp_path / "state")
    return pd.read_parquet(SAVED / "orders.parquet"), tmp_path / "state"


def night(spark, orders, state, until):
    orders.to_parquet(state.with_name("moved.parquet"), index=False)
    try:
        return monitor(spark, state.with_name("moved.parquet"), state, until=until)
    except GateTripped as gate:
        return gate.summary


def test_a_state_of_format_1_keeps_its_history_and_its_acceptances(spark, released):
    orders, state = released
    before = pd.read_parquet(state / "history")
    orders.loc[orders.day.astype(str) == "2024-01-22", "note"] = None
    summary = night(spark, orders, state, "2024-01-23")
    assert (said(summary), summary["accepted_findings"]) == ([], ["nulls:note"])
    kept = before.merge(pd.read_parquet(state / "history"), on=["period", "measure", "column", "value"])
    assert len(kept) == len(before)
    assert said(accept(None, state, undo=True)) == [("nulls", "note")]
    assert accept(None, state, undo=True)["undone"] == ["2024-01-19"]


def test_a_stale_load_is_caught_on_the_first_night_though_rows_hash_differently_now(spark, released):
    orders, state = released
    day = orders.day.astype(str)
    stale = orders[day == "2024-01-21"].assign(day=pd.Timestamp("2024-01-22").date())
    summary = night(spark, pd.concat([orders[day < "2024-01-22"], stale]), state, "2024-01-23")
    assert said(summary) == [("again", None)]


def test_the_first_night_sees_what_became_of_the_past_and_refuses_another_table(spark, released):
    orders, state = released
    with pytest.raises(InputError, match="does not hold the rows"):
        night(spark, orders.assign(amount=orders.amount[::-1].to_numpy()), state, "2024-01-23")
    day = orders.day.astype(str)
    retained = orders[(day >= "2024-01-05") & (day != "2024-01-10")]
    [alert] = night(spark, retained, state, "2024-01-23")["alerts"]
    assert alert["text"].startswith("The past changed: 2024-01-10 lost all")
