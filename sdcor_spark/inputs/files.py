"""Which files a path or glob means, and what format they have."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import takewhile
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.partition_keys import key_values
from sdcor_spark.inputs.partitions import Partitions, descended, steps
from sdcor_spark.inputs.plans import Plan, input_files
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.storage import Storage, storage_for
from sdcor_spark.storage.paths import child, escape_glob, is_glob, lineage

FORMAT_OF_EXTENSION = {
    **dict.fromkeys(["parquet", "parq", "pq"], "parquet"),
    **dict.fromkeys(["csv", "tsv", "tab", "psv"], "csv"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **{name: name for name in ["orc", "avro", "mat", "npz"]},
}
# What people keep beside their data.
_NOTES = {"md", "txt", "pdf", "html", "log", "png", "yaml", "yml", "crc", "md5", "sha256"}
_EXTENSION = re.compile(r"\.(\w+)(?:\.(?:gz|bz2|zst|zstd|lz4|snappy|deflate))?$", re.IGNORECASE)
CHOOSING_OPTIONS = ("pathglobfilter", "modifiedafter", "modifiedbefore", "recursivefilelookup", "basepath")
# A session that skips bad files would lose rows without a word.
_STRICT = {"ignorecorruptfiles": "false", "ignoremissingfiles": "false"}


@dataclass(frozen=True)
class Files:
    """The files of one input. `uris` are percent-encoded, as Spark gives them."""

    spark: SparkSession
    source: str
    # What makes Spark read just these files, where there is such a path or glob.
    pattern: str | None
    uris: tuple[str, ...]
    # The folder below which folders' names may be partition columns.
    base: str
    # The user's options that choose files, which must hold for every read of them.
    choice: Mapping[str, str]
    # Where a condition has left partition folders out: those, and the folders that were listed.
    passed_over: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()

    def load(
        self,
        format: str,
        options: Mapping[str, str],
        schema: StructType | None = None,
        only: Sequence[str] | None = None,
    ) -> DataFrame:
        """Read all the files, or `only` some, with the columns that their folders' names hold."""
        uris = self.uris if only is None else only
        by_pattern = self.pattern is not None and len(uris) == len(self.uris)
        paths = self.pattern if by_pattern else [escape_glob(unquote(uri)) for uri in uris]
        reader = self.spark.read.format(format).options(**self.spark_options(options))
        if schema is None:
            frame = reader.load(paths)
            if not self.keys or all(key in frame.schema.fields for key in self.keys):
                return frame
            schema = frame.schema
        # Left alone, Spark would type the keys by these files only, and take 007 for 7.
        keys = {key.name.lower(): key for key in self.keys}
        fields = [keys.pop(field.name.lower(), field) for field in schema]
        return reader.schema(StructType([*fields, *keys.values()])).load(paths)

    def require_no_rule(self, format: str, schema: StructType) -> None:
        """For files that this package parses, whose rows no rule of Spark's would ever meet."""
        if Plan(self.load(format, {}, schema)).changes_rows:
            raise InputError(
                f"Spark filters or masks the rows of {self.source}, and would not if sdcor parsed them. "
                "Give a DataFrame or a table over the files."
            )

    @property
    def keys(self) -> StructType:
        """The partition columns. Folders that a condition leaves out have their say in the types."""
        return self._partitions.keys

    def keys_among(self, frame: DataFrame) -> list[str]:
        names = {name.lower() for name in self.keys.names}
        return [name for name in frame.columns if name.lower() in names]

    def key_values(self, uri: str) -> dict[str, pa.Scalar]:
        return key_values(_folder(uri), self._arrow_keys)

    @cached_property
    def _arrow_keys(self) -> pa.Schema:
        return arrow_schema(self.keys)

    def kept_by(self, where: str) -> tuple[Files, bool]:
        """Without the partitions that a condition rules out, and whether it keeps every row of the rest."""
        if not self.keys:
            return self, False
        kept, settled = self._partitions.kept(self.spark, where)
        return self.only([uri for uri in self.uris if _folder(uri) in kept]), settled

    def only(self, uris: Sequence[str]) -> Files:
        if len(uris) == len(self.uris):
            return self
        passed_over = (*self.passed_over, *dict.fromkeys(map(_folder, self.uris)))
        return replace(self, pattern=None, uris=tuple(uris), passed_over=passed_over)

    @cached_property
    def _partitions(self) -> Partitions:
        options = self.spark_options({})
        if "basepath" not in options or _is_recursive(options):
            return Partitions("", ())
        base = storage_for(self.spark, options["basepath"]).qualify(options["basepath"])
        return Partitions(base, dict.fromkeys([*map(_folder, self.uris), *self.passed_over]))

    def read_through(self, format: str, only: Sequence[str]) -> None:
        """Read every byte of these files, and keep nothing."""
        frame = self.load(
            format if format in ("parquet", "orc") else "text", {"mergeschema": "true"}, only=only
        )
        frame.write.format("noop").mode("overwrite").save()

    def of_format(self, format: str) -> Files:
        """Without the notes and the files of other formats that lie beside those of this one."""
        if not any(format_of(uri) == format for uri in self.uris):
            return self
        kept = tuple(
            uri for uri in self.uris if format_of(uri) in (format, None) and _extension(uri) not in _NOTES
        )
        if kept == self.uris:
            return self
        endings = ",".join(sorted({_ending(uri) for uri in kept}))
        return replace(self, uris=kept, choice={"pathglobfilter": f"{{{endings}}}", **self.choice})

    def spark_options(self, given: Mapping[str, str]) -> dict[str, str]:
        settled = "basepath" in self.choice or _is_recursive(self.choice)
        return {
            **_STRICT,
            **({} if settled else self._folder_options),
            **self.choice,
            **given,
        }

    @cached_property
    def _folder_options(self) -> dict[str, str]:
        """Left alone, Spark skips plain subfolders, and drops the partition columns that a glob spans."""
        depth = len(steps(self.base))
        folders = {tuple(steps(unquote(uri))[depth:-1]) for uri in self.uris}
        if not any("=" in name for folder in folders for name in folder):
            return {"recursivefilelookup": "true"} if any(folders) else {}
        roots = {tuple(takewhile(lambda name: "=" not in name, folder)) for folder in folders}
        if len(roots) > 1 or not all(folder and "=" in folder[-1] for folder in folders):
            raise InputError(
                f"{self.source} mixes partition folders (name=value) with other folders or files. Give one "
                "table's folder, or read all without partition columns with recursiveFileLookup=true."
            )
        return {"basepath": reduce(child, roots.pop(), self.base)}

    def format(self) -> str:
        formats = sorted({format for uri in self.uris if (format := format_of(uri))})
        if len(formats) > 1:
            raise InputError(f"{self.source} holds {' and '.join(formats)} files. Choose with --format.")
        if not formats:
            raise InputError(
                f"Cannot tell the format of {self.source} from its extension. "
                "Give --format: parquet, orc, csv, json, mat, npz or the name of a Spark data source."
            )
        return formats[0]


