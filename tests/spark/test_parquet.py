from datetime import UTC, date, datetime
from decimal import Decimal
from operator import add

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

from sdcor_spark import scan
from sdcor_spark.columns.batches import BATCH_BYTES
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import read_input
from sdcor_spark.inputs.dataframes import table_for
from sdcor_spark.inputs.parquet import reading
from sdcor_spark.inputs.parquet.row_groups import ParquetFiles
from sdcor_spark.inputs.plans import partition_keys_of
from sdcor_spark.spark.direct import scheduling
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.pieces import PieceRows
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.readers import choose_reader
from sdcor_spark.storage.paths import escape_glob
from sdcor_spark.table.protocol import Draw
from tests.spark.fakes import DoublingScorer, list_values


def write(path, options=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **(options or {}))


def read(spark, path):
    return spark.read.option("mergeSchema", True).parquet(escape_glob(str(path)))


def parquet_pieces(df, keys, uris):
    return ParquetFiles(df.sparkSession, StoreAccess(df.sparkSession).locate).of_frame(df, keys, uris)


def open_parquet(df, filtered=False):
    """The direct reader's table, or why Spark must read."""
    keys = partition_keys_of(df)
    choice = choose_reader(df, lambda: parquet_pieces(df, keys, None if filtered else df.inputFiles()))
    return choice.table if choice.reader == "pyarrow" else choice.reason


def direct(spark, path):
    table = open_parquet(read(spark, path))
    assert isinstance(table, DirectTable), table
    return table


def as_text(df):
    # As text, since Python's own dates and NaN do not compare as Spark's do.
    return df.orderBy("id").select(F.to_json(F.struct("*"))).collect()


def assert_both_readers_agree(spark, source, tmp_path):
    table = direct(spark, source)
    ours, theirs = tmp_path / "direct", tmp_path / "spark"
    summaries = [
        sorted(reader.write_scored(DoublingScorer("id"), f"file:{out}", list_values, add, ["score"]))
        for reader, out in [(table, ours), (FrameTable(table.frame), theirs)]
    ]
    assert summaries[0] == summaries[1]
    assert len(summaries[0]) == table.count() > 0
    assert read(spark, ours).schema == read(spark, theirs).schema
    assert read(spark, ours).schema.fields[:-4] == table.frame.schema.fields
    assert as_text(read(spark, ours)) == as_text(read(spark, theirs))
    in_arrow = [pq.read_table(out).sort_by("id") for out in (ours, theirs)]
    pd.testing.assert_frame_equal(*(rows.to_pandas(timestamp_as_object=True) for rows in in_arrow))
    flat = [[field for field in rows.schema if not pa.types.is_nested(field.type)] for rows in in_arrow]
    assert [field.type for field in flat[0]] == [field.type for field in flat[1]]


@pytest.fixture
def many_tasks(monkeypatch):
    monkeypatch.setattr(scheduling, "LEAST_TASK_BYTES", 1)


def test_both_readers_agree_on_the_types_that_spark_writes(spark, tmp_path):
    values = {
        "int96": "timestamp'9999-12-30 01:02:03.456789'",
        "wall_clock": "timestamp_ntz'2024-03-10 02:30:00'",
        "day": "date'2024-02-29'",
        "small": "cast(1.15 as decimal(5,2))",
        "large": "cast('12345678901234567890.123456789' as decimal(38,9))",
        "tiny": "cast(-3 as tinyint)",
        "single": "cast('NaN' as float)",
        "bytes": "X'00ff'",
        "nested": "named_struct('at', array(timestamp'2001-01-01', null), 'b', map('k', array(1.5)))",
        "nested.b": "'名'",
        "a `b`": "true",
    }
    columns = {name: F.expr(value) for name, value in values.items()}
    columns["vector"] = array_to_vector(F.array(F.col("id") * 1.0, F.lit(2.0)))
    sometimes = [F.when(F.col("id") != 1, value).alias(name) for name, value in columns.items()]
    spark.range(0, 3, 1, 1).select("id", *sometimes).write.parquet(str(tmp_path / "in"))
    assert_both_readers_agree(spark, tmp_path / "in", tmp_path)
    assert spark.conf.get("spark.sql.parquet.outputTimestampType") == "INT96"
    drawn = [
        table.sample(["small", "nested.b", "vector"], Draw(1, 0)).to_pylist()
        for table in (direct(spark, tmp_path / "in"), FrameTable(read(spark, tmp_path / "in")))
    ]
    assert drawn[0] == drawn[1]


