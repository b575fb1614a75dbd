"""Tables that the real connectors wrote must give the connector's own rows, however they are reached."""

import logging
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sdcor_spark import InputError, scan
from sdcor_spark.inputs import files_of, read_input
from sdcor_spark.inputs.lakes import snapshots
from sdcor_spark.job.outcome import ScoringPlan
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.failures import input_errors_from_tasks
from sdcor_spark.spark.session import open_session
from sdcor_spark.storage.paths import Address
from tests.lake.servers import QUICK_JVM
from tests.lake.test_random_tables import comparable, rows_by_reader
from tests.platform.processes import ROOT, own_driver
from tests.viewfs import mounted_lake

ROWS = """
    SELECT id, sin(id) AS x, cos(3 * id) AS y, int(id % 7) AS n, id AS note,
        if(id % 3 = 0, null, concat('a b%/:', id % 3)) AS shop,
        timestamp'2026-03-01 00:00:00' + make_dt_interval(0, 0, 0, id * 864.000001) AS seen,
        named_struct('a', id % 5, 'b', array(named_struct('c', id)), 'm', map('k', named_struct('d', 1))) AS s
    FROM range({}, {}, 1, 1)
"""
CHANGES = [
    "UPDATE {} SET x = 40 WHERE id IN (7, 250)",
    "DELETE FROM {} WHERE id % 50 = 1",
    "DELETE FROM {} WHERE id = 2",
]
RENAMES = [
    "ALTER TABLE {} RENAME COLUMN x TO former_x",
    "ALTER TABLE {} RENAME COLUMN y TO x",
    "ALTER TABLE {} RENAME COLUMN s.b.element.c TO e",
    "ALTER TABLE {} DROP COLUMN note",
    "ALTER TABLE {} ADD COLUMNS (note bigint, s.z string)",
]
MERGE_ON_READ = ", ".join(f"'write.{change}.mode' = 'merge-on-read'" for change in ("delete", "update"))
PROPERTIES = {
    "delta_rewritten": "'delta.enableDeletionVectors' = 'false'",
    "delta_by_name": "'delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name'",
    "delta_by_id": "'delta.enableDeletionVectors' = 'false', 'delta.columnMapping.mode' = 'id'",
    "iceberg.db.rewritten": "'format-version' = '2'",
    "iceberg.db.delete_files": f"'format-version' = '2', {MERGE_ON_READ}",
    "iceberg.db.delete_vectors": f"'format-version' = '3', {MERGE_ON_READ}",
}
MASKED = {"delta_by_name", "iceberg.db.delete_files", "iceberg.db.delete_vectors"}
ONE_DAY = "seen >= '2026-03-04' AND seen < '2026-03-05'"


def create(spark, name, properties="'a' = 'b'", by="shop", location=None, rows=300):
    format = "iceberg" if name.startswith("iceberg") else "delta"
    place = f"LOCATION '{location}'" if location else ""
    spark.sql(
        f"CREATE TABLE {name} USING {format} {f'PARTITIONED BY ({by})' if by else ''} {place} "
        f"TBLPROPERTIES ({properties}) AS {ROWS.format(0, rows)}"
    )
    return folder_of(spark, name)


def folder_of(spark, name):
    return spark.sql(f"DESCRIBE EXTENDED {name}").where("col_name = 'Location'").first()[1]


@pytest.fixture(scope="module")
def tables(spark, tmp_path_factory):
    """By name, each table's folder. All have been updated, deleted from and partitioned anew."""
    folders = {}
    for name, properties in PROPERTIES.items():
        if name.startswith("iceberg"):
            folders[name] = create(spark, name, properties)
            spark.sql(f"ALTER TABLE {name} REPLACE PARTITION FIELD shop WITH days(seen)")
            spark.sql(f"ALTER TABLE {name} ALTER COLUMN n TYPE bigint")
        else:
            folders[name] = create(spark, name, properties, "n", tmp_path_factory.mktemp("delta") / "5% off")
            rows = spark.table(name).write.format("delta").partitionBy("shop")
            rows.mode("overwrite").option("overwriteSchema", True).save(folders[name])
        spark.sql(f"INSERT INTO {name} {ROWS.format(300, 500)}")
        for change in CHANGES + (RENAMES if name != "delta_rewritten" else []):
            spark.sql(change.format(name))
    return folders


