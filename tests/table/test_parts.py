import numpy as np
import pandas as pd
import pytest

from sdcor_spark.checks.parts import Parts
from sdcor_spark.local import load_model
from sdcor_spark.report import words as wording
from tests.table.shop import after, fitted, words


def shops(rows=4_000, seed=0):
    """Nearly every town, number and address is unlike all the others, so no other check can judge them."""
    random = np.random.default_rng(seed)
    town, number = words(rows, random), random.normal(5_000, 900, rows).round()
    streets = words(rows, random, 6)
    address = [f"{a:.0f} {b}, {c.upper()}" for a, b, c in zip(number, streets, town, strict=True)]
    return pd.DataFrame({"town": town, "house": number, "address": address})


def flagged(model, table):
    return model.with_reasons().transform(table).outlier_reasons.dropna()


@pytest.fixture(scope="module")
def model():
    return fitted(shops())


@pytest.mark.parametrize("column", ["town", "house"])
@pytest.mark.parametrize("is_learnt_with_it", [True, False])
def test_another_rows_value_is_flagged_where_the_address_lacks_it(model, column, is_learnt_with_it):
    table = shops(seed=1)
    table.loc[7, column] = table.loc[8, column]
    found = flagged(fitted(table) if is_learnt_with_it else model, table)
    assert {(each["kind"], each["column"]) for each in found[7]} == {("part", column), ("part", "address")}
    [own] = [each for each in found[7] if each["column"] == column]
    assert wording.reason(own).startswith(f"{column} is not found in its row's address: it is ")
    assert len(found) <= 3


def test_a_gap_or_a_long_text_is_no_missing_part(model):
    table = shops(seed=1)
    table.loc[0, "town"], table.loc[1, "address"], table.loc[2, "address"] = None, None, "N/A"
    table.loc[3, "address"] = "x" * 300 + table.address[3]
    assert "part" not in {each["kind"] for row in flagged(model, table) for each in row}


def test_a_saved_model_checks_it_and_does_without_the_whole(model, tmp_path):
    model.save(str(tmp_path / "model"))
    table = shops(seed=1)
    table.loc[7, "town"] = table.town[8]
    loaded = load_model(str(tmp_path / "model"))
    assert 7 in flagged(loaded, table)
    assert 7 not in flagged(loaded, table.drop(columns="address"))


def test_a_rule_with_many_exceptions_is_not_learnt_and_an_update_can_end_one(model):
    table = shops(seed=1)
    table.loc[::10, "town"] = words(len(table[::10]), np.random.default_rng(5))
    links = fitted(table).fitted.model.checks.find(Parts).links
    assert [link.part for link in links] == [0]  # the house
    assert len(flagged(model, table)) >= 400
    assert len(flagged(after(model, table, accept=True)[0], table)) <= 8


def test_a_part_that_every_whole_has_is_no_link():
    table = shops().assign(town="Leeds")
    table["address"] = table.address.str.partition(" ")[2] + ", Leeds"
    assert not fitted(table).fitted.model.checks.find(Parts).links
