"""Made-up tables with every kind of column, fitted and scored with no JVM."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.checks.registry import CHECKS, OF_ONE_TABLE
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.phases import Phases
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.fitting import Roles, fit_table
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.updating import update_table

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


def words(count, random, length=8):
    """Made-up words, of which hardly any two are one keystroke apart."""
    letters = random.choice(list("abcdefghiklmnoprstuvw"), (count, length))
    return np.array(["".join(each).title() for each in letters], object)


def sales(rows=8_000, seed=0, products=1_500):
    """Mostly text. The catalogue and the towns are the same for every seed."""
    fixed, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    names, prices = words(products, fixed), fixed.lognormal(3, 0.5, products).round(2)
    towns, vocabulary = words(1_200, fixed, 9), words(60, fixed)
    product = random.integers(products, size=rows)
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(365, size=rows), "D")
    return pd.DataFrame(
        {
            "order_id": [f"ORD-{1_000_000 + rows * seed + row}" for row in range(rows)],
            "sku": [f"P{each:05d}" for each in product],
            "product": names[product],
            "price": prices[product],
            "town": towns[(1_200 * random.random(rows) ** 2).astype(int)],
            "phone": [f"555-{each:04d}" for each in random.integers(10_000, size=rows)],
            "note": [" ".join(each).lower() for each in random.choice(vocabulary, (rows, 4))],
            "sold": days.strftime("%d/%m/%Y"),
            "weight": [f"{each:.1f}" for each in random.normal(500, 40, rows)],
        }
    )


def scanned(table):
    """As the job's scan does it, with the checks that hold for one table alone."""
    rows = ArrowTable(
        table if isinstance(table, pa.Table) else pa.Table.from_pandas(table, preserve_index=False)
    )
    model, _ = fit_table(rows, SDCORDetector, SDCORSettings(), Roles(), Phases(), [*CHECKS, *OF_ONE_TABLE])
    return SavedModel(model).with_reasons()


def after(model, day, accept=False):
    table = ArrowTable(pa.Table.from_pandas(day, preserve_index=False))
    grown, result = update_table(table, model.fitted, 0.02, Phases(), accept)
    return replace(model, fitted=grown), result
