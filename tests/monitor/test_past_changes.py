"""What becomes of periods after they were judged."""

import shutil

import numpy as np
import pandas as pd
import pytest

from sdcor_spark import accept
from tests.monitor.nights import DAY, days, events, ids, night, on, text

pytestmark = pytest.mark.usefixtures("no_pages")

DATES = days(60)
TABLE = events(DATES)
LAST = DATES[39]


def until(table, day):
    return table[table["at"] < day + DAY]


@pytest.fixture(scope="module")
def _begun(tmp_path_factory):
    state = tmp_path_factory.mktemp("past") / "state"
    for day in DATES[37:40]:
        assert ids(night(state, until(TABLE, day), day)) == []
    return state


@pytest.fixture
def state(_begun, tmp_path):
    return shutil.copytree(_begun, tmp_path / "state")


def scaled(table, rows, factor):
    return table.assign(amount=table.amount.mask(rows, table.amount * factor))


REWRITES = {
    "overwritten": (
        lambda rows: rows[on(rows, LAST + DAY, DATES[-1])],
        "40 days from 2024-01-01 to 2024-02-09 lost all",
    ),
    "the older half lost": (lambda rows: rows[~on(rows, DATES[0], DATES[18])], "19 days from 2024-01-01"),
    "a day lost": (lambda rows: rows[~on(rows, DATES[20])], "2024-01-21 lost all"),
    "yesterday lost": (lambda rows: rows[~on(rows, LAST)], "2024-02-09 lost all"),
    "a channel lost": (
        lambda rows: rows[~(on(rows, DATES[5], DATES[9]) & (rows.channel == "shop"))],
        "5 days .* lost 2\\d\\d of",
    ),
    "loaded twice": (
        lambda rows: pd.concat([rows, rows[on(rows, DATES[10], DATES[23])]]),
        "14 days .* gained .*duplicate rows",
    ),
    "backfilled": (lambda rows: pd.concat([rows, events(DATES[:1] - 30 * DAY)]), "2023-12-02 gained"),
    "in cents": (
        lambda rows: scaled(rows, on(rows, DATES[12]), 100),
        "2024-01-13 had about .* updated.*value of amount",
    ),
    "slightly updated": (
        lambda rows: scaled(rows, on(rows, DATES[36]) & (rows.channel == "shop"), 1.01),
        "had about [4-8]\\d of",
    ),
}


@pytest.mark.parametrize("name", REWRITES)
def test_a_change_of_the_past_is_one_alert_that_ends_when_it_is_mended(state, name):
    change, said = REWRITES[name]
    summary = night(state, change(until(TABLE, DATES[40])), DATES[40])
    assert ids(summary) == ["rewritten"]
    assert pd.Series(text(summary)).str.contains(said).all(), text(summary)
    assert ids(night(state, change(until(TABLE, DATES[40])), DATES[40])) == ["rewritten"]
    summary = night(state, change(until(TABLE, DATES[41])), DATES[41])
    assert (ids(summary), len(summary["incidents"])) == ([], 1)
    summary = night(state, until(TABLE, DATES[42]), DATES[42])
    assert (ids(summary), summary["incidents"]) == ([], [])


def test_a_change_is_seen_before_a_new_day_has_ended_and_can_be_accepted(state):
    table = until(TABLE, LAST)[~on(until(TABLE, LAST), DATES[20])]
    assert ids(night(state, table, LAST)) == ["rewritten"]
    assert ids(accept(None, state)) == ids(night(state, table, LAST)) == []
    assert ids(accept(None, state, undo=True)) == ["rewritten"]
    assert ids(accept(None, state, period=DATES[20].date())) == []


def test_a_period_far_older_than_the_bands_remember_is_watched_and_can_be_judged_again(tmp_path):
    dates = days(300)
    table = events(dates, lambda day: 30)
    assert ids(night(tmp_path, table, dates[-2])) == []
    twice = pd.concat([table, table[on(table, dates[10])]])
    assert ids(night(tmp_path, twice, dates[-1])) == ["rewritten"]
    assert ids(night(tmp_path, twice, dates[-1], redo=dates[10].date())) == ["repeats", "rewritten"]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.sample(frac=1, random_state=0),
        lambda rows: rows.assign(note=np.where(on(rows, DATES[40]), "new", None)),
        lambda rows: rows.drop(columns="channel"),
        lambda rows: pd.concat([rows, events(DATES[8:9], lambda day: 1, exact=True)]),
    ],
    ids=["compacted", "a column added", "a column dropped", "one late row"],
)
def test_the_same_past_in_other_files_is_no_change(state, change):
    assert "rewritten" not in ids(night(state, change(until(TABLE, DATES[40])), DATES[40]))


@pytest.mark.parametrize(
    "oldest",
    [
        lambda day: day - 39 * DAY,
        lambda day: day - 38.6 * DAY,
        lambda day: day - (day.day + 3) % 7 * DAY - 42 * DAY,
    ],
    ids=["nightly", "within a day", "weekly"],
)
def test_regular_retention_is_no_alert_and_hides_no_loss(state, oldest):
    for day in DATES[40:57:4]:
        assert (
            ids(night(state, until(TABLE, day)[lambda rows, day=day: rows["at"] >= oldest(day)], day)) == []
        ), day
    assert ids(night(state, TABLE[on(TABLE, DATES[30], DATES[57])], DATES[57])) == ["rewritten"]


