import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from chispa import assert_df_equality
from numpy.testing import assert_allclose, assert_array_equal
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score

from sdcor_spark import SDCOR, InputError, SDCORModel
from sdcor_spark.columns.features import Features, Numeric
from sdcor_spark.core.records import packed
from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.job.generate import synthetic_frame
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.report import words
from sdcor_spark.storage.model_format import FORMAT, table_model
from sdcor_spark.table.model import TableModel

FEATURES = ["f0", "f1", "f2"]
BLOBS = Blobs(columns=3, clusters=2)


@pytest.fixture(scope="module")
def table(spark):
    rows, labels = BLOBS.rows(2000)
    return spark.createDataFrame(pd.DataFrame(rows, columns=FEATURES).assign(label=labels)).localCheckpoint()


@pytest.fixture(scope="module")
def model(table):
    return SDCOR(inputCols=FEATURES, topReasons=2).fit(table)


def state_of(model):
    document, arrays = packed(table_model(model.method).write(replace(model.fitted, seconds={})))
    return document, {name: array.tobytes() for name, array in arrays.items()}


def test_transform_adds_its_columns_and_flags_the_planted_rows(table, model):
    scored = model.transform(table)
    assert scored.dtypes[4:7] == [("outlier_score", "double"), ("is_outlier", "boolean"), ("cluster", "int")]
    rows = scored.toPandas()
    assert roc_auc_score(rows.label, rows.outlier_score) > 0.999
    assert (rows.is_outlier != rows.label).sum() <= 2
    assert_array_equal(rows.outlier_reasons.notna(), rows.is_outlier)
    assert (model.summary.rows, model.summary.clusters, model.summary.features) == (2000, 2, FEATURES)


@pytest.mark.parametrize("with_category", [False, True])
def test_a_collected_reason_can_be_put_in_words(spark, with_category):
    rows = [(float(n % 10), "web") for n in range(2000)] + [(500.0, "web"), (4.0, "fax")]
    orders = spark.createDataFrame(rows, ["amount", "channel"])
    scored = SDCOR(inputCols=orders.columns[: 1 + with_category], topReasons=1).fit(orders).transform(orders)
    said = [words.reason(row.outlier_reasons[0]) for row in scored.where("is_outlier").collect()]
    assert said[0].startswith("amount is 500; rows like it have about ")
    assert said[1:] == ["channel is 'fax'; rows like it mostly have 'web'"] * with_category


def test_spark_and_the_local_front_give_the_same_scores_from_one_model(table):
    rows = table.toPandas()[FEATURES].to_numpy()
    local = LocalSDCOR().fit(rows)
    on_spark = (
        SDCORModel(TableModel(Features(tuple(map(Numeric, FEATURES))), local.model_, {}))
        .transform(table)
        .toPandas()
    )
    assert_allclose(on_spark.outlier_score, -local.score_samples(rows), rtol=1e-12)
    assert_array_equal(on_spark.is_outlier, local.predict(rows) == -1)


def test_a_fold_over_partitions_counts_every_row_once_and_repeats_with_its_seed(spark):
    large = synthetic_frame(spark, BLOBS, 90_000, 3).localCheckpoint()
    first, again = (SDCOR(labelCol="label", seed=np.int32(3)).fit(large) for _ in range(2))
    assert state_of(first) == state_of(again)
    miniclusters = first.fitted.model.detector.miniclusters
    counted = sum(member.moments.count for member in miniclusters.members) + miniclusters.retained.count
    assert counted == pytest.approx(90_000)
    # Another order and other partitions, and so another sample, are still the same input.
    assert state_of(first.update(large.repartition(2))) == state_of(first)
    assert first.update(large.limit(89_999)).summary.rows == 179_999


