import io
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
import scipy.io
from pyspark.sql import functions as F

from sdcor_spark.errors import InputError
from sdcor_spark.inputs import merging, read_input
from sdcor_spark.spark.direct.refusals import NeedsSpark


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pa.orc if path.suffix == ".orc" else pq).write_table(pa.table(columns), path)
    return path


def rows(opened):
    with opened.guard.explaining():
        return sorted(map(tuple, opened.frame.collect()), key=lambda row: row[0])


@pytest.mark.parametrize("extension", ["PARQUET", "orc"])
def test_files_of_differing_schemas_lose_no_column(spark, tmp_path, extension):
    folder = tmp_path / "50% sales [1]"
    write(folder / f"day=1/a.{extension}", x=[1])
    write(folder / f"day=2/b.{extension}", x=[2], y=[0.5])
    (folder / "README.md").write_text("Notes")
    opened = read_input(spark, str(folder))
    assert rows(opened) == [(1, None, 1), (2, 0.5, 2)]
    assert (opened.format, opened.partition_keys) == (extension.lower(), ["day"])
    assert opened.locations == (f"file:{folder}",)


def test_globs_keep_partition_columns_and_plain_subfolders_are_read(spark, tmp_path):
    first = write(tmp_path / "hive/day=1/a.parquet", x=[1])
    write(tmp_path / "plain/top.parquet", x=[1])
    write(tmp_path / "plain/2024/deep.parquet", x=[2])
    globbed = read_input(spark, f"file://{tmp_path}/hive/*/*.parquet")
    assert (rows(globbed), globbed.locations) == ([(1, 1)], (f"file:{first}",))
    assert rows(read_input(spark, str(tmp_path / "plain"))) == [(1,), (2,)]


def test_a_folder_that_is_only_partly_partitioned_is_refused(spark, tmp_path):
    write(tmp_path / "day=1/a.parquet", x=[1])
    write(tmp_path / "stray.parquet", x=[2])
    with pytest.raises(InputError, match="mixes partition folders"):
        read_input(spark, str(tmp_path))
    assert rows(read_input(spark, str(tmp_path), options={"recursiveFileLookup": "true"})) == [(1,), (2,)]


def test_an_option_rules_out_the_faster_reader(spark, tmp_path):
    path = str(write(tmp_path / "a.parquet", x=[1, 2]))
    filtered = read_input(spark, path, where="x > 1")
    assert rows(filtered) == [(2,)]
    opened = read_input(spark, path, options={"mergeSchema": "false"})
    with pytest.raises(NeedsSpark, match="reader option"):
        opened.pieces(opened.frame, None)


def test_types_that_differ_by_file_widen_or_are_refused(spark, tmp_path):
    write(tmp_path / "a.parquet", x=[1], y=[None])
    write(tmp_path / "b.parquet", x=[2.5], y=["text"])
    opened = read_input(spark, str(tmp_path))
    assert rows(opened) == [(1.0, None), (2.5, "text")]
    write(tmp_path / "c.parquet", x=[2**53 + 1])
    with pytest.raises(InputError, match=r"^Column 'x' of .*c.parquet holds whole numbers too long.*type\.$"):
        rows(read_input(spark, str(tmp_path)))
    write(tmp_path / "c.parquet", x=["word"])
    with pytest.raises(InputError, match=r"Column 'x' is double in .*b.parquet but string in .*c.parquet"):
        read_input(spark, str(tmp_path))


@pytest.fixture
def in_berlin(spark):
    """There, 02:30 was skipped on 31 March 2024, and came twice on 27 October."""
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Europe/Berlin")
    yield
    spark.conf.set("spark.sql.session.timeZone", zone)


@pytest.mark.usefixtures("in_berlin")
def test_pandas_nanoseconds_and_unsigned_integers_are_read_and_the_session_is_left_alone(spark, tmp_path):
    times = pd.to_datetime(["2024-03-31 02:30:00.000001", "2024-10-27 01:30:00.000000"])
    unsigned = {"big": np.array([1, 2**64 - 1], "uint64"), "small": np.array([0, 255], "uint8")}
    pd.DataFrame({**unsigned, "at.local": times, "utc": times.tz_localize("UTC")}).to_parquet(
        tmp_path / "a.parquet", version="2.6"
    )
    settings = spark.sql("SET").collect()
    big, small, local, utc = zip(*rows(read_input(spark, str(tmp_path / "a.parquet"))), strict=True)
    assert (big, small) == ((1, Decimal(2**64 - 1)), (0, 255))
    assert local == (datetime(2024, 3, 31, 2, 30, 0, 1), datetime(2024, 10, 27, 1, 30))
    assert [each.astimezone(UTC) for each in utc] == [each.replace(tzinfo=UTC) for each in local]
    assert spark.sql("SET").collect() == settings


