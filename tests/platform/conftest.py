import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from tests.platform.outputs import FEATURES, FLAGS, assert_whole
from tests.platform.processes import (
    PATIENCE,
    SDCOR,
    SPARK_HOME,
    has_live_member,
    private_disk,
    python_without_package,
    run,
    started,
    wait_until,
)

# These runs are short, so the optimising compiler would cost more than it saves.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Three clusters and a few stray rows, in four files. It is larger than the sample, so executors fold."""
    random, rows = np.random.default_rng(0), 240_000
    values = random.uniform(-20, 20, (3, 4))[random.integers(3, size=rows)] + random.normal(size=(rows, 4))
    stray = random.random(rows) < 0.002
    values[stray] = random.uniform(-40, 40, (stray.sum(), 4))
    frame = pd.DataFrame(values, columns=FEATURES).assign(id=range(rows), label=stray)
    folder = tmp_path_factory.mktemp("table")
    for number, part in frame.groupby(frame.id * 4 // rows):
        part.to_parquet(folder / f"part-{number}.parquet", index=False)
    return folder


@pytest.fixture(scope="session")
def small_table(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "small.parquet"
    pd.read_parquet(table / "part-0.parquet").head(5000).to_parquet(path)
    return path


@pytest.fixture(scope="session", autouse=True)
def local_result(table, tmp_path_factory):
    """What `sdcor scan` gives in local mode. Its JVM archives its classes, which halves each later start."""
    folder = tmp_path_factory.mktemp("local")
    classes = folder / "classes.jsa"
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PYTHONPATH", "SPARK_REMOTE", "SPARK_CONF_DIR", "PYSPARK_DRIVER_PYTHON"):
            patch.delenv(name, raising=False)
        patch.setenv("SPARK_HOME", str(SPARK_HOME))
        patch.setenv("SPARK_LOCAL_DIRS", str(folder))
        patch.setenv("JAVA_TOOL_OPTIONS", QUICK_JVM)
        command = [SDCOR, "scan", table, "--output", "out", "--master", "local[2]", *FLAGS]
        archiving = {"SPARK_SUBMIT_OPTS": f"-XX:ArchiveClassesAtExit={classes}"}
        with started(command, cwd=folder, env=archiving) as scan:
            errors = scan.communicate(timeout=PATIENCE)[1]
            assert scan.returncode == 0, errors
            wait_until(lambda: not has_live_member(scan.pid))
        assert assert_whole(folder / "out")["auroc"] > 0.99
        patch.setenv("JAVA_TOOL_OPTIONS", f"{QUICK_JVM} -XX:SharedArchiveFile={classes} -Xlog:disable")
        yield folder / "out"
    shutil.rmtree(folder, ignore_errors=True)  # The last JVM may still be clearing its own part.


@pytest.fixture(scope="session")
def local_result_by(local_result, table, tmp_path_factory):
    """The same for each reader, since the two draw different samples."""
    folder = tmp_path_factory.mktemp("local")
    run(
        [SDCOR, "scan", table, "--output", "out", "--master", "local[2]", "--reader", "spark", *FLAGS],
        cwd=folder,
    )
    return {"auto": local_result, "spark": folder / "out"}


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    return python_without_package(tmp_path_factory.mktemp("bare"))


@pytest.fixture(scope="session")
def can_mount(tmp_path_factory):
    probe = private_disk(tmp_path_factory.mktemp("mount"), "1m", ["true"])
    return bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.fixture(scope="session")
def unshared(tmp_path_factory):
    """A folder over which each server mounts a disk of its own, as if it ran on another machine."""
    return tmp_path_factory.mktemp("unshared")
