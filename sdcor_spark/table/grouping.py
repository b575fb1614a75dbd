"""Fit a baseline for every group from one pass, which samples each group at its own rate."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.group_keys import group_keys
from sdcor_spark.columns.schema import Kind, kind_of, resolved, type_name
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.streams import stream
from sdcor_spark.errors import InputError
from sdcor_spark.model.groups import Group, group_model, is_enough, members, rows_for_each
from sdcor_spark.model.model import Model
from sdcor_spark.model.pool import Pool
from sdcor_spark.model.pool_updates import staying
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table, combined
from sdcor_spark.table.sampling import Sample

_SAMPLING = 7  # the purpose of this pass's random stream


def group_columns(names: list[str], schema: pa.Schema) -> tuple[str, ...]:
    columns = resolved(names, schema, "to group by")
    for field in map(schema.field, columns):
        # Any number, since pandas keeps whole ones as doubles once one is null, and databases as decimals.
        # A column that holds nothing but nulls has no type in pandas.
        typed = kind_of(field.type) in (Kind.NUMBER, Kind.TEXT) or pa.types.is_date(field.type)
        if not (typed or pa.types.is_null(field.type)):
            raise InputError(
                f"Cannot group by {field.name!r}, of type {type_name(field)}; "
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
        if not layout.numeric:
            raise InputError("The table has no number to measure for each group; leave out group_by.")
        keys, place = group_keys(sample.rows, group_by)
        rate = rows_for_each(len(keys), layout.first_text) * sample.draw.fraction
        return cls(
            layout, group_by, dict(zip(keys, rate / np.bincount(place), strict=True)), rate, sample.draw.seed
        )

    def __call__(self, partition: int, batches: Iterator[pa.RecordBatch]) -> GroupSamples:
        random, width = stream(self.seed, _SAMPLING, partition), self.layout.first_text
        counts: Counter[str] = Counter()
        numbers: dict[str, int] = {}
        kept, owners = [np.empty((0, width))], [np.empty(0, int)]
        for batch in batches:
            keys, place = group_keys(batch, self.group_by)
            counts.update(dict(zip(keys, np.bincount(place).tolist(), strict=True)))
            rows_for_each(len(counts), width)
            rates = np.array([self.rates.get(key, self.rate_if_unseen) for key in keys])
            drawn = np.flatnonzero(random.random(len(place)) < rates[place])
            kept.append(self.layout.matrix(batch.take(pa.array(drawn))))
            owners.append(
                np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)[place[drawn]]
            )
        # Parted once at the end, since a batch holds only a few rows of each group.
        rows, keys = np.concatenate(kept), list(numbers)
        return GroupSamples(
            width, counts, {keys[group]: [rows[own]] for group, own in members(np.concatenate(owners))}
        )


def with_groups(
    table: Table,
    sample: Sample,
    sampler: GroupSampler,
    fitted: TableModel,
    forget: float = 0.0,
    new_too: bool = True,
    accept: bool = False,
) -> TableModel:
    """With its groups updated and, with `new_too`, a baseline for each new one that is large enough."""
    found, layout = _sampled(table, sample, sampler, fitted), fitted.layout
    overall = replace(fitted.model.for_scoring(), reference=fitted.model.reference)
    pooled = fitted.pool.groups if fitted.pool else {}
    candidates = staying(fitted.pool, overall, layout, found, forget, accept) if fitted.pool else {}
    # The rows that each group's own model is to learn, in the order in which they came.
    unlearnt = {key: [each] for key, each in found.items() if key in fitted.groups}
    unlearnt |= {key: [each, found[key]] for key, each in pooled.items() if key not in candidates}
    for key in sorted(found.keys() - fitted.known_groups) if new_too else ():
        if is_enough(found[key].sample[:, : layout.numeric_width]):
            candidates[key] = found[key]
    pool = Pool.of(overall, layout, candidates)
    if pool and fitted.pool:  # Its samples have lost their flagged rows, which still belong to what is usual.
        pool = replace(pool, flagged_share=fitted.pool.flagged_share)
    unlearnt |= {key: [each] for key, each in candidates.items() if not (pool and key in pool.groups)}
    work = [(key, fitted.groups.get(key), parts) for key, parts in unlearnt.items()]
    models = table.map(partial(_fit_one, overall, layout, forget, accept), work)
    own = {key: model for key, model in zip(unlearnt, models, strict=True) if model}
    return replace(fitted, groups=fitted.groups | own, pool=pool)


def _sampled(table: Table, sample: Sample, sampler: GroupSampler, fitted: TableModel) -> dict[str, Group]:
    if sample.is_whole:
        samples = sampler(0, iter(sample.rows.combine_chunks().to_batches()))
    else:
        samples = combined(
            table.reduce([*fitted.layout.needed, *fitted.group_by], sampler, add), add, sampler
        )
    rows_for_each(len({*fitted.known_groups, *samples.counts}), samples.width)
    random = fitted.model.settings.random()
    return {
        key: Group(random.permutation(np.concatenate(parts)), samples.counts[key])
        for key, parts in sorted(samples.rows.items())
        if parts
    }


def _fit_one(
    overall: Model, layout: Features, forget: float, accept: bool, work: tuple[str, Model | None, list[Group]]
) -> Model | None:
    key, model, parts = work
    try:
        for part in parts:
            model = group_model(overall, model, Cells(layout, part.sample), part.rows, forget, accept)
            if model and part.held_back:
                model = replace(model, recent=part.held_back, usual_rows=part.usual_rows)
    except InputError as error:
        raise InputError(f"In the group {key}: {error}") from None
    return model
