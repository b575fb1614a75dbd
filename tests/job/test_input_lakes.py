"""Delta and Iceberg tables that their Python libraries wrote, with no jars. tests/lake has the connectors."""

import uuid
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sdcor_spark import InputError, scan
from sdcor_spark.inputs import read_input
from sdcor_spark.inputs.lakes import snapshots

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
