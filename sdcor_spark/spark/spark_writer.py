"""Write scores with Spark's own writer, for the stores and the types that PyArrow cannot serve."""

import base64
import pickle
import zlib
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from uuid import uuid4

import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql.types import NullType

from sdcor_spark.columns.batches import resized
from sdcor_spark.spark.cluster import with_columns
from sdcor_spark.spark.conf import batch_limits, configured
from sdcor_spark.spark.direct.writing import Scoring
from sdcor_spark.spark.failures import input_errors_from_tasks
from sdcor_spark.spark.fields import cheapest
from sdcor_spark.spark.names import column
from sdcor_spark.table.protocol import BREACHES, T, combined

# Spark's defaults are INT96, which pandas misreads, and in 3.5 an error for any date before 1582.
TIME_SETTINGS = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}
# The driver gets one summary from each.
_MOST_TASKS = 1_000


def write_with_spark(df: DataFrame, scoring: Scoring[T], path: str) -> T:
    """Each task puts its summary in a further column of its last row, which Spark observes and then drops."""
    added, summary = scoring.scorer.schema, f"summary_{uuid4().hex}"
    wanted = dict.fromkeys([*scoring.scorer.columns, *scoring.summary_columns])
    columns = [name for name in wanted if name not in added.names]
    add = partial(_score_and_summarise, scoring, summary)
    scored = with_columns(
        df.coalesce(_MOST_TASKS), columns, add, added.append(pa.field(summary, pa.string()))
    )
    observation = Observation()
    scored = scored.observe(observation, F.concat_ws(",", F.collect_list(summary)).alias("all"))
    scored = scored.drop(summary, BREACHES)
    if scoring.only_where:
        scored = scored.where(column(scoring.only_where))
    # Parquet has no type for a column that is null by its type.
    untyped = [field.name for field in scored.schema if isinstance(field.dataType, NullType)]
    scored = scored.withColumns(dict.fromkeys(untyped, F.lit(None).cast("string"))) if untyped else scored
    settings = {**TIME_SETTINGS, **batch_limits(df.select(cheapest(df, columns)).schema)}
    with input_errors_from_tasks(), configured(df.sparkSession, settings):
        scored.write.parquet(path)
    parts = sorted((part.split(":") for part in observation.get["all"].split(",") if part), key=itemgetter(0))
    summaries = (pickle.loads(zlib.decompress(base64.b64decode(text))) for _, text in parts)
    return combined(summaries, scoring.combine, scoring.summarise)


def _score_and_summarise(
    scoring: Scoring[T], name: str, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    def ending_with(added: pa.RecordBatch, text: str | None) -> pa.RecordBatch:
        last = pa.concat_arrays([pa.nulls(len(added) - 1, pa.string()), pa.array([text], pa.string())])
        return pa.RecordBatch.from_arrays([*added.columns, last], [*added.schema.names, name])

    context = TaskContext.get()
    partition, held, summary = context.partitionId() if context else 0, None, None
    for batch in resized(batches, scoring.scorer.batch_rows):
        if held is not None:
            yield ending_with(held, None)
        held = scoring.scorer(batch)
        scored = pa.RecordBatch.from_arrays(
            batch.columns + held.columns, batch.schema.names + held.schema.names
        )
        own = scoring.summarise(partition, iter([scored.select(scoring.summary_columns)]))
        summary = own if summary is None else scoring.combine(summary, own)
    if held is not None:
        text = base64.b64encode(zlib.compress(cloudpickle.dumps(summary))).decode()
        yield ending_with(held, f"{partition:06}:{text}")
