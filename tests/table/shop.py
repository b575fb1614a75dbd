"""A made-up table of orders with every kind of column, fitted and scored with no JVM."""

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.local import LocalSDCOR

COUNTRIES = ["Germany", "France", "Sweden", "Portugal"]
CURRENCIES = np.array(["EUR", "EUR", "SEK", "EUR"])


def orders(rows=8_000, seed=0, start="2026-01-01", days=60):
    random = np.random.default_rng(seed)
    ordered = pd.Timestamp(start) + pd.to_timedelta(random.integers(days * 86_400, size=rows), "s")
    country = random.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])
    items, price = 1 + random.poisson(3, rows), random.lognormal(3, 0.5, rows).round(2)
    return pd.DataFrame(
        {
            "order_date": ordered,
            "ship_date": ordered + pd.to_timedelta(random.gamma(4, 40_000, rows).round(), "s"),
            "items": items.astype(float),
            "price": price,
            "total": items * price,
            "weight": random.normal(500, 40, rows),
            "country": np.array(COUNTRIES, object)[country],
            "currency": CURRENCIES[country].astype(object),
        }
    )


def fitted(table, **settings):
    return LocalSDCOR(**settings).fit(pa.Table.from_pandas(table, preserve_index=False)).saved