def as_text(df, columns):
    return sorted(row[0] for row in df.select(F.to_json(F.struct(*columns))).collect())


def assert_holds(spark, output, expected):
    written = spark.read.parquet(str(output / "scores"))
    assert written.dtypes[: len(expected.columns)] == expected.dtypes
    assert as_text(written, expected.columns) == as_text(expected, expected.columns) != []


def scanned(source, output, options=None):
    """In whichever process has the session."""
    return scan(open_session(), source, output, report=False, **(options or {}))


def files_read(source, where):
    opened = read_input(open_session(), source, where=where)
    return {group.source.uri for group in opened.pieces(opened.frame, opened.where)[1]}


def latest(spark, name):
    if name.startswith("iceberg"):
        return spark.table(f"{name}.refs").where("name = 'main'").first().snapshot_id
    return spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").first().version


@pytest.fixture
def no_library(monkeypatch):
    monkeypatch.setattr(snapshots, "find_spec", lambda name: None)


@pytest.mark.parametrize("reader", ["auto", "spark"])
@pytest.mark.parametrize("name", PROPERTIES)
def test_by_name_with_the_connector(spark, tables, tmp_path, name, reader):
    summary = scanned(name, tmp_path, {"reader": reader})
    assert summary["reader"] == reader.replace("auto", "pyarrow"), summary["reader_reason"]
    assert (summary["format"], summary["table_version"]) == (
        name.split("_")[0].split(".")[0],
        latest(spark, name),
    )
    assert_holds(spark, tmp_path, spark.table(name))


@pytest.mark.usefixtures("no_library")
@pytest.mark.parametrize("name", PROPERTIES)
def test_by_path_with_the_connector_alone(spark, tables, tmp_path, name):
    summary = scanned(tables[name], tmp_path)
    if name in MASKED:
        assert (summary["reader"], "a delete keeps only a part" in summary["reader_reason"]) == (
            "spark",
            True,
        )
    elif name.startswith("delta"):
        assert summary["reader"] == "pyarrow", summary["reader_reason"]
    assert summary["table_version"] == latest(spark, name)
    assert_holds(spark, tmp_path, spark.table(name))


@pytest.mark.parametrize(
    ("name", "reader"),
    [*((name, "auto") for name in PROPERTIES), *((name, "spark") for name in sorted(MASKED))],
)
def test_with_no_jars(spark, tables, no_jars, tmp_path, name, reader):
    summary = no_jars(scanned, tables[name], tmp_path, {"reader": reader})
    assert (summary["reader"], summary["table_version"]) == (
        reader.replace("auto", "pyarrow"),
        latest(spark, name),
    )
    assert_holds(spark, tmp_path, spark.table(name))


def register(name, folder):
    open_session().sql(f"CREATE TABLE IF NOT EXISTS {name} USING delta LOCATION '{folder}'")


@pytest.mark.parametrize("reader", ["auto", "spark"])
@pytest.mark.parametrize("name", ["delta_by_name", "iceberg.db.delete_files"])
def test_on_spark_connect(spark, tables, connect, tmp_path, name, reader):
    if name.startswith("delta"):
        connect(register, name, tables[name])
    summary = connect(scanned, name if reader == "auto" else tables[name], tmp_path, {"reader": reader})
    assert (summary["reader"], summary["table_version"]) == (
        reader.replace("auto", "pyarrow"),
        latest(spark, name),
    )
    assert_holds(spark, tmp_path, spark.table(name))


def scanned_behind_a_mount(folder):
    session = open_session()
    with mounted_lake(session, folder) as lake:
        session.sql(ROWS.format(0, 300)).write.parquet(f"{lake}/t")
        session.sql(f"CREATE TABLE mounted USING parquet LOCATION '{lake}/t'")
        return scanned("mounted", folder / "out")


def test_on_spark_connect_a_table_whose_files_pyarrow_cannot_open(spark, connect, tmp_path):
    summary = connect(scanned_behind_a_mount, tmp_path)
    assert (summary["reader"], "cannot reach" in summary["reader_reason"]) == ("spark", True)
    assert_holds(spark, tmp_path / "out", spark.sql(ROWS.format(0, 300)))


