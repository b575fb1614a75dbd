"""Each method as a job on Spark."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import SparseVector

import sdcor_spark
from benchmarks.method_tables import STRAY, documents
from sdcor_spark.methods import METHODS, method_named, title_of
from sdcor_spark.methods.sdo import count_visits


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    values = np.random.default_rng(0).normal(size=(600, 3))
    values[::2] += 10
    values[::9, 1] = np.nan
    values[0] = [-20, np.nan, 30]
    path = tmp_path_factory.mktemp("methods") / "table.parquet"
    pd.DataFrame(values, columns=["a", "b", "c"]).assign(row_id=range(600)).to_parquet(path)
    return str(path)


def in_order(frame):
    return frame.sort_values("row_id", ignore_index=True)


@pytest.mark.parametrize("method", METHODS)
def test_a_scan_needs_no_settings_and_its_saved_model_scores_the_same(spark, table, tmp_path, method):
    summary = sdcor_spark.scan(spark, table, str(tmp_path / "out"), method=method)
    scores = in_order(pd.read_parquet(tmp_path / "out" / "scores"))
    assert summary["rows"] == len(scores) == 600
    assert summary["flagged"] == scores.is_outlier.sum() < 20
    assert scores.outlier_score.idxmax() == 0
    assert scores.is_outlier[0]

    detector = method_named(method)
    model = getattr(sdcor_spark, title_of(detector) + "Model").load(str(tmp_path / "out" / "model"))
    again = in_order(model.transform(spark.read.parquet(table)).toPandas())
    columns = ["outlier_score", "is_outlier", "cluster", *detector.extra_columns]
    pd.testing.assert_frame_equal(again[columns], scores[columns], rtol=1e-9, check_dtype=False)


@pytest.mark.parametrize("method", METHODS)
def test_a_scan_refuses_another_methods_setting(spark, table, tmp_path, method):
    foreign = "eps" if method == "parzen" else "bandwidth"
    with pytest.raises(sdcor_spark.InputError, match=f"{method} has no option '{foreign}'"):
        sdcor_spark.scan(spark, table, str(tmp_path / "out"), method=method, **{foreign: 1.0})


def test_micropartition_takes_sparse_vectors_too_wide_to_make_dense(spark, tmp_path):
    rows, label = documents((300, 60), strays=5)
    vectors = [
        (number, SparseVector(2**30, row.indices * 50_000, row.data))
        for number, row in enumerate(rows.sorted_indices())
    ]
    spark.createDataFrame(vectors, ["row_id", "words"]).write.parquet(str(tmp_path / "in"))
    summary = sdcor_spark.scan(spark, str(tmp_path / "in"), str(tmp_path / "out"), method="micropartition")
    scores = in_order(pd.read_parquet(tmp_path / "out" / "scores"))
    assert summary["clusters"] == 2
    assert scores.is_outlier[label == STRAY].all()
    assert (scores.cluster == label)[label != STRAY].all()

    model = sdcor_spark.MicroPartitionModel.load(str(tmp_path / "out" / "model"))
    again = in_order(model.transform(spark.read.parquet(str(tmp_path / "in"))).drop("words").toPandas())
    assert again.outlier_score.tolist() == scores.outlier_score.tolist()


def test_a_full_pass_adds_the_observers_visits_from_every_partition(spark):
    values = np.random.default_rng(0).normal(size=(80_000, 2))
    frame = spark.createDataFrame(pd.DataFrame(values, columns=["a", "b"]))
    everyone, active = (
        sdcor_spark.SDO(idleShare=share, fullPass=share > 0).fit(frame).fitted.model for share in (0.0, 0.3)
    )
    observers = everyone.detector.points
    visits = count_visits(observers, 5, everyone.scaled(values))
    np.testing.assert_array_equal(active.detector.points, observers[visits >= np.quantile(visits, 0.3)])
