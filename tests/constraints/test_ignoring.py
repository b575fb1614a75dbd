"""An ignored finding is silent, whatever else its cell fails, and hides no other cell's fault."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sdcor_spark import InputError
from sdcor_spark.constraints.constraints import Constraints
from sdcor_spark.job.outcome import ScoringPlan
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.sampling import Sample
from sdcor_spark.table.scoring.breaches import Breach
from sdcor_spark.table.scoring.ignoring import Ignored
from tests.constraints.orders import ids_of
from tests.table.shop import fitted, orders, sales

SCHEMA = pa.schema({"price": pa.float64(), "a:b": pa.string(), "lines": pa.list_(pa.float64())})
STATED = [Breach("rule", "positive", ("price",), ""), Breach("duplicate", "price", ("price",), "")]


def broken_orders():
    table = orders(4_000).assign(store=["north", "south"] * 2_000)
    table.loc[0, "price"] *= -1
    table.loc[1, "items"] = 900
    table.loc[2, "country"] = "Frnce"
    table.loc[3, "ship_date"] = pd.Timestamp("2090-01-01")
    table.loc[4, "weight"] = None
    table.loc[5, ["country", "weight"]] = "Frnce", 9_000
    return table


def broken_sales():
    table = sales(4_000)
    table.loc[0, "note"] = "N/A"
    table.loc[1, "note"] += " cafÃ©"
    table.loc[2:3, "weight"] = "12.0 oz"
    table.loc[3, "phone"] = None
    table.loc[4, "sold"] = "14/03/2095"
    return table


def reasons_by_row(model, table, *ignore):
    quiet = replace(model, fitted=Ignored(frozenset(ignore)).accepted_by(model.fitted))
    scored = quiet.with_reasons().transform(table)
    return {row: ids_of(reasons) for row, reasons in scored.outlier_reasons[scored.is_outlier].items()}


@pytest.mark.parametrize(
    ("broken", "settings"),
    [(broken_orders, {}), (broken_orders, {"group_by": ["store"]}), (broken_sales, {})],
)
def test_each_finding_can_be_silenced_alone(broken, settings):
    table = broken()
    model = fitted(table, **settings)
    before = reasons_by_row(model, table[:6])
    assert len(before) >= 5
    for finding in {reasons[0] for reasons in before.values()}:
        others = {row: [each for each in reasons if each != finding] for row, reasons in before.items()}
        assert reasons_by_row(model, table[:6], finding) == {row: own for row, own in others.items() if own}


def test_with_no_checks_one_unreadable_column_hides_no_other():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2_000, 3)), columns=["a", "b", "c"])
    model = fitted(table, standardize=False)
    day = table[:2].round(3).astype(str)
    day["a"], day.loc[1, "b"] = "twelve", "eleven"
    assert list(reasons_by_row(model, day)) == [0, 1]
    assert list(reasons_by_row(model, day, "unreadable:a")) == [1]


def test_a_finding_that_flags_no_row_can_be_silenced():
    table = orders(4_000)
    table.loc[1_000:1_999, "weight"] = -999.0
    model, rows = fitted(table), pa.Table.from_pandas(table)

    def findings(*ignore):
        constraints = Constraints(None, ignored=Ignored.of(ignore, rows.schema, []))
        plan = ScoringPlan.of(ArrowTable(rows), model, None, 5, constraints)
        outcome = plan.outcome(Sample(len(rows), None, rows), plan.tallier(0, iter(())))
        return [each["id"] for each in outcome.findings()]

    assert findings() == ["filler:weight=-999"]
    assert findings("filler:weight=-999") == []


@pytest.mark.parametrize(
    "finding",
    ["negative:PRICE", "rare:a:b", "high:lines[3]", "filler:price=-1", "segment:2", "rule:positive"],
)
def test_an_id_that_this_table_could_give_is_taken(finding):
    assert finding in Ignored.of([finding], SCHEMA, STATED)


@pytest.mark.parametrize(
    ("finding", "message"),
    [
        ("negative:prices", "names no column.*Did you mean 'price'"),
        ("score:", "names no column"),
        ("rule:positiv", "Did you mean 'rule:positive'"),
        ("orphan:price", "There is no 'orphan:price'"),
        ("duplicate:lines", "There is no 'duplicate:lines'"),
    ],
)
def test_a_mistyped_id_is_refused(finding, message):
    with pytest.raises(InputError, match=message):
        Ignored.of([finding], SCHEMA, STATED)