def test_a_retried_update_is_known_though_the_rows_come_in_another_order_on_every_pass(spark, model):
    @F.pandas_udf("double")
    def chance(values: pd.Series) -> pd.Series:
        return pd.Series(np.random.default_rng().random(len(values)))

    # As after a shuffle on a cluster.
    unsteady = synthetic_frame(spark, BLOBS, 60_000, 2).sortWithinPartitions(chance("f0"))
    once = model.update(unsteady)
    assert (once.summary.rows, once.update(unsteady).summary.rows) == (62_000, 62_000)


def test_a_saved_model_scores_identically_and_is_replaced_only_when_asked(table, model, tmp_path):
    path = str(tmp_path / "model")
    model.copy({model.scoreCol: "old"}).save(path)
    with pytest.raises(InputError, match="already exists"):
        model.save(path)
    model.write().overwrite().save(path)
    loaded = SDCORModel.load(path)
    assert loaded.uid == model.uid
    assert state_of(loaded) == state_of(model)
    assert_df_equality(loaded.transform(table), model.transform(table))


def test_saving_never_replaces_a_folder_that_is_not_a_model(model, tmp_path):
    (tmp_path / "metadata").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        model.write().overwrite().save(str(tmp_path))
    assert (tmp_path / "metadata").read_text() == "mine"


def test_it_works_in_a_pipeline_and_reasons_name_the_assembled_columns(table, model, tmp_path):
    stages = [VectorAssembler(inputCols=FEATURES, outputCol="v"), SDCOR(featuresCol="v").setTopReasons(2)]
    Pipeline(stages=stages).save(str(tmp_path / "unfitted"))
    Pipeline.load(str(tmp_path / "unfitted")).fit(table).save(str(tmp_path / "fitted"))
    assert_df_equality(
        PipelineModel.load(str(tmp_path / "fitted")).transform(table).drop("v"), model.transform(table)
    )


def test_a_row_scores_the_same_alone_and_an_empty_table_gives_an_empty_result(table, model):
    top = model.transform(table).orderBy("outlier_score", ascending=False).first()
    alone = model.transform(table.where(table.f0 == top.f0)).first()
    assert (alone.outlier_score, alone.is_outlier) == (pytest.approx(top.outlier_score), True)
    assert model.transform(table.limit(0)).collect() == []


def test_a_file_streams_scores_equal_the_batchs(spark, table, model, tmp_path):
    table.repartition(2).write.parquet(str(tmp_path / "in"))
    stream = (
        spark.readStream.schema(table.schema).option("maxFilesPerTrigger", 1).parquet(str(tmp_path / "in"))
    )
    writer = model.transform(stream).writeStream.option("checkpointLocation", str(tmp_path / "progress"))
    writer.trigger(availableNow=True).start(str(tmp_path / "out")).awaitTermination()
    streamed = spark.read.parquet(str(tmp_path / "out")).toPandas().sort_values("f0")
    batch = model.transform(table).toPandas().sort_values("f0")
    assert_allclose(streamed.outlier_score, batch.outlier_score)
    assert_array_equal(streamed.is_outlier, batch.is_outlier)


def test_a_new_threshold_and_new_names_apply_without_a_refit(table, model):
    scored = model.transform(table, {model.threshold: 1.5, model.predictionCol: "odd"}).toPandas()
    assert_array_equal(scored.odd, scored.outlier_score > 1.5)


def test_fifty_rows_in_two_hundred_partitions_put_the_planted_row_on_top(spark):
    rows = np.random.default_rng(0).normal(size=(50, 2))
    rows[0] = 15
    sparse = spark.createDataFrame(rows.tolist(), "a double, b double").repartition(200)
    scored = SDCOR().fit(sparse).transform(sparse.coalesce(2)).toPandas()
    assert np.isfinite(scored.outlier_score).all()
    assert scored.loc[scored.outlier_score.idxmax(), ["a", "is_outlier"]].tolist() == [15, True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop("f1"), "no column 'f1' that the model needs"),
        (lambda table: table.withColumn("f1", F.current_date()), "'f1' is of type date"),
        (
            lambda table: table.withColumn("Outlier_Score", table.f1),
            "already a column named 'outlier_score'.*scoreCol",
        ),
    ],
)
def test_a_table_that_does_not_suit_the_model_is_refused_before_any_job(table, model, change, message):
    with pytest.raises(InputError, match=message):
        model.transform(change(table))


