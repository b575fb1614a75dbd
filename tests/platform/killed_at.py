"""`sdcor`, which kills its process group, the JVM included, before a given file operation.

python killed_at.py "PATTERN then PATTERN" ARGUMENTS...
"""

import os
import re
import signal
import sys

from sdcor_spark.job.cli import main
from sdcor_spark.spark.hadoop import HadoopStorage
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.disk import DiskStorage

awaited = sys.argv[1].split(" then ")


def watched(name, operation):
    def call(storage, *arguments):
        paths = [each for each in arguments if isinstance(each, str)]
        if re.search(awaited[0], " ".join([name, *paths])):
            if len(awaited) == 1:
                os.killpg(0, signal.SIGKILL)
            del awaited[0]
        return operation(storage, *arguments)

    return call


for kind in (Storage, DiskStorage, HadoopStorage):
    for name in {"write_bytes", "rename", "exchange", "delete"} & vars(kind).keys():
        setattr(kind, name, watched(name, vars(kind)[name]))
sys.exit(main(sys.argv[2:]))
