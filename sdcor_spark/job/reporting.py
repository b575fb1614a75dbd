"""Writes `report.json` and `report.html`, during a scan or afterwards."""

import json
from typing import Any

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.job.options import Keywords, Reporting
from sdcor_spark.job.outcome import Outcome
from sdcor_spark.job.report_contents import contents
from sdcor_spark.job.summaries import SUMMARY, as_json
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for, redact
from sdcor_spark.report.monitor.cards import PeriodPage
from sdcor_spark.report.privacy import private_report, private_summary
from sdcor_spark.spark.session import open_session
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.paths import Address, child

log = logger_for(__name__)

PAGE, CONTENTS, SCORES = "report.html", "report.json", "scores"
REPORT_OPTIONS = tuple(each for each in Reporting.described() if each.name == "report_rows")


def write_report(
    spark: SparkSession,
    folder: str,
    outcome: Outcome,
    summary: dict[str, Any],
    reporting: Reporting,
    phases: Phases,
    output: str | None = None,
) -> None:
    """The contents are written even without the page, so that it can be drawn later. It never raises.

    `output` is where `folder` will be published, if it has scores. The page's queries read them there.
    """
    try:
        with phases("report", "Writing the report" if reporting.report else "Summing up"):
            storage = storage_for(spark, folder)
            report = contents(outcome, summary | {"seconds": phases.elapsed, "phases": dict(phases.seconds)})
            report["scores"] = output and _scores_in(storage_for(spark, output), output)
            document = as_json(report if reporting.report_rows else private_report(report), indent=None)
            storage.write_bytes(child(folder, CONTENTS), document)
            if reporting.report:
                storage.write_bytes(child(folder, PAGE), _page(json.loads(document)))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        log.warning("The report could not be written (%s). The scores are not affected.", cause)
        log.debug("The report failed", exc_info=True)


def rebuild(output: str, **options: Any) -> str:
    """Draw report.html again from an output folder's report.json, and return its address.

    `report_rows` shows fewer rows than the scan kept. With 0, they also leave report.json and summary.json.
    """
    output, rows = (
        str(output),
        Keywords(options, REPORT_OPTIONS, "A report").params(REPORT_OPTIONS).get("reportRows"),
    )
    storage = storage_for(session_for(output), output)
    page, document, summary = (child(storage.qualify(output), name) for name in (PAGE, CONTENTS, SUMMARY))
    if not storage.exists(document):
        raise InputError(f"{output} holds no {CONTENTS}. Name the output folder of a scan.")
    try:
        report = json.loads(storage.read_bytes(document))
        kept, flagged = len(report["top"]), report["summary"]["flagged"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"The {CONTENTS} in {output} is damaged. Run the scan again.") from None
    if rows and kept < min(rows, flagged):
        raise InputError(f"The scan kept {kept:,} top rows. To show {rows:,}, scan again with --report-rows.")
    if rows == 0:
        report = private_report(report)
        storage.write_bytes(
            summary, as_json(private_summary(json.loads(storage.read_bytes(summary)), report["rows_learnt"]))
        )
        storage.write_bytes(document, as_json(report))
    if storage.exists(child(output, SCORES)):  # The folder may have been moved.
        report["scores"] = _scores_in(storage, output)
    if "period" in report["summary"]:
        verdict = PeriodPage.of_summary(json.loads(storage.read_bytes(summary)))
        storage.write_bytes(page, period_page(verdict, report, rows))
    else:
        storage.write_bytes(page, _page(report, rows))
    return redact(child(output, PAGE))


def session_for(path: str) -> SparkSession | None:
    """Spark is started only to reach a folder that is not on this machine."""
    is_local = Address.of(path).scheme in ("", "file")
    return SparkSession.getActiveSession() if is_local else open_session()


def period_page(period: PeriodPage, report: dict[str, Any] | None = None, rows: int | None = None) -> bytes:
    """A monitor's verdict on a period, above the report of its rows if they were scored."""
    from sdcor_spark.report.monitor.render import render_period

    return render_period(period, report, rows).encode()


def _scores_in(storage: Storage, output: str) -> str:
    return redact(child(storage.qualify(output), SCORES))


def _page(report: dict[str, Any], rows: int | None = None) -> bytes:
    from sdcor_spark.report.page.render import render  # so that a runtime without Jinja2 can still scan

    return render(report, rows).encode()