def test_both_readers_agree_on_the_types_that_arrow_writes(spark, tmp_path):
    write(
        tmp_path / "in.parquet",
        id=[0, 1],
        u8=pa.array([255, None], pa.uint8()),
        u32=pa.array([2**32 - 1, None], pa.uint32()),
        u64=pa.array([2**64 - 1, None], pa.uint64()),
        category=pa.array(["a", None]).dictionary_encode(),
        text=pa.array(["b", None], pa.large_string()),
        fixed=pa.array([b"ab", None], pa.binary(2)),
        embedding=pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        long_list=pa.array([["a"], None], pa.large_list(pa.large_string())),
        zoned=pa.array([datetime(2020, 1, 1, tzinfo=UTC), None], pa.timestamp("ms", "Asia/Tokyo")),
        wait=pa.array([3, None], pa.duration("s")),
        naive=pa.array([datetime(2020, 1, 1), None], pa.timestamp("us")),
    )
    assert_both_readers_agree(spark, tmp_path / "in.parquet", tmp_path)


def test_both_readers_agree_on_hive_partitions_differing_schemas_and_odd_names(spark, tmp_path, many_tasks):
    source = tmp_path / "above=9" / "50% [a] #1+?"
    null = "__HIVE_DEFAULT_PARTITION__"
    write(source / "day=2024-01-31/n=007/s=a%2Fb%25 c+d/a b%20.parquet", id=[0, 1], x=[1.5, None])
    write(source / f"day={null}/n=-1/s=010/{{x}}.parquet", y=["only here"], id=[500])
    write(source / f"day=2024-02-01/n={null}/s={null}/no-extension", id=[3], v=[[1.0]])
    write(source / "day=2024-02-01/n=2/s=e/a.parquet", id=[7, 8], geo=[{"x": 1}, None], n=[5, 5])
    write(source / "day=2024-02-01/n=2/s=e/b.parquet", id=[9], geo=[{"y": [{"z": 1}]}], above=[1])
    write(source / "day=2024-02-01/n=1/s=e/empty.parquet", id=pa.array([], pa.int64()))
    pq.write_metadata(pa.schema([("id", pa.int64())]), source / "_common_metadata")
    assert_both_readers_agree(spark, source, tmp_path)
    drawn = direct(spark, source).sample(["day", "n", "s"], Draw(1, 0))
    assert drawn.to_pylist()[:2] == [{"day": date(2024, 1, 31), "n": 7, "s": "a/b% c+d"}] * 2


def test_an_ancient_date_is_written_so_that_spark_reads_it(spark, tmp_path):
    notes = {"org.apache.spark.version": "3.5.0"}
    pq.write_table(pa.table({"id": [0], "day": [date(1, 1, 1)]}, metadata=notes), tmp_path / "in.parquet")
    assert_both_readers_agree(spark, tmp_path / "in.parquet", tmp_path)


