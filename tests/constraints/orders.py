"""Orders that breach a key, two rules and a reference, and the breaches as pandas finds them."""

import numpy as np
import pandas as pd

CUSTOMERS = 500
RULES = {"in_order": "ordered <= shipped", "known_status": "status IN ('paid', 'shipped')"}


def orders(rows=3_000):
    """Row 0 breaches everything and has a wild amount. Row 1 has only the wild amount."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "place": np.arange(rows),
            "order_id": pd.array(2**60 + np.arange(rows), "Int64"),
            "customer_id": pd.array(random.integers(0, CUSTOMERS + 10, rows), "Int64"),
            "ordered": random.normal(0, 1, rows),
            "shipped": random.normal(3, 1, rows),
            "amount": random.normal(50, 5, rows),
            "store": random.choice(["north", "south"], rows),
            "status": random.choice(["paid", "shipped", "lost", None], rows, p=[0.45, 0.45, 0.05, 0.05]),
        }
    )
    table.loc[0, ["customer_id", "ordered", "shipped", "status"]] = CUSTOMERS, 1.6, 1.5, "lost"
    table.loc[1, ["customer_id", "ordered", "shipped", "status"]] = 1, 0.0, 3.0, "paid"
    table.loc[:1, "amount"] = 5_000.0
    table.loc[rows - 3 :, "order_id"] = [2**60, 2**60 + 7, 2**60 + 7]
    table.loc[20:21, "order_id"] = None
    table.loc[30:60, "customer_id"] = None
    table.loc[70:120, "shipped"] = None
    return table


def write(table, folder):
    """In several files and row groups, so that a key's rows lie apart."""
    folder.mkdir(parents=True)
    for number, start in enumerate(range(0, len(table), 1_100)):
        table[start : start + 1_100].to_parquet(folder / f"{number}.parquet", index=False, row_group_size=400)
    return str(folder)


def write_customers(path):
    """Each id is there twice, which must not double an order."""
    pd.DataFrame({"id": np.arange(2 * CUSTOMERS, dtype=np.int32) // 2}).to_parquet(path, index=False)
    return str(path)


def known(customers):
    return {"key": ["order_id"], "rules": RULES, "references": {"customer_id": f"{customers}:id"}}


def expected(table):
    """The places of the rows that breach each constraint."""
    breaching = {
        "duplicate:order_id": table.order_id.duplicated(keep=False) & table.order_id.notna(),
        "rule:in_order": table.ordered > table.shipped,
        "rule:known_status": table.status == "lost",
        "orphan:customer_id": (table.customer_id >= CUSTOMERS).fillna(False),
    }
    return {name: sorted(table.place[rows.to_numpy(bool)]) for name, rows in breaching.items()}


def scores_in(output):
    return pd.read_parquet(f"{output}/scores").sort_values("place", ignore_index=True)


def ids_of(reasons):
    return [] if reasons is None else [f"{each['kind']}:{each['column']}" for each in reasons]


def found(scores):
    """As `expected` gives them, from the reasons in a result."""
    places = {}
    for place, reasons in zip(scores.place, scores.outlier_reasons, strict=True):
        for name in ids_of(reasons):
            if name.startswith(("duplicate:", "rule:", "orphan:")):
                places.setdefault(name, []).append(place)
    return places
