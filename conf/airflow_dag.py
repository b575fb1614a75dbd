"""Watches a whole lake. Needs Airflow 2.11 or 3, its Spark provider and a `spark_default` connection."""

from datetime import UTC, datetime

from airflow import DAG
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

PROJECT = "/opt/sdcor"  # A checkout in which `make zip` has run.
# Each run judges the days that it has not yet seen. The task fails, after publishing, if there is an alert.
ARGUMENTS = ["hdfs:///lake", "--exclude=tmp_*", "--output=hdfs:///scans/lake"]

with DAG(
    dag_id="monitor_lake",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    schedule="30 2 * * *",
    catchup=False,
    max_active_runs=1,
) as dag:
    SparkSubmitOperator(
        task_id="monitor",
        conn_id="spark_default",
        application=f"{PROJECT}/jobs/monitor_all.py",
        py_files=f"{PROJECT}/dist/sdcor_spark.zip",
        application_args=ARGUMENTS,
    )
