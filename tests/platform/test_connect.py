"""Against the real Spark Connect server, whose Python does not have the package."""

import os
import socket

import pandas as pd
import pytest

from sdcor_spark import InputError
from tests.platform.outputs import (
    FEATURES,
    FLAGS,
    READERS,
    assert_same_result,
    assert_same_scores,
    assert_whole,
    scores_of,
)
from tests.platform.processes import (
    LOOPBACK,
    SDCOR,
    free_port,
    own_driver,
    private_disk,
    run,
    serving,
    spark_submit,
)


@pytest.fixture(scope="module")
def remote(bare_python, can_mount, unshared, tmp_path_factory):
    port = free_port()
    settings = {"spark.connect.grpc.binding.address": LOOPBACK, "spark.connect.grpc.binding.port": port}
    command = spark_submit("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", **settings)
    if can_mount:
        command = private_disk(unshared, "50m", command)
    with serving(command, port, tmp_path_factory.mktemp("server"), {"PYSPARK_PYTHON": bare_python}):
        yield f"sc://{LOOPBACK}:{port}"


@pytest.fixture(scope="module")
def client(remote, tmp_path_factory):
    with own_driver(tmp_path_factory.mktemp("client"), SPARK_REMOTE=remote) as call:
        yield call


def session():
    """Like Databricks serverless, it cannot cache."""
    from pyspark.sql.connect.dataframe import DataFrame

    from sdcor_spark.spark.session import open_session

    DataFrame.cache = DataFrame.persist = None
    spark = open_session()
    assert not hasattr(spark, "sparkContext")
    return spark


def collected(df):
    return df.toPandas().sort_values("id", ignore_index=True)


def in_sql(table, path):
    from sdcor_spark import SDCORModel

    spark = session()
    SDCORModel.load(path).register(spark, "verdict")
    spark.read.parquet(str(table)).createOrReplaceTempView("rows")
    return collected(spark.sql("SELECT *, v.* FROM (SELECT *, verdict(struct(*)) v FROM rows)"))


def test_a_model_is_a_sql_function(client, small_table, local_result):
    found = client(in_sql, small_table, str(local_result / "model"))
    assert_same_scores(found, scores_of(local_result).head(len(found)))


def fit_save_load(table, path):
    from sdcor_spark import SDCOR, SDCORModel

    df = session().read.parquet(str(table))
    model = SDCOR(inputCols=FEATURES).fit(df)
    SDCOR(inputCols=["a"]).fit(df.limit(500)).save(path)
    with pytest.raises(InputError, match="already exists"):
        model.save(path)
    model.write().overwrite().save(path)
    return collected(model.transform(df)), collected(SDCORModel.load(path).transform(df))


def test_a_model_fits_transforms_saves_over_another_and_loads(client, table, local_result_by, tmp_path):
    fitted, loaded = client(fit_save_load, table, f"file://{tmp_path}/a model")
    assert_same_scores(fitted, scores_of(local_result_by["spark"]))
    assert_same_scores(loaded, fitted)
    assert os.listdir(tmp_path) == ["a model"]


def through_pipeline(table, path):
    from pyspark.ml import Pipeline, PipelineModel
    from pyspark.ml.feature import VectorAssembler

    from sdcor_spark import SDCOR

    df = session().read.parquet(str(table))
    stages = [VectorAssembler(inputCols=FEATURES, outputCol="vector"), SDCOR(featuresCol="vector")]
    model = Pipeline(stages=stages).fit(df)
    model.save(path)
    return [collected(one.transform(df).drop("vector")) for one in (model, PipelineModel.load(path))]


def test_a_pipeline_fits_saves_and_loads(client, small_table, tmp_path):
    fitted, loaded = client(through_pipeline, small_table, str(tmp_path / "pipeline"))
    assert fitted.is_outlier[fitted.label].all()
    assert fitted.is_outlier.mean() < 0.02
    assert_same_scores(loaded, fitted)


def whole_job(source, output, options):
    from sdcor_spark import scan

    scan(session(), str(source), str(output), features=FEATURES, label="label", overwrite=True, **options)


@pytest.mark.parametrize("reader", READERS)
def test_the_whole_job_gives_local_modes_result(client, reader, table, local_result_by, tmp_path):
    client(whole_job, table, tmp_path / "out", {"reader": reader})
    assert_same_result(tmp_path / "out", local_result_by[reader], reader)


def test_the_command_scans_a_csv_by_relative_paths(remote, small_table, tmp_path):
    pd.read_parquet(small_table).to_csv(tmp_path / "rows 1.csv", index=False)
    run([SDCOR, "scan", "rows 1.csv", "--output", "out", *FLAGS], cwd=tmp_path, env={"SPARK_REMOTE": remote})
    summary = assert_whole(tmp_path / "out")
    assert (summary["rows"], summary["auroc"] > 0.99) == (5000, True)


def test_a_folder_that_the_server_does_not_share_is_refused(client, can_mount, small_table, unshared):
    if not can_mount:
        pytest.skip("this user may not mount a disk of its own")
    with pytest.raises(InputError, match="do not see the same"):
        client(whole_job, small_table, unshared / "new/out", {})
    assert os.listdir(unshared) == []


def test_a_server_that_is_not_there_is_one_line_without_the_token(small_table, tmp_path):
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        remote = f"sc://{LOOPBACK}:{deaf.getsockname()[1]}/;token=hunter2"
        command = [SDCOR, "scan", small_table, "--output", "out", "--master", remote]
        (line,) = run(command, cwd=tmp_path, expect=2)[1].splitlines()
    assert ("No Spark Connect server" in line, "hunter2" in line) == (True, False)
