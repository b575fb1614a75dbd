"""Fit and update on a Spark table: choose the columns, sample, and fold."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructField

from sdcor_spark.core.detector import Detector
from sdcor_spark.core.model import fit_model
from sdcor_spark.core.sdcor.update import require_updatable, updated
from sdcor_spark.core.source import check_width, require_rows, sample_size
from sdcor_spark.errors import InputError
from sdcor_spark.phases import Phases
from sdcor_spark.settings import Settings
from sdcor_spark.spark.fields import flattened, reached
from sdcor_spark.spark.parquet import table_for
from sdcor_spark.table import columns as choose
from sdcor_spark.table.columns import Kind, kind_of, resolved
from sdcor_spark.table.features import whole
from sdcor_spark.table.grouping import GroupSampler, fit_groups, group_columns
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample, TableSource
from sdcor_spark.table.unfit_columns import FREE_TEXT, LONGEST_CATEGORY

log = logging.getLogger(__name__)

_REMEMBERED_INPUTS = 1_000
# Or one input of stray text would take all the room for categories, for good.
_NEW_CATEGORY_ROWS = 2


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns."""

    features: Sequence[str] | None = None
    label: str | None = None
    group_by: Sequence[str] = ()


def learnable_table(df: DataFrame) -> Table:
    if not hasattr(df, "sparkSession"):
        raise InputError("Give a Spark DataFrame. For pandas and NumPy there is sdcor_spark.local.")
    if df.isStreaming:
        raise InputError(
            "A stream cannot be fitted. Fit on a batch, then transform the stream, or update in foreachBatch."
        )
    return table_for(df)


def fit_table(
    table: Table, method: type[Detector], settings: Settings, roles: Roles, phases: Phases
) -> tuple[TableModel, Sample]:
    schema, named = flattened(table.frame.schema), roles.features is not None
    group_by = group_columns(list(roles.group_by), schema)
    label = resolved([roles.label] if roles.label else [], schema, "to use as the label")
    reserved = dict.fromkeys(group_by, "a group key") | dict.fromkeys(label, "the label")
    with phases("sample", "Sampling the table"):
        fields, left_out = choose.candidates(schema, roles.features, reserved)
        lengths = choose.typical_lengths(table.frame, fields)
        if not named:
            texts = (field.name for field in fields if kind_of(field.dataType) is Kind.TEXT)
            left_out |= {name: FREE_TEXT for name in texts if lengths.get(name, 0) > 4 * LONGEST_CATEGORY}
            fields = [field for field in fields if field.name not in left_out]
        vectors = [field.name for field in fields if kind_of(field.dataType) is Kind.VECTOR]
        stays_sparse = method.takes_sparse and any(
            field.dataType.simpleString() == "vector" for field in fields
        )
        width = (
            len(fields)
            if stays_sparse
            else len(fields) + int(sum(lengths.get(name, 1) - 1 for name in vectors))
        )
        check_width(width)
        require_rows(rows := table.count())
        size = sample_size(rows, max(width, 1), settings)
        _require_numbers(bool(fields), left_out)
        sample = Sample.of(
            table, [field.name for field in fields] + list(reserved), rows, size, settings.seed
        )
        layout, unfit = choose.layout_of(fields, sample.rows, rows, named)
        left_out = {name: why for name in schema.names if (why := left_out.get(name) or unfit.get(name))}
        _require_numbers(bool(layout.numeric), left_out)
        if stays_sparse and len(layout.columns) == 1 and _holds_sparse(whole(sample.rows, layout.columns[0])):
            layout = replace(layout, sparse=True)
        else:
            check_width(len(layout.names))
        sampler = GroupSampler.of(layout, group_by, sample) if group_by else None
    with phases("fit", f"Fitting {method.name} to {rows:,} rows"):
        learning = TableSource(table, sample, layout, group_by, settings)
        model = fit_model(method, settings, learning.source, layout.levels)
    fitted = TableModel(layout, model, left_out, group_by, learnt=(learning.fingerprint,))
    return _with_groups(table, sample, sampler, fitted, 0.0, phases), sample