@pytest.mark.parametrize("where", ["shop = 'a b%/:1' OR shop IS NULL", f"{ONE_DAY} AND id != 320"])
@pytest.mark.parametrize("name", ["delta_by_name", "iceberg.db.delete_files"])
def test_a_condition_keeps_the_connectors_rows(spark, tables, no_jars, tmp_path, name, where):
    scanned(name, tmp_path / "connector", {"where": where})
    no_jars(scanned, tables[name], tmp_path / "library", {"where": where})
    for output in tmp_path.iterdir():
        assert_holds(spark, output, spark.table(name).where(where))


@pytest.mark.parametrize(("name", "by"), [("delta_days", None), ("iceberg.db.days", "days(seen)")])
def test_one_day_is_read_directly_and_no_other_file_is_opened(spark, no_jars, connect, tmp_path, name, by):
    folder = create(spark, name, by=by, rows=100)
    for day in (1, 2, 3, 4):
        spark.sql(f"INSERT INTO {name} {ROWS.format(100 * day, 100 * day + 100)}")
    [own] = files_read(name, ONE_DAY)
    # Delta's statistics end at milliseconds.
    last = spark.table(name).where(ONE_DAY).selectExpr("string(max(seen))").first()[0]
    assert no_jars(rows_kept, folder, f"seen = '{last}'") == 1
    for file in Path(Address.of(folder).path).rglob("*.parquet"):
        if file.name != Path(own).name:
            file.unlink()
    for call in (no_jars, connect):
        summary = call(scanned, folder, tmp_path, {"where": ONE_DAY, "overwrite": True})
        assert (summary["reader"], summary["rows"]) == ("pyarrow", 100)


def rows_kept(source, where):
    with input_errors_from_tasks():
        return read_input(open_session(), source, where=where).frame.count()


@contextmanager
def at_each_step(caplog, statements):
    """Runs the next statement as the scan starts to sample, to fit and to score."""
    waiting = list(statements)

    def step(record):
        if record.getMessage().startswith(("Sampling", "Fitting", "Scoring")):
            SparkSession.active().sql(waiting.pop(0))

    caplog.set_level(logging.INFO, "sdcor_spark")
    caplog.handler.addFilter(step)
    try:
        yield
    finally:
        caplog.handler.removeFilter(step)
    assert not waiting


@pytest.mark.parametrize("way", ["auto", "spark", "connector alone"])
@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_commits_and_a_compaction_during_the_scan_change_nothing(
    spark, request, caplog, tmp_path, format, way
):
    if way == "connector alone":
        request.getfixturevalue("no_library")
    short = f"busy_{way[0]}"
    name = f"iceberg.db.{short}" if format == "iceberg" else short
    create(spark, name)
    options = {"reader": "spark" if way == "spark" else "auto"}
    before = scanned(name, tmp_path / "before", options)
    compaction = (
        f"CALL iceberg.system.rewrite_data_files('db.{short}', options => map('rewrite-all', 'true'))"
    )
    commits = [f"INSERT INTO {name} {ROWS.format(300, 900)}", f"DELETE FROM {name} WHERE id < 20"]
    with at_each_step(caplog, [*commits, compaction if format == "iceberg" else f"OPTIMIZE {name}"]):
        during = scanned(name, tmp_path / "during", options)
    assert before["reader"] == during["reader"] == ("spark" if way == "spark" else "pyarrow")
    assert before["table_version"] == during["table_version"] != latest(spark, name)
    scores = [
        pd.read_parquet(tmp_path / run / "scores").set_index("id").outlier_score
        for run in ("before", "during")
    ]
    pd.testing.assert_series_equal(*(each.sort_index() for each in scores))


@pytest.mark.parametrize("name", ["delta_viewed", "iceberg.db.viewed"])
def test_a_view_and_a_dataframe_keep_the_rows_that_they_began_with(spark, name):
    create(spark, name, PROPERTIES["delta_by_name"])
    spark.sql(f"DELETE FROM {name} WHERE id = 2")
    spark.sql(f"CREATE OR REPLACE TEMPORARY VIEW some_rows AS SELECT id, x FROM {name} WHERE id > 0")
    opened = [read_input(spark, source, where="id != 1") for source in ("some_rows", spark.table(name))]
    spark.sql(f"INSERT INTO {name} {ROWS.format(300, 400)}")
    assert [each.frame.count() for each in opened] == [297, 298]


