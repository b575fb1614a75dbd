"""Folders named `name=value`: the columns that they make, and which of them a condition keeps."""

from collections.abc import Callable, Iterable

from pyspark.sql import SparkSession
from pyspark.sql.types import StructField, StructType

from sdcor_spark.inputs.partition_keys import key_texts, key_type
from sdcor_spark.inputs.pruning import kept_partitions
from sdcor_spark.spark.storage import Storage
from sdcor_spark.storage.paths import Address, child


class Partitions:
    """The keys that `folders` spell below `base`, each as first spelled, and typed by all its values."""

    def __init__(self, base: str, folders: Iterable[str]) -> None:
        depth, spellings = len(steps(base)), dict[str, str]()
        self._texts = {
            folder: {
                spellings.setdefault(name.lower(), name): text
                for name, text in key_texts("/".join(steps(folder)[depth:])).items()
            }
            for folder in folders
        }
        self.keys = StructType(
            [StructField(name, key_type(self._values(name))) for name in spellings.values()]
        )

    def kept(self, spark: SparkSession, where: str) -> tuple[set[str], bool]:
        """The folders that may have rows that `where` keeps, and whether it keeps all their rows."""
        folders = list(self._texts)
        places, settled = kept_partitions(spark, self.keys, list(self._texts.values()), where)
        return {folders[place] for place in places}, settled

    def _values(self, name: str) -> set[str]:
        return {text for texts in self._texts.values() if (text := texts.get(name)) is not None}


def descended(
    spark: SparkSession, storage: Storage, top: str, where: str, is_data: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """The partition folders under `top` that `where` may keep, and those that it passes over unlisted.

    The first is never empty, since a table with no rows still needs a file for its columns.
    """

    def inside(folder: str) -> list[str]:
        return [child(folder, name) for name in storage.list(folder) if is_data(name)]

    def are_keys(paths: list[str]) -> bool:
        return bool(paths) and all("=" in steps(path)[-1] for path in paths) and storage.is_dir(paths[0])

    level, passed_over = [top], list[str]()
    while are_keys(first := inside(level[0])):
        below = first + [path for folder in level[1:] for path in inside(folder)]
        if not are_keys(below):
            break
        kept = Partitions(top, passed_over + below).kept(spark, where)[0]
        level = [folder for folder in below if folder in kept] or below[-1:]
        passed_over += sorted(set(below) - set(level))
    return level, passed_over


def steps(uri: str) -> list[str]:
    return Address.of(uri).path.rstrip("/").split("/")
