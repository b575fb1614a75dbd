"""The whole jobs: scan, fit, score and update. Each publishes one folder and returns its summary.

Their keywords are the command's flags in snake case: see docs/reference.md.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from pyspark.sql import SparkSession

from sdcor_spark.checks.check import Check
from sdcor_spark.checks.registry import CHECKS, OF_ONE_TABLE
from sdcor_spark.columns.text_styles import restyled
from sdcor_spark.constraints.constraints import Constraints
from sdcor_spark.constraints.options import Constraining
from sdcor_spark.inputs import InputSource
from sdcor_spark.job import summaries
from sdcor_spark.job.constrained import marked_for_scoring, opened_with_constraints
from sdcor_spark.job.display import Summary
from sdcor_spark.job.options import (
    Choosing,
    Keeping,
    Keywords,
    Labelling,
    Method,
    Publishing,
    Reading,
    Reporting,
    Tracking,
    described,
)
from sdcor_spark.job.outcome import Outcome, ScoringPlan
from sdcor_spark.job.publish import publishing
from sdcor_spark.job.reporting import write_report
from sdcor_spark.job.summary_text import gate_text
from sdcor_spark.job.tables import Opened, opened
from sdcor_spark.job.to_table import ResultsTable, default_run_id, writer_for
from sdcor_spark.job.tracking import tracked
from sdcor_spark.methods import DEFAULT_METHOD, method_named
from sdcor_spark.phases import Phases
from sdcor_spark.report.privacy import private_summary
from sdcor_spark.settings import Setting
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.spark.threads import threads_of
from sdcor_spark.storage.paths import child, escape_glob
from sdcor_spark.storage.saved_model import SavedModel, scoring_settings
from sdcor_spark.storage.staging import recover
from sdcor_spark.table.drift import gone_null
from sdcor_spark.table.fitting import fit_table
from sdcor_spark.table.matching import matched
from sdcor_spark.table.sampling import Sample
from sdcor_spark.table.scoring.scorer import OutputColumns
from sdcor_spark.table.updating import Accepting, Forgetting, Update, sample_for, update_table

_SCORING = scoring_settings(method_named(DEFAULT_METHOD))
UPDATE_OPTIONS = described(Reading, Publishing, Tracking, Forgetting, Accepting)
SCORE_OPTIONS = (
    described(Reading, Labelling, Constraining, Publishing, Keeping, Tracking, Reporting) + _SCORING
)


class GateTripped(Exception):
    """A monitor has alerts, or a job's gate has tripped. The result is published all the same."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        return gate_text(self.summary)


def fit_options(method: str) -> tuple[Setting, ...]:
    return described(
        Reading,
        Labelling,
        Choosing,
        Method,
        Publishing,
        Tracking,
        method_named(method).settings_class,
        OutputColumns,
    )


def scan_options(method: str) -> tuple[Setting, ...]:
    return tuple(dict.fromkeys(fit_options(method) + described(Constraining, Keeping, Reporting)))


@tracked
def scan(spark: SparkSession, source: InputSource, output: str, **options: Any) -> Summary:
    """Fit a model to a table, score every row, and publish scores/, model/, summary.json and report.html."""
    method, phases = options.get("method", DEFAULT_METHOD), Phases()
    given = Keywords(options, scan_options(method), f"A scan with {method}")
    with (
        opened_with_constraints(spark, source, given, phases) as (table, constraints),
        _publishing(spark, output, given, table) as folder,
    ):
        results = _results_table(spark, str(output), given, table, given[OutputColumns])
        # Each leaves the cores idle while it works on the driver, so they run side by side.
        with threads_of(spark, 1) as pool:
            marking = pool.submit(marked_for_scoring, table, constraints, phases)
            model, sample = fit_given(table, method, given, phases, [*CHECKS, *OF_ONE_TABLE])
            table, marked = marking.result()
        model = model.with_reasons()
        outcome = _scored(spark, folder, marked, constraints, table.label, model, sample, given, phases)
        summary = _finish(spark, folder, output, table, model, phases, outcome, given, results)
    return _gated(summary)


@tracked
def fit(spark: SparkSession, source: InputSource, output: str, **options: Any) -> Summary:
    """Fit a model to a table, and publish model/ and summary.json."""
    method, phases = options.get("method", DEFAULT_METHOD), Phases()
    given = Keywords(options, fit_options(method), f"A fit with {method}")
    with (
        opened(spark, source, given[Reading], given[Labelling].label, phases) as table,
        _publishing(spark, output, given, table) as folder,
    ):
        model, _ = fit_given(table, method, given, phases)
        _save(spark, folder, model)
        return _finish(spark, folder, output, table, model, phases)


@tracked
def score(spark: SparkSession, source: InputSource, model: str, output: str, **options: Any) -> Summary:
    """Score a table with a saved model, and publish the same as a scan, with what has drifted."""
    given, phases = Keywords(options, SCORE_OPTIONS, "Scoring"), Phases()
    with (
        opened_with_constraints(spark, source, given, phases) as (table, constraints),
        _publishing(spark, output, given, table) as folder,
    ):
        loaded = _loaded(spark, model).with_params(given.params(_SCORING)).with_reasons()
        results = _results_table(spark, str(output), given, table, loaded.scorer.names)
        with phases("sample", "Sampling the table"):
            sample = sample_for(table.table, loaded.fitted, table.label)
            fitted = matched(loaded.fitted, table.table)
            loaded = replace(loaded, fitted=replace(fitted, layout=restyled(fitted.layout, sample.rows)))
        table, marked = marked_for_scoring(table, constraints, phases)
        outcome = _scored(spark, folder, marked, constraints, table.label, loaded, sample, given, phases)
        summary = _finish(
            spark,
            folder,
            output,
            table,
            loaded,
            phases,
            outcome,
            given,
            results,
            drift=outcome.drift(),
        )
    return _gated(summary)


