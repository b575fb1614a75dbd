"""Delta, Iceberg and S3 against plain Parquet and the Isolation Forest job, in one warm local[2] session.

Run it with .venv-lake/bin/python, after `make test-lake` has fetched the connectors.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pyspark.sql import SparkSession

from benchmarks.bench import Bench, Shape, Work, print_table
from benchmarks.peers import isolation_forest
from benchmarks.speed import NARROW
from sdcor_spark import scan
from tests.lake.servers import BUCKET, S3, connector_settings, s3_server
from tests.platform.processes import free_port

FORMATS = ("Parquet", "Delta", "Iceberg")


def tables(bench: Bench, shape: Shape) -> dict[str, str]:
    """The same rows, as each format's connector writes them by default. Iceberg's codec is Zstandard."""
    parquet = bench.table(shape)
    rows, name = bench.spark.read.parquet(parquet), f"rows_{bench.rows(shape)}"
    rows.write.save(str(bench.folder / name), "delta", "ignore")
    if not bench.spark.catalog.tableExists(f"iceberg.bench.{name}"):
        rows.writeTo(f"iceberg.bench.{name}").create()
    return dict(zip(FORMATS, (parquet, str(bench.folder / name), f"iceberg.bench.{name}"), strict=True))


def scanning(spark: SparkSession, source: str, output: str, **options: str) -> None:
    summary = scan(spark, source, output, label="label", **options)
    assert summary["reader"] == "pyarrow", summary["reader_reason"]


def rivals(bench: Bench, shape: Shape) -> dict[str, Work]:
    sources, spark = tables(bench, shape), bench.spark
    return {
        **{name: partial(scanning, spark, source) for name, source in sources.items()},
        **{
            f"{name} flagged": partial(scanning, spark, source, keep="flagged")
            for name, source in sources.items()
        },
        "forest": lambda output: isolation_forest(spark.read.parquet(sources["Parquet"])).write.parquet(
            output
        ),
    }


def lines(times: dict[str, float]) -> Iterator[list[str]]:
    for name in FORMATS:
        whole, flagged = times[name], times[f"{name} flagged"]
        ratios = [f"{times['forest'] / each:.1f}×" for each in (whole, flagged)]
        yield [name, f"{whole:.2f} s", ratios[0], f"{flagged:.2f} s", ratios[1]]


def on_s3(bench: Bench, s3: S3) -> Iterator[list[str]]:
    """From a bucket into the same bucket. The server shares the machine's cores with the scan."""
    client, spark = s3.client(), bench.spark
    for file in Path(bench.table(NARROW)).glob("*.parquet"):
        client.upload_file(str(file), BUCKET, f"in/{file.name}")
    for keep in ("all", "flagged"):
        runs = []
        for round in range(bench.rounds):
            before, start = s3.requests(), time.perf_counter()
            scanning(spark, f"s3a://{BUCKET}/in", f"s3a://{BUCKET}/out/{keep}-{round}", keep=keep)
            runs.append((time.perf_counter() - start, s3.requests() - before))
        seconds, requests = sorted(runs, key=lambda run: run[0])[len(runs) // 2]
        yield [f"`--keep {keep}`", f"{seconds:.2f} s", f"{requests['GetObject']:,}", f"{requests.total():,}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lakes", description=__doc__)
    parser.add_argument("--folder", type=Path, help="keeps the generated tables for the next run")
    parser.add_argument("--rounds", type=int, default=3, help="runs of short work")
    parser.add_argument("--shrink", type=int, default=1, help="divides the rows, to try the benchmark itself")
    given = parser.parse_args()
    s3 = S3(free_port())
    os.environ.update(s3.environment, SPARK_DRIVER_MEMORY="4g", PYSPARK_PYTHON=sys.executable)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.folder or Path(scratch)).absolute()
        settings = connector_settings(s3, folder) | {"spark.log.level": "ERROR"}
        spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        bench = Bench(spark, folder, given.rounds, given.shrink)
        for warming in rivals(bench, Shape(400_000, 10, 4, 2)).values():
            bench.seconds(warming)
        times, size = bench.race(rivals(bench, NARROW)), f"{bench.rows(NARROW):,} × 10"
        print_table(
            f"{size}. The Isolation Forest job takes {times['forest']:.1f} s on the Parquet",
            ["Table", "A scan", "Ratio", "With `--keep flagged`", "Ratio"],
            lines(times),
        )
        with s3_server(s3, Path(scratch)):
            print_table(
                f"{size} of Parquet on MinIO", ["Rows", "A scan", "Reads", "All requests"], on_s3(bench, s3)
            )


if __name__ == "__main__":
    main()
