"""One table of every kind of column, and what it means for two fronts to agree on it."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest


def orders(rows=900, seed=0):
    """Its first rows are each broken in another way, and row 9 has nothing to measure."""
    random = np.random.default_rng(seed)
    store = np.arange(rows) % 3
    placed = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(random.integers(60 * 24, size=rows), "h")
    table = pd.DataFrame(
        {
            "order_id": np.arange(rows),
            "store": np.where(np.arange(rows) % 50 == 49, np.nan, store),
            "items": random.integers(1, 9, rows),
            "price": [Decimal(f"{each:.2f}") for each in random.normal(20 + 10 * store, 2)],
            "weight": np.where(np.arange(rows) % 7 == 6, np.nan, random.normal(5, 1, rows).round(3)),
            "gift": random.random(rows) < 0.3,
            "channel": random.choice(["web", "shop", None], rows),
            "placed": placed,
            "shipped": (placed + pd.to_timedelta(random.integers(2, 6, rows), "D")).date,
        }
    )
    broken = {
        "price": Decimal("999.99"),
        "items": 400,
        "weight": -30.0,
        "channel": "fax",
        "shipped": datetime.date(1970, 1, 1),
        "placed": pd.Timestamp("2026-09-01", tz="UTC"),
    }
    for row, (name, value) in enumerate(broken.items()):
        table.loc[row, name] = value
    table = table.astype({"items": "Int64", "gift": "boolean"})
    table.loc[9, ["items", "price", "weight", "gift"]] = None
    return table


def write(table, path):
    table.to_parquet(path, index=False, coerce_timestamps="us")
    return str(path)


def verdicts(rows):
    """Plain values from any front's rows, each a mapping. MLflow spells "none" as -1 and as an empty list."""

    def plain(row):
        score, cluster, reasons = row["outlier_score"], row["cluster"], row["outlier_reasons"]
        return {
            "score": None if pd.isna(score) else score,
            "flagged": bool(row["is_outlier"]),
            "cluster": -1 if pd.isna(cluster) else int(cluster),
            **{
                f"{place} {name}": None if pd.isna(value) else value
                for place, reason in enumerate([] if reasons is None else reasons)
                for name, value in reason.items()
            },
        }

    return list(map(plain, rows))


def collected(df):
    return verdicts(row.asDict(recursive=True) for row in df.orderBy("order_id").collect())


def assert_agree(found, expected):
    assert all(row["flagged"] and "0 column" in row for row in expected[:3] + expected[4:5])
    for row, other in zip(found, expected, strict=True):
        assert row == {
            name: pytest.approx(v, rel=1e-9) if isinstance(v, float) else v for name, v in other.items()
        }
