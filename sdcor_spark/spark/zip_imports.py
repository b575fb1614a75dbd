"""Spare a Python worker's later tasks up to a tenth of a second that each would spend on reading zip files.

Before every task, Spark has each zip importer read its archive's index again, and there is one
importer for each package in pyspark.zip. Python makes a new one whenever it needs it.
"""

import sys
from zipimport import zipimporter


def drop_zip_importers() -> None:
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]