def test_rows_that_go_missing_every_night_are_a_habit_only_once_that_is_accepted(state):
    lot = np.random.default_rng(0).random(len(TABLE))

    def tonight(place):
        return ids(night(state, until(TABLE[lot > 0.03 * (place - 39)], DATES[place]), DATES[place]))

    assert ["rewritten" in tonight(place) for place in range(40, 44)] == [True] * 4
    for place in (44, 45):
        tonight(place)
        accept(None, state)
    assert "rewritten" not in tonight(46)


def test_a_short_day_that_fills_up_clears_by_itself(state):
    table = until(TABLE, DATES[40])
    assert ids(night(state, table[table["at"] < DATES[40] + DAY / 3], DATES[40])) == ["rows"]
    summary = night(state, until(TABLE, DATES[41]), DATES[41])
    assert (ids(summary), summary["incidents"]) == ([], [])
    assert [each["status"] for each in summary["periods"]] == ["healthy", "healthy"]
    assert pd.read_parquet(state / "history").query("period == '2024-02-10'").status.eq("healthy").all()


def landed(delay):
    """The table as each night finds it, if each row is so many days late."""
    return lambda day: TABLE[TABLE["at"].dt.normalize() + pd.to_timedelta(delay, "D") <= day]


def settling(day):
    """Orders are delivered within four days."""
    table = until(TABLE, day).copy()
    takes = np.random.default_rng(0).choice(5, len(TABLE), p=[0.1, 0.4, 0.3, 0.1, 0.1])[: len(table)]
    is_done = table["at"].dt.normalize() + pd.to_timedelta(takes, "D") <= day
    return table.assign(
        status=np.where(is_done, "delivered", "pending"), fee=(table.amount / 10).where(is_done)
    )


def merged(day):
    """Each night changes one row in thirty, whatever its age."""
    changed = np.random.default_rng(0).integers(0, 30, len(TABLE))
    return until(TABLE.assign(amount=TABLE.amount + ((day - DATES[0]).days + changed) // 30 / 100), day)


HABITS = {
    "a third is late": landed(1 * (TABLE["at"].dt.hour >= 16)),
    "all is late": landed(1),
    "a few are very late": landed(np.random.default_rng(0).geometric(0.6, len(TABLE)) - 1),
    "a channel is late": landed(2 * (TABLE.channel == "shop")),
    "orders settle": settling,
    "merged": merged,
}


@pytest.mark.parametrize("name", HABITS)
def test_late_and_settling_rows_are_soon_the_tables_habit_and_hide_no_loss(tmp_path, name):
    found = [ids(night(tmp_path, HABITS[name](day), day)) for day in DATES[40:47]]
    assert sum(map(bool, found)) <= 2, found
    assert not any(found[3:]), found
    # After a night that was missed, the rows of one day never come.
    assert ids(night(tmp_path, HABITS[name](DATES[48]), DATES[48])) == []
    lost = [
        night(tmp_path, HABITS[name](day)[lambda rows: ~on(rows, DATES[49])], day) for day in DATES[49:51]
    ]
    assert ("2024-02-19", "rows") in [
        (alert["period"], alert["id"]) for each in lost for alert in each["alerts"]
    ]


def test_a_habit_of_late_rows_excuses_no_double_load(tmp_path):
    table = HABITS["a third is late"]
    for day in DATES[40:45]:
        night(tmp_path, table(day), day)
    today = table(DATES[45])
    assert "duplicate" in text(night(tmp_path, pd.concat([today, today[on(today, DATES[44])]]), DATES[45]))


def test_redo_judges_a_day_as_it_now_is_and_clears_nothing_that_is_still_broken(state):
    yesterday = TABLE[on(TABLE, LAST)]
    table = pd.concat(
        [until(TABLE, LAST), yesterday.assign(at=yesterday["at"] + DAY), TABLE[on(TABLE, DATES[41])]]
    )
    assert ids(night(state, table, DATES[40])) == ["again"]
    assert ids(night(state, table, DATES[41])) == []
    assert ids(night(state, table, DATES[41], redo=DATES[40].date())) == ["again"]
    assert ids(night(state, table, DATES[41], redo=[DATES[0].date(), DATES[20].date()])) == ["again"]


def test_rows_with_no_time_are_counted_and_alert_when_they_are_unusually_many(tmp_path):
    lot = np.random.default_rng(0).random(len(TABLE))
    table = TABLE.assign(day=TABLE["at"].dt.normalize())
    table["at"] = table["at"].mask(lot < np.where(table.day == DATES[42], 0.15, 0.02))
    found = [night(tmp_path, table[table.day <= day].drop(columns="day"), day) for day in DATES[39:44]]
    assert list(map(ids, found)) == [[], [], [], ["untimed"], []]
    assert found[-1]["rows_with_no_time"] == table["at"][table.day <= DATES[43]].isna().sum()
