"""Get this package to the executors when only the driver has it."""

from __future__ import annotations

import tempfile
import uuid
import zipfile
from importlib import metadata
from pathlib import Path
from weakref import WeakSet

from pyspark.sql import SparkSession

from sdcor_spark.redact import logger_for

log = logger_for(__name__)

PACKAGE = Path(__file__).parents[1]
_served: WeakSet[object] = WeakSet()


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def is_local(spark: SparkSession) -> bool:
    """Whether tasks run on the driver's own machine, with its files and its Python."""
    return not is_connect(spark) and str(spark.sparkContext.master).partition("[")[0] == "local"


def ship_package(spark: SparkSession) -> None:
    """Make the package importable in tasks. Only the first call for a session does anything."""
    cluster = spark if is_connect(spark) else spark.sparkContext
    if cluster in _served:
        return
    if is_connect(spark):
        _upload(spark)
    elif not _workers_have_package(spark):
        # Executors that join later fetch the file too, so it goes where Spark cleans up on exit.
        spark.sparkContext.addPyFile(_archive(spark.sparkContext._temp_dir))
    _served.add(cluster)


def _upload(spark: SparkSession) -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = _archive(folder)
        try:
            spark.addArtifacts(archive, pyfile=True)
        except Exception as refusal:
            # Managed services that refuse uploads install a notebook's libraries on workers themselves.
            log.warning("The server did not take the package (%s).", type(refusal).__name__)


def _workers_have_package(spark: SparkSession) -> bool:
    if PACKAGE.parent.is_file():
        return PACKAGE.parent.name in (spark.sparkContext._python_includes or ())
    return is_local(spark) and any(True for _ in metadata.distributions(name="sdcor-spark"))


def _archive(folder: str) -> str:
    if PACKAGE.parent.is_file():
        return str(PACKAGE.parent)
    # Notebooks share a SparkContext, which refuses a second file of the same name.
    path = Path(folder, f"{PACKAGE.name}-{uuid.uuid4().hex}.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in PACKAGE.rglob("*"):
            if "__pycache__" not in file.parts:
                archive.write(file, file.relative_to(PACKAGE.parent))
    return str(path)
