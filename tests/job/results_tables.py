"""What must hold of `--to-table` with every writer. Tests of the connectors use it too."""

import re
from uuid import uuid4

import pytest

from sdcor_spark.errors import InputError
from sdcor_spark.job.to_table import ResultsTable, writer_for
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.spark_writer import TIME_SETTINGS
from sdcor_spark.table.scoring.scorer import OutputColumns

ADDED = {"outlier_score": "9D", "is_outlier": "true", "cluster": "0"}
# A column's value on Monday and on Tuesday, in SQL. Monday's type cannot hold Tuesday's value.
WOULD_CHANGE = {
    "price": ("1L", "0.99D"),
    "code": ("7L", "'007'"),
    "seen": ("DATE '2026-03-01'", "TIMESTAMP '2026-03-02 18:30:00Z'"),
    "zoneless": ("TIMESTAMP '2026-03-01 00:00:00Z'", "TIMESTAMP_NTZ '2026-03-02 18:30:00'"),
    "account": ("0.5D", "9007199254740993L"),
    "cents": ("1.25BD", "1.255BD"),
    "paid": ("true", "2"),
    "items": ("array(named_struct('n', 1L))", "array(named_struct('n', 1D), named_struct('n', 1.5D))"),
    "tags": ("map('a', named_struct('n', 1L))", "map('a', named_struct('n', '01'))"),
    "shape": ("named_struct('n', 1)", "array(1)"),
}
# The same where it can, with what the table then shows for Tuesday.
FITS = {
    "whole": ("0.5D", "3L", 3.0),
    "gappy": ("1L", "4D", 4),
    "small": ("1L", "5S", 5),
    "money": ("CAST(1.5 AS decimal(9, 2))", "6L", 6),
    "sku": ("'A1'", "7L", "7"),
    "empty": ("0.5D", "CAST(NULL AS string)", None),
    "place": ("named_struct('lat', 1D, 'lon', 2D)", "named_struct('lon', 4, 'lat', 3)", {"lat": 3, "lon": 4}),
    "fewer": (
        "array(named_struct('a', 1, 'b', 2))",
        "array(named_struct('b', 3), NULL)",
        [{"a": None, "b": 3}, None],
    ),
}


class Runs:
    """Commits one row to a table, as a scan that had flagged it would."""

    def __init__(self, spark, table, folder, read):
        self.spark, self.table, self.folder, self.read = spark, table, folder, read

    def frame(self, columns):
        return self.spark.sql(
            "SELECT " + ", ".join(f"{value} AS `{name}`" for name, value in columns.items())
        )

    def prepare(self, run_id, columns):
        results = ResultsTable(writer_for(self.spark, self.table, []), run_id, OutputColumns())
        results.prepare(self.frame(columns))
        return results

    def scores(self, columns):
        folder = f"file:{self.folder}/scores-{uuid4().hex}"
        with configured(self.spark, TIME_SETTINGS):
            self.frame(columns | ADDED).write.parquet(folder)
        return folder

    def commit(self, run_id, columns):
        self.prepare(run_id, columns).write(self.scores(columns), 1)

    def rows(self):
        found = self.read()
        assert len({row["run_id"] for row in found}) == len(found)
        return {row["run_id"]: row for row in found}


def read_by_spark(spark, name):
    if not name.startswith("delta."):
        spark.catalog.refreshTable(name)
    return [row.asDict(recursive=True) for row in spark.table(name).collect()]


def assert_no_value_changes(runs):
    runs.commit("monday", {name: days[0] for name, days in (WOULD_CHANGE | FITS).items()})
    monday = runs.rows()["monday"]
    for name, (_, tuesday) in WOULD_CHANGE.items():
        with pytest.raises(InputError, match=rf"Column '{name}\b.*would change"):
            runs.prepare("tuesday", {name: tuesday})
    # The rows may not be those that were checked, if the input is not a snapshot.
    for name in ("price", "code", "tags"):
        with pytest.raises(InputError, match=r"would change|truncated"):
            runs.prepare("monday", {"small": "1L"}).write(runs.scores({name: WOULD_CHANGE[name][1]}), 1)
    runs.commit("tuesday", {name: days[1] for name, days in FITS.items()})
    rows = runs.rows()
    assert rows["monday"] == monday
    assert {name: rows["tuesday"][name] for name in FITS} == {name: days[2] for name, days in FITS.items()}


def assert_new_columns_and_fields_are_added(runs, whole_reasons="outlier_reasons"):
    old, new = (
        "named_struct('column', 'a', 'kind', 'far')",
        "named_struct('column', 'b', 'the category', 'x', 'kind', 'rare')",
    )
    runs.commit("monday", {"outlier_reasons": f"array({old})"})
    runs.commit("tuesday", {"seen": "array(TIMESTAMP_NTZ '2026-03-02 18:30:00')"})
    tuesday = {
        "outlier_reasons": f"array({new})",
        "seen at": "TIMESTAMP_NTZ '2026-03-02 18:30:00'",
        "ship.to": "named_struct('zip code', '007')",
    }
    for _ in range(2):
        runs.commit("tuesday", tuesday)
    runs.commit("wednesday", {"Outlier_Reasons": f"array({old})"})
    rows = runs.rows()
    assert rows["tuesday"][whole_reasons] == [{"column": "b", "the category": "x", "kind": "rare"}]
    assert (str(rows["tuesday"]["seen at"]), rows["tuesday"]["ship.to"]) == (
        "2026-03-02 18:30:00",
        {"zip code": "007"},
    )
    kinds = {run: row["outlier_reasons"][0]["kind"] for run, row in rows.items()}
    assert kinds == {"monday": "far", "tuesday": "rare", "wednesday": "far"}
    assert rows["monday"]["seen at"] is rows["wednesday"]["ship.to"] is None


def assert_only_our_tables_are_taken(runs, make):
    """`make(frame, partitioned)` replaces the table with one of those rows, and with no property."""
    ours = {"id": "1", **ADDED, "run_id": "'a'"}
    theirs = [
        ({"id": "1", "is_outlier": "false", "run_id": "'a'"}, True),
        (ours, False),
        (ours, True),  # A user's own copy of some scores.
    ]
    for columns, is_partitioned in theirs:
        make(runs.frame(columns), is_partitioned)
        with pytest.raises(InputError, match=re.escape("sdcor.results")):
            runs.commit("a", {"id": "2"})
        assert runs.rows()["a"]["id"] == 1
    make(runs.frame(ours).limit(0), True)  # As release 0.2.0 began its tables.
    for number in ("3", "4"):
        runs.commit("a", {"id": number})
    assert runs.rows()["a"]["id"] == 4
