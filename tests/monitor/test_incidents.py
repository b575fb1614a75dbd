"""Mutes, warnings, and which alerts are one incident."""

import shutil

import pandas as pd
import pytest

from sdcor_spark import InputError, accept
from tests.monitor.nights import days, events, ids, night, on

pytestmark = pytest.mark.usefixtures("no_pages")

DATES = days(45)
TODAY = 30


@pytest.fixture(scope="module")
def _begun(tmp_path_factory):
    state = tmp_path_factory.mktemp("incidents") / "state"
    night(state, events(DATES[:TODAY]), DATES[TODAY - 1])
    return state


@pytest.fixture
def state(_begun, tmp_path):
    return shutil.copytree(_begun, tmp_path / "state")


def table(*sizes):
    """With these rows on the days from TODAY."""
    later = dict(zip(DATES[TODAY:], sizes, strict=False))
    return pd.concat(
        [events(DATES[:TODAY]), events(list(later), later.__getitem__, seed=1)], ignore_index=True
    )


def broken(rows, first, last):
    return rows.assign(amount=rows.amount.mask(on(rows, DATES[first], DATES[last])))


def periods(summary):
    return [int(each["period"][-2:]) for each in summary["alerts"]]


def test_an_alert_that_lasts_is_one_incident_even_across_an_empty_day(state):
    rows = broken(table(300, 300, 0, 300, 300, 300), 30, 33)
    summary = night(state, rows, DATES[33])
    assert [(each["id"], each["since"]) for each in summary["alerts"] if each["column"]] == [
        ("nulls:amount", "2024-01-31")
    ] * 3
    assert [each["id"] for each in summary["incidents"]] == ["nulls:amount"]
    assert night(state, rows, DATES[34])["incidents"] == []


def test_an_incident_that_another_alert_hides_for_a_day_goes_on(state):
    rows = table(300, 300, 300)
    rows.loc[on(rows, DATES[30], DATES[32]), "amount"] *= 3
    rows.loc[on(rows, DATES[31]), "channel"] = "web"
    hidden = night(state, rows, DATES[31])
    assert "level:amount" not in [each["id"] for each in hidden["alerts"] if each["period"] == "2024-02-01"]
    assert "level:amount" in [each["id"] for each in hidden["incidents"]]
    [alert] = night(state, rows, DATES[32])["alerts"]
    assert (alert["id"], alert["since"]) == ("level:amount", "2024-01-31")


def test_the_worst_alert_comes_first(state):
    rows = table(300)
    rows.loc[on(rows, DATES[30]) & (rows.index % 10 == 0), "channel"] = None
    rows.loc[on(rows, DATES[30]), "amount"] *= 3
    assert ids(night(state, rows, DATES[30])) == ["level:amount", "nulls:channel"]


@pytest.mark.parametrize(("first", "still"), [(900, [2, 3]), (100, [1, 3])], ids=["a spike", "a dip"])
def test_a_mute_holds_for_one_side_of_the_band_and_never_for_an_empty_day(state, first, still):
    rows = table(first, 2_000, 40, 0)
    night(state, rows, DATES[30])
    assert ids(accept(None, state, finding="rows")) == []
    assert periods(night(state, rows, DATES[33])) == still


def test_a_muted_spike_hides_no_fault_that_comes_with_it(state):
    rows = table(900, 3_000)
    rows.loc[on(rows, DATES[31]), "amount"] *= 2
    night(state, rows, DATES[30])
    accept(None, state, finding="rows")
    assert ids(night(state, rows, DATES[31])) == ["level:amount"]


def test_a_fault_that_outlasts_its_mute_alerts_again(state):
    rows = broken(table(*[300] * 12), 30, 44)
    night(state, rows, DATES[30])
    with pytest.raises(InputError, match="--expires is before"):
        accept(None, state, finding="nulls:amount", expires="2024-01-30")
    assert ids(accept(None, state, finding="nulls:amount", expires="2024-02-10")) == []
    summary = night(state, rows, DATES[41])
    assert (periods(summary), summary["accepted_findings"]) == ([10, 11], [])


def test_a_warning_trips_nothing_until_it_is_an_alert_again(state):
    rows = broken(table(300, 300, 100), 30, 32)
    assert ids(night(state, rows, DATES[30])) == ["nulls:amount"]
    for day, options in ((30, {"warn": "nulls"}), (31, {})):
        summary = night(state, rows, DATES[day], **options)
        assert (ids(summary), [each["id"] for each in summary["warnings"]]) == ([], ["nulls:amount"])
    assert ids(night(state, rows, DATES[32])) == ["rows"]
    assert ids(night(state, rows, DATES[32], warn="none")) == ["nulls:amount", "rows"]
    with pytest.raises(InputError, match="Did you mean 'nulls'"):
        night(state, rows, DATES[32], warn="null")
