"""Fit and score without writing anything: `evaluate` over seeds, and `compare` across methods."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.job.options import Choosing, Keywords, Labelling, Method, Reading, described
from sdcor_spark.job.runs import fit_given
from sdcor_spark.job.tables import Opened, opened
from sdcor_spark.methods import DEFAULT_METHOD, METHODS, method_named
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for
from sdcor_spark.settings import Options, Setting, Settings, between, setting
from sdcor_spark.table.protocol import combined
from sdcor_spark.table.scoring.scorer import BatchScorer, OutputColumns
from sdcor_spark.table.scoring.tally import Tallier, Tally

log = logger_for(__name__)

_LABEL, _ROW = "label", "row"
_TOP_SHARE = 0.01
_TOP_ROWS = (10, 1_000)
_ROWS_IN_PARTITION = 2**40


@dataclass(frozen=True)
class Runs(Options):
    runs: int = setting(5, "How many independent runs.", between(1, 1000))


@dataclass(frozen=True)
class Rivals(Options):
    methods: list[str] | None = setting(None, "The methods, with commas between. By default, all of them.")


COMPARE_OPTIONS = described(Reading, Labelling, Choosing, Rivals, Settings)


def evaluate_options(method: str) -> tuple[Setting, ...]:
    every = described(Reading, Labelling, Choosing, Runs, Method, method_named(method).settings_class)
    return tuple(each for each in every if each.name != "top_reasons")


def evaluate(spark: SparkSession, source: str, **options: Any) -> dict[str, dict[str, float]]:
    """The mean and standard deviation of each measure, over runs with consecutive seeds."""
    method = options.get("method", DEFAULT_METHOD)
    given = Keywords(options, evaluate_options(method), f"An evaluation of {method}")
    runs, results = given[Runs].runs, []
    with opened(spark, source, given[Reading], given[Labelling].label, Phases()) as table:
        if not table.label:
            raise InputError("Evaluating needs a label; name its column with --label.")
        for run in range(runs):
            tally, seconds = _trial(table, method, given, seed=given[Settings].seed + run)
            if not (accuracy := tally.accuracy()):
                raise InputError(f"The label {table.label!r} must mark both outliers and normal rows.")
            log.info(f"Run {run + 1} of {runs}: AUROC {accuracy['auroc']:.3f} in {seconds:.1f} s")
            results.append(accuracy | {"seconds": seconds})
    measures = {name: [result[name] for result in results] for name in results[0]}
    return {
        name: {"mean": statistics.fmean(values), "std": statistics.stdev(values) if runs > 1 else math.nan}
        for name, values in measures.items()
    }


def compare(spark: SparkSession, source: str, **options: Any) -> dict[str, dict[str, Any]]:
    """For each method: seconds, flagged rows, accuracy, and the share of its top rows among each other's."""
    given = Keywords(options, COMPARE_OPTIONS, "A comparison")
    methods = [method_named(name).name for name in dict.fromkeys(given[Rivals].methods or METHODS)]
    results: dict[str, dict[str, Any]] = {}
    tops = {}
    with opened(spark, source, given[Reading], given[Labelling].label, Phases()) as table:
        for method in methods:
            tally, seconds = _trial(table, method, given)
            tops[method] = set(tally.top.column(_ROW).to_pylist()) if tally.top else set()
            results[method] = {"seconds": seconds, "flagged": tally.flagged, **tally.accuracy()}
    for method, own in tops.items():
        agreement = {other: len(own & theirs) / max(1, len(own)) for other, theirs in tops.items()}
        results[method] |= {"top_rows": len(own), "agreement": agreement}
    return results


def _trial(source: Opened, method: str, given: Keywords, **settings: Any) -> tuple[Tally, float]:
    phases, label = Phases(), source.label
    model, sample = fit_given(source, method, given, phases, **settings)
    scorer = BatchScorer(model.fitted.for_scoring(), OutputColumns(), model.fitted.model.threshold, 0)
    tallier = Tallier(
        scorer.names, label and _LABEL, int(np.clip(_TOP_SHARE * sample.table_rows, *_TOP_ROWS))
    )

    def scored(partition: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        start = partition * _ROWS_IN_PARTITION
        for batch in batches:
            added = scorer(batch)
            columns = dict(zip(added.schema.names, added.columns, strict=True))
            columns[_ROW] = pa.array(np.arange(start, start := start + batch.num_rows))
            yield pa.RecordBatch.from_pydict(columns | ({_LABEL: batch.column(label)} if label else {}))

    def task(partition: int, batches: Iterator[pa.RecordBatch]) -> Tally:
        return tallier(partition, scored(partition, batches))

    with phases("score", f"Scoring with {method}"):
        columns = list(dict.fromkeys([*scorer.columns, *filter(None, [label])]))
        tally = combined(source.table.reduce(columns, task, tallier.combine), tallier.combine, task)
    return tally, phases.elapsed
