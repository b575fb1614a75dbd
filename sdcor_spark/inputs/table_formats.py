"""Folders in which a log says which files count: Delta, Iceberg, Hudi, and the sinks of streaming queries."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import resolved, shown
from sdcor_spark.inputs.files import Files
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.storage import Storage
from sdcor_spark.storage.paths import child, parent

_MARKER = re.compile(
    r"(?P<root>.*?)/(?:(?P<delta>_delta_log/)|(?P<hudi>\.hoodie/)|(?P<stream>_spark_metadata/)"
    r"|(?P<iceberg>metadata/[^/]*\.metadata\.json))"
)
STREAM = "stream"
PACKAGES = {
    "delta": "io.delta:delta-spark_{scala}:VERSION",
    "iceberg": "org.apache.iceberg:iceberg-spark-runtime-{spark}_{scala}:VERSION",
    "hudi": "org.apache.hudi:hudi-spark{spark}-bundle_{scala}:VERSION",
    "avro": "org.apache.spark:spark-avro_{scala}:{release}",
}


def table_format_at(storage: Storage, folder: str) -> str | None:
    """The format of the table whose root this is."""
    with suppress(OSError):  # Users often may not look into the folders above their data.
        for marker, format in {"_delta_log": "delta", ".hoodie": "hudi", "_spark_metadata": STREAM}.items():
            if storage.is_dir(child(folder, marker)):
                return format
        metadata = child(folder, "metadata")
        if storage.is_dir(metadata) and any(".metadata.json" in name for name in storage.list(metadata)):
            return "iceberg"
    return None


class MissingConnector(InputError):
    pass


def safe_to_read(storage: Storage, files: Files, paths: Sequence[str]) -> Files:
    """Without the files that a streaming query has not committed. `paths` are what the user named."""
    uris = files.uris
    for sink in refuse_files_of_tables(storage, files.source, paths, uris):
        # Spark goes by a sink's log only when it is given the sink's own folder.
        committed = {
            storage.qualify(unquote(uri))
            for uri in files.spark.read.format("binaryFile").load(sink).inputFiles()
        }
        real = {uri: storage.qualify(unquote(uri)) for uri in uris}
        uris = tuple(
            uri for uri in uris if real[uri] in committed or not real[uri].startswith(child(sink, ""))
        )
        files = replace(files, pattern=None, uris=uris)
    return files


def refuse_files_of_tables(
    storage: Storage, source: str, paths: Sequence[str], uris: Sequence[str]
) -> set[str]:
    """Raise if a table lies above or below `paths`, whose files are `uris`. Returns the sinks that do."""
    sinks = set()
    for format, root in _tables(storage, paths, uris):
        if format != STREAM:
            raise InputError(
                f"{source} takes in files of the {format.title()} table {shown(root)}, which may hold "
                "deleted rows. Give the table's own folder, and --where for a part of it."
            )
        sinks.add(root)
    return sinks


def connected(spark: SparkSession, format: str, source: str, options: Mapping[str, str]) -> DataFrame:
    with needing_connector(spark, format, source):
        return resolved(spark.read.format(format).options(**options).load(source))


@contextmanager
def needing_connector(spark: SparkSession, format: str, source: str) -> Iterator[None]:
    try:
        yield
    except SPARK_ERRORS as error:
        # For a name that no package has registered, Spark looks for this class. Avro it refuses outright.
        unknown = root_cause(error) == ("ClassNotFoundException", f"{format}.DefaultSource")
        if unknown or (format == "avro" and isinstance(error, AnalysisException)):
            raise MissingConnector(how_to_connect(format, source, spark.version)) from None
        raise


def how_to_connect(format: str, source: str, spark_version: str) -> str:
    if format not in PACKAGES:
        return (
            f"Spark has no data source named {format!r}. Check the name, or add its package with --packages."
        )
    package = PACKAGES[format].format(
        scala="2.12" if spark_version.startswith("3.") else "2.13",
        spark=".".join(spark_version.split(".")[:2]),
        release=spark_version,
    )
    return (
        f"{source} needs the {format.title()} connector, which this Spark lacks. "
        f"Add it with spark-submit --packages {package}."
    )


def _tables(storage: Storage, paths: Sequence[str], uris: Sequence[str]) -> Iterator[tuple[str, str]]:
    # Qualifying follows links, which may lead out of `paths` and into a table.
    holders = {storage.qualify(folder) for folder in {unquote(uri.rpartition("/")[0]) + "/" for uri in uris}}
    folders: set[str] = set()
    for folder in holders:
        while folder not in folders:
            folders.add(folder)
            folder = parent(folder)
    tops = folders.intersection(paths)
    # One listing serves all the folders below, of which a partitioned table has thousands.
    for top in sorted(tops):
        for name in storage.files(top):
            if match := _MARKER.match(f"/{name}"):
                yield str(match.lastgroup), top + match["root"]
    inside = tuple(child(top, "") for top in tops)
    for folder in sorted(folders - tops):
        format = None if folder.startswith(inside) else table_format_at(storage, folder)
        if format:
            yield format, folder
