"""Fit a baseline for every group from one pass, which samples each group at its own rate."""

import pickle
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import add, or_

import numpy as np
import pyarrow as pa
from pyspark.sql import types as T

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.groups import group_model, members, rows_for_each
from sdcor_spark.core.model import Model
from sdcor_spark.core.streams import stream
from sdcor_spark.errors import InputError
from sdcor_spark.spark.digests import combined, run_tasks
from sdcor_spark.table.columns import resolved
from sdcor_spark.table.features import Features
from sdcor_spark.table.group_keys import group_keys
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample

# Any number, since pandas keeps whole ones as doubles once one is null, and databases as decimals.
_KEY_TYPES = (T.NumericType, T.StringType, T.VarcharType, T.CharType, T.BooleanType, T.DateType)
_GROUPS_PER_TASK = 64
_SAMPLING = 7  # the purpose of this pass's random stream


def group_columns(names: list[str], schema: T.StructType) -> tuple[str, ...]:
    columns = resolved(names, schema, "to group by")
    for name in columns:
        if not isinstance(schema[name].dataType, _KEY_TYPES):
            raise InputError(
                f"Cannot group by {name!r}, of type {schema[name].dataType.simpleString()}; "
                "group by text, whole numbers, booleans or dates."
            )
    return tuple(columns)


@dataclass(frozen=True)
class GroupSamples:
    width: int
    counts: Counter[str]
    rows: dict[str, list[Floats]]

    def __add__(self, other: "GroupSamples") -> "GroupSamples":
        counts = self.counts + other.counts
        rows_for_each(len(counts), self.width)
        return GroupSamples(
            self.width, counts, {key: self.rows.get(key, []) + other.rows.get(key, []) for key in counts}
        )


@dataclass(frozen=True)
class GroupSampler:
    layout: Features
    group_by: tuple[str, ...]
    rates: dict[str, float]
    rate_if_unseen: float
    seed: int

    @classmethod
    def of(cls, layout: Features, group_by: tuple[str, ...], sample: Sample) -> "GroupSampler":
        """The overall sample tells each group's size. Too many groups are refused here, before any pass."""
        if layout.sparse:
            raise InputError("Sparse vectors cannot be grouped; leave out group_by.")
        keys, place = group_keys(sample.rows, group_by)
        rate = rows_for_each(len(keys), len(layout.names)) * sample.draw.fraction
        return cls(
            layout, group_by, dict(zip(keys, rate / np.bincount(place), strict=True)), rate, sample.draw.seed
        )

    def __call__(self, partition: int, batches: Iterator[pa.RecordBatch]) -> GroupSamples:
        random, width = stream(self.seed, _SAMPLING, partition), len(self.layout.names)
        counts: Counter[str] = Counter()
        kept: dict[str, list[Floats]] = {}
        for batch in batches:
            keys, place = group_keys(batch, self.group_by)
            counts.update(dict(zip(keys, np.bincount(place).tolist(), strict=True)))
            rows_for_each(len(counts), width)
            rates = np.array([self.rates.get(key, self.rate_if_unseen) for key in keys])
            drawn = np.flatnonzero(random.random(len(place)) < rates[place])
            rows = self.layout.matrix(batch.take(pa.array(drawn)))
            for group, own in members(place[drawn]):
                kept.setdefault(keys[group], []).append(rows[own])
        return GroupSamples(width, counts, {key: [np.concatenate(parts)] for key, parts in kept.items()})


def fit_groups(
    table: Table, sample: Sample, sampler: GroupSampler, fitted: TableModel, forget: float
) -> dict[str, Model]:
    """The groups of `fitted` updated, and a model for each new group that is large enough."""
    if sample.is_whole:
        samples = sampler(0, iter(sample.rows.combine_chunks().to_batches()))
    else:
        samples = combined(table.reduce(fitted.columns, sampler, add), add, sampler)
    random = fitted.model.settings.random()
    work = [
        pickle.dumps(
            (key, fitted.groups.get(key), random.permutation(np.concatenate(parts)), samples.counts[key])
        )
        for key, parts in sorted(samples.rows.items())
        if parts
    ]
    rows_for_each(len(fitted.groups.keys() | samples.counts.keys()), samples.width)
    overall = replace(fitted.model.for_scoring(), reference=fitted.model.reference)
    task = partial(_fit_some, overall, fitted.layout.levels, forget)
    tasks = len(work) // _GROUPS_PER_TASK
    if tasks < 2:
        return fitted.groups | task(0, iter([pa.RecordBatch.from_pydict({"group": work})]))
    frame = table.frame.sparkSession.createDataFrame([(each,) for each in work], "group binary")
    return fitted.groups | dict(
        sorted(combined(run_tasks(frame.repartition(tasks), task, or_, tasks), or_, task).items())
    )


def _fit_some(
    overall: Model, levels: list[int], forget: float, partition: int, batches: Iterator[pa.RecordBatch]
) -> dict[str, Model]:
    models = {}
    for batch in batches:
        for key, earlier, rows, count in map(pickle.loads, batch.column(0).to_pylist()):
            try:
                if model := group_model(overall, earlier, rows, count, levels, forget):
                    models[key] = model
            except InputError as error:
                raise InputError(f"In the group {key}: {error}") from None
    return models
