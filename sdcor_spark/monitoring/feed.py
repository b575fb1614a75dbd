"""A table as Spark reads it, one span of time after another, and each period's published result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sdcor_spark.columns.schema import Kind, kind_of, path_of, resolved, type_name
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import InputSource
from sdcor_spark.job import summaries
from sdcor_spark.job.options import Reading, Reporting
from sdcor_spark.job.outcome import Outcome, score_into
from sdcor_spark.job.publish import publishing
from sdcor_spark.job.reporting import PAGE, write_report
from sdcor_spark.job.tables import Opened, opened
from sdcor_spark.monitoring.periods import Clock, Every
from sdcor_spark.monitoring.state import State
from sdcor_spark.monitoring.views import PERIODS
from sdcor_spark.phases import Phases
from sdcor_spark.report.privacy import private_summary
from sdcor_spark.spark.fields import cheapest
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.protocol import Draw, Table
from sdcor_spark.table.updating import sample_for

_FIRST_ROWS = 100


@dataclass(frozen=True)
class Survey:
    """What the first run needs to know of the whole table."""

    clock: Clock
    name: str
    columns: int
    key: list[str]


def survey(
    spark: SparkSession,
    source: InputSource,
    time_col: Sequence[str],
    key: Sequence[str],
    zone: str,
    every: Every,
    reading: Reading,
) -> Survey:
    with opened(spark, source, reading, None, Phases()) as found:
        schema, frame = found.table.schema, found.table.frame
        names = resolved(time_col, schema, "to tell the time")
        times = frame.select([each.alias(f"c{n}") for n, each in enumerate(cheapest(frame, names))]).dropna()
        first = FrameTable(times.limit(_FIRST_ROWS)).sample(times.columns, Draw(1.0, 0))
        if not first.num_rows:
            raise InputError(
                f"No row of the table has a value in {', '.join(names)}, so there is nothing to learn."
            )
        paths = [list(path_of(schema.field(name))) for name in names]
        clock = Clock.of(first.rename_columns(names), zone, every, paths)
        key = resolved(key, schema, "to use as the key")
        return Survey(clock, found.facts["input"], len(schema), key)


def narrowed(reading: Reading, where: str) -> Reading:
    # The line break ends any comment in the user's condition.
    return replace(reading, where=f"{where} AND ({reading.where}\n)" if reading.where else where)


@dataclass
class SparkFeed:
    state: State
    source: InputSource
    reading: Reading
    clock: Clock
    reporting: Reporting
    phases: Phases

    @property
    def spark(self) -> SparkSession:
        assert self.state.spark is not None
        return self.state.spark

    @contextmanager
    def opened(self, start: datetime, stop: datetime, label: str | None = None) -> Iterator["SparkSlice"]:
        reading = narrowed(self.reading, self.clock.condition(start, stop))
        with ExitStack() as stack:
            found = stack.enter_context(opened(self.spark, self.source, reading, None, self.phases))
            self.state.claim(found.locations)
            folder = ""
            if label:
                result = publishing(self.spark, self.state.uri(PERIODS, label), overwrite=True, inputs=())
                folder = stack.enter_context(result)
            yield SparkSlice(self, found, folder)
            found.require_unchanged()

    def latest(self) -> str:
        """The time of the table's last row."""
        with opened(self.spark, self.source, self.reading, None, self.phases) as found:
            times = cheapest(frame := found.table.frame, self.clock.columns)
            last = frame.orderBy([each.desc() for each in times]).limit(1)
            return str(
                last.select(F.concat_ws("-", *(each.cast("string") for each in times))).collect()[0][0]
            )


@dataclass
class SparkSlice:
    feed: SparkFeed
    found: Opened
    folder: str
    scored: tuple[Outcome, dict[str, Any]] | None = None

    @property
    def table(self) -> Table:
        return self.found.table

    @property
    def schema(self) -> dict[str, str]:
        """In text, a number's type follows from its values, and so may differ from one day to the next."""
        is_text = self.found.facts["format"] in ("csv", "json")
        return {
            each.name: "number" if is_text and kind_of(each.type) is Kind.NUMBER else type_name(each)
            for each in self.table.schema
        }

    def score(self, model: SavedModel) -> dict[str, Any]:
        feed, scores, model = self.feed, child(self.folder, "scores"), model.with_reasons()
        try:
            sample = sample_for(self.table, model.fitted)
            outcome = score_into(
                scores, self.found, model, sample, feed.reporting.report_rows, feed.phases, "flagged"
            )
        except InputError:
            storage_for(feed.spark, scores).delete(scores)
            raise
        self.scored = outcome, summaries.of_model(model) | summaries.of_scores(outcome, None)
        return self.scored[1]

    def finish(self, verdict: dict[str, Any]) -> bool:
        feed, storage = self.feed, storage_for(self.feed.spark, self.folder)
        summary = {**self.found.facts, "output": f"{PERIODS}/{verdict['period']}", **verdict}
        if self.scored:
            summary = self.scored[1] | summary | {"keep": "flagged"}
            summary = (
                summary
                if feed.reporting.report_rows
                else private_summary(summary, self.scored[0].model.fitted.model.rows)
            )
            write_report(feed.spark, self.folder, self.scored[0], summary, feed.reporting, feed.phases)
        storage.write_bytes(child(self.folder, summaries.SUMMARY), summaries.as_json(summary))
        return storage.exists(child(self.folder, PAGE))
