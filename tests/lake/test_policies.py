"""Under a plug-in's row filter or column mask, a scan shows what Spark shows, and no more."""

import pandas as pd
import pytest

from sdcor_spark import InputError, scan
from sdcor_spark.inputs import read_input
from sdcor_spark.inputs.dataframes import table_for
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.session import open_session
from sdcor_spark.table.protocol import Draw
from tests.lake.test_reading_tables import folder_of, latest

PEOPLE = """
    SELECT id, sin(id) AS x, cos(3 * id) AS y, concat('secret-', id) AS ssn, if(id % 2 = 0, 'a', 'b') AS shop
    FROM range(0, 400, 1, 1)
"""
TABLES = {"people_parquet": "parquet", "people_delta": "delta", "iceberg.db.people": "iceberg"}


@pytest.fixture(scope="module")
def folders(spark):
    for name, format in TABLES.items():
        spark.sql(f"CREATE TABLE {name} USING {format} PARTITIONED BY (shop) AS {PEOPLE}")
    return {name: folder_of(spark, name) for name in TABLES}


def under(policy, source, output, options=None):
    """In whichever process has the session."""
    spark = open_session()
    with configured(spark, {"test.policy": policy}):
        summary = scan(spark, source, output, **(options or {}))
    shown = b"".join(file.read_bytes() for file in output.rglob("*") if file.is_file())
    return summary, pd.read_parquet(output / "scores"), shown


def assert_guarded(summary, scores, shown, rows=200):
    assert (summary["reader"], summary["rows"], len(scores)) == ("spark", rows, rows)
    assert (set(scores.ssn), set(scores.shop)) == ({"***"}, {"a"})
    assert b"secret-" not in shown


@pytest.mark.parametrize("by", ["name", "path"])
@pytest.mark.parametrize("name", TABLES)
def test_a_filter_and_a_mask_hold(spark, folders, tmp_path, name, by):
    summary, *written = under("both", name if by == "name" else folders[name], tmp_path)
    assert_guarded(summary, *written)
    assert "row filter" in summary["reader_reason"]
    assert summary["table_version"] == (None if name == "people_parquet" else latest(spark, name))


@pytest.mark.parametrize("name", TABLES)
def test_they_hold_on_spark_connect_where_a_table_without_them_is_read_directly(
    connect, folders, tmp_path, name
):
    source = name if name.startswith("iceberg") else folders[name]
    assert_guarded(*connect(under, "both", source, tmp_path / "guarded", {"where": "id < 300"}), rows=150)
    assert connect(under, "", source, tmp_path / "open", {"report": False})[0]["reader"] == "pyarrow"


@pytest.mark.parametrize("name", TABLES)
def test_a_filter_that_the_optimizer_adds_holds_and_hides_the_files(spark, folders, name):
    with configured(spark, {"test.policy": "optimizer filter"}):
        opened = read_input(spark, name)
        assert (opened.frame.count(), opened.files()) == (200, None)
        with pytest.raises(Exception, match="row filter"):
            opened.pieces(opened.frame, None)


def test_a_rule_that_misses_a_named_snapshot_is_not_passed_by(spark, folders, tmp_path):
    assert_guarded(*under("present only", "iceberg.db.people", tmp_path))


def test_a_rule_holds_for_a_table_that_was_altered_since_its_snapshot(spark, tmp_path):
    spark.sql(f"CREATE TABLE iceberg.db.altered_people USING iceberg AS {PEOPLE}")
    spark.sql("ALTER TABLE iceberg.db.altered_people RENAME COLUMN x TO z")
    summary, scores, shown = under("both", "iceberg.db.altered_people", tmp_path)
    assert_guarded(summary, scores, shown)
    assert "z" in scores


def test_a_mask_alone_holds_for_a_dataframe(spark, folders):
    with configured(spark, {"test.policy": "mask"}):
        table = table_for(spark.read.parquet(folders["people_parquet"]))
        assert table.sample(["ssn"], Draw(1, 0))["ssn"].to_pylist() == ["***"] * 400


def test_a_condition_meets_the_masked_values_and_not_the_files_statistics(spark, tmp_path):
    spark.sql(PEOPLE).repartitionByRange(4, "id").write.parquet(str(tmp_path / "t"))
    with configured(spark, {"test.policy": "mask"}):
        assert read_input(spark, tmp_path / "t", where="ssn = '***'").frame.count() == 400


def test_a_rule_holds_for_orc_and_stops_a_read_of_text(spark, tmp_path):
    for format in ("orc", "csv", "json"):
        spark.sql(PEOPLE).write.option("header", True).format(format).save(str(tmp_path / format))
    assert_guarded(*under("both", tmp_path / "orc", tmp_path / "out"))
    for format in ("csv", "json"):
        with pytest.raises(InputError, match="Spark filters or masks the rows"):
            under("mask", tmp_path / format, tmp_path / "refused")