def list_files(
    spark: SparkSession, storage: Storage, source: str, options: Mapping[str, str], where: str | None = None
) -> Files:
    """Every file at any depth, less those that Spark hides and the partitions that `where` rules out."""
    literal = storage.exists(source)
    qualified = storage.qualify(source)
    pattern = escape_glob(qualified) if literal else qualified
    choice = {name: value for name, value in options.items() if name in CHOOSING_OPTIONS}
    listing = spark.read.format("binaryFile").options(**{"recursivefilelookup": "true", **choice})
    folders_may_be_keys = literal and "basepath" not in choice and not _is_recursive(choice)
    if where and folders_may_be_keys and storage.is_dir(source):
        kept, passed_over = descended(spark, storage, qualified, where, is_data)
        some = input_files(listing.load(list(map(escape_glob, kept)))) if passed_over else []
        if some:
            return Files(
                spark, shown(source), None, tuple(some), qualified, choice, tuple(passed_over), tuple(kept)
            )
    uris = tuple(input_files(listing.load(pattern)))
    base = qualified if literal else next(folder for folder in lineage(qualified) if not is_glob(folder))
    return Files(spark, shown(source), pattern, uris, base, choice)


def format_of(uri: str) -> str | None:
    return FORMAT_OF_EXTENSION.get(_extension(uri))


def _is_recursive(options: Mapping[str, str]) -> bool:
    return options.get("recursivefilelookup", "").lower() == "true"


def _folder(uri: str) -> str:
    return unquote(posixpath.dirname(uri))


def is_data(name: str) -> bool:
    return not name.startswith(".") and ("=" in name or not (name[0] == "_" or _extension(name) in _NOTES))


def _extension(uri: str) -> str:
    match = _EXTENSION.search(uri)
    return match[1].lower() if match else ""


def _ending(uri: str) -> str:
    match = _EXTENSION.search(uri)
    return f"*{match[0]}" if match else escape_glob(posixpath.basename(unquote(uri)))
