"""A monitor's key, rules and references, which Spark checks."""

import numpy as np
import pandas as pd
import pytest

from sdcor_spark import GateTripped, InputError, monitor
from tests.monitor.nights import DAY, days, events, ids, on

DATES = days(10)


def put(path, rows):
    rows.to_parquet(path, index=False, coerce_timestamps="us")
    return str(path)


def night(spark, folder, rows, day, **options):
    source = put(folder / "table.parquet", rows)
    try:
        return monitor(spark, source, folder / "state", until=day + DAY, **options)
    except GateTripped as gate:
        return gate.summary


@pytest.mark.parametrize("reader", ["auto", "spark"])
def test_each_breach_alerts_with_its_rows_and_clears_once_it_is_mended(spark, tmp_path, reader):
    table = events(DATES)
    table = table.assign(id=np.arange(len(table)), shop=np.arange(len(table)) % 5)
    last = np.flatnonzero(on(table, DATES[-1]))
    table.loc[last[0], "id"] += 1
    table.loc[last[2:5], "amount"] = 29.999
    table.loc[last[5], "shop"] = 5
    shops = put(tmp_path / "shops.parquet", pd.DataFrame({"id": range(5)}))
    stated = {"key": ["id"], "references": {"shop": f"{shops}:id"}, "time_col": "at", "reader": reader}
    with pytest.raises(InputError, match="The rule cents"):
        night(spark, tmp_path, table, DATES[-1], rules={"cents": "price > 0"}, **stated)
    assert not (tmp_path / "state").exists()

    summary = night(spark, tmp_path, table, DATES[-1], rules={"cents": "amount = round(amount, 2)"}, **stated)
    counts = {"rule:cents": 3, "duplicate:id": 2, "orphan:shop": 1}
    assert {each["id"]: round(each["value"] * len(last)) for each in summary["alerts"]} == counts
    rows = pd.read_parquet(tmp_path / "state/periods/2024-01-10/scores")
    assert set(table.id[last[:6]]) <= set(rows.id)
    assert list(rows.columns[: len(table.columns) + 1]) == [*table.columns, "outlier_score"]

    put(tmp_path / "shops.parquet", pd.DataFrame({"id": range(6)}))
    assert ids(night(spark, tmp_path, table, DATES[-1], reader=reader)) == ["rule:cents", "duplicate:id"]


def test_a_dimension_that_has_not_changed_is_checked_against_the_other_table_as_it_now_is(spark, tmp_path):
    source = put(tmp_path / "names.parquet", pd.DataFrame({"shop": ["north", "south"]}))
    shops = tmp_path / "shops.parquet"

    def run(day, **options):
        with pytest.raises(GateTripped) as gate:
            monitor(spark, source, tmp_path / "state", until=day, **options)
        return gate.value.summary["alerts"]

    put(shops, pd.DataFrame({"name": ["north"]}))
    [orphans] = run(DATES[0], references={"shop": f"{shops}:name"})
    assert orphans["text"] == "shop is missing from the table that it refers to in 1 of 2 rows."
    shops.unlink()
    [unchecked] = run(DATES[1])
    assert unchecked["id"] == "unchecked"
    assert "The table that shop refers to cannot be used" in unchecked["text"]
    put(shops, pd.DataFrame({"name": ["north", "south"]}))
    assert monitor(spark, source, tmp_path / "state", until=DATES[2])["incidents"] == []
