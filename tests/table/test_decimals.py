import numpy as np
import pandas as pd
import pytest

from sdcor_spark.report import words
from tests.table.shop import fitted, orders


def measures(seed=0):
    table = orders(4_000, seed)[["items", "price", "weight"]]
    return table.assign(bytes=np.random.default_rng(seed).lognormal(18, 2, len(table)))


@pytest.fixture(scope="module")
def model():
    return fitted(measures().astype({"items": int})).with_reasons()


def with_decimals(model, table):
    reasons = model.transform(table).outlier_reasons.dropna()
    return {row: own[0] for row, own in reasons.items() if own[0]["kind"] == "decimals"}


def test_a_fraction_in_a_count_and_a_third_place_in_a_price_are_flagged(model):
    table = measures(1)
    table.loc[0, "items"], table.loc[1, "price"] = 3.5, 19.987
    found = with_decimals(model, table)
    assert {row: each["column"] for row, each in found.items()} == {0: "items", 1: "price"}
    assert "price has more decimal places than its other values" in words.reason(found[1])
    assert "19.987" in words.reason(found[1])


def test_rounding_errors_are_no_decimal_places(model):
    table = measures(2)
    assert not with_decimals(model, table.astype(np.float32))
    assert not with_decimals(model, table.assign(price=table.price * 0.1 * 10))


def test_a_column_that_is_nearly_always_zero_says_nothing_of_its_decimals():
    table = pd.DataFrame({"fee": np.zeros(8_000), "size": np.random.default_rng(0).normal(size=8_000)})
    table.loc[:5, "fee"] = 0.25
    assert not with_decimals(fitted(table).with_reasons(), table)
