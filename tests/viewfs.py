"""A real Hadoop file system other than `file:`, which needs no server: ViewFS over a local folder."""

from contextlib import contextmanager


@contextmanager
def mounted_lake(spark, folder, *, as_default=False):
    settings = {
        "fs.viewfs.mounttable.lake.link./data": f"file:{folder}",
        "fs.viewfs.impl.disable.cache": "true",
        **({"fs.defaultFS": "viewfs://lake"} if as_default else {}),
    }
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield "viewfs://lake/data"
    finally:
        for key in settings:
            spark.conf.unset(key)
