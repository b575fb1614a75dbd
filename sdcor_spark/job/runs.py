"""The whole jobs: scan, fit, score and update. Each publishes one folder and returns its summary.

Their keywords are the command's flags in snake case: see docs/reference.md.
"""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import SparkSession

from sdcor_spark.job import summaries
from sdcor_spark.job.options import (
    Choosing,
    Keywords,
    Labelling,
    Method,
    Publishing,
    Reading,
    Reporting,
    described,
)
from sdcor_spark.job.outcome import Outcome, score_into
from sdcor_spark.job.publish import publishing
from sdcor_spark.job.reporting import summary_without_rows, write_report
from sdcor_spark.job.summary_text import gate_text
from sdcor_spark.job.tables import Opened, opened
from sdcor_spark.methods import DEFAULT_METHOD, method_named
from sdcor_spark.phases import Phases
from sdcor_spark.redact import redact
from sdcor_spark.settings import Setting
from sdcor_spark.spark.estimator import fronts_of
from sdcor_spark.spark.model import DetectorModel, Forgetting
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child
from sdcor_spark.storage.saved_model import DOCUMENT
from sdcor_spark.table.fitting import Roles, sample_for, update_table
from sdcor_spark.table.sampling import Sample
from sdcor_spark.table.scorer import OutputColumns

JOB_REASONS = 3
UPDATE_OPTIONS = described(Reading, Publishing, Forgetting)
SCORE_OPTIONS = described(Reading, Labelling, Publishing, Reporting) + fronts_of(DEFAULT_METHOD)[1].settings

Summary = dict[str, Any]


class GateTripped(Exception):
    """More rows were flagged than `fail_above` allows. The result is published all the same."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        return gate_text(self.summary)


def fit_options(method: str) -> tuple[Setting, ...]:
    return described(
        Reading, Labelling, Choosing, Method, Publishing, method_named(method).settings_class, OutputColumns
    )


def scan_options(method: str) -> tuple[Setting, ...]:
    return fit_options(method) + Reporting.described()


def scan(spark: SparkSession, source: str, output: str, **options: Any) -> Summary:
    """Fit a model to a table, score every row, and publish scores/, model/, summary.json and report.html."""
    method, phases = options.get("method", DEFAULT_METHOD), Phases()
    given = Keywords(options, scan_options(method), f"A scan with {method}")
    with (
        opened(spark, source, given[Reading], given[Labelling].label, phases) as table,
        _publishing(spark, output, given, table) as folder,
    ):
        model, sample = fit_given(table, method, given, phases)
        outcome = _scored(folder, table, model, sample, given, phases)
        summary = _finish(spark, folder, output, table, model, phases, outcome, given[Reporting])
    return _gated(summary)


def fit(spark: SparkSession, source: str, output: str, **options: Any) -> Summary:
    """Fit a model to a table, and publish model/ and summary.json."""
    method, phases = options.get("method", DEFAULT_METHOD), Phases()
    given = Keywords(options, fit_options(method), f"A fit with {method}")
    with (
        opened(spark, source, given[Reading], given[Labelling].label, phases) as table,
        _publishing(spark, output, given, table) as folder,
    ):
        return _finish(spark, folder, output, table, fit_given(table, method, given, phases)[0], phases)


def score(spark: SparkSession, source: str, model: str, output: str, **options: Any) -> Summary:
    """Score a table with a saved model, and publish the same as a scan, with what has drifted."""
    given, phases = Keywords(options, SCORE_OPTIONS, "Scoring"), Phases()
    with (
        opened(spark, source, given[Reading], given[Labelling].label, phases) as table,
        _publishing(spark, output, given, table) as folder,
    ):
        loaded = _loaded(spark, model).setParams(**given.params(fronts_of(DEFAULT_METHOD)[1].settings))
        with phases("sample", "Sampling the table"):
            sample = sample_for(table.table, loaded.fitted, table.label)
        outcome = _scored(folder, table, loaded, sample, given, phases)
        summary = _finish(
            spark, folder, output, table, loaded, phases, outcome, given[Reporting], drift=outcome.drift()
        )
    return _gated(summary)


def update(spark: SparkSession, source: str, model: str, output: str, **options: Any) -> Summary:
    """Fold a table into a saved model, and publish the new model/ and summary.json."""
    given, phases = Keywords(options, UPDATE_OPTIONS, "An update"), Phases()
    with (
        opened(spark, source, given[Reading], None, phases) as table,
        _publishing(spark, output, given, table, builds_on_it=True) as folder,
    ):
        loaded = _loaded(spark, model)
        fitted = update_table(table.table, loaded.fitted, given[Forgetting].forget, phases)
        repeated = fitted.learnt == loaded.fitted.learnt
        held_back = not repeated and fitted.model.detector is loaded.fitted.model.detector
        return _finish(
            spark,
            folder,
            output,
            table,
            loaded.with_fitted(fitted),
            phases,
            already_learnt=repeated,
            held_back=held_back,
        )


def fit_given(
    table: Opened, method: str, given: Keywords, phases: Phases, **params: Any
) -> tuple[DetectorModel, Sample]:
    estimator_class = fronts_of(method)[0]
    settings = described(estimator_class.method.settings_class, OutputColumns)
    estimator = estimator_class(**given.params(settings) | params)
    roles = Roles(given[Choosing].features, table.label, given[Choosing].group_by or ())
    return estimator.fit_table(table.table, roles, phases)


def _publishing(
    spark: SparkSession, output: str, given: Keywords, table: Opened, builds_on_it: bool = False
) -> Any:
    overwrite = given[Publishing].overwrite
    return publishing(
        spark, str(output), overwrite=overwrite, inputs=table.locations, builds_on_it=builds_on_it
    )


def _loaded(spark: SparkSession, path: str) -> DetectorModel:
    """From a model's folder, or from the output folder that holds one."""
    storage = storage_for(spark, str(path))
    inside = child(storage.qualify(str(path)), "model")
    return (
        DetectorModel.read().session(spark).load(inside if storage.exists(child(inside, DOCUMENT)) else path)
    )


def _scored(
    folder: str, table: Opened, model: DetectorModel, sample: Sample, given: Keywords, phases: Phases
) -> Outcome:
    if model.hasParam("topReasons") and not model.isSet("topReasons"):
        model.setParams(topReasons=JOB_REASONS)
    return score_into(child(folder, "scores"), table, model, sample, given[Reporting].report_rows, phases)


def _finish(
    spark: SparkSession,
    folder: str,
    output: str,
    table: Opened,
    model: DetectorModel,
    phases: Phases,
    outcome: Outcome | None = None,
    reporting: Reporting | None = None,
    **more: Any,
) -> Summary:
    model.write_into(spark, child(folder, "model"))
    summary = {**table.facts, "output": redact(str(output)), **summaries.of_model(model), **more}
    if outcome and reporting:
        summary |= summaries.of_scores(outcome, reporting.fail_above)
        if not reporting.report_rows:
            summary = summary_without_rows(summary)
        write_report(spark, folder, outcome, summary, reporting, phases)
    summary |= {"seconds": phases.elapsed, "phases": phases.seconds}
    storage_for(spark, folder).write_bytes(child(folder, summaries.SUMMARY), summaries.as_json(summary))
    return summary


def _gated(summary: Mapping[str, Any]) -> Summary:
    if summary.get("gate", {}).get("tripped"):
        raise GateTripped(dict(summary))
    return dict(summary)
