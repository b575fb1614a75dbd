"""The flagged rows of all groups are explained together, and each keeps the reasons of its own group."""

from dataclasses import replace

import numpy as np
import pytest

from sdcor_spark.checks.formats import Formats
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.model.model import Model
from sdcor_spark.table.scoring import scorer
from tests.table.shop import orders

STORES = 4
FAULTS = {
    "ship_date": ("order", lambda own: own.order_date - np.timedelta64(3, "D")),
    "items": ("negative", lambda own: -own["items"]),
    "weight": ("high", lambda own: own.weight + 3_000),
    "code": ("format", lambda own: own.code.str[4:]),
}
BROKEN_ROWS = STORES * len(FAULTS)


def stores(seed):
    """A store's parcels weigh more, the higher its number."""
    table = orders(seed=seed)
    store = np.arange(len(table)) % STORES
    codes = [f"ORD-{1_000_000 + row}" for row in range(len(table))]
    return table.assign(store=store, weight=table.weight + 1_000 * store, code=codes)


@pytest.fixture(scope="module")
def model():
    return LocalSDCOR(group_by=["store"]).fit(stores(0)).saved.with_reasons()


@pytest.fixture(scope="module")
def table():
    """Each store has each fault once, in the first rows."""
    table = stores(1)[:400].copy()
    for number, (column, (_, broken)) in enumerate(FAULTS.items()):
        own = table[number * STORES : (number + 1) * STORES]
        table.loc[own.index, column] = broken(own)
    return table


def reasons_of(model, table):
    return model.transform(table).outlier_reasons.dropna().map(list).to_dict()


def assert_alike(found, wanted):
    assert found.keys() == wanted.keys()
    for row, reasons in wanted.items():
        assert found[row] == [pytest.approx(each) for each in reasons]


def store_by_store(model, table):
    """Each group's model as that of a whole table, with the checks of text beside its own."""
    fitted, found = model.fitted, {}
    for store, rows in table.groupby("store"):
        own = fitted.groups.get(f'["{store}"]', fitted.model)
        if own.checks and own is not fitted.model:
            own = replace(own, checks=own.checks + fitted.model.checks.of_text())
        found |= reasons_of(replace(model, fitted=replace(fitted, model=own, groups={})), rows)
    return found


def test_each_row_is_told_what_its_own_group_expects(model, table):
    found = reasons_of(model, table)
    firsts = [found[row][0] for row in range(BROKEN_ROWS)]
    assert [each["kind"] for each in firsts] == [kind for kind, _ in FAULTS.values() for _ in range(STORES)]
    weights = [each["expected"] for each in firsts if each["column"] == "weight"]
    assert weights == pytest.approx([500, 1_500, 2_500, 3_500], abs=30)


@pytest.mark.parametrize("accepted", [None, "format:code", "high:weight"])
def test_reasons_are_those_of_each_group_alone(model, table, accepted):
    if accepted:
        model = replace(model, fitted=model.fitted.accepting(accepted))
    found = reasons_of(model, table)
    assert len(found.keys() & range(BROKEN_ROWS)) == BROKEN_ROWS - STORES * bool(accepted)
    assert_alike(found, store_by_store(model, table))


def test_a_group_with_no_baseline_and_one_with_no_checks_are_explained_beside_the_others(model, table):
    groups = dict(model.fitted.groups)
    del groups['["1"]']
    groups['["2"]'] = replace(groups['["2"]'], checks=None)  # as format 1 saved it
    mixed = replace(model, fitted=replace(model.fitted, groups=groups))
    rows = table[table.code.str.startswith("ORD")]
    found = reasons_of(mixed, rows)
    assert set(rows.store[list(found)]) == set(range(STORES))
    assert_alike(found, store_by_store(mixed, rows))


def test_text_is_checked_no_more_often_for_more_groups(model, table, monkeypatch):
    calls, failures = [], Formats.failures
    monkeypatch.setattr(Formats, "failures", lambda *given: calls.append(None) or failures(*given))
    reasons_of(model, table[table.store == 0])
    for_one_group = len(calls)
    reasons_of(model, table)
    assert len(calls) == 2 * for_one_group > 0


def test_many_flagged_rows_are_explained_a_few_groups_at_a_time(model, table, monkeypatch):
    in_grams = table.assign(weight=table.weight * 1_000)
    at_once, sizes, explain = reasons_of(model, in_grams), [], Model.explain
    monkeypatch.setattr(scorer, "BLOCK_VALUES", 250 * model.fitted.layout.width)
    monkeypatch.setattr(Model, "explain", lambda *given: sizes.append(len(given[1])) or explain(*given))
    assert_alike(reasons_of(model, in_grams), at_once)
    assert sizes == [300, 100]