@pytest.mark.usefixtures("in_berlin")
def test_times_finer_than_a_microsecond_keep_every_digit(spark, tmp_path):
    for n, (unit, time) in enumerate([("ns", -1), ("ns", None), ("us", 1711852200_000000)]):
        local, utc = (pa.array([time], pa.timestamp(unit, zone)) for zone in (None, "UTC"))
        write(tmp_path / f"{n}.parquet", n=[n], local=local, utc=utc)
    assert rows(read_input(spark, str(tmp_path))) == [
        (0, "1969-12-31 23:59:59.999999999", "1969-12-31 23:59:59.999999999Z"),
        (1, None, None),
        (2, "2024-03-31 02:30:00.000000000", "2024-03-31 02:30:00.000000000Z"),
    ]


@pytest.mark.parametrize("extension", ["parquet", "orc"])
def test_a_truncated_file_is_named(spark, tmp_path, extension):
    write(tmp_path / f"a.{extension}", x=[1])
    cut = write(tmp_path / f"cut off.{extension}", x=list(range(1000)))
    cut.write_bytes(cut.read_bytes()[:-40])
    with pytest.raises(InputError, match=rf"^{cut} is truncated"):
        rows(read_input(spark, str(tmp_path)))


def test_a_file_that_is_corrupt_inside_or_vanishes_is_named(spark, tmp_path):
    path = write(tmp_path / "a b.parquet", x=list(range(1000)))
    path.write_bytes(b"PAR1" + b"\xff" * 200 + path.read_bytes()[204:])
    opened = read_input(spark, str(path))
    with pytest.raises(InputError, match=rf"^{path} is truncated, corrupt"):
        rows(opened)
    path.unlink()
    with pytest.raises(InputError, match=rf"^{path} vanished"):
        rows(opened)


def test_damage_past_the_first_rows_is_traced_to_its_file(spark, tmp_path):
    for name in "abc":
        pq.write_table(pa.table({"x": range(20_000)}), tmp_path / f"{name}.parquet", row_group_size=10_000)
    path = tmp_path / "b.parquet"
    with path.open("r+b") as file:
        file.seek(pq.read_metadata(path).row_group(1).column(0).data_page_offset)
        file.write(b"\xff" * 50)
    with pytest.raises(InputError, match=rf"^{path} is truncated, corrupt"):
        rows(read_input(spark, str(tmp_path)))


def test_footers_come_through_spark_where_the_driver_cannot_open_the_files(spark, tmp_path, monkeypatch):
    write(tmp_path / "a b.parquet", x=[1])
    write(tmp_path / "c.parquet", x=[2.5])
    monkeypatch.setattr(merging, "_is_on_this_disk", lambda uri: False)
    assert rows(read_input(spark, str(tmp_path), options={"mergeSchema": "true"})) == [(1.0,), (2.5,)]


def test_other_failures_are_left_alone(spark, tmp_path):
    opened = read_input(spark, str(write(tmp_path / "a.parquet", x=[1])))
    with pytest.raises(Exception, match="unrelated") as caught, opened.guard.explaining():
        opened.frame.select(F.raise_error("unrelated")).collect()
    assert not isinstance(caught.value, InputError)


@pytest.mark.parametrize(
    ("source", "settings", "complaint"),
    [
        ("absent.csv", {}, "No file, folder or table matches"),
        ("*.json", {}, "No file, folder or table matches"),
        ("", {}, "holds orc and parquet files"),
        ("a.data", {}, "Cannot tell the format"),
        ("empty.parquet", {}, "is empty"),
        ("a.parquet", {"where": "y > 1"}, "--where 'y > 1'.*`y`"),
        ("a.parquet", {"where": "x >"}, "--where 'x >'.*Syntax error"),
        ("a.parquet", {"format": "parket"}, "no data source named 'parket'"),
        ("a.data", {"format": "avro"}, "--packages org.apache.spark:spark-avro"),
    ],
)
def test_a_mistake_gives_one_clear_line(spark, tmp_path, source, settings, complaint):
    for name in ("a.parquet", "a.orc", "a.data"):
        write(tmp_path / name, x=[1])
    (tmp_path / "empty.parquet").touch()
    with pytest.raises(InputError, match=complaint) as caught:
        read_input(spark, str(tmp_path / source), **settings)
    assert "\n" not in str(caught.value)