def test_the_models_columns_are_found_in_any_letter_case_and_order(table, model):
    renamed = table.selectExpr("f2 as F2", "f0 as F0", "f1")
    assert_df_equality(*(model.transform(each).select("outlier_score") for each in (renamed, table)))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"minpts": 3}, "Did you mean 'minPts'"),
        ({"sampleRate": 2}, "at most 1"),
        ({"inputCols": "f0"}, "a list"),
    ],
)
def test_a_wrong_param_is_refused_at_once(params, message):
    with pytest.raises(InputError, match=message):
        SDCOR(**params)


def test_a_notebook_shows_the_summary_with_names_as_text(table):
    shown = SDCOR().fit(table.selectExpr("f0 as `<b>x`"))._repr_html_()
    assert "&lt;b&gt;x" in shown
    assert "2,000" in shown


def rewrite(folder, **changes):
    document = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(document | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: rewrite(folder, format=FORMAT + 1), "has format .*upgrade"),
        (lambda folder: rewrite(folder, state={}), "damaged"),
        (lambda folder: (folder / "model.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "arrays.npz").write_bytes(b"PK"), "damaged"),
        (lambda folder: (folder / "arrays.npz").unlink(), "damaged"),
        (shutil.rmtree, "no model at"),
    ],
)
def test_a_damaged_or_newer_model_gives_a_clear_error(model, tmp_path, damage, message):
    model.save(str(tmp_path / "model"))
    damage(tmp_path / "model")
    with pytest.raises(InputError, match=message):
        SDCORModel.load(str(tmp_path / "model"))


@pytest.mark.parametrize("reader", ["spark", "pyarrow"])
def test_a_table_made_with_the_fits_own_seed_is_still_sampled_evenly(spark, tmp_path, reader):
    pd.DataFrame({"x": np.random.default_rng(0).random(150_000)}).to_parquet(tmp_path / "x.parquet")
    made = spark.range(150_000).selectExpr("rand(0) as x")
    table = made if reader == "spark" else spark.read.parquet(str(tmp_path / "x.parquet"))
    assert SDCOR(seed=0).fit(table).fitted.model.reference.mean() == pytest.approx(0.5, abs=0.02)


def test_the_estimators_params_serve_transform_also_after_an_update_and_pickling(table):
    estimator = SDCOR(inputCols=FEATURES)
    estimator, model = pickle.loads(pickle.dumps((estimator, estimator.fit(table).update(table.limit(50)))))
    assert model.transform(table, {estimator.threshold: 0.0}).where("is_outlier").count() == 2000


def test_a_stream_can_neither_be_fitted_nor_update_a_model(spark, model):
    for learn in (SDCOR().fit, model.update):
        with pytest.raises(InputError, match="A stream cannot be fitted"):
            learn(spark.readStream.format("rate").load())


def test_a_feature_that_is_all_null_may_be_of_any_type(table, model):
    scored = model.transform(table.withColumn("f0", F.lit(None).cast("date")))
    assert scored.where("outlier_score is not null").count() == 2000


def test_a_day_of_stray_text_leaves_room_for_new_categories(spark):
    def day(seed, channel):
        return spark.range(4000).selectExpr(f"randn({seed}) amount", f"{channel} channel")

    model = SDCOR().fit(day(0, "'web'")).update(day(1, "concat('x', id)"))
    for seed in (2, 3, 4):
        model = model.update(day(seed, "if(id % 4 = 0, 'app', 'web')"))
    probes = spark.createDataFrame([(0.0, "app"), (0.0, "fax")], ["amount", "channel"])
    assert [row.is_outlier for row in model.transform(probes).collect()] == [False, True]
