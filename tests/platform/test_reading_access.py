"""What only a process of its own can show: a Hive metastore, and a file that may not be read."""

import json
import os

import pytest

from tests.platform.outputs import FLAGS
from tests.platform.processes import ROOT, SDCOR, run, spark_submit

HIVE_SITE = """<configuration><property>
<name>javax.jdo.option.ConnectionURL</name><value>jdbc:derby:;databaseName={}/store;create=true</value>
</property></configuration>"""
CREATE = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.enableHiveSupport().getOrCreate()
rows = "SELECT sin(id) AS x, cos(id) AS y, concat('0', id % 2) AS shop FROM range(0, 600, 1, 1)"
spark.sql("SET hive.exec.dynamic.partition.mode = nonstrict")
spark.sql("CREATE DATABASE sales")
spark.sql(f"CREATE TABLE sales.orders STORED AS PARQUET PARTITIONED BY (shop) AS {rows}")
"""


@pytest.fixture(scope="module")
def local_result():
    """These tests need no scan to compare with."""


def test_spark_submit_finds_a_table_of_the_configured_metastore(tmp_path):
    (tmp_path / "hive-site.xml").write_text(HIVE_SITE.format(tmp_path))
    (tmp_path / "create.py").write_text(CREATE)
    env = {"SPARK_CONF_DIR": tmp_path, "PYTHONPATH": ROOT}
    run(spark_submit("create.py"), cwd=tmp_path, env=env)
    scan = [ROOT / "jobs/scan.py", "sales.orders", "--output", "out", "--where", "shop = '01'"]
    run(spark_submit(*scan), cwd=tmp_path, env=env)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["format"], summary["reader"], summary["rows"]) == ("table", "pyarrow", 300)


def test_a_denied_read_is_not_called_damage(small_table, tmp_path):
    (tmp_path / "t").mkdir()
    for name in ("a", "b"):
        (tmp_path / f"t/{name}.parquet").write_bytes(small_table.read_bytes())
    (tmp_path / "t/b.parquet").chmod(0)
    # Root reads any file, unless it gives that up.
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    errors = run([*as_a_user, SDCOR, "scan", "t", "--output", "out", *FLAGS], cwd=tmp_path, expect=2)[1]
    said = errors.splitlines()[-1]
    assert f"{tmp_path}/t/b.parquet (Permission denied)" in said
    assert not any(word in said for word in ("damaged", "corrupt", "remove"))
