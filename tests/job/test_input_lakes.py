"""Delta and Iceberg tables that their Python libraries wrote, with no jars. tests/lake has the connectors."""

import json
import os
import shutil
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark import InputError, scan
from sdcor_spark.inputs import read_input
from sdcor_spark.inputs.lakes import snapshots
from sdcor_spark.inputs.lakes.deletion_vectors import places_in
from tests.job.both_readers import direct_rows

ROWS = pa.table({"n": np.arange(300), "x": np.sin(np.arange(300)), "day": np.arange(300) // 100})


@pytest.fixture
def iceberg(tmp_path):
    catalogs = pytest.importorskip("pyiceberg.catalog")
    settings = {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"file://{tmp_path}/lake"}
    catalog = catalogs.load_catalog("shop", **settings)
    catalog.create_namespace("sales")
    table = catalog.create_table("sales.orders", ROWS.schema)
    table.append(ROWS)
    table.delete("n < 10")
    with table.update_schema() as columns:
        columns.rename_column("x", "amount")
    return table, settings


def test_an_iceberg_table_opens_by_its_metadata_file_and_not_by_a_folder_of_a_catalog(
    spark, iceberg, tmp_path
):
    table, _ = iceberg
    summary = scan(spark, table.metadata_location, tmp_path / "out", report=False)
    assert (summary["format"], summary["reader"]) == ("iceberg", "pyarrow")
    assert summary["table_version"] == table.current_snapshot().snapshot_id
    assert pd.read_parquet(tmp_path / "out/scores").amount.tolist() == ROWS["x"].to_pylist()[10:]
    with pytest.raises(InputError, match="Only its catalog knows the current snapshot"):
        read_input(spark, table.location())
    with pytest.raises(InputError, match="lies inside"):
        scan(spark, table.metadata_location, f"{table.location()}/out")


def test_an_iceberg_table_opens_by_its_name_in_a_catalog_of_pyiceberg(spark, iceberg, monkeypatch):
    from pyiceberg.utils.config import Config

    for name, value in iceberg[1].items():
        monkeypatch.setenv(f"PYICEBERG_CATALOG__SHOP__{name.upper()}", value)
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG", Config())
    assert read_input(spark, "shop.sales.orders", format="iceberg").frame.count() == 290
    with pytest.raises(InputError, match=r"sales\.absent"):
        read_input(spark, "shop.sales.absent", format="iceberg")


def test_a_delta_table_keeps_its_version_and_without_its_library_says_what_to_install(
    spark, tmp_path, monkeypatch
):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(tmp_path, ROWS, partition_by=["day"])
    opened = read_input(spark, tmp_path, where="day > 0")
    deltalake.write_deltalake(tmp_path, ROWS.slice(0, 5), mode="overwrite")
    assert (opened.version, opened.partition_keys, opened.frame.count()) == (0, ["day"], 200)
    assert read_input(spark, tmp_path, where="day > 0").frame.count() == 0
    monkeypatch.setattr(snapshots, "find_spec", lambda name: None)
    with pytest.raises(
        InputError, match=r"--packages io\.delta:delta-spark.*pip install \"sdcor-spark\[delta\]\""
    ):
        read_input(spark, tmp_path)


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_every_type_keeps_its_values(spark, request, tmp_path, format):
    at = datetime(2026, 3, 29, 2, 30, 0, 1)
    columns = {
        "price": pa.array([Decimal("1.15"), None], pa.decimal128(9, 2)),
        "naive": pa.array([at, None]),
        "zoned": pa.array([at.replace(tzinfo=UTC), None], pa.timestamp("us", "UTC")),
        "bytes": pa.array([b"\xff", None]),
        "tags": pa.array(
            [[("k", [{"a": 1.5}])], None], pa.map_(pa.string(), pa.list_(pa.struct({"a": pa.float32()})))
        ),
        "a b.c": pa.array(["x", None]),
    }
    expected = pa.table(columns).to_pylist()
    if format == "delta":
        pytest.importorskip("deltalake").write_deltalake(source := tmp_path, pa.table(columns))
    else:
        catalog, key = request.getfixturevalue("iceberg")[0].catalog, uuid.UUID(int=7)
        rows = pa.table(
            columns | {"key": pa.array([key.bytes, None], pa.uuid()), "hour": pa.array([at.time(), None])}
        )
        table = catalog.create_table("sales.types", rows.schema)
        table.append(rows)
        source = table.metadata_location
        expected = [
            expected[0] | {"key": str(key), "hour": "02:30:00.000001"},
            expected[1] | {"key": None, "hour": None},
        ]
    opened = read_input(spark, source)
    reader, pieces = opened.pieces(opened.frame, None)
    assert [row for _, batch in reader.read(pieces, reader.schema) for row in batch.to_pylist()] == expected


def test_empty_text_is_a_bound_like_any_other(spark, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for shops in (["", ""], ["", "a"], ["b", "c"]):
        deltalake.write_deltalake(tmp_path, pa.table({"shop": shops}), mode="append")
    for where, rows, files in [("shop > ''", 3, 3), ("shop = ''", 3, 2), ("shop IN ('', 'a')", 4, 2)]:
        opened = read_input(spark, tmp_path, where=where)
        assert (opened.frame.count(), len(opened.files())) == (rows, files), where


def test_a_delta_table_that_its_library_rewrote_is_read(spark, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    rows = [{"n": n, "text": f"t{n}", "bytes": b"b", "inside": {"tags": ["x"]}} for n in range(4)]
    deltalake.write_deltalake(tmp_path, pa.Table.from_pylist(rows))
    deltalake.DeltaTable(tmp_path).delete("n = 0")
    assert direct_rows(read_input(spark, tmp_path)) == rows[1:]


def test_a_time_gives_the_version_of_that_time_or_an_error(spark, tmp_path):
    deltalake, table = pytest.importorskip("deltalake"), tmp_path / "t"
    times = [datetime.now(UTC) - timedelta(days=days) for days in (5, 4, 3, 2, 1)]
    for version, time in enumerate(times[:4]):
        deltalake.write_deltalake(table, ROWS.slice(0, 1 + version), mode="overwrite")
        commit = table / f"_delta_log/{version:020}.json"
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        actions[0]["commitInfo"]["timestamp"] = int(1000 * time.timestamp())
        commit.write_text("\n".join(map(json.dumps, actions)))
        os.utime(commit, (time.timestamp(), time.timestamp()))
        if version == 2:
            deltalake.DeltaTable(table).create_checkpoint()

    def version_after(day, folder=table):
        return read_input(spark, folder, options={"timestampAsOf": times[day] + timedelta(hours=1)}).version

    assert [version_after(day) for day in range(5)] == [0, 1, 2, 3, 3]
    with pytest.raises(InputError, match=r"had version 2 .* as after a copy"):
        version_after(2, shutil.copytree(table, tmp_path / "copy", copy_function=shutil.copy))
    for version in (0, 1):
        (table / f"_delta_log/{version:020}.json").unlink()
    assert version_after(2) == 2
    with pytest.raises(InputError, match="no version from"):
        version_after(1)


def test_a_deletion_vector_in_the_log_is_applied(spark, tmp_path):
    pytest.importorskip("deltalake").write_deltalake(tmp_path, pa.table({"n": range(30)}))
    commit = tmp_path / f"_delta_log/{0:020}.json"
    actions = {
        name: each for line in commit.read_text().splitlines() for name, each in json.loads(line).items()
    }
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    actions["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
    vector = {
        "storageType": "i",
        "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000625c8Xg0@@D79rl6t",
        "sizeInBytes": 38,
        "cardinality": 3,
    }
    actions["add"]["deletionVector"] = vector
    commit.write_text("\n".join(json.dumps({name: each}) for name, each in actions.items()))
    assert [row["n"] for row in direct_rows(read_input(spark, tmp_path))] == sorted({*range(30)} - {3, 4, 29})


STEPS = st.tuples(st.sampled_from([0, 5, 65_000, 300_000, 2**32]), st.integers(0, 90_000), st.integers(1, 40))


@given(st.lists(STEPS, max_size=5), st.booleans())
def test_a_deletion_vector_gives_the_rows_that_another_library_put_in_it(steps, with_runs):
    places = pytest.importorskip("pyroaring").BitMap64()
    for start, length, step in steps:
        places.update(range(start, start + length, step))
    if with_runs:
        places.run_optimize()
    assert places_in((1681511377).to_bytes(4, "little") + places.serialize()).tolist() == list(places)


def test_a_partition_of_empty_text_is_not_null(spark, tmp_path):
    rows = pa.table({"n": [0, 1, 2], "the shop": ["", None, "a"]})
    pytest.importorskip("deltalake").write_deltalake(tmp_path, rows, partition_by=["the shop"])
    assert sorted(direct_rows(read_input(spark, tmp_path)), key=lambda row: row["n"]) == rows.to_pylist()
    assert direct_rows(read_input(spark, tmp_path, where="`the shop` = ''")) == rows.to_pylist()[:1]
