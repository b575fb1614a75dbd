"""What a monitor's runs cost on a table of many files, and on one of few.

python -m benchmarks.monitor_files [LAYOUT ...]

Each day has ten files of 200 rows. The layouts are loose files in folders by day, the same with no folders,
and a Delta table, which needs the deltalake package.
"""

import argparse
import logging
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sdcor_spark import GateTripped, monitor
from sdcor_spark.monitoring.measuring.periods import DAY
from sdcor_spark.spark.session import open_session

LAYOUTS = ("partitioned", "flat", "delta")
FILES_A_DAY, ROWS_A_FILE = 10, 200
TODAY = datetime(2025, 6, 2)


def day_of_rows(day, seed=0):
    random, count = np.random.default_rng([day.toordinal(), seed]), FILES_A_DAY * ROWS_A_FILE
    return pa.table(
        {
            "day": pa.array([day.date()] * count),
            "shop": np.arange(count) // ROWS_A_FILE,
            "channel": random.choice(["web", "app", "phone"], count),
            "amount": random.lognormal(3, 0.5, count),
            "weight": random.normal(50, 5, count),
        }
    )


def write(layout, table, days, seed=0):
    if layout == "delta":
        from deltalake import write_deltalake

        rows = pa.concat_tables(day_of_rows(day, seed) for day in days)
        write_deltalake(table, rows, mode="append", partition_by=["day", "shop"])
        return
    for day in days:
        rows, folder = day_of_rows(day, seed), table
        if layout == "partitioned":
            rows, folder = rows.drop_columns(["day"]), table / f"day={day.date()}"
        folder.mkdir(parents=True, exist_ok=True)
        for file in range(FILES_A_DAY):
            pq.write_table(
                rows.slice(file * ROWS_A_FILE, ROWS_A_FILE), folder / f"{day.date()}-{seed}-{file}.parquet"
            )


def timed(spark, folder, until):
    start = time.perf_counter()
    with suppress(GateTripped):
        monitor(spark, folder / "table", folder / "state", time_col="day", until=until)
    return time.perf_counter() - start


def runs(spark, layout, folder, days):
    table = folder / "table"
    for back in range(days, 0, -100):
        write(layout, table, [TODAY - step * DAY for step in range(back, max(0, back - 100), -1)])
    first, nights = timed(spark, folder, TODAY), []
    for day in (TODAY + step * DAY for step in range(5)):
        write(layout, table, [day])
        nights.append(timed(spark, folder, day + DAY))
    idle = timed(spark, folder, day + DAY)
    write(layout, table, [TODAY - 30 * DAY, day + DAY], seed=1)
    backfill = timed(spark, folder, day + 2 * DAY)
    print(
        f"{layout}, {days * FILES_A_DAY:,} files: first run {first:.1f} s, a night {median(nights):.1f} s, "
        f"with a backfill {backfill:.1f} s, nothing new {idle:.1f} s",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", default=LAYOUTS)
    logging.disable(logging.WARNING)
    spark = open_session("local[2]")
    with tempfile.TemporaryDirectory() as folder:  # so that the JVM is warm
        write("flat", Path(folder) / "table", [TODAY - DAY, TODAY - 2 * DAY])
        timed(spark, Path(folder), TODAY)
    for layout in parser.parse_args().layouts:
        for days in (100, 1_000):
            with tempfile.TemporaryDirectory() as folder:
                runs(spark, layout, Path(folder), days)


if __name__ == "__main__":
    main()
