"""Scans each day's orders. Needs Airflow 3, its apache-spark provider and a `spark_default` connection."""

from datetime import UTC, datetime

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, CronTriggerTimetable

PROJECT = "/opt/sdcor"  # A checkout in which `make zip` has run.
# The day before the run's own. A run that is started by hand may have no logical date, and so no `ds`.
DAY = "{{ (dag_run.logical_date or dag_run.run_after).date() - macros.timedelta(days=1) }}"
ARGUMENTS = [
    "hdfs:///lake/orders",
    f"--where=day = '{DAY}'",
    f"--output=hdfs:///scans/orders/day={DAY}",
    "--overwrite",  # A retry replaces its own earlier result.
    "--fail-above=0.02",  # The task fails, after publishing, if more than 2% is flagged.
]

with DAG(
    dag_id="scan_orders",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    schedule=CronTriggerTimetable("30 2 * * *", timezone="UTC"),
    catchup=False,
    max_active_runs=1,
) as dag:
    SparkSubmitOperator(
        task_id="scan",
        conn_id="spark_default",
        application=f"{PROJECT}/jobs/scan.py",
        py_files=f"{PROJECT}/dist/sdcor_spark.zip",
        application_args=ARGUMENTS,
    )
