"""Delta, Iceberg and Hudi folders. Their files hold deleted rows, so only a connector may read them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import shown
from sdcor_spark.spark.storage import Storage
from sdcor_spark.storage.paths import child, lineage, parent

_MARKER = re.compile(
    r"(?P<root>.*?)/(?:(?P<delta>_delta_log/)|(?P<hudi>\.hoodie/)|(?P<iceberg>metadata/[^/]*\.metadata\.json))"
)
PACKAGES = {
    "delta": "io.delta:delta-spark_{scala}:VERSION",
    "iceberg": "org.apache.iceberg:iceberg-spark-runtime-{spark}_{scala}:VERSION",
    "hudi": "org.apache.hudi:hudi-spark{spark}-bundle_{scala}:VERSION",
    "avro": "org.apache.spark:spark-avro_{scala}:{release}",
}


def table_format_at(storage: Storage, folder: str) -> str | None:
    """The format of the table whose root this is."""
    with suppress(OSError):  # Users often may not look into the folders above their data.
        if storage.is_dir(child(folder, "_delta_log")):
            return "delta"
        if storage.is_dir(child(folder, ".hoodie")):
            return "hudi"
        metadata = child(folder, "metadata")
        if storage.is_dir(metadata) and any(".metadata.json" in name for name in storage.list(metadata)):
            return "iceberg"
    return None


def refuse_files_of_tables(storage: Storage, source: str, paths: Sequence[str], uris: Sequence[str]) -> None:
    """Raise if a table lies above or below `paths`, whose files are `uris`."""
    for format, root in _tables(storage, paths, uris):
        raise InputError(
            f"{source} takes in files of the {format.title()} table {shown(root)}, which may hold "
            "deleted rows. Give the table's own folder, and --where for a part of it."
        )


def missing_connector(format: str, source: str, spark_version: str) -> InputError:
    if format not in PACKAGES:
        return InputError(
            f"Spark has no data source named {format!r}. Check the name, or add its package with --packages."
        )
    package = PACKAGES[format].format(
        scala="2.12" if spark_version.startswith("3.") else "2.13",
        spark=".".join(spark_version.split(".")[:2]),
        release=spark_version,
    )
    return InputError(
        f"{source} needs the {format.title()} connector, which this Spark lacks. "
        f"Add it with spark-submit --packages {package}."
    )


def _tables(storage: Storage, paths: Sequence[str], uris: Sequence[str]) -> Iterator[tuple[str, str]]:
    # Qualifying follows links, which may lead out of `paths` and into a table.
    holders = {storage.qualify(folder) for folder in {parent(unquote(uri)) for uri in uris}}
    folders = {folder for holder in holders for folder in lineage(holder)}
    tops = folders.intersection(paths)
    # One listing serves all the folders below, of which a partitioned table has thousands.
    for top in sorted(tops):
        for name in storage.files(top):
            if match := _MARKER.match(f"/{name}"):
                yield str(match.lastgroup), top + match["root"]
    for folder in sorted(folders):
        if tops.isdisjoint(lineage(folder)) and (format := table_format_at(storage, folder)):
            yield format, folder
