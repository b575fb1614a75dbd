import numpy as np
import pandas as pd
import pytest

from sdcor_spark import accept
from tests.monitor.nights import days, events, ids, night, on, text

pytestmark = pytest.mark.usefixtures("no_pages")

DATES = days(45)
LAST = DATES[39]


def fleet(devices, readings):
    """Each device sends so many rows a day."""
    table = pd.MultiIndex.from_product([DATES, range(devices), range(readings)], names=["at", "device", "n"])
    table = table.to_frame(index=False).drop(columns="n")
    return table.assign(
        device="d" + table.device.astype(str), volts=np.random.default_rng(0).normal(230, 2, len(table))
    )


def regions(shares, rows=600):
    table = events(DATES, lambda day: rows)
    return table.assign(
        region=np.random.default_rng(1).choice(["EMEA", "APAC", "LATAM"], len(table), p=shares)
    )


def without(table, name, value, first, last=None):
    return table[~(on(table, first, last) & (table[name] == value))]


@pytest.mark.parametrize(
    ("table", "column", "value"),
    [
        (fleet(60, 24), "device", "d7"),
        (fleet(600, 1), "device", "d7"),
        (fleet(60, 24).assign(device=lambda rows: rows.device.str[1:].astype(int)), "device", 7),
        (without(fleet(60, 24), "device", "d7", DATES[20], DATES[22]), "device", "d7"),
        (fleet(60, 24)[lambda rows: (rows.device != "d7") | (rows["at"].dt.weekday < 5)], "device", "d7"),
        (regions([0.6, 0.385, 0.015]), "region", "LATAM"),
    ],
    ids=[
        "one of 60",
        "one row of 600",
        "numbered",
        "after an earlier outage",
        "closed at weekends",
        "a small region",
    ],
)
def test_a_segment_that_was_always_there_is_missed_however_small(tmp_path, table, column, value):
    assert ids(night(tmp_path, table, DATES[32])) == ids(night(tmp_path, table, DATES[38])) == []
    summary = night(tmp_path, without(table, column, value, LAST), LAST)
    assert ids(summary) == [f"category:{column}"]
    assert f"'{value}' stopped" in text(summary)


def test_a_segment_is_missed_from_before_the_first_run_until_that_is_accepted(tmp_path):
    table = without(fleet(60, 24), "device", "d7", DATES[28], DATES[-1])
    table = without(table, "device", "d9", DATES[10], DATES[-1])
    night(tmp_path, table, DATES[30])
    summary = night(tmp_path, table, LAST)
    assert [each["since"] for each in summary["alerts"]] == ["2024-01-31"] * 9
    assert "d9" not in text(summary)
    accept(None, tmp_path)
    assert ids(night(tmp_path, table, DATES[41])) == []
    assert "device 'd8' stopped" in text(
        night(tmp_path, without(table, "device", "d8", DATES[42]), DATES[42])
    )


def test_in_a_short_past_a_rare_value_is_not_taken_for_one_on_a_schedule(tmp_path):
    table = fleet(300, 1)
    table = table[np.random.default_rng(0).random(len(table)) < 0.7]
    night(tmp_path, table, DATES[14])
    assert ids(night(tmp_path, table, DATES[19])) == []


def test_segments_that_come_and_go_are_not_missed(tmp_path):
    table = fleet(60, 24)
    is_down = np.random.default_rng(0).random(len(table) // 24) < 0.02
    night(tmp_path, table[~is_down.repeat(24)], DATES[30])
    assert ids(night(tmp_path, table[~is_down.repeat(24)], DATES[-1])) == []


@pytest.mark.parametrize(
    ("share", "factor", "said"),
    [
        (0.07, 100, "amount is about 100 times too high where region is LATAM"),
        (0.03, 100, "amount is about 100 times too high where region is LATAM"),
        (0.07, 0.01, "amount is about 100 times too low where region is LATAM"),
        (0.3, 3, "times too high where region is LATAM"),
        (0.1, np.nan, "It is 100% where region is LATAM"),
    ],
)
def test_an_alert_names_the_segment_that_its_fault_lies_in_and_lasting_does_not_excuse_it(
    tmp_path, share, factor, said
):
    table = regions([0.5, 0.5 - share, share])
    table.loc[on(table, LAST, DATES[-1]) & (table.region == "LATAM"), "amount"] *= factor
    [alert] = night(tmp_path, table, LAST)["alerts"]
    assert said in alert["text"]
    assert len(night(tmp_path, table, DATES[43])["alerts"]) == 4


def test_lost_rows_are_placed_in_their_segment(tmp_path):
    table = regions([0.3, 0.2, 0.5], 2_000)
    table = table[~(on(table, LAST) & (table.region == "LATAM") & (table["at"].dt.hour < 15))]
    assert "rows where region is LATAM, and about" in text(night(tmp_path, table, LAST))


def test_a_fault_of_all_rows_names_no_segment_and_gives_the_mean_that_sql_would(tmp_path):
    table = regions([0.9, 0.07, 0.03])
    table.loc[on(table, LAST), "amount"] *= np.random.default_rng(0).choice(
        [10, 1_000], on(table, LAST).sum(), p=[0.97, 0.03]
    )
    said = text(night(tmp_path, table, LAST))
    assert f"it averages {table.amount[on(table, LAST)].mean():,.0f}, where about" in said
    assert "region" not in said


def test_another_spelling_is_the_same_category(tmp_path):
    table = events(DATES)
    table.loc[on(table, LAST) & (table.channel == "web"), "channel"] = "WEB "
    assert ids(night(tmp_path, table, LAST)) == []
