"""A stand-in for the job: writes a result whose every file names its run."""

from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

from sdcor_spark.job.publish import publishing
from sdcor_spark.spark.storage import storage_for


def files_of(run):
    uuid = uuid5(NAMESPACE_URL, run)
    return [
        f"scores/part-0-{uuid}",
        f"scores/part-1-{uuid.hex}",
        "scores/_SUCCESS",
        "model/model.json",
        "summary.json",
    ]


def fill(folder, run, spark=None):
    for name in files_of(run):
        storage_for(spark, folder).write_bytes(f"{folder}/{name}", run.encode())


def publish(output, run, *, overwrite=True, inputs=(), spark=None):
    with publishing(spark, str(output), overwrite=overwrite, inputs=inputs) as folder:
        fill(folder, run, spark)


def run_in(output):
    """The run whose whole result is in `output`. Fails on a part or a mixture."""
    run = (output / "summary.json").read_text()
    found = {name: content for name, content in tree(output).items() if content and ".crc" not in name}
    assert found.pop("_sdcor.json")
    assert found == dict.fromkeys(files_of(run), run.encode())
    return run


def tree(folder):
    entries = Path(folder).rglob("*")
    return {str(entry.relative_to(folder)): entry.is_file() and entry.read_bytes() for entry in entries}
