"""What users run today: a scikit-learn model fitted on a sample, and scored in an iterator pandas UDF.

python -m benchmarks.peers INPUT OUTPUT runs the Isolation Forest job from a cold start. INPUT ends in its
format, such as .parquet.
"""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType

from sdcor_spark.spark.session import open_session

SAMPLE_ROWS = 30_000


def isolation_forest(df: DataFrame) -> DataFrame:
    from sklearn.ensemble import IsolationForest

    return _scored(df, lambda sample: IsolationForest(random_state=0).fit(sample).score_samples)


def single_gaussian(df: DataFrame) -> DataFrame:
    from sklearn.covariance import EmpiricalCovariance

    return _scored(df, lambda sample: EmpiricalCovariance().fit(sample).mahalanobis)


def _scored(df: DataFrame, fit: Callable[[np.ndarray], Any]) -> DataFrame:
    features = [
        each.name for each in df.schema if isinstance(each.dataType, NumericType) and each.name != "label"
    ]
    sample = df.select(features).sample(min(1.0, SAMPLE_ROWS / df.count()), seed=0).toArrow()
    model = df.sparkSession.sparkContext.broadcast(fit(np.column_stack(sample.columns)))

    @F.pandas_udf("double")
    def score(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.Series]:
        for columns in batches:
            yield pd.Series(model.value(np.column_stack(columns)))

    return df.withColumn("outlier_score", score(*features))


if __name__ == "__main__":
    source, output = sys.argv[1:]
    os.environ["SPARK_SUBMIT_OPTS"] = ""  # Our command's settings for the JVM would slow this job's loops.
    table = open_session("local[2]").read.load(
        source, source.rpartition(".")[2], header=True, inferSchema=True
    )
    isolation_forest(table).write.parquet(output)
