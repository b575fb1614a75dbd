import numpy as np
import pandas as pd
import pytest

from sdcor_spark import scan
from tests.table.shop import orders


def copies_found(spark, folder, table, **options):
    table.to_parquet(folder / "rows.parquet", coerce_timestamps="us", index=False)
    summary = scan(spark, folder / "rows.parquet", folder / "out", overwrite=True, **options)
    return [each for each in summary["findings"] if each["id"] == "duplicate:rows"]


def test_rows_loaded_twice_are_counted_unless_that_is_ignored(spark, tmp_path):
    table = orders(4_000)
    twice = pd.concat([table, table[:300]])
    [finding] = copies_found(spark, tmp_path, twice)
    assert (finding["rows"], finding["flagged"]) == (300, False)
    assert not copies_found(spark, tmp_path, twice, ignore=["duplicate:rows"])


@pytest.mark.parametrize("reader", ["auto", "spark"])
def test_a_large_tables_copies_are_counted_exactly(spark, tmp_path, reader):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(150_000, 2)), columns=["a", "b"])
    table["place"] = [{"a": each} for each in table.a.round(1)]
    [finding] = copies_found(spark, tmp_path, pd.concat([table, table[-6_000:]]), reader=reader)
    assert (finding["rows"], finding["estimated"]) == (6_000, False)
    scores = f"WITH scores AS (SELECT * FROM parquet.`{tmp_path}/out/scores`)"
    assert spark.sql(f"{scores} {finding['query']}").count() == 6_000


def test_rows_that_are_alike_by_nature_are_no_finding(spark, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).integers(200, size=(6_000, 2)), columns=["a", "b"])
    assert table.duplicated().sum() > 300
    assert not copies_found(spark, tmp_path, table)
