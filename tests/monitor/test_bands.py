"""The band of the row count, on counts alone, and then the bands of columns."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.volumes import judged
from sdcor_spark import InputError
from sdcor_spark.monitoring.judging.incidents import ongoing
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT
from tests.monitor.nights import days, events, ids, night, on, text
from tests.monitor.orders import FIRST

pytestmark = pytest.mark.usefixtures("no_pages")


def alerted(counts, past=60, first=FIRST, **rules):
    return [each.status == "alerted" for each in judged(first, list(map(int, counts)), past, **rules)]


def poisson(means, seed=0):
    return np.random.default_rng(seed).poisson(means)


@pytest.mark.parametrize(
    "counts",
    [
        lambda random: random.lognormal(7, 0.8, 200),
        lambda random: random.poisson(2, 200),
        lambda random: 1000 * 1.03 ** np.arange(200) * random.lognormal(0, 0.03, 200),
        lambda random: random.poisson(200 + 25 * np.arange(200)),
        lambda random: 1e5 * np.exp(random.normal(0, 0.05, 200).cumsum()),
        lambda random: random.poisson(500, 200) * (random.random(200) < 0.6),
        lambda random: random.poisson(np.resize([900, 900, 900, 900, 900, 30, 1], 200)),
    ],
    ids=[
        "widely varying",
        "a handful",
        "growing fast",
        "growing evenly",
        "wandering",
        "often empty",
        "quiet weekends",
    ],
)
def test_a_volume_with_ups_and_downs_of_its_own_seldom_alerts(counts):
    assert np.mean(alerted(counts(np.random.default_rng(0)))) < 0.05


def test_a_band_follows_growth_closely_enough_to_see_a_day_fall_back():
    counts = poisson(1000 * 1.04 ** np.arange(62))
    assert alerted([*counts[:61], 0.75 * counts[61]]) == [False, True]


@pytest.mark.parametrize(
    "outage",
    [[20], [40, 41, 42], [10, 30, 50], range(25, 37), range(48, 58), [0, 1, 2], [4, 5, 17, 18, 35, 50]],
    ids=str,
)
@pytest.mark.parametrize("left", [0, 0.2, 3])
def test_incidents_in_the_past_widen_no_band(outage, left):
    means = np.full(62, 600.0)
    means[list(outage)] *= left
    means[-1] *= min(left, 0.6)
    assert alerted(poisson(means)) == [False, True]


def test_an_outage_that_began_before_the_first_run_is_an_alert_and_an_old_change_of_level_is_not():
    assert alerted(poisson([600] * 55 + [120] * 7)) == [True, True]
    assert alerted(poisson([600] * 30 + [200] * 31 + [100])) == [False, True]
    assert alerted([600] * 20 + [2] * 42) == [True, True]


def test_a_huge_first_load_does_not_make_the_other_days_strays():
    assert alerted([10**6, *poisson([600] * 60), 300]) == [False, True]


def test_a_table_that_has_stopped_alerts_on_the_first_night_though_that_follows_a_closed_day():
    assert alerted([*[600, 600, 600, 600, 600, 300, 0] * 4, *[0] * 14], past=41) == [True]


def test_a_bad_day_in_a_short_past_does_not_excuse_the_next():
    assert alerted([1000, 1010, 990, 400, 1005, 995, 1000, 1020, 500], past=8) == [True]


def test_one_week_of_the_past_is_enough_for_quiet_weekends():
    assert not any(alerted([1000, 1010, 990, 1005, 995, 400, 0] * 6, past=7))


def test_an_empty_day_alerts_however_widely_the_volume_varies_and_however_long_it_lasts():
    assert all(alerted([*np.random.default_rng(0).lognormal(7, 1.5, 60) + 1, *[0] * 60]))


@pytest.mark.parametrize("counts", [poisson([500] * 60) * poisson([1] * 60).clip(0, 1), poisson([2] * 60)])
def test_a_table_that_is_often_empty_alerts_once_it_has_stopped_for_longer(counts):
    periods = judged(FIRST, [*map(int, counts), *[0] * 60], 60)
    # A weekday may look closed by chance. It then has no alert, but must not end the incident.
    incidents = [[each["since"] for each in ongoing(periods[:end])] for end in range(15, 61)]
    assert len(incidents[0]) == 1
    assert all(each == incidents[0] for each in incidents)
    assert np.mean([each.status == "alerted" for each in periods[15:]]) > 2 / 3


@pytest.mark.parametrize("trend", [0.99, 1])
def test_a_lower_volume_never_becomes_normal_unasked(trend):
    assert all(alerted(poisson(2000 * trend ** np.arange(180) * np.repeat([1, 0.55], [60, 120]))))


@pytest.mark.parametrize(("rows", "swing", "kept"), [(3160, 3, 0.95), (200, 0, 0.95), (50_000, 400, 0.89)])
def test_the_least_change_follows_the_tables_own_steadiness(rows, swing, kept):
    counts = np.random.default_rng(0).integers(rows - swing, rows + swing + 1, 80)
    assert alerted([*counts, 0.99 * rows, kept * rows]) == [False] * 21 + [True]


MONTH_DAYS = {
    "last": lambda dates: dates.is_month_end,
    "first": lambda dates: dates.is_month_start,
    "last two": lambda dates: dates.days_in_month - dates.day < 2,
    "last weekday": lambda dates: dates.isin(pd.date_range(dates[0], dates[-1], freq=pd.offsets.BMonthEnd())),
}


@pytest.mark.parametrize("name", MONTH_DAYS)
def test_the_ends_and_starts_of_months_are_expected_and_missed(name):
    is_busy = MONTH_DAYS[name](days(190))
    counts = poisson(np.where(is_busy, 1200, 400))
    periods = judged(FIRST, counts.tolist(), 100)
    assert [each.start for each in periods if each.status != "healthy"] == []
    lows = np.array([each.bands[ROW_COUNT].low for each in periods])
    # Where a last day has always been a last weekday too, either may be the busy one.
    assert np.median(lows[is_busy[100:]]) > 600
    assert lows[~is_busy[100:]].min() > 250


def test_holidays_and_their_neighbours_are_excused_and_teach_nothing():
    dates = days(150, "2023-08-15")
    closed = dates.isin(
        pd.to_datetime(["2023-11-23", "2023-11-24", "2023-12-24", "2023-12-25", "2024-01-01"])
    )
    counts = poisson(np.where(closed, 0, np.where(dates == "2023-12-28", 300, 600)))
    with_holidays, without = (
        dates[60:][alerted(counts, first=dates[0].to_pydatetime(), holidays=each)] for each in (["us"], [])
    )
    assert list(with_holidays.astype(str)) == ["2023-12-28"]
    assert len(without) == 6


@pytest.mark.parametrize(
    ("place", "message"), [("Atlantis", "knows no 'Atlantis'"), ("AU-XX", "It has: ACT, NSW")]
)
def test_an_unknown_place_is_refused(tmp_path, place, message):
    with pytest.raises(InputError, match=message):
        night(tmp_path, events(days(5)), "2024-01-05", holidays=place)


def test_a_holiday_excuses_no_broken_column_and_later_runs_remember_the_place(tmp_path):
    table = events(days(21, "2024-06-15"), lambda day: 60 if day.day == 4 else 300)
    assert ids(night(tmp_path, table, "2024-07-02", holidays="NYSE")) == []
    table.loc[on(table, "2024-07-05"), "amount"] *= 100
    assert [(each["period"], each["id"]) for each in night(tmp_path, table, "2024-07-05")["alerts"]] == [
        ("2024-07-05", "level:amount")
    ]


def test_sensitivity_widens_and_narrows_the_bands():
    counts = [*poisson([600] * 60), 510, 450]
    found = [alerted(counts, sensitivity=each) for each in ("high", "normal", "low")]
    assert found == [[True, True], [False, True], [False, False]]


@pytest.mark.parametrize(("factor", "named"), [(100, "level:amount"), (np.nan, "nulls:amount")])
def test_a_fault_at_the_end_of_one_month_does_not_excuse_it_at_the_next(tmp_path, factor, named):
    table = events(days(60), lambda day: 100)
    table.loc[table["at"].dt.is_month_end, "amount"] *= factor
    assert ids(night(tmp_path, table, "2024-02-29")) == [named]


def test_a_band_is_the_same_whatever_the_fault_and_holds_only_possible_values(tmp_path):
    table, bands = events(days(30), lambda day: 25), []
    table["stars"] = np.random.default_rng(0).choice([5, 1], len(table), p=[0.8, 0.2])
    table["tip"] = np.random.default_rng(1).exponential(1, len(table)) ** 3
    for factor in (1, 3, 100):
        broken = table.assign(amount=table.amount.mask(on(table, "2024-01-30"), table.amount * factor))
        night(tmp_path / str(factor), broken, "2024-01-30")
        history = pd.read_parquet(tmp_path / str(factor) / "history").query("period == '2024-01-30'")
        bands.append(history.set_index(["measure", "column"])[["low", "high"]])
    pd.testing.assert_frame_equal(bands[0], bands[1])
    pd.testing.assert_frame_equal(bands[0], bands[2])
    assert bands[0].low.min() >= 0
    assert bands[0].high["level", "stars"] <= 5


def test_a_columns_incident_in_the_past_is_set_aside_and_is_not_in_the_model(tmp_path):
    table = events(days(45))
    table.loc[on(table, "2024-01-20", "2024-01-25") | on(table, "2024-02-14"), "amount"] *= 100
    summary = night(tmp_path, table, "2024-02-14")
    assert ids(summary) == ["level:amount"]
    assert summary["periods"][0]["flagged"] > 250
    aside = pd.read_parquet(tmp_path / "history").query("status == 'set_aside'").period.unique()
    assert list(aside) == list(days(6, "2024-01-20").astype(str))


@pytest.mark.parametrize("later", [1, 47, 200, 2_000])
def test_a_table_that_has_stopped_alerts_on_the_first_night(tmp_path, later):
    dates = days(28, "2018-01-01")
    summary = night(tmp_path, events(dates, lambda day: 40), dates[-1] + pd.Timedelta(days=later))
    assert ids(summary) == ["rows"]
    assert later == 1 or "Its last rows are from 2018-01-28" in text(summary)


def test_stray_old_rows_hide_no_empty_day(tmp_path):
    dates = days(92)
    table = pd.concat([events(dates[3:70:9], lambda day: 1, exact=True), events(dates[70:91])])
    assert ids(night(tmp_path, table, dates[90])) == []
    assert ids(night(tmp_path, table, dates[91])) == ["rows"]


def test_a_lasting_fault_in_one_column_freezes_no_other_band(tmp_path):
    dates = days(55)
    table = events(dates, lambda day: 200 * 1.03 ** (day - dates[0]).days)
    table.loc[on(table, dates[30], dates[-1]), "channel"] = None
    night(tmp_path, table, dates[29])
    assert set(ids(night(tmp_path, table, dates[-1]))) == {"nulls:channel"}
