"""How time and memory grow with rows and with partitions. Peak memory is read from Linux's /proc.

python -m benchmarks.growth INPUT OUTPUT [EXCLUDED...] scans in a new process, and prints its figures.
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


def parquet_memory(bench: Bench) -> None:
    shapes = [Shape(5_000_000, 10, 4, 4), Shape(50_000_000, 10, 4, 40)]
    _time_and_memory(bench, {f"Parquet, {shape}": bench.table(shape) for shape in shapes})


def csv_memory(bench: Bench) -> None:
    """Ten links to one file of 1 GB, which spare the disk and are ten files to the scan."""
    [file] = Path(bench.table(Shape(5_200_000, 10, 4, 1), format="csv")).glob("*.csv")
    (ten := bench.folder / f"ten-{file.parent.name}").mkdir(exist_ok=True)
    for link in (ten / f"{number}.csv" for number in range(10)):
        link.unlink(missing_ok=True)
        link.hardlink_to(file)
    size = file.stat().st_size / 1e9
    _time_and_memory(bench, {f"CSV, {size:.1f} GB": str(file), f"CSV, {10 * size:.1f} GB": str(ten)})


def _time_and_memory(bench: Bench, tables: dict[str, str]) -> None:
    def line(title: str) -> list[str]:
        figures: list[str] = []

        def work(output: str) -> None:
            command = [sys.executable, "-m", __name__, tables[title], output]
            figures.extend(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())

        bench.seconds(work)
        return [title, *figures]

    header = ["Table", "Seconds", "Driver Python, MB", "Largest worker, MB", "JVM, MB"]
    print_table("Time and peak memory of `scan`", header, map(line, tables if bench.rounds else ()))


def many_partitions(bench: Bench) -> None:
    if not bench.rounds:
        return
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
    source, output, *excluded = sys.argv[1:]
    seconds = scan(spark, source, output, **{"exclude": excluded} if excluded else {"label": "label"})[
        "seconds"
    ]
    children = psutil.Process().children(recursive=True)
    worker, jvm = (
        max((_peak_megabytes(each) for each in children if name in each.name()), default=0)
        for name in ("python", "java")
    )
    print(f"{seconds:.1f}", _peak_megabytes(psutil.Process()), worker, jvm)
