"""A period's own folder: its summary and its report, beside its flagged rows."""

from typing import Any

from pyspark.sql import SparkSession

from sdcor_spark.job import summaries
from sdcor_spark.job.options import Reporting
from sdcor_spark.job.outcome import Outcome
from sdcor_spark.job.reporting import PAGE, write_report
from sdcor_spark.phases import Phases
from sdcor_spark.report.privacy import private_summary
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child


def write_result(
    spark: SparkSession | None,
    folder: str,
    verdict: dict[str, Any],
    outcome: Outcome | None,
    report_rows: int,
    phases: Phases,
) -> bool:
    """Says whether the folder has a page."""
    storage, summary = storage_for(spark, folder), verdict
    if outcome:
        scores = summaries.of_model(outcome.model) | summaries.of_scores(outcome, None)
        summary = scores | verdict | {"keep": "flagged"}
        if not report_rows:
            summary = private_summary(summary, outcome.model.fitted.model.rows)
        write_report(spark, folder, outcome, summary, Reporting(report_rows=report_rows), phases)  # type: ignore[arg-type]
    storage.write_bytes(child(folder, summaries.SUMMARY), summaries.as_json(summary))
    return storage.exists(child(folder, PAGE))