def test_the_legacy_calendar_needs_no_jars_unless_a_time_is_old(spark, no_jars):
    with configured(spark, {"spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY"}):
        spark.sql("CREATE TABLE delta_legacy USING delta AS SELECT 1 AS id, array(date'2026-03-01') AS days")
        assert no_jars(rows_kept, folder_of(spark, "delta_legacy"), "days[0] = '2026-03-01'") == 1
        spark.sql("INSERT INTO delta_legacy SELECT 2, array(date'1000-01-01')")
    with pytest.raises(InputError, match="before 1900 in Spark's legacy calendar"):
        no_jars(rows_kept, folder_of(spark, "delta_legacy"), None)
    assert rows_kept("delta_legacy", "days[0] = '1000-01-01'") == 1


@pytest.mark.parametrize("name", ["delta_past", "iceberg.db.past"])
def test_the_usual_options_choose_an_older_snapshot(spark, no_jars, tmp_path, name):
    folder, first = create(spark, name, "'delta.columnMapping.mode' = 'name'"), latest(spark, name)
    then = spark.sql("SELECT string(current_timestamp())").first()[0]
    choices = [{"versionAsOf": first}, {"timestampAsOf": then}]
    if name.startswith("iceberg"):
        spark.sql(f"ALTER TABLE {name} CREATE TAG audited")
        choices += [{"snapshot-id": first}, {"tag": "audited"}, {"versionAsOf": "audited"}]
    spark.sql(f"DELETE FROM {name} WHERE id < 100")
    spark.sql(RENAMES[0].format(name))
    for options in choices:
        assert opened_at(name, options) == no_jars(opened_at, folder, options) == (first, 300, "x")
    assert opened_at(name, {}) == no_jars(opened_at, folder, {}) == (latest(spark, name), 200, "former_x")
    scanned(name, tmp_path, {"options": {"versionAsOf": str(first)}})
    assert_holds(spark, tmp_path, spark.read.option("versionAsOf", first).table(name))
    for options in ({"versionAsOf": 99}, {"timestampAsOf": "2001-01-01"}, {"timestampAsOf": "noon"}):
        with pytest.raises(InputError, match=r"99|2001|noon"):
            opened_at(name, options)
        with pytest.raises(InputError, match=r"99|2001|noon"):
            no_jars(opened_at, folder, options)


def test_a_rolled_back_table_keeps_its_new_names_and_an_empty_one_opens(spark, no_jars):
    name = "iceberg.db.rolled_back"
    folder, first = create(spark, name), latest(spark, name)
    spark.sql(RENAMES[0].format(name))
    spark.sql(f"DELETE FROM {name} WHERE id < 100")
    spark.sql(f"CALL iceberg.system.rollback_to_snapshot('db.rolled_back', {first})")
    assert opened_at(name, {}) == no_jars(opened_at, folder, {}) == (first, 300, "former_x")
    for name, format, version in [("iceberg.db.empty", "iceberg", None), ("delta_empty", "delta", 0)]:
        spark.sql(f"CREATE TABLE {name} (id bigint, x double) USING {format} PARTITIONED BY (id)")
        assert opened_at(name, {}) == no_jars(opened_at, folder_of(spark, name), {}) == (version, 0, "x")
        assert files_read(name, "id = 1") == set()


def opened_at(source, options):
    opened = read_input(open_session(), source, options=options)
    return opened.version, opened.frame.count(), opened.frame.columns[1]


def keys_of(source):
    return list(read_input(open_session(), source).partition_keys)


