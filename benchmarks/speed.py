"""Us and the peers side by side, in one warm local[2] session. A ratio above 1 means that we are faster.

python -m benchmarks.speed [SECTION ...] [--folder DIR]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from sklearn.ensemble import IsolationForest

from benchmarks import growth
from benchmarks.bench import Bench, Shape, against, print_table
from benchmarks.peers import isolation_forest, single_gaussian
from sdcor_spark import SDCOR, scan
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.spark.session import open_session

NARROW, WIDE = Shape(10_000_000, 10, 4, 8), Shape(2_000_000, 60, 6, 8)
SMALL = Shape(10_000, 10, 4, 1)
OTHERS = [
    SMALL,
    Shape(100_000, 500, 3, 4),
    Shape(2_000_000, 10, 1, 2),
    Shape(2_000_000, 20, 20, 2),
    Shape(2_000_000, 10, 4, 2_000),
]
Peer = Callable[[DataFrame], DataFrame]


def whole_jobs(bench: Bench, shapes: list[Shape]) -> None:
    def line(shape: Shape) -> list[str]:
        table, summaries = bench.table(shape), []
        ours = bench.seconds(lambda output: summaries.append(scan(bench.spark, table, output, label="label")))
        theirs = (
            bench.seconds(
                lambda output, peer=peer: peer(bench.spark.read.parquet(table)).write.parquet(output)
            )
            for peer in (isolation_forest, single_gaussian, lambda df: df)
        )
        return [
            str(shape),
            f"{ours:.2f} s",
            *map(partial(against, ours), theirs),
            f"{summaries[0]['auroc']:.5f}",
        ]

    header = ["Table", "`scan`", "Isolation Forest", "One Gaussian", "Plain copy", "Our AUROC"]
    print_table("The whole job, every output written", header, map(line, shapes))


def formats(bench: Bench) -> None:
    def line(format: str) -> list[str]:
        table = bench.table(Shape(1_000_000, 10, 4, 2), format, format=format)
        read = partial(bench.spark.read.load, table, format, header=True, inferSchema=True)
        ours = bench.seconds(lambda output: scan(bench.spark, table, output, label="label"))
        theirs = (
            bench.seconds(lambda output, peer=peer: peer(read()).write.parquet(output))
            for peer in (isolation_forest, lambda df: df)
        )
        return [format, f"{ours:.2f} s", *map(partial(against, ours), theirs)]

    header = ["1,000,000 × 10 as", "`scan`", "Isolation Forest", "Plain copy"]
    print_table("Other formats", header, map(line, ["orc", "csv", "json"]))


def estimator(bench: Bench) -> None:
    def line(shape: Shape) -> list[str]:
        df = bench.spark.read.parquet(bench.table(shape))

        def seconds(scored: Callable[[], DataFrame]) -> float:
            return bench.seconds(lambda _: scored().write.format("noop").mode("overwrite").save())

        theirs = seconds(lambda: isolation_forest(df))
        # A filter that keeps every row makes it a query, which only Spark's reader can run.
        ours = (
            seconds(lambda rows=rows: SDCOR(labelCol="label").fit(rows).transform(rows))
            for rows in (df, df.where("label >= 0"))
        )
        return [str(shape), f"{theirs:.2f} s", *(f"{each:.2f} s (**{theirs / each:.1f}×**)" for each in ours)]

    header = ["Table", "Isolation Forest", "`SDCOR` on a Parquet scan", "`SDCOR` on any other DataFrame"]
    print_table("`fit` and `transform` into the `noop` sink", header, map(line, [NARROW, WIDE, SMALL]))


def command_line(bench: Bench) -> None:
    def seconds(*words: str) -> float:
        run = partial(subprocess.run, check=True, capture_output=True)
        return bench.seconds(lambda output: run([sys.executable, "-m", *words, output]))

    def line(shape: Shape) -> list[str]:
        ours = seconds(
            "sdcor_spark", "scan", bench.table(shape), "--label=label", "--master=local[2]", "--output"
        )
        return [str(shape), f"{ours:.2f} s", against(ours, seconds("benchmarks.peers", bench.table(shape)))]

    header = ["Table", "`sdcor scan`", "Isolation Forest"]
    print_table("From a cold start", header, map(line, [NARROW, SMALL]))


def local(bench: Bench) -> None:
    def line(shape: Shape) -> list[str]:
        rows = shape.blobs.rows(shape.rows)[0]
        ours, theirs = (
            bench.seconds(lambda _, kind=kind: kind(random_state=0).fit(rows).score_samples(rows))
            for kind in (LocalSDCOR, IsolationForest)
        )
        return [f"{shape.rows:,} × {shape.columns}", f"{ours:.2f} s", against(ours, theirs)]

    shapes = [Shape(1_000_000, 10, 4, 1), Shape(500_000, 60, 6, 1), Shape(100_000, 500, 3, 1), SMALL]
    print_table("Fit and score an array", ["Array", "`LocalSDCOR`", "Isolation Forest"], map(line, shapes))


def features(bench: Bench) -> None:
    def with_gaps(df: DataFrame) -> DataFrame:
        return df.withColumns(
            {name: F.when(F.rand(n) >= 0.05, df[name]) for n, name in enumerate(df.columns[:-1])}
        )

    def with_stores(df: DataFrame) -> DataFrame:
        return df.withColumn("store", (F.rand(0) * 1000).cast("int"))

    def seconds(table: str, **options: object) -> float:
        return bench.seconds(lambda output: scan(bench.spark, table, output, label="label", **options))

    def lines() -> Iterator[list[str]]:
        for shape in (NARROW, WIDE, SMALL):
            usual = seconds(table := bench.table(shape))
            cases = {"`--no-report`": partial(seconds, table, report=False)}
            if shape != SMALL:
                cases["`--top-reasons 0`"] = partial(seconds, table, top_reasons=0)
                cases["5% scattered gaps"] = partial(seconds, bench.table(shape, "gaps", with_gaps))
            if shape == NARROW:
                cases["1,000 groups"] = partial(
                    seconds, bench.table(shape, "stores", with_stores), group_by=["store"]
                )
                cases["`--where` that keeps whole files"] = partial(seconds, table, where="label >= 0")
                cases["`--reader spark`"] = partial(seconds, table, reader="spark")
            for name, case in cases.items():
                time = case()
                yield [str(shape), name, f"{time:.2f} s", f"{usual:.2f} s", f"**{time / usual:.2f}**"]

    print_table(
        "What each feature costs", ["Table", "Case", "Time", "Default scan", "Time ÷ default"], lines()
    )


def warm_up(bench: Bench) -> None:
    table = bench.table(Shape(400_000, 10, 4, 2))
    df = bench.spark.read.parquet(table)
    bench.seconds(lambda output: scan(bench.spark, table, output))
    for scored in (SDCOR().fit(df).transform, isolation_forest, single_gaussian):
        scored(df).write.mode("overwrite").parquet(str(bench.folder / "warm-up"))


SECTIONS: dict[str, Callable[[Bench], None]] = {
    "scan": partial(whole_jobs, shapes=[NARROW, WIDE]),
    "shapes": partial(whole_jobs, shapes=OTHERS),
    "formats": formats,
    "estimator": estimator,
    "features": features,
    "local": local,
    "command": command_line,
    "growth": growth.time_and_memory,
    "partitions": growth.many_partitions,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default all"
    )
    parser.add_argument(
        "--folder", type=Path, help="keeps the generated tables (about 13 GB) for the next run"
    )
    arguments = parser.parse_args()
    os.environ["SPARK_DRIVER_MEMORY"] = "4g"  # so that no peer is short of heap
    chosen = [SECTIONS[name] for name in arguments.sections or SECTIONS]
    with tempfile.TemporaryDirectory() as scratch:
        session = Bench(open_session("local[2]"), (arguments.folder or Path(scratch)).absolute())
        warm_up(session)
        for section in chosen:
            section(session)
