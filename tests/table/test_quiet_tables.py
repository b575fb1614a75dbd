"""Sound tables that tempt a check into a flood of flags."""

import numpy as np
import pandas as pd
import pytest

from tests.table.shop import fitted


def payments(rows=10_000, seed=0, start="2025-01-01", days=89):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "amount": random.lognormal(3, 0.7, rows).round(2),
            "qty": random.poisson(2, rows) + 1,
            "paid_at": pd.Timestamp(start) + pd.to_timedelta(random.integers(days * 86_400, size=rows), "s"),
        }
    )


def flags(table, later=None):
    return fitted(table).transform(table if later is None else later).is_outlier


@pytest.mark.parametrize("share", [0.01, 0.03])
def test_refunds_beside_other_amounts_are_normal(share):
    random = np.random.default_rng(1)
    fee = random.lognormal(3, 0.8, 40_000).round(2) * np.where(random.random(40_000) < share, -1, 1)
    assert flags(payments(40_000).assign(fee=fee)).mean() < 0.001


@pytest.mark.parametrize("seed", range(6))
def test_a_skewed_amount_that_is_split_into_clusters_keeps_its_tail(seed):
    table = payments(5_000, seed)
    table = table.assign(tax=(0.2 * table.amount).round(2), total=(1.2 * table.amount).round(2))
    assert flags(table).mean() < 0.002


@pytest.mark.parametrize("same_day", [0.003, 0.2])
def test_a_date_may_be_the_day_of_a_timestamp_and_not_a_month_before(same_day):
    table, random = payments(), np.random.default_rng(1)
    days = np.where(random.random(len(table)) < same_day, 0, random.integers(1, 6, len(table)))
    days[:10] = -30
    found = flags(table.assign(ship_date=(table.paid_at + pd.to_timedelta(days, "D")).dt.date))
    assert found[:10].all()
    assert found[10:].mean() < 0.001


@pytest.mark.parametrize(
    "added",
    [
        {"promo_end": pd.Timestamp("2025-04-10")},
        {"fiscal_quarter": lambda table: "Q" + table.paid_at.dt.quarter.astype(str)},
        {"books": lambda table: (table.paid_at + pd.DateOffset(months=9)).dt.strftime("FY%y")},
        {"period": lambda table: table.paid_at.dt.strftime("P%m")},
    ],
    ids=lambda added: next(iter(added)),
)
def test_the_next_quarter_is_normal(added):
    april = payments(3_000, 1, "2025-04-01", 30)
    assert flags(payments().assign(**added), april.assign(**added)).mean() < 0.002


def test_a_filler_is_never_the_expected_value():
    random = np.random.default_rng(2)
    table = payments().assign(
        level=np.where(random.random(10_000) < 0.02, -999, random.normal(20, 3, 10_000))
    )
    found = fitted(table).transform(table.head(200).assign(level=500.0))
    assert all(17 < reasons[0]["expected"] < 23 for reasons in found.outlier_reasons)
