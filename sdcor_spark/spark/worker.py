"""Spare a Python worker the chores that Spark and the system give it, which can outlast a short task."""

import gc
import sys
from functools import cache
from zipimport import zipimporter

import numpy as np

# Just under the most to which glibc raises its threshold. See M_MMAP_THRESHOLD in mallopt(3).
_LARGE_BLOCK = 31 << 20


def spare_later_tasks() -> None:
    """Call it at the start of a task."""
    _drop_zip_importers()
    _set_modules_aside()
    _keep_freed_memory()


def _drop_zip_importers() -> None:
    """Before each task, each would read its archive's index again. Python makes a new one if it needs it."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


@cache
def _set_modules_aside() -> None:
    """After each task, Spark collects garbage, and would walk through all of pandas and PyArrow to do so."""
    gc.freeze()


def _keep_freed_memory() -> None:
    """Once glibc has freed a large block, it reuses smaller ones. Until then, each comes as fresh pages."""
    np.empty(_LARGE_BLOCK, np.uint8)
