"""Models saved by earlier releases, which every later one must open whole. Never rewrite them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml import Pipeline, PipelineModel

from sdcor_spark.core.records import NUMBER, packed, record, unpacked
from sdcor_spark.methods import METHODS
from sdcor_spark.phases import Phases
from sdcor_spark.storage.disk import DiskStorage
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.updating import Update, update_table

SAVED = Path(__file__).parent / "saved_models"
NEW_DAY = pq.read_table(SAVED / "new_day.parquet")
PROBES = {
    "x": [0.1, 9.0, None, 0.3, 20.2],
    "y": [0.2, -9.0, 0.5, 0.1, 0.4],
    "kind": ["a", "b", "a", "new", None],
    "store": [0, 0, 1, 7, 1],
}


@pytest.fixture(params=["format-1", "format-2"])
def orders(request):
    return SAVED / request.param / "orders"


def opened(folder):
    return SavedModel.read(DiskStorage(), str(folder))


def scored(model, rows):
    return model.scorer_for(ArrowTable(rows))(rows).to_pydict()


def assert_alike(found, expected):
    assert list(found["outlier_score"]) == pytest.approx(list(expected["outlier_score"]), rel=1e-6)
    for name in ("is_outlier", "cluster"):
        assert list(found[name]) == list(expected[name])


def test_a_field_that_is_newer_than_a_file_has_its_default_and_any_other_must_be_there():
    @dataclass
    class Limits:
        low: float
        high: float = 9.0

    codec = record(Limits, low=NUMBER, high=NUMBER)
    assert codec.read({"low": 1.0}) == Limits(1.0, 9.0)
    with pytest.raises(TypeError, match="low"):
        codec.read({"high": 2.0})


@pytest.mark.parametrize("method", METHODS)
def test_a_model_of_each_method_scores_as_it_did_also_once_saved_again(method, tmp_path):
    folder = SAVED / "format-1" / method
    opened(folder).write(DiskStorage(), str(tmp_path))
    for model in map(opened, (folder, tmp_path)):
        assert_alike(scored(model, pa.table(PROBES)), json.loads(folder.with_suffix(".json").read_text()))


@pytest.mark.parametrize("name", ["default", "grouped_and_updated", "unscaled"])
def test_a_model_of_a_mixed_table_scores_as_it_did_also_once_saved_again(name, orders, tmp_path):
    opened(orders / name).write(DiskStorage(), str(tmp_path))
    for model in map(opened, (orders / name, tmp_path)):
        assert_alike(scored(model, NEW_DAY), pd.read_csv(orders / f"{name}.csv"))


def test_an_old_model_knows_what_it_has_learnt_and_goes_on_learning(orders):
    fitted = opened(orders / "grouped_and_updated").fitted
    learnt = pq.read_table(SAVED / "learnt_day.parquet")
    assert update_table(ArrowTable(learnt), fitted, 0.0, Phases())[1] is Update.ALREADY_LEARNT
    grown, result = update_table(ArrowTable(NEW_DAY.slice(10)), fitted, 0.0, Phases())
    assert (result, grown.model.rows) == (Update.LEARNT, fitted.model.rows + 90)
    assert np.array(scored(SavedModel(grown), NEW_DAY)["is_outlier"])[[0, 1, 2, 4]].all()


def test_pipelines_saved_by_earlier_releases_load(spark, orders):
    day = spark.read.parquet(str(SAVED / "new_day.parquet"))
    found = PipelineModel.load(str(orders / "pipeline")).transform(day).drop("v").toPandas()
    assert_alike(found, pd.read_csv(orders / "pipeline.csv"))
    assert found.outlier_reasons[4][0]["column"] == "net"
    assert Pipeline.load(str(orders / "unfitted")).getStages()[1].getSeed() == 3


def test_a_field_that_the_format_does_not_mention_is_never_dropped_in_silence():
    @dataclass
    class Grown:
        old: float
        new: float = 0.0

    with pytest.raises(TypeError, match="'new'"):
        record(Grown, old=NUMBER)


def test_columns_named_like_an_arrays_address_stay_text():
    tree = {"left_out": dict.fromkeys(["array", "start", "shape"], "empty")}
    assert unpacked(*packed(tree)) == tree
