"""Groups that differ only in level and spread share one baseline. Any other group keeps its own."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdcor_spark.local import LocalSDCOR, load_model
from sdcor_spark.model.group_units import GroupUnits
from sdcor_spark.phases import Phases
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.updating import update_table

STORES, ROWS = 16, 400
FIRST = '["0"]'


def stores(seed=0, rows=ROWS):
    """Store n sells about 100 (n + 1), give or take n + 1. Its visits follow its sales."""
    random = np.random.default_rng(seed)
    store = np.tile(np.arange(STORES), rows)
    busy, chance = random.normal(size=(2, len(store)))
    return pd.DataFrame(
        {
            "store": store,
            "sales": (store + 1) * (100 + busy),
            "visits": 500 + 10 * store + 9.5 * busy + 3 * chance,
            "vat": random.choice([19.0, 7.0], len(store), p=[0.9, 0.1]),
            "paid": random.choice(["cash", "card"], len(store)),
        }
    )


def fitted(table, **settings):
    return LocalSDCOR(group_by=["store"], **settings).fit(table).saved


def probes(*changes):
    usual = {"store": 0, "sales": 100.0, "visits": 500.0, "vat": 19.0, "paid": "cash"}
    return pd.DataFrame([usual | each for each in changes])


def flags(model, *changes):
    return model.transform(probes(*changes)).is_outlier.tolist()


def after(model, table, **options):
    grown, _ = update_table(ArrowTable(pa.table(table)), model.fitted, 0.0, Phases(), **options)
    return replace(model, fitted=grown)


def shifted(seed, stores_moved, share=1.0):
    table = stores(seed)
    table.loc[(table.store < stores_moved) & (table.index < share * len(table)), "visits"] += 45
    return table


@pytest.fixture(scope="module")
def model():
    return fitted(stores())


def test_a_row_is_judged_by_its_own_groups_level_and_spread(model):
    assert (len(model.fitted.pool.groups), len(model.fitted.groups), model.summary.groups) == (
        STORES,
        0,
        STORES,
    )
    last = {"store": 15, "visits": 650.0}
    scored = model.transform(probes({"sales": 112.0}, last | {"sales": 1612.0}, last | {"sales": 1400.0}))
    assert scored.is_outlier.tolist() == [True, False, True]
    reasons = [scored.outlier_reasons[row][0] for row in (0, 2)]
    assert [(each["kind"], each["column"]) for each in reasons] == [("high", "sales"), ("low", "sales")]
    assert [each["expected"] for each in reasons] == pytest.approx([100, 1600], rel=0.003)


def test_a_broken_link_between_columns_is_found_and_told_in_the_groups_units(model):
    scored = model.transform(probes({"store": 9, "sales": 1020.0, "visits": 571.0}))
    expected = {each["column"]: each["expected"] for each in scored.outlier_reasons[0]}
    wanted = {"sales": 982, "visits": 609}
    assert expected.keys() & wanted.keys()
    for column in expected.keys() & wanted.keys():
        assert expected[column] == pytest.approx(wanted[column], abs=4)


def test_groups_with_the_same_distant_clusters_keep_them_as_tight_as_they_are():
    random = np.random.default_rng(0)
    store, mode = np.tile(np.arange(STORES), ROWS), random.integers(2, size=STORES * ROWS)
    readings = random.normal(100 * mode[:, None], size=(len(mode), 2))
    readings[:STORES, 0] += 8
    own_units = readings * (1 + store[:, None] % 3) + 50 * store[:, None]
    table = pd.DataFrame(own_units, columns=["heat", "noise"]).assign(store=store)
    model = fitted(table)
    assert len(model.fitted.pool.groups) == STORES
    assert np.flatnonzero(model.transform(table).is_outlier).tolist() == list(range(STORES))


def test_sound_rows_of_another_day_are_left_alone(model):
    assert model.transform(stores(1)).is_outlier.mean() < 0.001


def test_a_group_whose_columns_are_linked_otherwise_has_its_own_model():
    table = stores()
    table.loc[table.store == 0, "visits"] = 1_000 - table.visits
    model = fitted(table)
    assert list(model.fitted.groups) == [FIRST]
    assert flags(model, {"sales": 102.0, "visits": 481.0}, {"sales": 102.0, "visits": 519.0}) == [False, True]


def test_a_group_with_clusters_of_its_own_has_its_own_model():
    table = stores().assign(power=np.random.default_rng(1).normal(size=STORES * ROWS))
    own = table.store == 0
    table.loc[own, "power"] += np.resize([-20, 20], ROWS)
    model = fitted(table)
    assert list(model.fitted.groups) == [FIRST]
    assert flags(model, {"power": 20.0}, {"power": 0.0}) == [False, True]


def test_a_group_in_which_a_number_never_varies_has_its_own_model():
    table = stores()
    table.loc[table.store == 0, "vat"] = 19.0
    model = fitted(table)
    assert list(model.fitted.groups) == [FIRST]
    assert flags(model, {"vat": 7.0}, {"vat": 7.0, "store": 1, "sales": 200.0}) == [True, False]


def test_a_group_whose_habit_the_table_would_flag_has_its_own_model():
    table = stores(rows=1_500)
    table.loc[table.index[table.store == 0][:20], "visits"] = np.nan
    model = fitted(table)
    assert list(model.fitted.groups) == [FIRST]
    assert flags(model, {"visits": np.nan}, {"visits": np.nan, "store": 1, "sales": 200.0}) == [False, True]


@pytest.mark.parametrize(("change", "kind"), [({"paid": "card"}, "rare"), ({"visits": np.nan}, "null")])
def test_a_category_or_a_gap_that_only_other_groups_have_is_flagged(change, kind):
    table = stores()
    table.loc[table.store == 0, "paid"] = "cash"
    table.loc[(table.store > 0) & (table.index % 7 == 0), "visits"] = np.nan
    model = fitted(table)
    assert FIRST in model.fitted.pool.groups
    scored = model.transform(probes(change, change | {"store": 1, "sales": 200.0}))
    assert scored.is_outlier.tolist() == [True, False]
    reason = scored.outlier_reasons[0][0]
    assert (reason["kind"], reason["column"]) == (kind, *change)
    assert reason["expected_category"] != "card"
    if kind == "null":
        assert reason["expected"] == pytest.approx(500, abs=3)


def test_a_gap_that_a_group_lacks_only_by_chance_is_not_flagged():
    table = stores()
    table.loc[(table.store > 0) & (table.index % 101 == 0), "visits"] = np.nan
    assert flags(fitted(table), {"visits": np.nan}) == [False]


def test_small_groups_beside_a_large_one_are_not_judged_by_its_range():
    def uneven(seed):
        return pd.concat([stores(seed, 20_000).query("store == 0"), stores(seed + 1, 60).query("store > 0")])

    assert fitted(uneven(0)).transform(uneven(2)).is_outlier.sum() < 20


def with_extra(values, seed=0):
    table = stores(seed)
    return table.assign(extra=values(np.random.default_rng([seed, 1]), table.store + 1))


@pytest.mark.parametrize(
    ("values", "wild"),
    [
        (lambda random, size: random.exponential(size) * (random.random(len(size)) > 0.15), 30.0),
        (lambda random, size: random.exponential(size) * (random.random(len(size)) > 0.7), 30.0),
        (lambda random, size: random.poisson(1 + 0.3 * size), 14.0),
    ],
)
def test_an_amount_with_zeros_or_a_count_is_judged_by_its_groups_spread(values, wild):
    large = {"store": 15, "sales": 1600.0, "visits": 650.0}
    assert flags(fitted(with_extra(values)), {"extra": wild}, large | {"extra": wild}) == [True, False]


@pytest.mark.parametrize(("share", "instead"), [(0.98, np.nan), (0.02, -999.0), (0.2, -999.0)])
def test_a_column_that_is_seldom_filled_or_has_a_filler_gives_no_false_flags(share, instead):
    def values(random, size):
        return np.where(random.random(len(size)) < share, instead, random.normal(50 * size, size))

    assert fitted(with_extra(values)).transform(with_extra(values, 1)).is_outlier.sum() < 6


def test_groups_too_sparse_to_show_their_levels_have_their_own_models():
    random, row = np.random.default_rng(0), np.arange(STORES * 64)
    values = np.where(np.eye(8, dtype=bool)[row // STORES % 8], random.normal(size=(len(row), 8)), np.nan)
    model = fitted(pd.DataFrame(values, columns=list("abcdefgh")).assign(store=row % STORES))
    assert (model.fitted.pool, len(model.fitted.groups)) == (None, STORES)


def test_a_relation_that_only_follows_the_groups_levels_blames_no_sound_cell():
    model = fitted(with_extra(lambda random, size: random.normal(50 * size, size)))
    [reasons] = model.transform(probes({"extra": 300.0})).outlier_reasons
    assert (reasons[0]["column"], reasons[0]["expected"]) == ("extra", pytest.approx(50, abs=1))
    assert not model.fitted.pool.relations.relations


def test_a_sum_that_holds_in_every_group_is_checked_in_the_rows_own_units():
    table = with_extra(lambda random, size: random.normal(100, 20, len(size))).eval("total = sales + extra")
    model = fitted(table)
    assert model.fitted.pool
    assert flags(model, {"extra": 90.0, "total": 190.0}, {"extra": 90.0, "total": 191.0}) == [False, True]


def test_an_accepted_fault_is_excused_and_another_is_not(model):
    quiet = replace(model, fitted=model.fitted.accepting("high:sales"))
    assert flags(quiet, {"sales": 112.0}, {"sales": 88.0}) == [False, True]


def test_an_accepted_fault_does_not_blunt_the_pool_in_an_update(model):
    day = stores(1)
    day.loc[day.index % 7 == 0, "sales"] *= 1.5
    grown = after(replace(model, fitted=model.fitted.accepting("high:sales")), day)
    assert grown.transform(stores(2).eval("sales = 0.9 * sales")).is_outlier.all()


@pytest.mark.parametrize("chosen", [{"contamination": 0.05}, {"standardize": False}])
def test_a_share_or_the_papers_score_needs_a_model_for_each_group(chosen):
    model = fitted(stores(rows=100), **chosen)
    assert (model.fitted.pool, len(model.fitted.groups)) == (None, STORES)


def test_a_saved_pool_scores_and_updates_as_it_did(model, tmp_path):
    model = after(model, shifted(1, 1))
    model.save(str(tmp_path / "model"))
    opened, day = load_model(str(tmp_path / "model")), shifted(2, 1)
    assert len(opened.fitted.pool.groups[FIRST].held_back) == 1
    for one, other in (model, opened), (after(model, day), after(opened, day)):
        assert one.transform(day).outlier_score.tolist() == other.transform(day).outlier_score.tolist()


def test_a_rows_score_does_not_depend_on_the_groups_beside_it(model):
    day = stores(1, 20).replace({"store": {3: 99}})
    together = model.transform(day).outlier_score
    for _, rows in day.groupby("store"):
        assert model.transform(rows).outlier_score.tolist() == pytest.approx(together[rows.index].tolist())


def test_bad_days_are_held_back_and_the_pool_stays_whole(model):
    grown = reduce(after, (shifted(day, STORES) for day in (3, 4, 5)), model)
    assert [each.rows for each in grown.fitted.pool.groups.values()] == [ROWS] * STORES
    assert flags(grown, {}, {"visits": 545.0}) == [False, True]
    mended = after(grown, stores(2)).fitted.pool.groups.values()
    assert [(each.rows, each.held_back) for each in mended] == [(2 * ROWS, ())] * STORES


def test_a_new_segment_of_one_group_is_normal_once_it_has_lasted(model):
    found = []
    for day in 1, 2, 3:
        model = after(model, shifted(day, 1, share=0.3))
        found += flags(model, {"visits": 545.0})
    assert found == [True, True, False]
    assert list(model.fitted.groups) == [FIRST]


def test_an_accepted_change_is_normal_at_once(model):
    assert flags(after(model, shifted(1, 1), accept=True), {"visits": 545.0}) == [False]


def test_a_groups_sample_stops_growing(model, monkeypatch):
    monkeypatch.setattr("sdcor_spark.model.groups._MOST_ROWS", 500)
    group = after(after(model, stores(1)), stores(2)).fitted.pool.groups[FIRST]
    assert (group.rows, len(group.sample)) == (3 * ROWS, 500)


def test_groups_that_differ_only_by_chance_are_hardly_moved():
    random = np.random.default_rng(0)
    samples = random.normal(size=(200, 100, 1)) + random.choice([-10, 10], (200, 100, 1))
    assert GroupUnits.of(samples).centre.std() < 0.3 * samples.mean(axis=1).std()


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.floats(-6, 9), st.sampled_from([np.nan, np.inf, 1e300, -999.0]))
def test_common_units_undo_any_level_and_spread_whatever_the_faults(seed, power, fault):
    random = np.random.default_rng(seed)
    level, spread = 10**power * random.uniform(-100, 100, 12), 10**power * 2 ** random.uniform(-3, 3, 12)
    group, sound = np.repeat(np.arange(12), 400), random.normal(size=12 * 400)
    values = (level[group] + spread[group] * sound)[:, None]
    units = GroupUnits.of(np.split(np.where(np.arange(len(group))[:, None] % 101, values, fault), 12))
    common = units.common(values, group)
    assert np.corrcoef(common[:, 0], sound)[0, 1] > 0.98
    assert units.own(common, group) == pytest.approx(values, rel=1e-9)
