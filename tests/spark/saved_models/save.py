"""Save the models that later releases must open, with the installed release and its public names only.

Run it once for each format, when that is released: `python save.py format-2`. Never rewrite a folder.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.ml import Pipeline
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

import sdcor_spark
from sdcor_spark import SDCOR

HERE = Path(__file__).parent
KEPT = ["outlier_score", "is_outlier", "cluster"]


def orders(seed, rows):
    """Two clusters, a skewed amount, an exact sum, two columns that move together, and gaps."""
    random = np.random.default_rng(seed)
    store, size = np.arange(rows) % 2, random.normal(size=rows)
    net, tax = random.normal([50, 10], [5, 1], (rows, 2)).round(2).T
    return pd.DataFrame(
        {
            "net": net,
            "tax": tax,
            "gross": net + tax,
            "tip": random.lognormal(1, 1, rows).round(2),
            "length": (size + 30 * store).round(2),
            "width": np.where(np.arange(rows) % 25, (size + random.normal(0, 0.1, rows)).round(2), np.nan),
            "kind": random.choice(["web", "shop", None], rows, p=[0.6, 0.35, 0.05]),
            "store": store,
        }
    )


def new_day():
    """Its first five rows are broken, each in another column."""
    day = orders(9, 100)
    for row, (name, value) in enumerate(
        {"gross": 70, "tip": 9e4, "width": 9, "kind": "fax", "net": -50}.items()
    ):
        day.loc[row, name] = value
    return day


def main(folder):
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    for name, rows in {"learnt_day": orders(1, 120), "new_day": new_day()}.items():
        if not (HERE / f"{name}.parquet").exists():
            rows.to_parquet(HERE / f"{name}.parquet")
    learnt, probes = (spark.read.parquet(str(HERE / f"{name}.parquet")) for name in ("learnt_day", "new_day"))
    history, few = spark.createDataFrame(orders(0, 1000)), spark.createDataFrame(orders(0, 240))
    assembler = VectorAssembler(inputCols=["net", "tax"], outputCol="v")
    models = {
        "default": SDCOR(topReasons=2).fit(history),
        "grouped_and_updated": SDCOR(groupBy=["store"]).fit(few).update(learnt, forget=0.1),
        "unscaled": SDCOR(standardize=False, threshold=6.0, inputCols=["net", "tax", "length"]).fit(few),
        "pipeline": Pipeline(stages=[assembler, SDCOR(featuresCol="v", topReasons=1)]).fit(few),
    }
    for name, model in models.items():
        model.save(str(folder / "orders" / name))
        model.transform(probes).select(KEPT).toPandas().to_csv(folder / "orders" / f"{name}.csv", index=False)
    Pipeline(stages=[assembler, SDCOR(featuresCol="v", seed=3)]).save(str(folder / "orders" / "unfitted"))
    for junk in (*folder.rglob("*.crc"), *folder.rglob("_SUCCESS")):
        junk.unlink()


if __name__ == "__main__":
    print("Saving with", sdcor_spark.__file__)
    main(HERE / sys.argv[1])
