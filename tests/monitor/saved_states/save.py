"""Saves a monitor's state with a released sdcor-spark, for the tests that later ones go on from it.

Run it from an empty folder, with that release on PYTHONPATH. It writes orders.parquet and state/.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from sdcor_spark import GateTripped, accept, monitor
from sdcor_spark.spark.session import open_session

random = np.random.default_rng(0)
days = pd.date_range("2024-01-01", "2024-01-24")
day = days.repeat([15 if each.day == 19 else random.integers(48, 53) for each in days])
orders = pd.DataFrame(
    {
        "day": day.date,
        "store": random.choice(["North", "South"], len(day)),
        "amount": random.normal(50, 8, len(day)).round(2),
        "note": np.where(day.day == 20, None, "paid"),
    }
)
orders.to_parquet("orders.parquet", index=False)
spark = open_session("local[1]")
# The 19th is short, and is accepted. On the 20th `note` is null, and that alert is muted.
for until, accepted in (("2024-01-20", {}), ("2024-01-21", {"finding": "nulls:note"}), ("2024-01-22", None)):
    with suppress(GateTripped):
        monitor(spark, "orders.parquet", "state", time_col="day", until=until)
    if accepted is not None:
        accept(spark, "state", **accepted)
for page in Path("state").rglob("report.*"):
    page.unlink()
