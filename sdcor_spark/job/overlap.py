"""Refuses an output that is, contains or lies inside an input, however the two are spelled."""

import os
from collections.abc import Iterator, Sequence

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import Address, alternatives, is_glob, lineage, name_matches

# Schemes that are different roads to the same data.
_SAME_STORE = {
    **dict.fromkeys(["s3a", "s3n"], "s3"),
    **dict.fromkeys(["abfss", "wasb", "wasbs"], "abfs"),
    **dict.fromkeys(["webhdfs", "swebhdfs"], "hdfs"),
}


def refuse_overlap(
    spark: SparkSession | None,
    output: str,
    inputs: Sequence[str],
    called: tuple[str, str] = ("output", "input"),
) -> None:
    target = _real(spark, output)
    above_target = [_identity(folder) for folder in lineage(target)]
    for given in inputs:
        for relation in _relations(spark, given, target, above_target):
            raise InputError(
                f"The {called[0]} {output} {relation} the {called[1]} {given}. Keep the two apart."
            )


def _relations(spark: SparkSession | None, given: str, target: str, above: list[object]) -> Iterator[str]:
    scheme = Address.of(given).scheme
    # A catalog may name a location that only Spark can reach, so another store is not even opened.
    if scheme not in ("", "viewfs", "dbfs") and _store(given)[0] != _store(target)[0]:
        return
    pattern = _real(spark, given)
    # A link on this disk can lead anywhere on it, but no bucket leads to another.
    if _store(pattern) != _store(target):
        return
    found = storage_for(spark, given).glob(given) if is_glob(given) else []
    matches = [_real(spark, match) for match in found]
    folders: dict[str, set[object]] = {}
    for source in _with_linked([pattern, *matches]):
        identity, folder = _identity(source), source.rpartition("/")[0]
        if folder not in folders:  # A glob may match a million files, in far fewer folders.
            folders[folder] = {_identity(one) for one in lineage(source)[1:]}
        if identity in above:
            yield "is" if identity == above[0] else "lies inside"
        elif above[0] in folders[folder]:
            yield "contains"
    # The output may not exist yet, but once it does, the next run would read it.
    names = Address.of(target).path.split("/")
    for alternative in alternatives(Address.of(pattern).path):
        parts = alternative.split("/")
        if len(parts) <= len(names) and all(map(name_matches, names, parts)):
            yield "would become part of"


def _real(spark: SparkSession | None, path: str) -> str:
    storage = storage_for(spark, path)
    uri = storage.behind_mounts(path)
    return uri if uri == storage.qualify(path) else storage_for(spark, uri).qualify(uri)


def _store(uri: str) -> tuple[str, str]:
    scheme, authority, _ = Address.of(uri)
    scheme = _SAME_STORE.get(scheme, scheme or "file")
    # Azure's user info is the container. Elsewhere it is a credential, and a port may be left to default.
    host = authority if scheme == "abfs" else authority.rpartition("@")[2].partition(":")[0]
    return scheme, host.lower().replace(".blob.core.", ".dfs.core.")


def _identity(uri: str) -> object:
    """Equal for two names of one thing. On a disk that covers bind mounts and names that ignore case."""
    path = Address.of(uri).path
    if _store(uri)[0] == "file" and os.path.exists(path):
        status = os.stat(path)
        if status.st_ino:
            return status.st_dev, status.st_ino
    return path


def _with_linked(sources: list[str]) -> Iterator[str]:
    """The sources, and whatever the symbolic links inside them lead to, since Spark follows those."""
    pending, seen = list(sources), set(sources)
    while pending:
        source = pending.pop()
        yield source
        if Address.of(source).scheme != "file":
            continue
        for folder, subfolders, files in os.walk(Address.of(source).path):
            entries = (os.path.join(folder, name) for name in subfolders + files)
            linked = {f"file:{os.path.realpath(entry)}" for entry in entries if os.path.islink(entry)}
            pending += linked - seen
            seen |= linked
