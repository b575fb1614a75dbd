"""Spare a Python worker the chores that Spark gives it between tasks, which can outlast a short task."""

import gc
import sys
from functools import cache
from zipimport import zipimporter


def spare_later_tasks() -> None:
    """Call it at the start of a task."""
    _drop_zip_importers()
    _set_modules_aside()


def _drop_zip_importers() -> None:
    """Before each task, each would read its archive's index again. Python makes a new one if it needs it."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


@cache
def _set_modules_aside() -> None:
    """After each task, Spark collects garbage, and would walk through all of pandas and PyArrow to do so."""
    gc.freeze()
