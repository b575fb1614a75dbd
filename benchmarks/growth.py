"""How time and memory grow with rows and with partitions. Peak memory is read from Linux's /proc.

python -m benchmarks.growth INPUT OUTPUT scans twice in a new process, and prints one line of figures.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.bench import Bench, Shape, print_table
from sdcor_spark import SDCOR, scan
from sdcor_spark.job.generate import synthetic_frame
from sdcor_spark.spark.session import open_session

PARTITIONS = 10_000


def time_and_memory(bench: Bench) -> None:
    def line(shape: Shape) -> list[str]:
        command = [sys.executable, "-m", __name__, bench.table(shape), str(bench.folder / "growth")]
        return [
            str(shape),
            *subprocess.run(command, check=True, capture_output=True, text=True).stdout.split(),
        ]

    header = ["Table", "Seconds", "Driver Python, MB", "Largest worker, MB", "JVM, MB"]
    shapes = [Shape(5_000_000, 10, 4, 4), Shape(50_000_000, 10, 4, 40)]
    print_table("Time and peak memory of `scan`", header, map(line, shapes))


def many_partitions(bench: Bench) -> None:
    shape = Shape(10_000_000, 10, 4, 8)
    rows = (
        synthetic_frame(bench.spark, shape.blobs, shape.rows, shape.files)
        .repartition(PARTITIONS)
        .localCheckpoint()
    )
    wall, driver = time.perf_counter(), time.process_time()
    SDCOR(labelCol="label").fit(rows)
    wall, driver = time.perf_counter() - wall, time.process_time() - driver
    figures = [
        f"{shape.rows:,} × {shape.columns}",
        f"{wall:.1f} s",
        f"{driver:.1f} s",
        f"**{driver / wall:.1%}**",
    ]
    print_table(
        f"`fit` on {PARTITIONS:,} partitions", ["Table", "Time", "Driver Python's CPU", "Share"], [figures]
    )


def _peak_megabytes(process: psutil.Process) -> int:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) // 1024


if __name__ == "__main__":
    os.environ["SPARK_DRIVER_MEMORY"] = "1g"
    spark = open_session("local[2]")
    seconds = [scan(spark, *sys.argv[1:], label="label", overwrite=True)["seconds"] for _ in range(2)][-1]
    children = psutil.Process().children(recursive=True)
    worker, jvm = (
        max(_peak_megabytes(each) for each in children if name in each.name()) for name in ("python", "java")
    )
    print(f"{seconds:.1f}", _peak_megabytes(psutil.Process()), worker, jvm)
