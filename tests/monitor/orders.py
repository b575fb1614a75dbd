"""A made-up shop: busy on weekdays, quiet on Saturdays and closed on Sundays."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

DAY = timedelta(days=1)
FIRST = datetime(2024, 1, 1)
# A Wednesday, six weeks on.
TODAY = FIRST + 44 * DAY


def orders(days=90, rows=400, seed=0, swing=0.03):
    random = np.random.default_rng(seed)
    sizes = [rows * (1, 1, 1, 1, 1, 0.5, 0)[day % 7] * random.lognormal(0, swing) for day in range(days)]
    day = pd.Timestamp(FIRST) + pd.to_timedelta(np.repeat(np.arange(days), np.int64(sizes)), unit="D")
    count = len(day)
    weight = random.normal(50, 8, count)
    return pa.table(
        {
            "day": pa.array(day.date),
            "month": day.month.to_numpy(np.int64),
            "order_id": np.arange(count) + 10_000,
            "store": random.choice(["north", "south", "east"], count, p=[0.45, 0.3, 0.25]),
            "customer": [f"c{each}" for each in random.integers(0, 10**6, count)],
            "weight": weight,
            "amount": 2 * weight + random.normal(0, 5, count),
            "discount": pa.array(random.normal(5, 1, count), mask=random.random(count) < 0.3),
        }
    )


def said(summary):
    return [(each["kind"], each["column"]) for each in summary["alerts"]]