@pytest.mark.parametrize("name", ["delta_keys", "iceberg.db.keys"])
def test_partition_columns_are_known_and_have_the_connectors_values(spark, no_jars, request, tmp_path, name):
    format = "iceberg" if name.startswith("iceberg") else "delta"
    values = "timestamp'2026-03-29 02:30:00.5' AS at, date'2026-03-01' AS day, 1.50 AS rate, id < 9 AS few"
    spark.sql(
        f"CREATE TABLE {name} USING {format} PARTITIONED BY (at, day, rate, few) "
        f"AS SELECT id, sin(id) AS x, {values} FROM range(0, 200, 1, 1)"
    )
    folder = folder_of(spark, name)
    no_jars(scanned, folder, tmp_path / "library", {"where": "NOT few AND hour(at) = 2 AND rate > 1"})
    assert scanned(name, tmp_path / "both", {"where": "NOT few"})["reader"] == "pyarrow"
    for output in tmp_path.iterdir():
        assert_holds(spark, output, spark.table(name).where("NOT few"))
    found = [keys_of(name), no_jars(keys_of, folder)]
    request.getfixturevalue("no_library")
    assert [*found, keys_of(name), keys_of(folder)] == [["at", "day", "rate", "few"]] * 4


def test_equality_deletes_are_left_to_the_connector(spark, no_jars, tmp_path):
    name = "iceberg.db.upserted"
    folder = create(spark, name, by=None)
    iceberg, new_array = spark._jvm.org.apache.iceberg, spark.sparkContext._gateway.new_array
    table = iceberg.spark.Spark3Util.loadIcebergTable(spark._jsparkSession, name)
    ids, file = new_array(spark._jvm.int, 1), Path(Address.of(folder).path, "data/deletes.parquet")
    ids[0] = table.schema().findField("n").fieldId()
    key = pa.field("n", pa.int32(), metadata={"PARQUET:field_id": str(ids[0])})
    pq.write_table(pa.table({"n": [3]}, pa.schema([key])), file)
    deletes = iceberg.FileMetadata.deleteFileBuilder(table.spec()).ofEqualityDeletes(ids).withPath(str(file))
    deletes = deletes.withFileSizeInBytes(file.stat().st_size).withRecordCount(1).build()
    table.newRowDelta().addDeletes(deletes).commit()
    summary = scanned(name, tmp_path)
    assert (summary["reader"], summary["rows"]) == ("spark", 257)
    assert_holds(spark, tmp_path, spark.table(name))
    with pytest.raises(InputError, match=r"equality deletes.*--packages org\.apache\.iceberg"):
        no_jars(scanned, folder, tmp_path / "refused")


def test_an_iceberg_table_of_orc_files_is_left_to_the_connector(spark, tmp_path):
    create(spark, "iceberg.db.of_orc", "'write.format.default' = 'orc'")
    assert "not Parquet" in scanned("iceberg.db.of_orc", tmp_path)["reader_reason"]
    assert_holds(spark, tmp_path, spark.table("iceberg.db.of_orc"))


def test_imported_files_go_by_the_name_mapping(spark, no_jars, tmp_path):
    name = "iceberg.db.imported"
    spark.sql(ROWS.format(0, 300)).drop("shop").write.partitionBy("n").parquet(str(tmp_path / "loose"))
    spark.read.parquet(str(tmp_path / "loose")).limit(0).writeTo(name).partitionedBy("n").create()
    spark.sql(f"CALL iceberg.system.add_files('db.imported', '`parquet`.`{tmp_path}/loose`')")
    for change in RENAMES[0], RENAMES[2]:
        spark.sql(change.format(name))
    assert no_jars(scanned, folder_of(spark, name), tmp_path / "out")["reader"] == "pyarrow"
    assert_holds(spark, tmp_path / "out", spark.table(name))


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_a_table_on_s3_with_and_without_jars(spark, s3, tmp_path, format):
    name = "iceberg.db.on_s3" if format == "iceberg" else "delta_on_s3"
    folder = f"s3a://lake/tables/{format} 1"
    if format == "iceberg":
        spark.conf.set("spark.sql.catalog.iceberg_s3", "org.apache.iceberg.spark.SparkCatalog")
        spark.conf.set("spark.sql.catalog.iceberg_s3.type", "hadoop")
        spark.conf.set("spark.sql.catalog.iceberg_s3.warehouse", "s3a://lake/tables")
        folder = create(spark, name := "iceberg_s3.db.t", PROPERTIES["iceberg.db.delete_files"])
    else:
        create(spark, name, PROPERTIES["delta_by_name"], location=folder)
    spark.sql(CHANGES[1].format(name))
    summaries = [scanned(name, tmp_path / "connector")]
    with own_driver(tmp_path, PYTHONPATH=str(ROOT), SPARK_SUBMIT_OPTS=QUICK_JVM, **s3.environment) as call:
        summaries.append(
            call(scanned, folder.replace("s3a:", "s3:"), tmp_path / "library", {"where": "id >= 0"})
        )
    assert [summary["reader"] for summary in summaries] == ["pyarrow"] * 2
    assert s3.secret not in str(summaries)
    for output in ("connector", "library"):
        assert_holds(spark, tmp_path / output, spark.table(name))


