import shutil
import sys
from contextlib import ExitStack

import pytest

from tests.platform.outputs import FLAGS, READERS, assert_same_result, beside
from tests.platform.processes import (
    LOOPBACK,
    ROOT,
    SPARK_HOME,
    free_port,
    private_disk,
    python_without_package,
    run,
    serving,
    spark_submit,
)

LOCAL_CLUSTER = "local-cluster[2,1,1024]"

# Runs in the executors' Python. The first task to fold, and the first to score once some rows are written,
# each kill the executor that they run in.
SABOTAGE = """
import glob, os, signal, sys

def kill_executor_once(stage):
    try:
        os.mkdir(os.path.join({folder!r}, stage))
    except FileExistsError:
        return
    import psutil
    next(process for process in psutil.Process().parents() if process.name() == "java").kill()
    os.kill(os.getpid(), signal.SIGKILL)

def watch(frame, event, _):
    if event == "call" and frame.f_code.co_name in ("digest", "score"):
        called = frame.f_globals["__name__"], frame.f_code.co_name
        if called == ("sdcor_spark.core.sdcor.fold", "digest"):
            kill_executor_once("fold")
        elif called == ("sdcor_spark.core.sdcor.detector", "score"):
            if glob.glob({folder!r} + "/.sdcor-*/**/*.parquet", recursive=True, include_hidden=True):
                kill_executor_once("scoring")

if "pyspark.daemon" in sys.orig_argv:
    os.register_at_fork(after_in_child=lambda: sys.setprofile(watch))
"""


@pytest.fixture(scope="module")
def standalone(can_mount, unshared, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("standalone"), free_port()
    url = f"spark://{LOOPBACK}:{port}"
    env = {"SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false"}

    def daemon(name, port, *arguments):
        command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{name}", "--host", LOOPBACK]
        command += ["--port", port, "--webui-port", 0, *arguments]
        return serving(private_disk(unshared, "50m", command) if can_mount else command, port, folder, env)

    with ExitStack() as daemons:
        daemons.enter_context(daemon("master.Master", port))
        for worker in ("one", "two"):
            size = ["--cores", 1, "--memory", "1g", "--work-dir", folder / worker]
            daemons.enter_context(daemon("worker.Worker", free_port(), *size, url))
        yield url


@pytest.fixture(scope="module")
def package_zip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip")
    shutil.copytree(ROOT / "sdcor_spark", folder / "sdcor_spark")
    run(["make", "--file", ROOT / "Makefile", "zip", f"PYTHON={sys.executable}"], cwd=folder)
    return folder / "dist/sdcor_spark.zip"


def submit_scan(table, folder, master, *flags, driver=sys.executable, executors=sys.executable, ship=()):
    pythons = {"spark.pyspark.driver.python": driver, "spark.pyspark.python": executors}
    job = [*ship, ROOT / "jobs/scan.py", table, "--output", "out", *FLAGS, *flags]
    run(spark_submit(*job, master=master, **pythons), cwd=folder)
    return folder / "out"


@pytest.mark.parametrize("shipping", ["installed", "py-files", "driver only"])
@pytest.mark.parametrize("cluster", ["local-cluster", "standalone"])
def test_a_cluster_gives_local_modes_result(
    request, cluster, shipping, table, local_result, bare_python, tmp_path
):
    master = request.getfixturevalue("standalone") if cluster == "standalone" else LOCAL_CLUSTER
    how = {"executors": bare_python} if shipping != "installed" else {}
    if shipping == "py-files":
        how |= {"driver": bare_python, "ship": ["--py-files", request.getfixturevalue("package_zip")]}
    assert_same_result(submit_scan(table, tmp_path, master, **how), local_result)
    assert beside(tmp_path / "out") == []


@pytest.mark.parametrize("reader", READERS)
def test_executors_killed_in_the_fold_and_in_scoring_change_nothing(
    standalone, reader, table, local_result_by, tmp_path, tmp_path_factory
):
    python = python_without_package(
        tmp_path_factory.mktemp("saboteur"), SABOTAGE.format(folder=str(tmp_path))
    )
    output = submit_scan(table, tmp_path, standalone, "--reader", reader, executors=python)
    assert beside(output) == ["fold", "scoring"]
    assert_same_result(output, local_result_by[reader], reader)


def test_a_local_output_that_the_executors_do_not_share_is_refused(standalone, can_mount, unshared, table):
    if not can_mount:
        pytest.skip("this user may not mount a disk of its own")
    command = spark_submit(ROOT / "jobs/scan.py", table, "--output", unshared / "out", master=standalone)
    assert "do not see the same" in "".join(run(command, cwd=unshared.parent, expect=2))
    assert list(unshared.iterdir()) == []
