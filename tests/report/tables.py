"""Tables of the kinds that the report must serve, and the options to scan each with."""

import numpy as np
import pandas as pd

from sdcor_spark.core.synthetic import Blobs

MARKUP = "<img src=x onerror=alert(1)>"
DOLLARS = r"cost $\frac{a$ {{ 7*7 }}"
QUOTED = 'it\'s "quoted" </svg>'
SQL = "x`' OR 1=1 --\\ ${x} é"
LONG = "very_long_" * 300 + "end"


def orders(rows=6000, seed=0):
    """Three kinds of order, and twelve with a mistyped amount."""
    random = np.random.default_rng(seed)
    kind = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    items = random.normal(np.array([8, 30, 60])[kind], np.array([1.5, 3, 4])[kind])
    table = pd.DataFrame(
        {
            "order_id": [f"A-{70000 + row}" for row in range(rows)],
            "items": items,
            "amount": 15 * items + random.normal(0, 9, rows),
            "distance": random.normal(np.array([40, 300, 120])[kind], 12),
            "channel": np.array(["shop", "web", "phone"])[kind],
            "wrong": np.arange(rows) < 12,
        }
    )
    table.loc[:11, "amount"] = 9412.75 - 701.5 * np.arange(12)
    return table


def messy():
    table, random = orders().drop(columns="wrong"), np.random.default_rng(1)
    table.loc[random.random(len(table)) < 0.1, "distance"] = np.nan
    table.loc[20, "items"], table.loc[21, "distance"] = np.inf, -np.inf
    table.loc[22, "channel"] = MARKUP
    table.loc[20, "order_id"], table.loc[21, "order_id"], table.loc[0, "order_id"] = MARKUP, LONG, None
    table = table.assign(constant=7.0, empty=np.nan, day=pd.Timestamp("2026-03-01").date())
    table.loc[30:34, ["items", "amount", "distance", "constant"]] = np.nan
    return table.rename(columns={"items": MARKUP, "amount": DOLLARS, "distance": LONG, "channel": QUOTED})


def hostile():
    """Names and values that would break a query, with a filler, words among numbers, and copies."""
    random, rows = np.random.default_rng(0), 3000
    table = pd.DataFrame(
        {
            "id": np.arange(rows),
            "shop": random.choice(["it's", "b\\"], rows),
            SQL: random.normal(100, 5, rows),
            "a.b": random.normal(50, 3, rows).astype("float32"),
            "line\nbreak\u202e": random.normal(9, 1, rows),
            "size": [f"{each:.2f}" for each in random.normal(20, 2, rows)],
        }
    )
    table.loc[:3, SQL], table.loc[4:6, "a.b"], table.loc[7:8, "line\nbreak\u202e"] = -5, 999_999, 400
    table.loc[100:399, "a.b"], table.loc[400:599, "size"] = -999.9, "n'a\\ ${x}"
    table.loc[[3, 9], "id"] = 10
    table = table.astype({"a.b": "float32"})
    return pd.concat([table, table[1000:1100]], ignore_index=True)


def wide():
    rows, _ = Blobs(columns=200, clusters=1).rows(1500)
    return pd.DataFrame(rows).add_prefix("sensor_")


def one_column():
    values = np.random.default_rng(0).normal(21, 2, 3000)
    values[:3] = 55.5, -12.25, 40
    return pd.DataFrame({"temperature": values})


def calm():
    values = np.random.default_rng(0).uniform([1e6, 0.001], [9e6, 0.002], (2000, 2))
    return pd.DataFrame(values, columns=["bytes", "seconds"])


def stores():
    random = np.random.default_rng(0)
    store = np.append(random.integers(4, size=2400), [9] * 10)
    sales = random.normal(1000 * (store + 1), 50)
    table = pd.DataFrame({"store": [f"Store {each}" for each in store], "sales": sales})
    table.loc[table.index[table.store == "Store 3"][:5], "sales"] = 1000
    return table.assign(visits=random.normal(300 - 20 * store, 10))


def drifted():
    table = orders(seed=1).drop(columns="wrong")
    return table.assign(distance=table.distance + 45)


SCANS = {
    "clean": (orders, {"label": "wrong"}),
    "messy": (messy, {}),
    "one_column": (one_column, {}),
    "wide": (wide, {}),
    "calm": (calm, {}),
    "grouped": (stores, {"group_by": ["store"]}),
    "private": (orders, {"label": "wrong", "report_rows": 0}),
    "hostile": (hostile, {}),
    "no_reasons": (orders, {"label": "wrong", "method": "knn"}),
}
# Scored with the model of "clean".
SCORINGS = {
    "drifted": (drifted, {}),
    "drifted_private": (drifted, {"report_rows": 0}),
    "empty": (lambda: drifted()[:0].astype({"order_id": "string", "channel": "string"}), {}),
    "all_flagged": (lambda: drifted()[:200].assign(amount=1e7, distance=np.inf), {}),
    "one_row": (lambda: drifted()[:1], {}),
}
