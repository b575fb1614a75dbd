"""What an input tells of its files without reading rows, and the files that a condition skips."""

import os
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sdcor_spark.inputs import files_of, read_input
from tests.job.test_input_files import write
from tests.job.test_input_integrity import read


def test_loose_files_are_listed_unopened_and_a_rewritten_one_has_a_new_stamp(spark, tmp_path):
    first = write(tmp_path / "day=2026-03-01/a b.parquet", x=[1])
    second = write(tmp_path / "day=2026-03-02/a.parquet", x=[2])
    before = files_of(spark, tmp_path)
    assert before == read_input(spark, tmp_path).files()
    assert [(file.path, file.size, file.partition) for file in before] == [
        (str(path), path.stat().st_size, {"day": date(2026, 3, day)})
        for day, path in [(1, first), (2, second)]
    ]
    second.write_bytes(b"?" * second.stat().st_size)
    os.utime(second, (0, 0))
    assert [file in before for file in files_of(spark, tmp_path)] == [True, False]
    assert files_of(spark, tmp_path, where="day < '2026-03-02'") == before[:1]
    assert files_of(spark, tmp_path, where="day > '2027-01-01'") == []


def test_a_catalog_tells_its_tables_files_and_not_a_views(spark, tmp_path):
    file = write(tmp_path / "elsewhere/a.parquet", n=[0])
    spark.sql(
        f"CREATE TABLE listed (n long, day int) USING parquet PARTITIONED BY (day) LOCATION '{tmp_path}/t'"
    )
    try:
        spark.sql(f"ALTER TABLE listed ADD PARTITION (day=2) LOCATION '{file.parent}'")
        spark.sql("CREATE OR REPLACE TEMPORARY VIEW of_listed AS SELECT * FROM listed WHERE n > 0")
        assert [(each.path, each.partition) for each in files_of(spark, "listed")] == [
            (str(file), {"day": 2})
        ]
        assert files_of(spark, "of_listed") is None
    finally:
        spark.sql("DROP TABLE listed")


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_statistics_skip_other_days_files_and_lose_no_row_or_column(spark, tmp_path, unit):
    for day in range(5):
        start = datetime(2026, 3, 1 + day, tzinfo=UTC)
        times = pa.array([start, start + timedelta(days=1, milliseconds=-1)], pa.timestamp(unit, "UTC"))
        extra = {"late": [1.5, 2.5]} if day == 4 else {}
        rows = pa.table({"n": [2 * day, 2 * day + 1], "at": times, "shop": ["", "é" * day], **extra})
        pq.write_table(rows, tmp_path / f"{day}.parquet", row_group_size=1, version="2.6")
    one_day = "at >= '2026-03-03 00:00:00Z' AND at < '2026-03-04 00:00:00Z'"
    opened = {os.path.basename(uri) for uri in read_input(spark, tmp_path, where=one_day).frame.inputFiles()}
    assert opened.isdisjoint({"1.parquet", "3.parquet"})
    rows, reader, _ = read(spark, tmp_path, where=one_day)
    assert (rows["n"], rows["late"], reader) == ([4, 5], [None, None], "pyarrow")
    for where, kept in {
        "shop > 'é' AND n <= 6": [5],
        "n IN (3, 4)": [3, 4],
        "n = 2 OR late > 2": [2, 9],
    }.items():
        assert read(spark, tmp_path, where=where)[0]["n"] == kept
