"""What the accuracy benchmarks share: labelled tables, SDCOR on both fronts, and Markdown output."""

import numpy as np
import pandas as pd

from sdcor_spark.local import LocalSDCOR

PARTITIONS = 10


def read(path):
    """A Parquet table's features, and its `label` column: 1 for an outlier."""
    frame = pd.read_parquet(path)
    label = frame.pop("label").to_numpy()
    return frame.to_numpy(float), label


def local_sdcor(table, seed, **settings):
    """Each row's score and flag."""
    verdicts = LocalSDCOR(random_state=seed, **settings).fit(table).verdicts(table)
    return verdicts.score, verdicts.flagged


def spark_sdcor(table, seed, **settings):
    """The same from the Estimator, on ten partitions of consecutive rows."""
    from sdcor_spark import SDCOR
    from sdcor_spark.core.sdcor.settings import SDCORSettings
    from sdcor_spark.spark.session import open_session

    spark = open_session()
    spark.conf.set("spark.sql.execution.arrow.pyspark.enabled", "true")
    # Each Arrow batch becomes a partition, as long as the table is not inlined in the plan.
    spark.conf.set("spark.sql.execution.arrow.localRelationThreshold", "0")
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", str(-(-len(table) // PARTITIONS)))
    features = [f"f{number}" for number in range(table.shape[1])]
    frame = spark.createDataFrame(pd.DataFrame(table, columns=features).assign(row=np.arange(len(table))))
    params = {each.param: settings[each.name] for each in SDCORSettings.described() if each.name in settings}
    scored = SDCOR(inputCols=features, seed=seed, **params).fit(frame).transform(frame)
    found = scored.select("row", "outlier_score", "is_outlier").toPandas().sort_values("row")
    return found["outlier_score"].to_numpy(), found["is_outlier"].to_numpy(bool)


def show(title, frame):
    print(f"\n### {title}\n")
    frame = frame.reset_index()
    cells = [
        [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in frame.values
    ]
    for line in [frame.columns, ["---"] * frame.shape[1], *cells]:
        print("|", " | ".join(line), "|", flush=True)