def test_a_sample_and_the_rest_hold_every_row_once_however_the_work_is_shared(spark, tmp_path, monkeypatch):
    for file in range(3):
        write(tmp_path / f"{file}.parquet", {"row_group_size": 700}, id=np.arange(2000) + 2000 * file)
    draw = Draw(0.2, seed=7)
    drawn = direct(spark, tmp_path).sample(["id"], draw)["id"].to_pylist()
    monkeypatch.setattr(scheduling, "LEAST_TASK_BYTES", 1)
    table = direct(spark, tmp_path)
    rest = list(table.reduce(["id"], list_values, add, draw))
    assert table.sample(["id"], draw)["id"].to_pylist() == drawn
    assert len(rest) == spark.sparkContext.defaultParallelism
    assert sorted(sum(rest, drawn)) == list(range(6000))
    assert all(330 < count < 470 for count in np.bincount(np.array(drawn) // 2000))
    assert not any(table.reduce(["id"], list_values, add, Draw(1, 0)))


def test_a_pilot_reads_little_more_than_its_share_of_the_rows(spark, tmp_path, monkeypatch):
    write(tmp_path / "a.parquet", x=np.zeros(2_000_000, np.int8))
    table, read, conformed = direct(spark, tmp_path), [], reading._conformed
    monkeypatch.setattr(
        reading, "_conformed", lambda rows, *rest: read.append(len(rows)) or conformed(rows, *rest)
    )
    assert len(table.pilot(["x"], 10_000, 0)) == pytest.approx(10_000, rel=0.05)
    assert 0 < sum(read) < table.count() / 25


def test_a_small_table_runs_no_spark_job_and_is_written_whole_if_the_summary_stops_early(spark, tmp_path):
    write(tmp_path / "in.parquet", id=np.arange(100_000))
    df = read(spark, tmp_path / "in.parquet")
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup
    before = max(jobs())
    table = open_parquet(df)
    assert table.sample(["id"], Draw(1, 0)).num_rows == 100_000
    table.write_scored(DoublingScorer("id"), str(tmp_path / "out"), lambda *_: 0, add, ["id"])
    assert max(jobs()) == before
    assert pq.read_table(tmp_path / "out")["id"].to_pylist() == list(range(100_000))


def test_a_table_with_no_rows_gives_an_output_with_its_columns(spark, tmp_path):
    write(tmp_path / "in.parquet", id=pa.array([], pa.int64()))
    table = direct(spark, tmp_path / "in.parquet")
    assert table.sample(["id"], Draw(1, 0)).to_pydict() == {"id": []}
    assert table.write_scored(DoublingScorer("id"), str(tmp_path / "out"), list_values, add, ["id"]) == []
    assert read(spark, tmp_path / "out").columns[:2] == ["id", "score"]


def test_only_a_frame_that_is_the_files_own_columns_is_read_directly(spark, tmp_path):
    write(tmp_path / "day=1" / "a.parquet", id=[1, 2], x=[3.0, 4.0], y=[5.0, 6.0])
    df = spark.read.parquet(str(tmp_path))
    assert isinstance(table_for(df), DirectTable)
    narrow = table_for(df.select("x", "day"))
    assert isinstance(narrow, DirectTable)
    assert narrow.sample(["day", "x"], Draw(1, 0)).to_pydict() == {"day": [1, 1], "x": [3, 4]}
    file = str(tmp_path / "day=1" / "a.parquet")
    others = [
        df.where("x > 3"),
        df.where("day = 1").withColumn("x", F.col("x") + 1),
        df.limit(1),
        df.union(df),
        df.withColumn("x", F.col("x") + 1),
        df.select(F.col("y").alias("x")),
        df.select("X"),
        df.select("x", "_metadata"),
        spark.read.parquet(file, file),
        spark.read.option("datetimeRebaseMode", "LEGACY").parquet(file),
        spark.range(3),
    ]
    assert [type(table_for(other)) for other in others] == [FrameTable] * len(others)


@pytest.fixture
def three_days(spark, tmp_path):
    for day in range(3):
        for half in range(2):
            ids = 4 * day + 2 * half + np.arange(2)
            write(tmp_path / "in 100%" / f"day={day}" / f"{half} [a].parquet", id=ids, half=[half] * 2)
    return read(spark, tmp_path / "in 100%")


@pytest.mark.parametrize(
    ("condition", "ids"),
    [("day = 1", [4, 5, 6, 7]), ("half = 1 and day != 1", [2, 3, 10, 11]), ("id < 2", [0, 1])],
)
def test_a_filter_that_keeps_whole_files_is_read_directly(three_days, tmp_path, condition, ids):
    table = open_parquet(three_days.where(condition), filtered=True)
    assert (table.count(), table.sample(["id"], Draw(1, 0))["id"].to_pylist()) == (len(ids), ids)
    table.write_scored(DoublingScorer("id"), str(tmp_path / "out"), list_values, add, ["id"])
    written = pq.read_table(tmp_path / "out").to_pydict()
    assert (written["id"], written["day"]) == (ids, [each // 4 for each in ids])


def test_a_filter_that_splits_a_file_is_left_to_spark(three_days):
    assert "only a part" in open_parquet(three_days.where("id < 3"), filtered=True)
    assert open_parquet(three_days.where("day = 9"), filtered=True).count() == 0


def test_a_frame_of_some_partitions_is_read_directly(three_days):
    table = table_for(three_days.where("day = 2").select("id"))
    assert isinstance(table, DirectTable)
    assert table.sample(["id"], Draw(1, 0)).to_pydict() == {"id": [8, 9, 10, 11]}


@pytest.mark.parametrize(
    "form", [lambda text: text, lambda text: [text] if text else [], lambda text: {"a": text}]
)
def test_a_batch_of_repeated_documents_is_sized_by_what_it_holds(spark, tmp_path, form):
    texts = [None] * 200 + [f"{n % 20:02}" * 20_000 for n in range(2000)]
    write(tmp_path / "a.parquet", body=list(map(form, texts)))
    df = read(spark, tmp_path)
    reader, groups = parquet_pieces(df, [], df.inputFiles())
    batches = [batch for _, batch in reader.read(groups, reader.schema)]
    assert max(batch.nbytes for batch in batches) < 1.2 * BATCH_BYTES < sum(batch.nbytes for batch in batches)
    assert sum(batch.num_rows for batch in batches) == len(texts)


def noted(**notes):
    return pa.table(
        {"day": [date(1000, 1, 1)]}, metadata={f"org.apache.spark.{k}": v for k, v in notes.items()}
    )


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a": noted(version="2.4.8")}, "legacy calendar"),
        ({"a": noted(version="3.5.0", legacyDateTime="")}, "legacy calendar"),
        ({"at=2024-01-01 10%3A00%3A00/a": pa.table({"x": [2]})}, "partition column 'at'"),
    ],
)
def test_what_is_in_doubt_is_left_to_spark(spark, tmp_path, files, reason):
    for name, table in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(table, tmp_path / name)
    assert reason in open_parquet(read(spark, tmp_path))


@pytest.fixture
def mounted(spark, tmp_path):
    """The address of `tmp_path` on a file system that Spark has and PyArrow lacks."""
    table = tmp_path.name
    spark._jsc.hadoopConfiguration().set(
        f"fs.viewfs.mounttable.{table.replace('_', '-')}.link./m", f"file://{tmp_path}"
    )
    return f"viewfs://{table.replace('_', '-')}/m"


def test_storage_that_pyarrow_cannot_reach_is_left_to_spark(spark, tmp_path, mounted):
    write(tmp_path / "in.parquet", id=[1, 2])
    assert "cannot reach" in open_parquet(spark.read.parquet(f"{mounted}/in.parquet"))
    table = direct(spark, tmp_path / "in.parquet")
    assert table.write_scored(DoublingScorer("id"), f"{mounted}/out", list_values, add, ["score"]) == [2, 4]
    assert pq.read_table(tmp_path / "out")["score"].to_pylist() == [2, 4]


def test_a_truncated_file_is_named(spark, tmp_path, many_tasks):
    for name in "ab":
        write(tmp_path / f"{name}.parquet", id=np.arange(100))
    df = read(spark, tmp_path)
    (tmp_path / "b.parquet").write_bytes((tmp_path / "b.parquet").read_bytes()[:-20])
    with pytest.raises(InputError, match=r"^Cannot read \S+/b\.parquet .*restore or remove it\.$"):
        open_parquet(df)


@pytest.mark.skipif(pa.__version__ < "15", reason="PyArrow checks page checksums from version 15")
def test_a_flipped_bit_in_a_page_is_found(spark, tmp_path):
    file = tmp_path / "a.parquet"
    write(
        file,
        {"write_page_checksum": True, "compression": "none", "use_dictionary": False},
        id=np.arange(1000),
    )
    data = bytearray(file.read_bytes())
    data[4000] ^= 1
    file.write_bytes(data)
    with pytest.raises(InputError, match=r"a\.parquet"):
        direct(spark, tmp_path).sample(["id"], Draw(1, 0))


@pytest.mark.skipif(pa.__version__ < "15", reason="PyArrow checks page checksums from version 15")
@pytest.mark.parametrize("exclude", [[], ["x"]])
def test_a_flipped_bit_stops_a_scan_whether_or_not_the_fit_reads_its_column(spark, tmp_path, exclude):
    file, (x, y) = tmp_path / "a.parquet", np.random.default_rng(0).normal(size=(2, 60_000))
    write(file, {"write_page_checksum": True, "compression": "none", "use_dictionary": False}, x=x, y=y)
    data = bytearray(file.read_bytes())
    data[400_000] ^= 1
    file.write_bytes(data)
    with pytest.raises(InputError, match=r"a\.parquet"):
        scan(spark, file, tmp_path / "out", exclude=exclude)


def test_a_file_that_changes_during_the_scan_is_named(spark, tmp_path):
    write(tmp_path / "a.parquet", id=[1, 2])
    table = direct(spark, tmp_path)
    write(tmp_path / "a.parquet", id=[1, 2, 3])
    with pytest.raises(InputError, match=r"a\.parquet is damaged, or changed"):
        table.sample(["id"], Draw(1, 0))


@given(st.lists(st.integers(-(10**14), 10**14), min_size=1), st.integers(1, 18))
def test_a_decimal_becomes_its_nearest_double(digits, scale):
    decimals = [Decimal(number).scaleb(-scale) for number in digits]
    batch = pa.record_batch([pa.array(decimals, pa.decimal128(38, scale))], ["d"])
    assert PieceRows(None, {}).selected(batch, ["d"])["d"].to_pylist() == [float(value) for value in decimals]


def test_a_schema_that_is_read_from_the_footer_is_the_one_that_spark_infers(spark, tmp_path):
    numbers = {kind: pa.array([1], kind) for kind in ("int32", "int64", "float32", "float64")}
    others = {"ok": [True], "a.b": ["x"], "day": [date(2024, 1, 1)], "at": [datetime(2024, 1, 1, tzinfo=UTC)]}
    write(tmp_path / "arrow/shop=north/rows.parquet", **numbers, **others)
    noted = read(spark, tmp_path / "arrow").withMetadata("ok", {"comment": "paid"})
    noted.withColumn("local", F.col("at").cast("timestamp_ntz")).write.parquet(str(tmp_path / "spark"))
    for folder in tmp_path / "arrow", tmp_path / "spark":
        assert read_input(spark, str(folder)).frame.schema == read(spark, folder).schema
