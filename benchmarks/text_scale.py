"""The checks of text on 20 and 40 million sales of a million products: what they catch, and what they cost.

Each scan has a process of its own, whose peak memory is read from Linux's /proc.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks import text_table
from benchmarks.bench import print_table
from sdcor_spark.columns.batches import bytes_of
from sdcor_spark.columns.characters import Characters
from sdcor_spark.columns.hashing import hashed

ROWS, KEYS = 20_000_000, 1_000_000
# Without the checks of text, a scan still reads and writes these.
TEXT = ["order_id", "sku", "product", "town", "email", "sold"]


def scanned(table: Path, output: Path, exclude: list[str]) -> list[str]:
    """Its seconds, and the peak memory of the driver and of a worker."""
    command = [sys.executable, "-m", "benchmarks.growth", str(table), str(output), "fault", *exclude]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[:3]


def caught(output: Path) -> list[str]:
    """The share that is flagged of the fault that fares worst, and the number of other rows."""
    scores = ds.dataset(output / "scores")
    telling = scores.to_table(["fault", "is_outlier"], ds.field("fault").is_valid() | ds.field("is_outlier"))
    rows = Counter(zip(*telling.to_pydict().values(), strict=True))
    worst = min(rows[name, True] / (rows[name, True] + rows[name, False]) for name in text_table.FAULTS)
    return [f"{worst:.2%}", f"{rows[None, True]:,}"]


def touch_each_cell(file: Path) -> None:
    """What any design must add: a read and a hash to learn, and a hash and a format to judge."""
    for batch in pq.ParquetFile(file).iter_batches(columns=TEXT, use_threads=False):
        for values in batch.columns:
            hashed(values)
            hashed(values)
            Characters(*bytes_of(values)).classes()


def least_seconds(table: Path) -> float:
    start = time.perf_counter()
    with ProcessPoolExecutor(2, initializer=pa.set_cpu_count, initargs=(1,)) as pool:
        list(pool.map(touch_each_cell, table.iterdir()))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.text_scale", description=__doc__)
    parser.add_argument("--folder", type=Path, help="where to put its 6 GB for a while")
    with tempfile.TemporaryDirectory(dir=parser.parse_args().folder) as scratch:
        double, table = Path(scratch, "double"), Path(scratch, "table")
        text_table.write(double, 2 * ROWS, KEYS)
        table.mkdir()
        for file in sorted(double.iterdir())[: ROWS // text_table.ROWS_PER_FILE]:
            (table / file.name).hardlink_to(file)
        scans = {"20M": (table, []), "20M, text excluded": (table, TEXT), "40M": (double, [])}

        def line(title: str) -> list[str]:
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                source, exclude = scans[title]
                return [title, *scanned(source, Path(folder, "out"), exclude), *caught(Path(folder, "out"))]

        header = ["Rows", "Seconds", "Driver, MB", "Largest worker, MB", "Worst fault caught", "Other rows"]
        print_table("The checks of text at scale", header, map(line, scans))
        print(f"\nTo read, hash twice and classify the text of 20M rows takes {least_seconds(table):.1f} s.")


if __name__ == "__main__":
    main()