@tracked
def update(spark: SparkSession, source: InputSource, model: str, output: str, **options: Any) -> Summary:
    """Fold a table into a saved model, and publish the new model/ and summary.json."""
    given, phases = Keywords(options, UPDATE_OPTIONS, "An update"), Phases()
    with (
        opened(spark, source, given[Reading], None, phases) as table,
        _publishing(spark, output, given, table, builds_on_it=True) as folder,
    ):
        loaded = _loaded(spark, model)
        fitted, result = update_table(
            table.table, loaded.fitted, given[Forgetting].forget, phases, given[Accepting].accept
        )
        grown = replace(loaded, fitted=fitted)
        _save(spark, folder, grown)
        return _finish(
            spark,
            folder,
            output,
            table,
            grown,
            phases,
            already_learnt=result is Update.ALREADY_LEARNT,
            held_back=result is Update.HELD_BACK,
        )


def fit_given(
    table: Opened,
    method: str,
    given: Keywords,
    phases: Phases,
    kinds: Sequence[type[Check]] = CHECKS,
    **changes: Any,
) -> tuple[SavedModel, Sample]:
    detector = method_named(method)
    settings = replace(given[detector.settings_class], **changes)
    fitted, sample = fit_table(
        table.table, detector, settings, given[Choosing].roles(table.label), phases, kinds
    )
    return SavedModel(fitted, given.params(scoring_settings(detector))), sample


def _publishing(
    spark: SparkSession, output: str, given: Keywords, table: Opened, builds_on_it: bool = False
) -> Any:
    overwrite = given[Publishing].overwrite
    return publishing(
        spark, str(output), overwrite=overwrite, inputs=table.locations, builds_on_it=builds_on_it
    )


def _results_table(
    spark: SparkSession,
    output: str,
    given: Keywords,
    table: Opened,
    names: OutputColumns,
) -> ResultsTable | None:
    """Refuses before any work what can be seen to fail."""
    keeping = given[Keeping]
    if not keeping.to_table:
        return None
    writer = writer_for(spark, keeping.to_table, [*table.locations, escape_glob(output)])
    run_id = keeping.run_id or default_run_id(spark, table, given[Reading].where, output)
    results = ResultsTable(writer, run_id, names)
    results.prepare(table.table.frame)
    return results


def _loaded(spark: SparkSession, path: str) -> SavedModel:
    storage = storage_for(spark, str(path))
    if not storage.exists(str(path)):
        recover(storage, str(path))
    return SavedModel.read(storage, str(path))


def _scored(
    spark: SparkSession,
    folder: str,
    marked: SparkTable,
    constraints: Constraints,
    label: str | None,
    model: SavedModel,
    sample: Sample,
    given: Keywords,
    phases: Phases,
) -> Outcome:
    plan = ScoringPlan.of(constraints.table, model, label, given[Reporting].report_rows, constraints)
    plan = plan.guided_by(sample)
    # The driver only waits while rows are scored, and a large model takes seconds to save.
    with threads_of(spark, 1) as pool:
        saving = pool.submit(_save, spark, folder, model)
        outcome = plan.score_into(child(folder, "scores"), marked, sample, given[Keeping].keep, phases)
        saving.result()
    return outcome


def _save(spark: SparkSession, folder: str, model: SavedModel) -> None:
    model.write(storage_for(spark, folder), child(folder, "model"))


def _finish(
    spark: SparkSession,
    folder: str,
    output: str,
    table: Opened,
    model: SavedModel,
    phases: Phases,
    outcome: Outcome | None = None,
    given: Keywords | None = None,
    results: ResultsTable | None = None,
    **more: Any,
) -> Summary:
    table.require_unchanged()
    summary = {
        **summaries.masked({**table.facts, "output": str(output)}),
        **summaries.of_model(model),
        **more,
    }
    if outcome and given:
        reporting, keeping = given[Reporting], given[Keeping]
        is_gated = reporting.fail_above is not None
        emptied = gone_null(table.table, model.fitted, outcome.sample) if is_gated else []
        summary |= summaries.of_scores(
            outcome, reporting.fail_above, emptied, given[Constraining].fail_on_breach
        )
        if results:
            keeping = replace(keeping, run_id=results.run_id)
            results.commit(child(folder, "scores"), outcome, keeping, phases)
        summary |= summaries.masked(asdict(keeping))
        if not reporting.report_rows:
            summary = private_summary(summary, model.fitted.model.rows)
        write_report(spark, folder, outcome, summary, reporting, phases, str(output))
    summary |= {"seconds": phases.elapsed, "phases": phases.seconds}
    storage_for(spark, folder).write_bytes(child(folder, summaries.SUMMARY), summaries.as_json(summary))
    return Summary(summary)


def _gated(summary: Mapping[str, Any]) -> Summary:
    if summary.get("gate", {}).get("tripped"):
        raise GateTripped(Summary(summary))
    return Summary(summary)