def update_table(table: Table, fitted: TableModel, forget: float, phases: Phases) -> TableModel:
    """`fitted` itself if it has already learnt from exactly these rows."""
    require_updatable(fitted.model)
    fitted, settings = matched(fitted, table.frame), fitted.model.settings
    with phases("sample", "Sampling the new rows"):
        sample = sample_for(table, fitted)
        if not (rows := sample.table_rows):
            raise InputError("The table has no rows to update the model with.")
        known = fitted.layout.categorical
        categorical = tuple(
            choose.with_new_levels(each, whole(sample.rows, each.column), _NEW_CATEGORY_ROWS)
            for each in known
        )
        layout = replace(fitted.layout, categorical=categorical)
        sampler = GroupSampler.of(layout, fitted.group_by, sample) if fitted.group_by else None
    with phases("fit", f"Folding {rows:,} new rows into the model"):
        learning = TableSource(table, sample, layout, fitted.group_by, settings)
        if np.isnan(learning.source.sample[:, : layout.numeric_width]).all():
            raise InputError(
                "No sampled row has a value in any numeric feature, so there is nothing to learn."
            )
        model = updated(fitted.model, learning.source, layout.levels, forget)
    if learning.fingerprint in fitted.learnt:
        log.info("The model has already learnt from these rows, so it stays as it is")
        return fitted
    learnt = (*fitted.learnt, learning.fingerprint)[-_REMEMBERED_INPUTS:]
    grown = _with_groups(
        table, sample, sampler, replace(fitted, layout=layout, model=model, learnt=learnt), forget, phases
    )
    if model.detector is not fitted.model.detector:
        return grown
    log.warning("Far more of these rows are flagged than usual, so they are not learnt unless that lasts")
    # A group with a baseline holds back its own bad rows. One without would take them for its baseline.
    return replace(grown, groups={key: grown.groups[key] for key in fitted.groups})


def sample_for(table: Table, fitted: TableModel, label: str | None = None) -> Sample:
    """A sample of the columns that a fitted model reads, and of the label."""
    columns = matched(fitted, table.frame).columns
    rows, settings = table.count(), fitted.model.settings
    size = sample_size(rows, 1 if fitted.layout.sparse else len(fitted.layout.names), settings)
    return Sample.of(
        table, list(dict.fromkeys([*columns, *filter(None, [label])])), rows, size, settings.seed
    )


def matched(fitted: TableModel, df: DataFrame) -> TableModel:
    """The model under this table's spelling of its columns. Refuses a table that it cannot read."""
    schema = flattened(df.schema)
    spelling = dict(
        zip(fitted.columns, resolved(fitted.columns, schema, "that the model needs"), strict=True)
    )
    needed = {
        each.column: Kind.NUMBER if each.width is None else Kind.VECTOR for each in fitted.layout.numeric
    }
    for name, kind in (needed | {each.column: Kind.TEXT for each in fitted.layout.categorical}).items():
        found = schema[spelling[name]].dataType
        if not _can_serve(df, schema[spelling[name]], kind):
            raise InputError(
                f"Column {name!r} is of type {found.simpleString()}, and the model needs {kind.value}."
            )
    group_by = group_columns(list(fitted.group_by), schema)
    if all(name == spelt for name, spelt in spelling.items()):
        return fitted
    layout = replace(
        fitted.layout,
        numeric=tuple(replace(each, column=spelling[each.column]) for each in fitted.layout.numeric),
        categorical=tuple(replace(each, column=spelling[each.column]) for each in fitted.layout.categorical),
    )
    return replace(fitted, layout=layout, group_by=group_by)


def _can_serve(df: DataFrame, field: StructField, needed: Kind) -> bool:
    """One day's file may have another type: numbers for a category such as "1", or any for all nulls."""
    found = kind_of(field.dataType)
    if found is needed or {needed, found} == {Kind.TEXT, Kind.NUMBER}:
        return True
    [values] = reached(df.schema, [field.name])
    return needed is not Kind.VECTOR and not df.isStreaming and df.where(values.isNotNull()).isEmpty()


def _with_groups(
    table: Table,
    sample: Sample,
    sampler: GroupSampler | None,
    fitted: TableModel,
    forget: float,
    phases: Phases,
) -> TableModel:
    if sampler:
        with phases("groups", "Fitting a baseline for each group"):
            fitted = replace(fitted, groups=fit_groups(table, sample, sampler, fitted, forget))
    return replace(fitted, seconds=dict(phases.seconds))


def _holds_sparse(values: pa.Array) -> bool:
    return pa.types.is_struct(values.type) and values.field("size").null_count < len(values)


def _require_numbers(found: bool, left_out: dict[str, str]) -> None:
    if not found:
        reasons = "; ".join(f"{name!r} is {why}" for name, why in list(left_out.items())[:5])
        raise InputError(
            f"There is no numeric column to measure{f' ({reasons})' if reasons else ''}. "
            "Name at least one with --features (inputCols)."
        )
