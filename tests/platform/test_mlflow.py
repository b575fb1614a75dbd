"""Against a real local store, a real `mlflow models serve`, and `spark_udf`."""

import json
import urllib.error
import urllib.request
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from sdcor_spark import SDCOR, GateTripped, InputError, scan, score
from sdcor_spark.job import tables
from sdcor_spark.local import LocalSDCOR
from tests.everywhere import assert_agree, collected, orders, verdicts, write
from tests.platform.processes import LOOPBACK, PATIENCE, free_port, python_without_package, serving


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mlflow")


@pytest.fixture(scope="module")
def mlflow(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("DO_NOT_TRACK", "true")
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/store.db")
        import mlflow

        mlflow.set_experiment(experiment_id=mlflow.create_experiment("scans", (folder / "files").as_uri()))
        yield mlflow


@pytest.fixture(scope="module")
def run(spark, mlflow, folder):
    source = write(orders(), folder / "orders.parquet")
    scan(spark, source, folder / "out", group_by=["store"], options={"pass": "hunter2"}, mlflow=True)
    return mlflow.last_active_run()


@pytest.fixture(scope="module")
def uri(run):
    return f"runs:/{run.info.run_id}/model"


@pytest.fixture(scope="module")
def expected(run, folder):
    return verdicts(pq.read_table(folder / "out/scores").sort_by("order_id").to_pylist())


def test_a_scan_logs_its_settings_figures_report_and_model(mlflow, run, uri, folder, expected):
    assert (run.info.status, run.data.metrics["rows"]) == ("FINISHED", 900)
    assert run.data.metrics["flagged"] == sum(row["flagged"] for row in expected)
    assert (run.data.params["group_by"], run.data.params["seed"]) == ("['store']", "0")
    assert "hunter2" not in str(run.data.params)
    page = mlflow.artifacts.load_text(f"runs:/{run.info.run_id}/report.html")
    assert page == (folder / "out/report.html").read_text()
    assert_agree(verdicts(mlflow.pyfunc.load_model(uri).predict(orders()).to_dict("records")), expected)


def test_a_tripped_gate_is_logged_inside_the_callers_run_and_a_failure_is_marked(spark, mlflow, run, folder):
    paths = [folder / "orders.parquet", folder / "out", folder / "gated"]
    with mlflow.start_run() as outer, pytest.raises(GateTripped):
        score(spark, *paths, fail_above=0.0, mlflow=True)
    [inner] = mlflow.search_runs(
        filter_string=f"tags.mlflow.parentRunId = '{outer.info.run_id}'", output_format="list"
    )
    assert inner.data.metrics["flagged"] == run.data.metrics["flagged"]
    with pytest.raises(InputError, match="already"):
        score(spark, *paths, mlflow=True)
    assert mlflow.last_active_run().info.status == "FAILED"


def test_a_snapshots_id_is_logged_whole_and_no_secret_address_is(spark, mlflow, run, folder, monkeypatch):
    snapshot, read_input = 2**62 + 1, tables.read_input
    monkeypatch.setattr(tables, "read_input", lambda *a, **k: replace(read_input(*a, **k), version=snapshot))
    where = "string(store) != 'https://hooks.example/hush'"
    score(spark, folder / "orders.parquet", folder / "out", folder / "at", where=where, mlflow=True)
    logged = mlflow.last_active_run().data
    assert (logged.params["table_version"], "table_version" in logged.metrics) == (str(snapshot), False)
    assert "hush" not in str([logged.params, logged.tags])


def test_spark_udf_agrees(spark, mlflow, uri, folder, expected):
    verdict = mlflow.pyfunc.spark_udf(spark, uri)
    found = spark.read.parquet(str(folder / "orders.parquet")).withColumn("found", verdict(F.struct("*")))
    assert_agree(collected(found.select("order_id", "found.*")), expected)


def test_a_server_with_neither_spark_nor_this_package_agrees(mlflow, folder, expected, tmp_path):
    from sdcor_spark.mlflow import save_model

    save_model(folder / "out", tmp_path / "model")
    data = {path.name for path in (tmp_path / "model/data").rglob("*") if path.is_file()}
    assert (data, list(tmp_path.rglob("*.pkl"))) == ({"model.json", "arrays.npz", "part-00000"}, [])
    assert "spark" not in (tmp_path / "model/requirements.txt").read_text()

    python = python_without_package(tmp_path / "venv", "import sys; sys.modules['pyspark'] = None")
    (tmp_path / "venv/bin/uvicorn").write_text(f'#!/bin/sh\nexec {python} -m uvicorn "$@"\n')
    (tmp_path / "venv/bin/uvicorn").chmod(0o755)
    port, direct = free_port(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [python, "-m", "mlflow", "models", "serve", "-m", "model", "--env-manager", "local"]

    def post(rows):
        records = rows.astype(object).where(rows.notna(), None).to_dict("records")
        body = json.dumps({"dataframe_records": records}, default=str).encode()
        address, headers = f"http://{LOOPBACK}:{port}/invocations", {"Content-Type": "application/json"}
        with direct.open(urllib.request.Request(address, body, headers), timeout=PATIENCE) as answer:
            return json.loads(answer.read(), parse_constant=pytest.fail)["predictions"]

    path = {"PATH": f"{python.parent}:/usr/bin:/bin"}
    with serving([*command, "--host", LOOPBACK, "--port", port], port, tmp_path, path):
        assert_agree(verdicts(post(orders())), expected)
        assert_agree(verdicts(post(orders()[row : row + 1])[0] for row in range(12)), expected[:12])
        [broken] = post(orders()[20:21].assign(price="cheap"))
        assert (broken["is_outlier"], broken["outlier_reasons"][0]["kind"]) == (True, "unreadable")
        with pytest.raises(urllib.error.HTTPError) as refusal:
            post(orders().assign(price=[[1, 2]] * len(orders())))
        assert (refusal.value.code, b"the model needs" in refusal.value.read()) == (400, True)


def test_a_local_model_of_struct_fields_is_logged_and_registered(mlflow):
    from sdcor_spark.mlflow import log_model

    rows = orders()[["items"]].assign(geo=[{"lat": each} for each in orders().weight])
    detector = LocalSDCOR().fit(rows)
    with mlflow.start_run():
        log_model(detector, registered_model_name="orders")
    found = mlflow.pyfunc.load_model("models:/orders/1").predict(rows)
    assert found.is_outlier.tolist() == (detector.predict(rows) == -1).tolist()
    assert found.outlier_reasons[2][0]["column"] == "geo.lat"


def test_mlflows_spark_flavour_predicts_the_flag_of_a_default_model(spark, mlflow, tmp_path):
    rows = orders()[["price"]].dropna().astype(float)
    model = SDCOR().fit(spark.createDataFrame(rows))
    mlflow.spark.save_model(model, str(tmp_path / "model"), dfs_tmpdir=str(tmp_path), pip_requirements=[])
    flags = mlflow.pyfunc.load_model(str(tmp_path / "model")).predict(rows[:3])
    assert list(flags) == [True, False, False]
