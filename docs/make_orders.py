"""Writes the made-up table that docs/guide.md follows: a shop's orders, with a folder for each day.

python docs/make_orders.py                       eight weeks, up to 2 March 2025, with a few faults
python docs/make_orders.py 2025-03-03            one more day
python docs/make_orders.py 2025-03-03 --broken   that day, with no customers
"""

import argparse
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

HISTORY = pd.date_range("2025-01-06", "2025-03-02").date
PRICE_RISE = date(2025, 3, 4)
CITIES = ["London", "Leeds", "Bristol", "Glasgow", "Cardiff"]
# Each is in the first row of its day.
FAULTS = {
    date(2025, 1, 14): {"amount": 5990.0},
    date(2025, 1, 23): {"city": "Lodnon"},
    date(2025, 2, 3): {"customer_id": None},
    date(2025, 2, 11): {"customer_id": None},
    date(2025, 2, 17): {"amount": -19.99},
    date(2025, 2, 20): {"amount": -39.98},
    date(2025, 2, 26): {"amount": -19.99},
}


def orders_of(day: date) -> pd.DataFrame:
    random = np.random.default_rng(day.toordinal())
    rows = random.poisson(300)
    items = 1 + random.poisson(1.5, rows)
    price = 30 if day >= PRICE_RISE else 20
    orders = pd.DataFrame(
        {
            "order_id": 100_000 + 1000 * (day - HISTORY[0]).days + np.arange(rows),
            "customer_id": [f"C-{number}" for number in random.integers(1000, 10_000, rows)],
            "city": random.choice(CITIES, rows, p=[0.4, 0.2, 0.15, 0.15, 0.1]),
            "items": items,
            "amount": (items * price * random.uniform(0.75, 1.25, rows)).round(2),
        }
    )
    for column, value in FAULTS.get(day, {}).items():
        orders.loc[0, column] = value
    return orders.astype({"customer_id": "string"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("day", nargs="?", type=date.fromisoformat)
    parser.add_argument("--broken", action="store_true")
    given = parser.parse_args()
    for day in [given.day] if given.day else HISTORY:
        orders = orders_of(day)
        if given.broken:
            orders["customer_id"] = pd.Series(index=orders.index, dtype="string")
        folder = Path("orders") / f"day={day}"
        folder.mkdir(parents=True, exist_ok=True)
        orders.to_parquet(folder / "part.parquet", index=False)
