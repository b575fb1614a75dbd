import numpy as np
import pytest

from sdcor_spark.table.updating import Update
from tests.table.shop import after, fitted, orders, sales


@pytest.fixture(scope="module")
def model():
    return fitted(orders())


def in_kilograms(seed):
    return orders(1_000, seed).eval("weight = weight / 1000")


def test_a_change_that_breaks_most_rows_is_normal_only_once_it_is_accepted(model):
    for seed in range(1, 7):
        model, result = after(model, in_kilograms(seed))
        assert result is Update.HELD_BACK
    assert model.transform(in_kilograms(9)).is_outlier.all()
    model, result = after(model, in_kilograms(6), accept=True)
    assert result is Update.LEARNT
    assert model.transform(in_kilograms(9)).is_outlier.mean() <= 0.01


def with_faults(seed):
    day = orders(1_000, seed)
    day.loc[:9, "weight"] = np.nan
    day.loc[10:19, "price"] *= 100
    day.loc[20:29, "country"] = "Germny"
    day.loc[30:39, "weight"] = -999
    return day


def test_faults_that_come_every_day_do_not_wear_the_model_down_and_scores_keep_their_meaning(model):
    probe, later = with_faults(99), model
    for seed in range(1, 31):
        later, result = after(later, with_faults(seed))
        assert result is Update.LEARNT
    before, now = (each.transform(probe) for each in (model, later))
    assert now.is_outlier[:40].all()
    assert now.is_outlier[40:].mean() <= 0.005
    assert now.outlier_score.median() == pytest.approx(before.outlier_score.median(), rel=0.2)


def test_an_unseen_category_stays_odd_after_an_update_and_a_lasting_one_does_not(model):
    def day(seed):
        rows = orders(1_000, seed)
        rows.loc[rows.index[rows.currency == "EUR"][:20], "country"] = "Ireland"
        return rows

    model, _ = after(model, day(1))
    assert model.transform(day(9).query("country == 'Ireland'")).is_outlier.all()
    for seed in (2, 3, 4):
        model, _ = after(model, day(seed))
    assert not model.transform(day(9).query("country == 'Ireland'")).is_outlier.any()
    assert model.transform(orders(50).assign(country="Atlantis")).is_outlier.all()


def test_a_lasting_category_that_is_too_common_for_a_slip_becomes_normal(model):
    def day(seed):
        rows = orders(1_000, seed)
        rows.loc[rows.index[rows.country == "France"][:150], "country"] = "Franco"
        return rows

    for seed in (1, 2, 3):
        model, _ = after(model, day(seed))
    assert model.transform(day(9)).is_outlier.mean() < 0.01


def test_an_accepted_pair_of_categories_is_learnt(model):
    day = orders(4_000, 1)
    day.loc[:99, ["country", "currency"]] = "France", "SEK"
    assert model.transform(day[:100]).is_outlier.all()
    assert after(model, day)[0].transform(day[:100]).is_outlier.all()
    assert after(model, day, accept=True)[0].transform(day[:100]).is_outlier.mean() < 0.05


def test_a_new_format_of_identifier_is_flagged_until_it_is_accepted():
    def renumbered(seed):
        day = sales(1_000, seed)
        return day.assign(order_id=day.order_id.str.replace("ORD-", "2027/"))

    model = fitted(sales())
    assert model.transform(renumbered(20)).is_outlier.all()
    model, result = after(model, renumbered(21), accept=True)
    assert result is Update.LEARNT
    assert model.transform(renumbered(22)).is_outlier.mean() <= 0.01
