import numpy as np
import pandas as pd
import pytest

from sdcor_spark import KNN, SDCOR, InputError, SDCORModel, scan
from sdcor_spark.local import LocalSDCOR


def stores(count, rows_each, seed=0):
    """Each store has its own level, and together they fill the range. The first row has another's level."""
    random = np.random.default_rng(seed)
    store = np.tile(np.arange(count), rows_each)
    level = 100 + 40 * store / count
    table = pd.DataFrame(
        {"store": store, "sales": random.normal(level), "visits": random.normal(size=len(store))}
    )
    table.loc[0, "sales"] = 120
    return table


@pytest.mark.parametrize(("count", "rows_each"), [(20, 300), (40, 500)])
def test_a_row_that_is_odd_only_for_its_group_is_found(spark, tmp_path, count, rows_each):
    table = stores(count, rows_each)
    table.to_parquet(tmp_path / "in.parquet")
    summary = scan(spark, tmp_path / "in.parquet", tmp_path / "out", group_by=["store"])
    assert (summary["groups"], summary["rows_in_other_groups"]) == (count, 0)
    assert summary["flagged_share"] < 0.005
    top = summary["top"][0]
    assert (top["keys"]["store"], top["reasons"][0]["value"]) == ("0", 120)
    assert top["reasons"][0]["expected"] == pytest.approx(100, abs=1)
    overall = SDCORModel.load(str(tmp_path / "out" / "model")).fitted.model
    assert not overall.score(table[["sales", "visits"]].to_numpy()[:1]).flagged[0]


def test_small_and_unseen_groups_use_the_overall_model_until_an_update_brings_enough_rows(spark):
    def frame(table):
        return spark.createDataFrame(table.astype({"store": str}))

    small = pd.DataFrame({"store": 77, "sales": np.linspace(99, 101, 20), "visits": 0.0})
    model = SDCOR(groupBy=["store"]).fit(frame(pd.concat([stores(20, 200), small])))
    probes = frame(
        pd.DataFrame({"store": [0, 77, 99, 99], "sales": [125.0, 125.0, 125.0, 900.0], "visits": 0.0})
    )
    assert [row.is_outlier for row in model.transform(probes).collect()] == [True, False, False, True]

    later = stores(20, 200, seed=1).replace({"store": {1: 99}})
    updated = model.update(frame(later))
    assert (model.summary.groups, updated.summary.groups) == (20, 21)
    assert updated.fitted.pool.groups['["0"]'].rows == 400
    assert [row.is_outlier for row in updated.transform(probes).collect()] == [True, False, True, True]


@pytest.mark.parametrize(("given", "min_pts"), [({}, 10), ({"eps": 0.5}, 30)])
def test_a_large_group_is_seeded_from_some_of_its_rows_and_learns_from_all(given, min_pts):
    random = np.random.default_rng(0)
    centres, sensor = random.uniform(-100, 100, (2, 6, 3)), np.arange(7_000) % 2
    readings = random.normal(centres[sensor, random.integers(6, size=7_000)])
    readings[0] = centres[1, 0]
    table = pd.DataFrame(readings, columns=list("abc")).assign(sensor=sensor)
    fitted = LocalSDCOR(group_by=["sensor"], **given).fit(table)
    assert fitted.verdicts(table).score.argmax() == 0
    for model in fitted.saved.fitted.groups.values():
        assert (model.detector.clusters, model.detector.miniclusters.min_pts) == (6, min_pts)
        assert sum(each.count for each in model.detector.final) == pytest.approx(3_500, rel=0.02)


def test_too_many_groups_are_refused(spark):
    table = spark.range(20_000).selectExpr("id as store", "randn(0) as sales")
    with pytest.raises(InputError, match=r"20,000 groups, and the limit .* is 10,000"):
        SDCOR(groupBy=["store"]).fit(table)


def test_a_new_group_takes_no_baseline_from_a_day_that_is_held_back(spark):
    model = SDCOR(groupBy=["store"]).fit(spark.createDataFrame(stores(5, 200)))
    good = stores(5, 200, seed=1).replace({"store": {1: 99}})
    model = model.update(spark.createDataFrame(good.eval("sales = sales * 100")))
    assert model.summary.groups == 5
    assert model.transform(spark.createDataFrame(good)).where("is_outlier").count() < 5


def test_decimal_keys_match_integers_and_long_ones_keep_every_digit(spark):
    rows = spark.range(400).selectExpr("randn(1) + 50 * (id % 2) as x", "id % 2 as k")
    model = SDCOR(groupBy=["k"]).fit(rows.selectExpr("x", "cast(k as decimal(38, 0)) as k"))
    probes = spark.createDataFrame([(0.0, 0), (0.0, 1)], "x double, k int")
    assert [row.is_outlier for row in model.transform(probes).collect()] == [False, True]
    long_keys = rows.selectExpr("x", f"cast(k + {2**60} as decimal(38, 0)) as k")
    assert SDCOR(groupBy=["k"]).fit(long_keys).summary.groups == 2


def test_a_refusal_names_its_group(spark):
    rows = spark.range(400).selectExpr("randn(1) as x", "if(id < 60, 'small', 'large') as k")
    with pytest.raises(InputError, match=r'^In the group \["small"\]: '):
        KNN(groupBy=["k"], neighbours=100).fit(rows)
