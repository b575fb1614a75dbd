"""Tables, timing and printing for the speed benchmarks."""

import itertools
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.job.generate import synthetic_frame
from sdcor_spark.report.words import count

# It gets a new path to write to.
Work = Callable[[str], object]
# Longer work varies less, and is run once.
REPEATED_SECONDS = 25


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    clusters: int
    files: int

    def __str__(self) -> str:
        return (
            f"{self.rows:,} × {self.columns}, {count(self.clusters, 'cluster')}, {count(self.files, 'file')}"
        )

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.columns, self.clusters)


@dataclass(frozen=True)
class Bench:
    """One warm session and a scratch folder. Tables stay in the folder, and outputs do not."""

    spark: SparkSession
    folder: Path
    rounds: int = 3
    shrink: int = 1  # divides every table's rows, to try the benchmark itself
    flights: Path | None = None

    def rows(self, shape: Shape) -> int:
        return max(shape.rows // self.shrink, min(shape.rows, 2_000))

    def table(
        self,
        shape: Shape,
        name: str = "",
        change: Callable[[DataFrame], DataFrame] = lambda df: df,
        format: str = "parquet",
        **options: str,
    ) -> str:
        rows, files = self.rows(shape), max(shape.files // self.shrink, min(shape.files, 2))
        return self.kept(
            f"{rows}-{shape.columns}-{shape.clusters}-{files}-{name}.{format}",
            lambda: change(synthetic_frame(self.spark, shape.blobs, rows, files)),
            format,
            **options,
        )

    def kept(self, name: str, make: Callable[[], DataFrame], format: str = "parquet", **options: str) -> str:
        if not (self.folder / name / "_SUCCESS").exists():
            make().write.save(str(self.folder / name), format, "overwrite", header=True, **options)
        return str(self.folder / name)

    def race(self, rivals: Mapping[str, Work]) -> dict[str, float]:
        """Each one's median seconds. They take turns, so that a slow spell of the machine hits them alike."""
        times: dict[str, list[float]] = {name: [] for name in rivals}
        for _, (name, work) in itertools.product(range(self.rounds), rivals.items()):
            if min(times[name], default=0) < REPEATED_SECONDS:
                times[name].append(self.seconds(work))
                print(f"{name}: {times[name][-1]:.2f} s", file=sys.stderr)
        return {name: median(own) for name, own in times.items() if own}

    def seconds(self, work: Work) -> float:
        output = self.folder / "output"
        shutil.rmtree(output, ignore_errors=True)
        start = time.perf_counter()
        work(str(output))
        elapsed = time.perf_counter() - start
        shutil.rmtree(output, ignore_errors=True)
        return elapsed


def print_table(title: str, header: list[str], lines: Iterable[list[str]]) -> None:
    """As Markdown, each line as soon as it is measured."""
    print(f"\n## {title}\n")
    for cells in itertools.chain([header, ["---"] * len(header)], lines):
        print("| " + " | ".join(cells) + " |", flush=True)
