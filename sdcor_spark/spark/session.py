"""The Spark session of the command line: the one it was given, or else a quiet local one."""

import atexit
import locale
import logging
import os
import sys
import tempfile
import warnings
from typing import Any

import pyspark
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.redact import logger_for
from sdcor_spark.spark.conf import setting_of
from sdcor_spark.spark.java import require_java

log = logger_for(__name__)

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 20
_NO_WAREHOUSE = f"file:{tempfile.gettempdir()}"
_EVERYWHERE = {
    "spark.ui.showConsoleProgress": "false",
    # Otherwise every operation on a column records its Python call site in the JVM.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
_ON_ONE_MACHINE = {
    "spark.driver.host": _LOOPBACK,
    "spark.driver.bindAddress": _LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
}
# The JVM's optimising compiler otherwise takes two fifths of a small scan's CPU, on code that has run its
# course. A hundred times its usual counts leave it the loops over rows.
_PATIENT_COMPILER = (
    "-XX:Tier4InvocationThreshold=500000 -XX:Tier4MinInvocationThreshold=60000 "
    "-XX:Tier4CompileThreshold=1500000 -XX:Tier4BackEdgeThreshold=4000000"
)


def open_session(master: str | None = None) -> SparkSession:
    """The active session, or the one that `master`, SPARK_REMOTE or spark-submit names, or else `local[*]`.

    Settings from spark-submit and spark-defaults.conf win over ours. Spark's own log is shown only if
    the `sdcor_spark` logger is at DEBUG.
    """
    if active := SparkSession.getActiveSession():
        return active
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        logging.getLogger(name).disabled = True  # They print each SQL error, with its stack, as JSON.
    remote = master or os.environ.get("SPARK_REMOTE", "")
    if remote.startswith("sc://") or (remote and not master):
        return _connect(remote)
    os.environ.pop("SPARK_REMOTE", None)  # The master that was asked for wins.
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        pyspark.SparkContext._ensure_initialized()
    else:
        master = master or "local[*]"
        _start_jvm(master)
    given = pyspark.SparkConf()
    master = master or given.get("spark.master") or "local[*]"
    defaults = _EVERYWHERE | {"spark.app.name": "sdcor"}
    if not log.isEnabledFor(logging.DEBUG):
        defaults["spark.log.level"] = "ERROR"
    if _has_metastore(given):
        defaults["spark.sql.catalogImplementation"] = "hive"
    elif given.get("spark.sql.catalogImplementation") != "hive":
        # Looking a table up would make ./spark-warehouse. We create none, so any existing folder will do.
        defaults["spark.sql.warehouse.dir"] = _NO_WAREHOUSE
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        defaults |= _ON_ONE_MACHINE
    builder = SparkSession.builder.master(master)
    for key, value in defaults.items():
        if not given.contains(key):
            builder.config(key, value)
    spark = builder.getOrCreate()
    if master.partition("[")[0] != "local":
        atexit.register(spark.stop)  # Otherwise the cluster takes the end for a lost executor or driver.
    return spark


def forgets_tables(spark: SparkSession) -> bool:
    """Whether `open_session` made this session with no metastore, so that its own catalog ends with it."""
    return setting_of(spark, "spark.sql.warehouse.dir") == _NO_WAREHOUSE


def _has_metastore(given: pyspark.SparkConf) -> bool:
    """With none, Hive support would leave a new metastore and its log in the working folder."""
    java: Any = pyspark.SparkContext._jvm
    return (
        any("hive.metastore." in name or "javax.jdo." in name for name, _ in given.getAll())
        or java.Thread.currentThread().getContextClassLoader().getResource("hive-site.xml") is not None
        or os.path.isdir("metastore_db")
    )


def _connect(remote: str) -> SparkSession:
    builder = SparkSession.builder.remote(remote)
    if remote.startswith("local"):
        os.environ.pop("SPARK_REMOTE", None)
        if "PYSPARK_GATEWAY_PORT" not in os.environ:
            _start_jvm(remote)
        builder.config(map={**_ON_ONE_MACHINE, "spark.connect.grpc.binding.address": _LOOPBACK})
    try:
        import grpc

        # It tries a local server's start-up settings again on the running session, and warns of each.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            spark = builder.getOrCreate()
    except ImportError:
        raise InputError('Spark Connect needs its client. Run `pip install "pyspark[connect]"`.') from None
    try:
        # The client itself would retry in silence for ten minutes.
        grpc.channel_ready_future(spark.client._channel).result(_CONNECT_SECONDS)
    except grpc.FutureTimeoutError:
        spark.client.set_retry_policies([])
        raise InputError(
            f"No Spark Connect server answers at {remote}. Check the address, and that it is running."
        ) from None
    return spark


def _start_jvm(master: str) -> None:
    from pyspark.java_gateway import launch_gateway  # A Connect client need not have this.

    require_java(pyspark.__version__)
    if master.startswith("local"):
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
        os.environ.setdefault("SPARK_SUBMIT_OPTS", _PATIENT_COMPILER)
        os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{1024 + 256 * (os.cpu_count() or 1)}m")
    if locale.getencoding() == "ANSI_X3.4-1968":
        os.environ["LC_ALL"] = "C.UTF-8"  # In the C locale, Java cannot open a file whose name is not ASCII.
    with tempfile.TemporaryFile() as chatter:
        quiet = {} if log.isEnabledFor(logging.DEBUG) else {"stdout": chatter, "stderr": chatter}
        try:
            gateway = launch_gateway(pyspark.SparkConf().setMaster(master), quiet)
        except (PySparkRuntimeError, FileNotFoundError) as error:
            chatter.seek(0)
            said = [line for line in chatter.read().decode(errors="replace").splitlines() if line[:1].strip()]
            raise InputError(
                f"Spark did not start on {master} ({said[-1] if said else error}). "
                "Check the master, SPARK_HOME and spark-defaults.conf."
            ) from None
    pyspark.SparkContext._ensure_initialized(gateway=gateway)
