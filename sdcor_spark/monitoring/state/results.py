"""A period's own folder: its summary and its page, beside its flagged rows."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from pyspark.sql import SparkSession

from sdcor_spark.job import summaries
from sdcor_spark.job.options import Reporting
from sdcor_spark.job.outcome import Outcome
from sdcor_spark.job.reporting import CONTENTS, PAGE, SCORES, period_page, write_report
from sdcor_spark.monitoring.measuring.measures import Period
from sdcor_spark.monitoring.state.ledger import PERIODS, Ledger
from sdcor_spark.monitoring.state.pages.period import contents_of
from sdcor_spark.monitoring.state.privacy import Shown
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for
from sdcor_spark.report.privacy import private_summary
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child

log = logger_for(__name__)


def write_result(
    spark: SparkSession | None,
    folder: str,
    facts: dict[str, Any],
    verdict: dict[str, Any],
    outcome: Outcome | None,
    report_rows: int,
    phases: Phases,
) -> bool:
    """Says whether the folder has a report of the scores. Its page is drawn once the verdict is committed."""
    storage, summary = storage_for(spark, folder), facts
    if outcome:
        scores = summaries.of_model(outcome.model) | summaries.of_scores(outcome, None)
        summary = scores | facts | {"keep": "flagged"}
        if not report_rows:
            summary = private_summary(summary, outcome.model.fitted.model.rows)
        reporting = Reporting(report=False, report_rows=report_rows)
        write_report(spark, folder, outcome, summary, reporting, phases)  # type: ignore[arg-type]
    storage.write_bytes(child(folder, summaries.SUMMARY), summaries.as_json(summary | verdict))
    return storage.exists(child(folder, CONTENTS))


def verdict_of(period: Period, shown: Shown) -> dict[str, Any]:
    """The part of its summary that an acceptance may change."""
    return {"status": period.status, "alerts": shown.alerts(period)}


def result_views(
    ledger: Ledger,
    shown: Shown,
    period: Period,
    written: Callable[[str], bytes | None],
    exists: Callable[[str], bool],
) -> Iterator[tuple[str, bytes]]:
    """Its summary and its page, under the verdict as it now stands."""
    folder = f"{PERIODS}/{ledger.label(period)}"
    summary_file, contents = f"{folder}/{summaries.SUMMARY}", contents_of(ledger, shown, period)
    summary, report = _document(written(summary_file)), _document(written(f"{folder}/{CONTENTS}"))
    if not summary:  # A run was killed while it replaced the file.
        summary = report.get("summary") or {
            "input": ledger.table,
            "period": contents.label,
            "rows": period.rows,
        }
    yield summary_file, summaries.as_json(summary | verdict_of(period, shown))
    if report and exists(f"{folder}/{SCORES}"):
        report["scores"] = f"{ledger.origin.output}/{folder}/{SCORES}"
    try:
        page = period_page(contents, report)
    except Exception:  # A damaged report must not stop every later run.
        log.warning("The findings of %s could not be drawn. The verdict is not affected.", contents.label)
        log.debug("The report failed", exc_info=True)
        page = period_page(contents)
    yield f"{folder}/{PAGE}", page


def _document(file: bytes | None) -> dict[str, Any]:
    """Empty if it is missing or cut short."""
    try:
        return json.loads(file or b"")
    except ValueError:
        return {}
