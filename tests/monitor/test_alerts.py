from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.replay import Replay, faults, nulled, replaced, scaled
from tests.monitor.orders import DAY, FIRST, TODAY, orders, said

pytestmark = pytest.mark.usefixtures("no_pages")

FAULTS = list(faults(None, [], "amount", "customer", ("store", "south")))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gives_one_alert_that_names_it(shop, name):
    replay = shop()
    yesterday = replay.between(TODAY - DAY, TODAY)
    replay.fault, kind, column = faults(yesterday, ["day"], "amount", "customer", ("store", "south"))[name]
    summary = replay.run(TODAY + DAY)
    assert said(summary) == [(kind, column)]
    assert "expected" in summary["alerts"][0]["text"] or kind == "schema"


def test_closed_sundays_quiet_saturdays_a_new_month_and_rising_ids_raise_no_alert(shop):
    summary = shop().run(TODAY + 18 * DAY)
    assert summary["judged"] == 18
    assert said(summary) == []


def test_a_saturday_with_a_weekdays_rows_is_too_many(shop):
    replay = shop()
    replay.run(TODAY + 3 * DAY)
    friday = replay.between(TODAY + 30 * DAY, TODAY + 31 * DAY)
    replay.fault = lambda rows: replaced(friday, "day", rows["day"].take(np.zeros(len(friday), int)))
    assert said(replay.run(TODAY + 4 * DAY)) == [("rows", None)]


def test_two_faults_give_two_alerts(shop):
    both = shop(lambda rows: nulled("customer")(scaled("weight", 1000)(rows)))
    assert said(both.run(TODAY + DAY)) == [("nulls", "customer"), ("level", "weight")]


def test_a_repeated_key_is_found_without_being_named(shop):
    replay = shop(lambda rows: replaced(rows, "order_id", pa.array(rows["order_id"].to_numpy() // 2 * 2)))
    assert said(replay.run(TODAY + DAY)) == [("keys", "order_id")]


def test_a_key_of_two_columns_is_checked_as_one(tmp_path):
    rows = orders(days=25)
    ids = rows["order_id"].to_numpy()
    rows = replaced(rows, "order_id", pa.array(ids // 4)).append_column("line", pa.array(ids % 4))
    replay = Replay(rows, "day", tmp_path / "state", key=("order_id", "line"))
    assert said(replay.run(FIRST + 23 * DAY)) == []
    replay.fault = lambda rows: replaced(
        rows, "line", pa.array(np.random.default_rng(0).integers(0, 4, len(rows)))
    )
    assert said(replay.run(FIRST + 24 * DAY)) == [("duplicate", "order_id+line")]


def test_a_wider_spread_about_the_same_level_is_an_alert(shop):
    replay = shop(lambda rows: replaced(rows, "discount", pa.array(rows["discount"].to_numpy() * 3 - 10)))
    assert said(replay.run(TODAY + DAY)) == [("spread", "discount")]


def test_rows_that_are_odd_only_as_a_whole_raise_the_flagged_share(shop):
    replay = shop(lambda rows: replaced(rows, "amount", rows["amount"][::-1]))
    assert said(replay.run(TODAY + DAY)) == [("flagged", None)]


def test_a_fiscal_period_that_moves_on_is_no_alert_as_a_number_or_as_text(tmp_path):
    rows = orders(days=56, rows=100).select(["day", "amount"])
    fiscal = np.array([100 + (each - FIRST.date()).days // 10 for each in rows["day"].to_pylist()])
    rows = rows.append_column("fiscal", pa.array(fiscal)).append_column("batch", pa.array(fiscal.astype(str)))
    replay = Replay(rows, "day", tmp_path / "state")
    replay.run(FIRST + 36 * DAY)
    assert said(replay.run(FIRST + 53 * DAY)) == []


def test_a_table_with_no_number_is_watched_without_a_model(tmp_path):
    replay = Replay(orders(days=25).select(["day", "store", "customer"]), "day", tmp_path / "state")
    assert said(replay.run(FIRST + 23 * DAY)) == []
    replay.fault = nulled("store")
    assert said(replay.run(FIRST + 24 * DAY)) == [("nulls", "store")]


def test_hours_follow_the_rhythm_of_the_day(tmp_path):
    random = np.random.default_rng(0)
    hours = np.arange(24 * 9)
    counts = random.poisson(np.where(hours % 24 < 6, 0, np.where(hours % 24 < 18, 200, 40)))
    times = pd.Timestamp(FIRST) + pd.to_timedelta(np.repeat(hours, counts), unit="h")
    rows = pa.table({"at": times, "page": random.choice(["a", "b"], len(times)), "id": np.arange(len(times))})
    replay, noon = Replay(rows, "at", tmp_path / "state", "hour"), FIRST + 8.5 * DAY
    replay.run(noon - timedelta(hours=15))
    assert said(replay.run(noon)) == []
    replay.fault = lambda rows: rows[:40]
    assert said(replay.run(noon + timedelta(hours=1))) == [("rows", None)]
