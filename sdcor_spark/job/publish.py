"""Publishes a run's scores, model, summary and report together, whole or not at all."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import uuid4

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.catalog import is_database, name_parts
from sdcor_spark.job.overlap import refuse_overlap
from sdcor_spark.spark.storage import Storage, staged_for, storage_for
from sdcor_spark.storage.paths import child
from sdcor_spark.storage.staging import LITTER

# Lists the files that a run wrote. Spark's readers pass over a name that starts with "_".
MANIFEST = "_sdcor.json"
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
        if began_with not in (None, _manifest(storage, output)):
            raise InputError(f"Another run replaced {output} meanwhile. Run again to build on it.")
        written = _written(storage, output) if MANIFEST in names else None
        if written is None:
            return False
        for name in storage.files(output):
            if name not in written and name.rpartition("/")[2] not in LITTER:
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
        began_with = _manifest(storage, output) if builds_on_it else None
        yield folder
        manifest = {"written_by": "sdcor", "run": uuid4().hex, "files": storage.files(folder)}
        storage.write_bytes(child(folder, MANIFEST), json.dumps(manifest, indent=1).encode())


def _manifest(storage: Storage, output: str) -> bytes:
    uri = child(storage.qualify(output), MANIFEST)
    return storage.read_bytes(uri) if storage.exists(uri) else b""


def _written(storage: Storage, output: str) -> set[str] | None:
    try:
        return set(json.loads(_manifest(storage, output))["files"]) | _ADDED_LATER
    except (ValueError, KeyError, TypeError):
        return None
