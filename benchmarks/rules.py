"""A scan with a key, a reference and three rules, by turns with Deequ verifying the same constraints.

Both write their failing rows as Parquet, and must agree on them. Deequ needs Spark 3.5, so run this in
`.venv-dbr`, after `make deequ`.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from benchmarks import deequ
from benchmarks.bench import Bench, print_table
from sdcor_spark import scan
from sdcor_spark.spark.session import open_session

RULES = {
    "in_order": "ordered_at <= shipped_at",
    "discount_within_amount": "discount <= amount",
    "known_status": "status IN ('paid', 'shipped', 'returned')",
}
CUSTOMERS = 1_000_000


@dataclass(frozen=True)
class Orders:
    rows: int = 10_000_000
    failing: float = 0.001  # the share of rows that fail each of the five constraints
    doubled: float | None = None  # the share of rows that have another's key, if it is not `failing`
    text_keys: bool = False

    def customers(self, bench: Bench) -> str:
        def make() -> DataFrame:
            return bench.spark.range(0, CUSTOMERS, 1, 2).selectExpr(f"{self._key('id')} AS id")

        return bench.kept(f"customers-{self.text_keys}", make)

    def path(self, bench: Bench) -> str:
        rows = self.rows // bench.shrink

        def make() -> DataFrame:
            drawn = bench.spark.range(0, rows, 1, 8).selectExpr(
                f"if(rand(1) < {self.doubled or self.failing}, (id + {rows // 2}) % {rows}, id) AS order_id",
                f"floor(rand(2) * {CUSTOMERS}) + if(rand(3) < {self.failing}, {CUSTOMERS}, 0) AS customer_id",
                "timestamp_seconds(1700000000 + floor(rand(4) * 30000000)) AS ordered_at",
                f"floor(3600 + rand(5) * 200000) * if(rand(6) < {self.failing}, -1, 1) AS delay",
                "cast(1 + floor(rand(7) * 8) AS int) AS items",
                "exp(3 + 0.4 * randn(8)) AS price",
                f"if(rand(9) < {self.failing}, 1.5, 0.2 * rand(10)) AS rebate",
            )
            return drawn.selectExpr(
                f"{self._key('order_id')} AS order_id",
                f"{self._key('customer_id')} AS customer_id",
                "ordered_at",
                "timestamp_seconds(unix_seconds(ordered_at) + delay) AS shipped_at",
                "items",
                "round(items * price, 2) AS amount",
                "round(items * price * rebate, 2) AS discount",
                "elt(cast(1 + rand(11) * 3 AS int), 'web', 'app', 'shop') AS channel",
                f"if(rand(12) < {self.failing}, 'lost', "
                "elt(cast(1 + rand(13) * 3 AS int), 'paid', 'shipped', 'returned')) AS status",
            )

        return bench.kept(f"orders-{rows}-{self.failing}-{self.doubled}-{self.text_keys}", make)

    def _key(self, number: str) -> str:
        return f"md5(string({number}))" if self.text_keys else number


CASES = {
    "numbers": ("Whole-number keys", Orders()),
    "text": ("Keys of 32 characters", Orders(text_keys=True)),
    "many": ("Whole-number keys, 2% fail each constraint", Orders(failing=0.02)),
}
GROWING = [Orders(rows, doubled=share) for share in (None, 0.5) for rows in (10_000_000, 30_000_000)]
BREACHING = "exists(outlier_reasons, r -> r.kind IN ('duplicate', 'rule', 'orphan'))"


def constrained_scan(spark: SparkSession, orders: str, customers: str, output: str) -> dict:
    references = {"customer_id": f"{customers}:id"}
    return scan(spark, orders, output, key=["order_id"], rules=RULES, references=references, keep="flagged")


def deequ_verification(spark: SparkSession, orders: str, customers: str, output: str) -> None:
    rows, known = spark.read.parquet(orders), spark.read.parquet(customers)
    deequ.failing_rows(rows, "order_id", RULES, "customer_id", known).write.parquet(output)


def speed_line(bench: Bench, title: str, table: Orders) -> list[str]:
    spark, orders, customers = bench.spark, table.path(bench), table.customers(bench)
    ours, theirs = (
        partial(work, spark, orders, customers) for work in (constrained_scan, deequ_verification)
    )
    # This first run warms both up.
    with tempfile.TemporaryDirectory(dir=bench.folder) as scratch:
        ours(f"{scratch}/ours")
        theirs(f"{scratch}/theirs")
        columns = spark.read.parquet(orders).columns
        found = spark.read.parquet(f"{scratch}/ours/scores").where(BREACHING).select(columns)
        wanted = spark.read.parquet(f"{scratch}/theirs").select(columns)
        assert found.exceptAll(wanted).union(wanted.exceptAll(found)).isEmpty(), "the failing rows differ"
        failing = found.count()
    rivals = {
        "we": ours,
        "Deequ": theirs,
        "plain": lambda output: scan(spark, orders, output, keep="flagged"),
    }
    seconds = bench.race(rivals)
    times = [f"{each:.1f} s" for each in seconds.values()]
    return [
        title,
        f"{failing:,}",
        *times,
        f"**{seconds['Deequ'] / seconds['we']:.2f}**",
        f"{os.getloadavg()[0]:.1f}",
    ]


def memory_line(bench: Bench, table: Orders) -> list[str]:
    """In a new process, whose JVM is the executor too. So its heap is capped, and the scan must fit."""
    with tempfile.TemporaryDirectory(dir=bench.folder) as scratch:
        paths = table.path(bench), table.customers(bench), f"{scratch}/out"
        command = [sys.executable, "-m", "benchmarks.rules", "--alone", *paths]
        environment = os.environ | {"SPARK_DRIVER_MEMORY": "1g"}
        environment.pop("PYSPARK_SUBMIT_ARGS", None)
        done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment)
    return done.stdout.split()


def scan_alone(orders: str, customers: str, output: str) -> None:
    summary = constrained_scan(open_session("local[2]"), orders, customers, output)
    [peak] = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    rows, doubled = summary["rows"], summary["breaches"]["duplicate:order_id"]
    print(f"{rows:,} {doubled:,} {summary['reader']} {summary['seconds']:.0f} {int(peak) // 1024}")


def main() -> None:
    known = [*CASES, "memory"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rules", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(known)}; by default all")
    parser.add_argument("--folder", type=Path, help="keeps the generated tables for the next run")
    parser.add_argument("--rounds", type=int, default=3, help="runs of short work")
    parser.add_argument("--shrink", type=int, default=1, help="divides the rows, to try the benchmark itself")
    parser.add_argument("--alone", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.alone:
        scan_alone(*given.alone)
        return
    for name in set(given.cases) - set(known):
        parser.error(f"there is no case {name}")
    chosen = given.cases or known
    os.environ["PYSPARK_PYTHON"] = sys.executable
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(deequ.session(), (given.folder or Path(scratch)).absolute(), given.rounds, given.shrink)
        if races := [CASES[name] for name in chosen if name in CASES]:
            header = [
                "Table",
                "Failing rows",
                "We take",
                "Deequ",
                "Our scan with no constraint",
                "Ratio",
                "Load",
            ]
            print_table("Constraints", header, (speed_line(bench, *each) for each in races))
        if "memory" in chosen:
            header = ["Rows", "With a doubled key", "Reader", "Seconds", "Driver Python, MB"]
            print_table(
                "Peak memory, with a heap of 1 GB", header, (memory_line(bench, each) for each in GROWING)
            )


if __name__ == "__main__":
    main()
