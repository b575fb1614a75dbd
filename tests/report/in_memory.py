"""The contents of a scan's report.json, with no JVM."""

import json

import pyarrow as pa

from sdcor_spark.checks.registry import CHECKS, OF_ONE_TABLE
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.job import summaries
from sdcor_spark.job.outcome import ScoringPlan
from sdcor_spark.job.report_contents import contents
from sdcor_spark.phases import Phases
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.fitting import Roles, fit_table
from sdcor_spark.table.in_memory import ArrowTable


def report_of(frame):
    table = ArrowTable(pa.Table.from_pandas(frame, preserve_index=False))
    kinds = [*CHECKS, *OF_ONE_TABLE]
    fitted, sample = fit_table(table, SDCORDetector, SDCORSettings(), Roles(), Phases(), kinds)
    model = SavedModel(fitted).with_reasons()
    plan = ScoringPlan.of(table, model, None, 20).guided_by(sample)

    def scored(batch):
        added = plan.scorer(batch)
        both = pa.RecordBatch.from_arrays(
            batch.columns + added.columns, batch.schema.names + added.schema.names
        )
        return both.select(plan.tallied_columns)

    outcome = plan.outcome(sample, plan.tallier(0, map(scored, table.batches(table.schema.names))))
    facts = {"input": "table", "keep": "all", "seconds": 1.0, "phases": {}}
    summary = facts | summaries.of_model(model) | summaries.of_scores(outcome, None)
    return json.loads(summaries.as_json(contents(outcome, summary))) | {"scores": "file:/out/scores"}