def assert_every_way_gives(expected, no_jars, name, folder, where=None):
    for by_reader in (rows_by_reader(name, where), no_jars(rows_by_reader, folder, where)):
        assert by_reader == dict.fromkeys(["spark", "pyarrow"], comparable(expected.toArrow()))


def opened_in(settings, source, options=None):
    with configured(open_session(), settings):
        return opened_at(source, options)


def test_write_audit_publish_audits_the_sessions_branch(spark, no_jars, tmp_path):
    name, audit = "iceberg.db.audited", {"spark.wap.branch": "audit"}
    folder, main = create(spark, name, "'write.wap.enabled' = 'true'"), latest(spark, name)
    assert opened_in(audit, name) == (main, 300, "x")
    with configured(spark, audit):
        spark.sql(f"INSERT INTO {name} {ROWS.format(300, 400)}")
        summary = scanned(name, tmp_path)
    branch = spark.table(f"{name}.refs").where("name = 'audit'").first().snapshot_id
    assert (summary["table_version"], summary["rows"], summary["reader"]) == (branch, 400, "pyarrow")
    spark.sql(RENAMES[0].format(name))
    for settings, options in [(audit, {}), ({}, {"branch": "audit"})]:
        found = [opened_in(settings, name, options), opened_in(settings, folder, options)]
        assert [*found, no_jars(opened_in, settings, folder, options)] == [(branch, 400, "former_x")] * 3
    spark.sql(f"ALTER TABLE {name} UNSET TBLPROPERTIES ('write.wap.enabled')")
    found = [opened_in(audit, name), opened_in(audit, folder), no_jars(opened_in, audit, folder)]
    assert found == [(main, 300, "former_x")] * 3


@pytest.mark.parametrize("version", [2, 3])
def test_deleted_rows_stay_deleted_in_a_nan_partition(spark, no_jars, version):
    name = f"iceberg.db.nan_{version}"
    spark.sql(
        f"CREATE TABLE {name} (id bigint, rate double) USING iceberg PARTITIONED BY (rate) TBLPROPERTIES "
        f"('format-version' = '{version}', 'write.delete.granularity' = 'partition', {MERGE_ON_READ})"
    )
    for start in (0, 10):
        spark.sql(f"INSERT INTO {name} SELECT id, double('nan') FROM range({start}, {start + 10}, 1, 1)")
    spark.sql(f"DELETE FROM {name} WHERE id % 2 = 0")
    assert_every_way_gives(spark.table(name), no_jars, name, folder_of(spark, name))


def test_a_mapped_column_is_found_in_a_file_that_spells_it_in_another_case(spark, no_jars):
    spark.sql("CREATE TABLE delta_cased (id bigint, Amount double) USING delta")
    spark.sql("INSERT INTO delta_cased VALUES (1, 2.5)")
    spark.sql("ALTER TABLE delta_cased SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')")
    folder = folder_of(spark, "delta_cased")
    [file] = Path(Address.of(folder).path).glob("*.parquet")
    # Of the same size, since the log holds that.
    file.write_bytes(file.read_bytes().replace(b"Amount", b"AMOUNT"))
    file.with_name(f".{file.name}.crc").unlink()
    assert_every_way_gives(spark.sql("SELECT 1L AS id, 2.5D AS Amount"), no_jars, "delta_cased", folder)


