"""Small lakes of Arrow tables, and one night's run on them."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from sdcor_spark import GateTripped, monitor_all
from sdcor_spark.monitoring.tables.sources import ArrowSource
from tests.monitor.nights import DAY, days, events

DATES = days(40)
# The first run follows this day.
BEGUN = 9


def daily(last, broken=(), first=0):
    """Events up to the day of that number. On the `broken` days, every amount is null."""
    parts = {}
    for day in range(first, last + 1):
        rows = pa.Table.from_pandas(events([DATES[day]], lambda _: 60, seed=day, exact=True))
        nulls = rows.set_column(1, "amount", pa.nulls(len(rows), pa.float64()))
        parts[f"{day} {day in broken}"] = nulls if day in broken else rows
    return ArrowSource(parts, "events")


def stores(rows=100):
    sizes = np.random.default_rng(0).normal(50, 5, 1000)[:rows]
    return ArrowSource({str(rows): pa.table({"size": sizes})}, "stores")


def night(state, lake, day, spark=None, **options):
    """The summary of the run that follows the day of that number."""
    try:
        return monitor_all(spark, lake, state, **{"until": DATES[day] + DAY} | options)
    except GateTripped as gate:
        return gate.summary


def alerts(summary):
    return [(each["table"], each["id"]) for each in summary["alerts"]]


def all_bytes(folder):
    return b"".join(each.read_bytes() for each in Path(folder).rglob("*") if each.is_file())