def test_a_filter_that_fails_only_on_rows_is_a_mistake_too(spark, tmp_path):
    path = write(tmp_path / "a.parquet", city=["Paris"])
    ansi = spark.conf.get("spark.sql.ansi.enabled")
    spark.conf.set("spark.sql.ansi.enabled", "true")
    try:
        with pytest.raises(InputError, match=r"--where 'city > 5'.*'Paris'"):
            read_input(spark, str(path), where="city > 5")
    finally:
        spark.conf.set("spark.sql.ansi.enabled", ansi)


def test_a_missing_driver_is_reported_without_the_password(spark):
    with pytest.raises(InputError, match="driver") as caught:
        read_input(spark, "jdbc:nosuch:db;password=hunter2", options={"dbtable": "t"})
    assert "hunter2" not in str(caught.value)


def test_a_catalog_table_and_a_view_of_it_tell_where_they_lie(spark, tmp_path):
    write(tmp_path / "a.parquet", Location=["elsewhere"])
    spark.sql(f"CREATE TABLE input_sales USING parquet LOCATION '{tmp_path}'")
    spark.sql("CREATE TEMPORARY VIEW input_view AS SELECT * FROM input_sales")
    try:
        for name in ("default.input_sales", "input_view"):
            opened = read_input(spark, name)
            assert (rows(opened), opened.format) == ([("elsewhere",)], "table")
            assert [place.removeprefix("file:").lstrip("/") for place in opened.locations] == [
                str(tmp_path)[1:]
            ]
    finally:
        spark.sql("DROP VIEW input_view")
        spark.sql("DROP TABLE input_sales")


def test_any_spark_format_is_read_by_name_with_its_options(spark, tmp_path):
    (tmp_path / "a.txt").write_text("a;b")
    assert rows(read_input(spark, str(tmp_path), format="text", options={"lineSep": ";"})) == [("a",), ("b",)]


def test_a_delta_table_with_deleted_rows_is_never_read_as_parquet(spark, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    table = tmp_path / "lake" / "sales"
    deltalake.write_deltalake(table, pa.table({"x": [1, 2, 3], "day": [1, 1, 2]}), partition_by=["day"])
    deltalake.DeltaTable(table).delete("x = 1")
    assert spark.read.parquet(str(table)).where("x = 1").count() == 1
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "day").symlink_to(table / "day=1")
    for format in (None, "parquet", "delta"):
        assert rows(read_input(spark, str(table), format=format)) == [(2, 1), (3, 2)]
    file = next(table.glob("day=1/*.parquet"))
    for source in (file, file.parent, table / "*", table / "*/*.parquet", table.parent, tmp_path / "links"):
        with pytest.raises(InputError, match=f"the Delta table {table},"):
            read_input(spark, str(source), format="parquet")
    assert read_input(spark, str(table), format="org.apache.spark.sql.parquet").format == "delta"


@pytest.mark.parametrize(
    ("marker", "name"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")]
)
def test_iceberg_and_hudi_folders_are_never_read_as_parquet(spark, tmp_path, marker, name):
    file = write(tmp_path / "table/data/a.parquet", x=[1])
    (tmp_path / "table" / marker).parent.mkdir()
    (tmp_path / "table" / marker).write_text("{}")
    with pytest.raises(InputError, match=f"--packages org.apache.{name.lower()}"):
        read_input(spark, str(tmp_path / "table"), format="parquet")
    for source in (file, tmp_path):
        with pytest.raises(InputError, match=f"the {name} table"):
            read_input(spark, str(source))


@pytest.mark.parametrize("extension", ["mat", "npz"])
def test_a_matrix_file_names_its_label(spark, tmp_path, extension):
    stream, variables = io.BytesIO(), {"X": np.array([[1.5, 2], [3, 4]]), "y": np.array([0, 1], "uint8")}
    scipy.io.savemat(stream, variables) if extension == "mat" else np.savez(stream, **variables)
    (tmp_path / f"a.{extension}").write_bytes(stream.getvalue())
    opened = read_input(spark, str(tmp_path / f"a.{extension}"))
    assert (opened.frame.columns, opened.label) == (["f0", "f1", "label"], "label")
    assert rows(opened) == [(1.5, 2, 0), (3, 4, 1)]
