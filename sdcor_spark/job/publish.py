"""Publishes a run's scores, model, summary and report together, whole or not at all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.catalog import is_database, name_parts
from sdcor_spark.job.overlap import refuse_overlap
from sdcor_spark.spark.storage import staged_for, storage_for
from sdcor_spark.storage.manifest import MANIFEST, manifest_files, manifest_of, write_manifest
from sdcor_spark.storage.staging import LITTER

# A report may be drawn after the run.
_ADDED_LATER = {MANIFEST, "report.html", "report.json"}


@contextmanager
def publishing(
    spark: SparkSession | None,
    output: str,
    *,
    overwrite: bool,
    inputs: Sequence[str],
    builds_on_it: bool = False,
) -> Iterator[str]:
    """Yield the URI of an empty folder, which becomes `output` on a clean exit and vanishes on an error.

    Entering makes `output` whole again if a run died while replacing it, so load a model that is kept there
    inside the block. `inputs` are the paths and globs that `output` must stay clear of. A run that
    `builds_on_it` never replaces a result that was published after it began, whose work it would undo.
    """
    if spark is not None and is_database(spark, name_parts(output)[:-1]):
        raise InputError(
            f"The output is a folder, and {output} names a table. "
            f"Use --to-table {output} beside an --output, or write ./{output} for a folder."
        )
    storage = storage_for(spark, output)
    began_with = None

    def is_ours(names: list[str]) -> bool:
        if began_with not in (None, manifest_of(storage, output)):
            raise InputError(f"Another run replaced {output} meanwhile. Run again to build on it.")
        written = manifest_files(storage, output)
        if written is None:
            return False
        for name in sorted(set(storage.files(output)) - {*written, *_ADDED_LATER}):
            if name.rpartition("/")[2] not in LITTER:
                raise InputError(
                    f"{output} holds {name!r}, which sdcor did not write, so it is not overwritten. "
                    "Move that file, or name a new folder."
                )
        return True

    try:
        refuse_overlap(spark, output, inputs)
    except OSError as error:
        raise InputError(f"Cannot compare the output {output} with the input: {error}") from None
    with staged_for(spark, output, overwrite=overwrite, is_ours=is_ours) as folder:
        began_with = manifest_of(storage, output) if builds_on_it else None
        yield folder
        write_manifest(storage, folder)
