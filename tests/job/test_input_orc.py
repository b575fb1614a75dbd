from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.orc
import pytest

from sdcor_spark.inputs import read_input
from sdcor_spark.spark.direct.refusals import NeedsSpark
from tests.job.both_readers import direct_rows, rows_of


def test_what_spark_writes_is_read_directly_with_its_folders(spark, tmp_path):
    full = (1, 2.5, "é", Decimal("1.25"), True, [1.0, None], ("x", 3), "007")
    kinds = (
        "n int, `a.b` double, s string, d dec(9, 2), yes boolean, v array<float>, o struct<k string, m long>"
    )
    spark.createDataFrame([full, (None,) * 7 + ("07",)], f"{kinds}, shop string").write.partitionBy(
        "shop"
    ).orc(str(tmp_path / "t"))
    assert sorted(rows_of(read_input(spark, str(tmp_path / "t"))), key=lambda row: row[-1]) == [
        full,
        (None,) * 7 + ("07",),
    ]


def test_stripes_are_pieces_and_a_filter_may_keep_only_whole_files(spark, tmp_path):
    pa.orc.write_table(pa.table({"x": range(30_000)}), tmp_path / "a.orc", stripe_size=1024, batch_size=7000)
    pa.orc.write_table(pa.table({"x": [-1], "y": [0.5]}), tmp_path / "b.orc")
    opened = read_input(spark, str(tmp_path), where="x >= 0")
    assert len(opened.pieces(opened.frame, opened.where)[1]) > 1
    assert direct_rows(opened) == [{"x": x, "y": None} for x in range(30_000)]
    with pytest.raises(NeedsSpark, match="only a part"):
        direct_rows(read_input(spark, str(tmp_path), where="x > 0"))


@pytest.mark.parametrize("value", ["timestamp'2024-03-31 02:30:00.000001'", "array(date'1000-01-01')"])
def test_dates_and_times_are_left_to_spark_unless_folders_spell_them(spark, tmp_path, value):
    rows = spark.sql(f"select {value} as at, 1 as n, date'2024-02-29' as day")
    rows.write.partitionBy("day").orc(str(tmp_path / "inside"))
    rows.drop("at").write.partitionBy("day").orc(str(tmp_path / "folders"))
    with pytest.raises(NeedsSpark, match="dates or times"):
        direct_rows(read_input(spark, str(tmp_path / "inside")))
    assert rows_of(read_input(spark, str(tmp_path / "folders"))) == [(1, date(2024, 2, 29))]
