from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sdcor_spark.columns.dates import DateStyle
from sdcor_spark.columns.text_styles import date_style
from sdcor_spark.report import words
from tests.table.shop import fitted, orders

DAYS = [
    *(
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d-%m-%Y",
        "%-m/%-d/%Y",
        "%-d.%-m.%Y",
    ),
    *("%m/%d/%y", "%d.%m.%y", "%d %B %Y", "%B %-d, %Y", "%b %d %Y", "%d-%b-%y", "%d%b%Y", "%A, %-d %B %Y"),
]
TIMES = [
    *(
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%-d.%-m.%Y, %H:%M",
    ),
    *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S UTC %Y", "%Y-%m-%d %H:%M:%S+00:00"),
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(DAYS + TIMES),
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)),
    st.integers(86_400, 2 * 86_400),
)
def test_every_usual_spelling_reads_as_python_reads_it(spelling, first, step):
    texts = [(first + timedelta(seconds=step * each)).strftime(spelling) for each in range(60)]
    expected = [datetime.strptime(each, spelling.replace("%-", "%")).replace(tzinfo=UTC) for each in texts]
    assert_array_equal(
        date_style(pa.array(texts)).read(pa.array(texts)), [each.timestamp() for each in expected]
    )


@pytest.mark.parametrize(
    "text", ["2026-02-30", "2026-99-01", "2025-02-29", "2026-01-01 25:00", "soon", "2026"]
)
def test_a_date_that_cannot_be_is_not_read(text):
    assert np.isnan(DateStyle().read(pa.array([text, "2024-02-29"]))).tolist() == [True, False]


@pytest.fixture(scope="module")
def table():
    rows = orders(4_000)
    rows[["order_date", "ship_date"]] = rows[["order_date", "ship_date"]].apply(
        lambda each: each.dt.floor("D")
    )
    rows.loc[0, "ship_date"] = pd.Timestamp("2025-12-01")
    rows.loc[1, "order_date"] = pd.Timestamp("1971-01-01")
    return rows


def spelt(table, spelling):
    return table.assign(**{name: table[name].dt.strftime(spelling) for name in ("order_date", "ship_date")})


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%B %-d, %Y", "%d-%b-%y", "%Y%m%d"]
)
def test_no_spelling_changes_a_score(table, spelling):
    typed = fitted(table)
    expected = typed.transform(table)
    assert expected.is_outlier[:2].all()
    for model in typed, fitted(spelt(table, spelling)):
        assert_array_equal(model.transform(spelt(table, spelling)).outlier_score, expected.outlier_score)


def test_an_open_end_is_normal_and_one_alone_is_shown_as_a_date(table):
    rows = spelt(table, "%d.%m.%Y")
    rows.loc[100:499, "ship_date"] = "31.12.9999"
    rows.loc[2, "order_date"] = "31.12.9999"
    scored = fitted(rows).transform(rows)
    assert scored.is_outlier[100:500].sum() <= 2
    assert "9999-12-31" in words.reason(scored.outlier_reasons[2][0])


def test_only_a_column_of_past_dates_has_a_future():
    today = pd.Timestamp.now().floor("D")
    days = pd.to_timedelta(np.random.default_rng(0).integers(1_000, size=(2, 3_000)).ravel(), "D")
    rows = pd.DataFrame({"joined": today - days[:3_000], "expires": today + days[3_000:]})
    rows.loc[0, "joined"] = today + pd.Timedelta(days=10)
    reasons = fitted(rows).transform(rows).outlier_reasons.dropna()
    assert [row for row, each in reasons.items() if each[0]["kind"] == "future"] == [0]


def test_two_digit_years_that_run_through_the_sixties_stay_in_one_century():
    born = pd.date_range("1940-01-15", "2005-01-15", freq="97D")
    texts = pa.array(born.strftime("%d/%m/%y"))
    assert_array_equal(date_style(texts).read(texts), [each.timestamp() for each in born])


def test_dates_that_fit_either_order_follow_the_other_dates_or_else_are_named(table, caplog):
    rows = table.assign(ship_date=table.ship_date.dt.to_period("M").dt.start_time)
    expected = fitted(rows).transform(rows).outlier_score
    written = spelt(rows, "%d/%m/%Y")
    with caplog.at_level("WARNING", "sdcor_spark"):
        assert_array_equal(fitted(written).transform(written).outlier_score, expected)
        assert not caplog.text
        fitted(written.drop(columns="order_date"))
    assert "No date in 'ship_date' shows whether its day or its month is first" in caplog.text


FURTHER = [
    "%b %d, %Y %I:%M %p",
    "%Y-%m-%dT%H",
    "%Y%m%d%H%M",
    "%Y-%m-%d %H:%M:%S.%f",
    "%d %b %Y %H:%M:%S.%f%z",
    "%Y-%m-%dT%H:%M%z",
]
ZONES = st.sampled_from([-330, 0, 765]).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([each for each in TIMES + FURTHER if "/" not in each]),
            st.datetimes(datetime(1900, 1, 1), datetime(9999, 1, 1), timezones=ZONES),
            st.sampled_from(["", "N/A", "12 of 345", "é1"]),
        ),
        min_size=1,
    )
)
def test_a_date_takes_no_digit_from_the_texts_around_it(rows):
    texts, expected = [], []
    for spelling, moment, junk in rows:
        texts += [text := moment.strftime(spelling), junk]
        read = datetime.strptime(text, spelling.replace("%-", "%"))
        expected += [read.replace(tzinfo=read.tzinfo or UTC).timestamp(), np.nan]
    assert_allclose(DateStyle().read(pa.array(texts)), expected, rtol=1e-15, atol=1e-6)


def test_a_stray_date_that_repeats_has_one_vote_on_the_order_of_many():
    minutes = pd.date_range("2020-01-01", periods=9_000, freq="min")
    strays = ["13/01/2020 00:00"] * 5 + ["01/14/2020 00:00", "01/15/2020 00:00"]
    read = DateStyle().read(pa.array([*minutes.strftime("%m/%d/%Y %H:%M"), *strays]))
    assert_array_equal(read[: len(minutes)], [each.timestamp() for each in minutes])
