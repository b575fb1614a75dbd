"""Awkward tables, with a driver of 1 GB. In local mode the executors' work must fit in that too."""

import resource
import sys

import numpy as np
import pytest
from pyspark.sql import functions as F

from tests.platform.processes import own_driver

CENTRES = np.array([[0.0, 0.0, 0.0], [30.0, 0.0, 10.0], [0.0, 30.0, 20.0], [30.0, 30.0, 30.0]])
COLUMNS = ["x", "y", "z"]
GIGABYTE = 1 << 30


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with own_driver(tmp_path_factory.mktemp("driver"), SPARK_DRIVER_MEMORY="1g") as call:
        yield call


def fit_and_probe(rows, partitions, kept_partitions):
    """Fits on unit Gaussians that come one after another, and scores the points 0 and 10 from each centre."""
    from sdcor_spark import SDCOR
    from sdcor_spark.spark.session import open_session

    spark = open_session("local[2]")
    cluster = (F.col("id") * len(CENTRES) / rows).cast("int")
    columns = [
        (F.array(*map(F.lit, CENTRES[:, axis].tolist()))[cluster] + F.randn(axis * 1000)).alias(name)
        for axis, name in enumerate(COLUMNS)
    ]
    df = (
        spark.range(0, rows, 1, partitions)
        .where(F.spark_partition_id().isin(kept_partitions))
        .select(columns)
    )
    model = SDCOR(inputCols=COLUMNS).fit(df)
    probes = spark.createDataFrame(np.vstack([CENTRES, CENTRES + np.array([0, 0, 10])]).tolist(), COLUMNS)
    heap = spark._jvm.Runtime.getRuntime().maxMemory()
    python_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return model.transform(probes).toPandas(), max(heap, python_memory)


@pytest.mark.parametrize(
    ("rows", "partitions", "kept_partitions"),
    [
        pytest.param(1_000_000, 8, list(range(8)), id="sorted by cluster"),
        pytest.param(4_000_000, 40, [3, 14, 25, 36], id="mostly empty partitions"),
        pytest.param(20_000_000, 1, [0], id="one partition of 20M rows"),
    ],
)
def test_the_true_clusters_are_found(driver, rows, partitions, kept_partitions):
    scored, memory = driver(fit_and_probe, rows, partitions, kept_partitions)
    centres, strays = scored[:4], scored[4:]
    assert memory <= GIGABYTE
    assert centres.cluster.nunique() == 4
    assert centres.outlier_score.max() < 0.1
    np.testing.assert_allclose(strays.outlier_score, 10, rtol=0.25)
    assert scored.is_outlier.tolist() == [False] * 4 + [True] * 4