def test_every_widening_is_read_beside_deletion_vectors(spark, no_jars):
    wider = {"a": "bigint", "b": "double", "c": "decimal(12, 1)", "d": "decimal(22, 2)", "e": "timestamp_ntz"}
    spark.sql(
        "CREATE TABLE delta_widened USING delta TBLPROPERTIES ('delta.enableTypeWidening' = 'true', "
        "'delta.enableDeletionVectors' = 'true', 'delta.feature.timestampNtz' = 'supported') AS SELECT "
        "int(id) a, int(id) b, int(id) c, id d, date'2026-03-01' + int(id) e FROM range(0, 9, 1, 1)"
    )
    spark.sql("DELETE FROM delta_widened WHERE a = 3")
    for column, kind in wider.items():
        spark.sql(f"ALTER TABLE delta_widened ALTER COLUMN {column} TYPE {kind}")
    where, folder = "e < '2026-04-01' AND a >= 0", folder_of(spark, "delta_widened")
    assert_every_way_gives(spark.table("delta_widened"), no_jars, "delta_widened", folder, where)


def test_a_partitions_time_with_no_zone_is_not_guessed(spark, no_jars):
    spark.sql(
        "CREATE TABLE delta_hours USING delta PARTITIONED BY (at) AS SELECT 1 AS id, current_timestamp() at"
    )
    with pytest.raises(InputError, match=r"partition column 'at'.*timeZone is UTC"):
        no_jars(opened_in, {"spark.sql.session.timeZone": "Europe/Berlin"}, folder_of(spark, "delta_hours"))


def before_scoring(statement):
    score_into = ScoringPlan.score_into

    def after_the_statement(*arguments, **keywords):
        open_session().sql(statement).collect()
        return score_into(*arguments, **keywords)

    return patch.object(ScoringPlan, "score_into", after_the_statement)


def scanned_while(statement, view, output):
    open_session().sql(f"CREATE OR REPLACE TEMPORARY VIEW changing AS {view}")
    with before_scoring(statement):
        return scanned("changing", output)["rows"]


def test_on_spark_connect_a_view_whose_rows_change_is_refused(connect, tmp_path):
    name = "iceberg.db.changing"
    connect(created, name)
    view = f"SELECT *, current_timestamp() AS read_at FROM {name} WHERE id < 200"
    assert (
        connect(scanned_while, f"INSERT INTO {name} {ROWS.format(300, 400)}", view, tmp_path / "same") == 200
    )
    with pytest.raises(InputError, match="rows changed during the run"):
        connect(scanned_while, f"UPDATE {name} SET x = 9 WHERE id = 7", view, tmp_path / "changed")
    assert not (tmp_path / "changed").exists()


def test_on_spark_connect_a_table_that_gains_a_file_is_refused(connect, tmp_path):
    with pytest.raises(InputError, match="rows changed during the run"):
        connect(scanned_while_a_file_arrives, tmp_path)


def scanned_while_a_file_arrives(folder):
    open_session().sql(f"CREATE TABLE growing USING parquet LOCATION '{folder}/t' AS {ROWS.format(0, 300)}")
    with before_scoring(f"INSERT INTO growing {ROWS.format(300, 400)}"):
        scanned("growing", folder / "out", {"reader": "spark"})


def created(name):
    create(open_session(), name)


def listed(source, where=None):
    return files_of(open_session(), source, where=where)


@pytest.mark.parametrize("name", ["delta_listed", "iceberg.db.listed"])
def test_only_the_file_that_lost_a_row_has_a_new_stamp(spark, no_jars, monkeypatch, name):
    kind = "iceberg.db.delete_vectors" if name.startswith("iceberg") else "delta_by_name"
    folder = create(spark, name, PROPERTIES[kind], by="n")

    def in_every_way():
        with monkeypatch.context() as patched:
            patched.setattr(snapshots, "find_spec", lambda name: None)
            counted = listed(name)
        return listed(name), no_jars(listed, folder), counted

    before = in_every_way()
    assert before[0] == before[1]
    assert all(file.size == Path(Address.of(file.path).path).stat().st_size for file in before[0])
    spark.sql(f"DELETE FROM {name} WHERE id = 3")
    for earlier, later in zip(before, in_every_way(), strict=True):
        assert sorted(file.partition["n"] for file in later) == list(range(7))
        assert [file.partition for file in later if file not in earlier] == [{"n": 3}]
    assert [file.partition for file in no_jars(listed, folder, "n = 5")] == [{"n": 5}]
