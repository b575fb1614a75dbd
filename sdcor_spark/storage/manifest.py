"""The file in a job's output that lists what its run wrote."""

import json
from uuid import uuid4

from sdcor_spark.storage.base import Names, Storage
from sdcor_spark.storage.paths import child

# Spark's readers pass over a name that starts with "_".
MANIFEST = "_sdcor.json"


def write_manifest(storage: Storage, folder: str) -> None:
    manifest = {"written_by": "sdcor", "run": uuid4().hex, "files": storage.files(folder)}
    storage.write_bytes(child(folder, MANIFEST), json.dumps(manifest, indent=1).encode())


def manifest_of(storage: Storage, folder: str) -> bytes:
    """No two runs' are the same. Empty if there is none."""
    uri = child(storage.qualify(folder), MANIFEST)
    return storage.read_bytes(uri) if storage.exists(uri) else b""


def manifest_files(storage: Storage, folder: str) -> Names | None:
    """None if `folder` has no manifest of ours."""
    try:
        return list(json.loads(manifest_of(storage, folder))["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
