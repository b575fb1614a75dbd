import os
from dataclasses import replace

import pytest
from pyspark.sql import SparkSession

from tests.lake.servers import FETCHED, QUICK_JVM, S3, connector_settings, hdfs_server, policy_jar, s3_server
from tests.platform.processes import LOOPBACK, ROOT, free_port, own_driver, serving, spark_submit

STORE = S3(free_port())


@pytest.fixture(scope="session", autouse=True)
def _fetched_and_kept_off_the_network():
    """Any S3 client that is told nothing else goes to our server, with keys that it refuses."""
    if not (FETCHED / "fetched").exists():
        pytest.fail("Run these tests with `make test-lake`, which fetches their jars.")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in replace(STORE, key="nobody", secret="nothing").environment.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def lake_settings(tmp_path_factory):
    """For any session that needs the connectors, such as a Connect server's."""
    settings = connector_settings(STORE, tmp_path_factory.mktemp("warehouse"))
    settings["spark.jars"] += f",local:{policy_jar(tmp_path_factory.mktemp('policy'))}"
    settings["spark.sql.extensions"] += ",Policy"
    return settings | {"spark.driver.extraJavaOptions": QUICK_JVM}


@pytest.fixture(scope="session")
def spark(lake_settings):
    session = SparkSession.builder.master("local[2]").config(map=lake_settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The server behind `s3a://lake`."""
    with s3_server(STORE, tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    with hdfs_server(tmp_path_factory.mktemp("hdfs")) as uri:
        yield uri


@pytest.fixture(scope="session")
def connect(lake_settings, tmp_path_factory):
    """`connect(function, *arguments)` runs in another process, whose session is on a Connect server."""
    port, folder = free_port(), tmp_path_factory.mktemp("connect")
    address = {"spark.connect.grpc.binding.address": LOOPBACK, "spark.connect.grpc.binding.port": port}
    server = "org.apache.spark.sql.connect.service.SparkConnectServer"
    with (
        serving(spark_submit("--class", server, **lake_settings, **address), port, folder),
        own_driver(folder, SPARK_REMOTE=f"sc://{LOOPBACK}:{port}", PYTHONPATH=str(ROOT)) as call,
    ):
        yield call


@pytest.fixture(scope="session")
def no_jars(tmp_path_factory):
    """As `connect`, for a classic session with no connector."""
    folder = tmp_path_factory.mktemp("plain")
    with own_driver(folder, PYTHONPATH=str(ROOT), SPARK_SUBMIT_OPTS=QUICK_JVM) as call:
        yield call
