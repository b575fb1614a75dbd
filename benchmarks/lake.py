"""A made-up lake of small tables, of which some change each night.

python -m benchmarks.lake cost      what a night costs, beside the changed tables' monitors one after another
python -m benchmarks.lake nights    how many healthy nights have an alert, and where a planted fault ranks

`nights` needs no JVM. Nothing is accepted, and no table has a setting.
"""

import argparse
import logging
import tempfile
import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.replay import nulled
from sdcor_spark import GateTripped, monitor, monitor_all
from sdcor_spark.monitoring.tables.sources import ArrowSource
from sdcor_spark.spark.session import open_session

DAY = timedelta(days=1)
FIRST = datetime(2024, 1, 1)
PAST = 56  # days


class MadeUpTable:
    """Events that arrive daily, a dimension that grows and is updated, or a table that never changes."""

    def __init__(self, number, is_changing, seed):
        self.kind = "still" if not is_changing else "dimension" if number % 4 == 3 else "events"
        self.name, self._seed = f"{self.kind}_{number:03}", (seed, number)
        random = np.random.default_rng(self._seed)
        self._rows, self._swing = (
            np.exp(random.uniform(np.log(50), np.log(2_000))),
            random.uniform(0.02, 0.15),
        )
        self._week = np.array([1, 1, 1, 1, 1, *random.choice([1, 0.6, 0.3], 2)])
        self._growth, self._skew = random.uniform(-0.001, 0.004), random.uniform(0.3, 1.2)
        self._nulls, self._regions = random.choice([0, 0.02, 0.3]), random.integers(3, 30)

    def parts(self, night):
        """What lands on a night, by the name of its file. It replaces any file of that name."""
        if self.kind == "events":
            days = [PAST + night - 1] if night else range(PAST)
            return {f"part-{night:03}": pa.concat_tables(map(self._events, days))}
        if self.kind == "dimension" or not night:
            return {"part-000": self._dimension(night)}
        return {}

    def _events(self, day):
        random = np.random.default_rng([*self._seed, day])
        usual = self._rows * self._week[day % 7] * (1 + self._growth) ** day
        count = random.poisson(usual * random.lognormal(0, self._swing))
        at = pd.Timestamp(FIRST + day * DAY) + pd.to_timedelta(random.integers(0, 86_400, count), "s")
        rows = self._columns(random, count, first_id=day * 10_000, level=random.normal(0, 0.02))
        return rows.append_column("created_at", pa.array(at.to_numpy().astype("datetime64[us]")))

    def _dimension(self, night):
        """Each night adds 0.5% to its rows, and gives 1% of them another amount."""
        most = self._columns(np.random.default_rng(self._seed), int(6 * self._rows), first_id=0, level=0)
        amounts = most["amount"].to_numpy().copy()
        for earlier in range(1, night + 1):
            random = np.random.default_rng([*self._seed, earlier])
            updated = random.random(len(amounts)) < 0.01
            amounts[updated] = random.lognormal(3, self._skew, updated.sum()).round(2)
        return most.set_column(1, "amount", pa.array(amounts))[: int(3 * self._rows * (1 + 0.005 * night))]

    def _columns(self, random, count, first_id, level):
        shares = 1 / np.arange(1, self._regions + 1)
        regions = np.array([f"region {each}" for each in range(self._regions)])
        return pa.table(
            {
                "id": first_id + np.arange(count),
                "amount": random.lognormal(3 + level, self._skew, count).round(2),
                "items": 1 + random.poisson(1.5, count),
                "discount": pa.array(random.normal(5, 1, count), mask=random.random(count) < self._nulls),
                "region": random.choice(regions, count, p=shares / shares.sum()),
                "email": [f"user{each}@example.com" for each in random.integers(10**5, 10**6, count)],
            }
        )


def made_up_lake(tables, changing, seed):
    return [MadeUpTable(number, number < changing, seed) for number in range(tables)]


def verdict(spark, source, state, night):
    try:
        return monitor_all(spark, source, state, until=FIRST + (PAST + night) * DAY)
    except GateTripped as gate:
        return gate.summary


def nights(tables, count, folder):
    """The first run, `count` healthy nights, and then one on which a column of one table is null."""
    landed, alerting, broken = {each.name: {} for each in tables}, 0, tables[len(tables) // 100]
    for night in range(count + 2):
        for table in tables:
            for file, rows in table.parts(night).items():
                is_broken = night > count and table is broken
                landed[table.name][file] = f"{file}-{night}", nulled("amount")(rows) if is_broken else rows
        source = {name: ArrowSource(dict(parts.values()), name) for name, parts in landed.items()}
        summary = verdict(None, source, folder / "state", night)
        alerting += 0 < night <= count and bool(summary["alerts"])
        print(f"night {night}: {len(summary['alerts'])} alerts, {summary['seconds']:.0f} s", flush=True)
        for each in summary["alerts"]:
            print(f"  {each['table']} [{each['id']}] {each['text']}", flush=True)
    print(f"{alerting} of {count} healthy nights had an alert.")
    print(f"The planted fault is number {list(summary['tables']).index(broken.name) + 1} on the page.")


def cost(tables, count, folder):
    """In one warm session, which favours the loop. The two take turns to go first."""
    spark, changing = open_session(), [each for each in tables if each.kind != "still"]

    def together(night):
        verdict(spark, folder / "lake", folder / "state", night)

    def in_turn(night):
        for table in changing:
            options = {"time_col": "created_at"} if table.kind == "events" else {}
            with suppress(GateTripped):
                until = FIRST + (PAST + night) * DAY
                monitor(spark, folder / "lake" / table.name, folder / table.name, until=until, **options)

    seconds = {together: [], in_turn: []}
    for night in range(count + 1):
        for table in tables:
            (folder / "lake" / table.name).mkdir(parents=True, exist_ok=True)
            for file, rows in table.parts(night).items():
                pq.write_table(rows, folder / "lake" / table.name / f"{file}.parquet")
        for run in (together, in_turn) if night % 2 else (in_turn, together):
            started = time.perf_counter()
            run(night)
            seconds[run].append(time.perf_counter() - started)
        print(f"night {night}: the lake {seconds[together][-1]:.1f} s, in turn {seconds[in_turn][-1]:.1f} s")
    lake, loop = (median(each[1:]) for each in seconds.values())
    print(
        f"A night of {len(tables)} tables: {lake:.1f} s. The {len(changing)} changed, in turn: {loop:.1f} s."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["cost", "nights"])
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--changing", type=int, default=20)
    parser.add_argument("--nights", type=int, help="3 for cost and 30 for nights, by default")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    logging.getLogger("sdcor_spark").setLevel(logging.ERROR)
    measure, usual = {"cost": (cost, 3), "nights": (nights, 30)}[given.measure]
    with tempfile.TemporaryDirectory() as folder:
        measure(made_up_lake(given.tables, given.changing, given.seed), given.nights or usual, Path(folder))


if __name__ == "__main__":
    main()
