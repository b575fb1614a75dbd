"""Fit a table: choose its columns from a sample, fit the method, and then a baseline for each group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sdcor_spark.checks.check import Check
from sdcor_spark.checks.registry import CHECKS
from sdcor_spark.columns import choosing as choose
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Checked, Features, Role
from sdcor_spark.columns.meanings import Meaning
from sdcor_spark.columns.profile import Profile
from sdcor_spark.columns.row_names import row_names
from sdcor_spark.columns.schema import Kind, is_ml_vector, kind_of, resolved
from sdcor_spark.columns.text_styles import in_doubt
from sdcor_spark.columns.values import whole
from sdcor_spark.core.detector import Detector
from sdcor_spark.core.source import check_width, require_rows, sample_size
from sdcor_spark.errors import InputError
from sdcor_spark.model.fitting import Folded, no_state, uses_checks
from sdcor_spark.model.passes import Reducer
from sdcor_spark.model.pilot import was_fair
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for
from sdcor_spark.settings import Settings
from sdcor_spark.table.fingerprint import Fingerprint
from sdcor_spark.table.grouping import GroupSampler, group_columns, with_groups
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample, TableDataset, drawn_rows

log = logger_for(__name__)


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns."""

    features: Sequence[str] | None = None
    label: str | None = None
    group_by: Sequence[str] = ()
    exclude: Sequence[str] = ()
    key: Sequence[str] = ()


def fit_table(
    table: Table,
    method: type[Detector],
    settings: Settings,
    roles: Roles,
    phases: Phases,
    kinds: Sequence[type[Check]] = CHECKS,
) -> tuple[TableModel, Sample]:
    schema = table.schema
    group_by = group_columns(list(roles.group_by), schema)
    label = resolved([roles.label] if roles.label else [], schema, "to use as the label")
    keys, checks = resolved(roles.key, schema, "to use as a key"), uses_checks(method, settings)
    reserved = (
        dict.fromkeys(keys, "a key")
        | dict.fromkeys(group_by, "a group key")
        | dict.fromkeys(label, "the label")
    )
    excluded = dict.fromkeys(resolved(roles.exclude, schema, "to exclude"), "excluded")
    with phases("sample", "Sampling the table"):
        fields, left_out = choose.candidates(schema, roles.features, excluded | reserved, checks)
        stays_sparse = method.takes_sparse and any(is_ml_vector(field.type) for field in fields)
        check_width(width := len(fields) if stays_sparse else _width(table, fields))
        require_rows(rows := table.count())
        _require_columns(bool(fields), left_out, checks)
        unread = [
            name for name, why in left_out.items() if why in (Meaning.PARTITION_KEY, Meaning.PANDAS_INDEX)
        ]
        names = [field.name for field in fields] + list(reserved) + unread
        # Only a method with checks reads every row to fit, and so can draw its sample on the way.
        begin = Sample.pilot if checks else Sample.of
        sample = begin(table, names, rows, sample_size(rows, width, settings), settings.seed)
        plan = _Plan(
            fields,
            left_out,
            roles.features is not None,
            checks,
            stays_sparse,
            [name for name in keys if reserved[name] == "a key"],
        )
        layout, left_out = plan.layout(sample, schema.names)
        sampler = GroupSampler.of(layout, group_by, sample) if group_by else None

    def fold(layout: Features, sample: Sample) -> tuple[Cells, Folded]:
        data = TableDataset.of(table, sample, layout, group_by, settings)
        also: list[Reducer] = [Fingerprint.of, drawn_rows if sample.is_pilot else no_state]
        return data.sample, Folded.of(method, settings, data, kinds, also)

    with phases("fit", f"Fitting {method.name} to {rows:,} rows"):
        cells, folded = fold(layout, sample)
        if sample.is_pilot:
            sample = sample.drawn(folded.totals[1])
            pilot, cells = cells, sample.cells(layout, group_by, settings)
            found, left_out = plan.layout(sample, schema.names)
            if _roles(found) != _roles(layout) or not was_fair(folded.model, pilot, cells):
                log.info("The table's first rows are unlike the rest, so it is read again")
                layout, (cells, folded) = found, fold(found, sample)
            sampler = GroupSampler.of(layout, group_by, sample) if group_by else None
        model, fingerprint = folded.calibrated(cells), folded.totals[0]
    for name in in_doubt(layout, sample.rows):
        log.warning(
            "No date in %r shows whether its day or its month is first. It is read month first.", name
        )
    others = [name for name in names if name in left_out and name not in label]
    named_by = keys or row_names(sample.rows, rows, layout, others)
    if model.checks and model.profile:
        layout = layout.with_levels_of(model.profile)
    filled = Profile.of(sample.rows, sketches=False).filled_shares()
    fitted = TableModel(
        layout,
        model,
        left_out,
        group_by,
        learnt=(str(fingerprint),),
        keys=tuple(keys),
        row_names=tuple(named_by),
        filled=filled,
    )
    if sampler:
        with phases("groups", "Fitting a baseline for each group"):
            fitted = with_groups(table, sample, replace(sampler, layout=layout), fitted)
    return replace(fitted, seconds=dict(phases.seconds)), sample


@dataclass(frozen=True)
class _Plan:
    """All that the schema and the user say of the layout."""

    fields: Sequence[pa.Field]
    left_out: dict[str, str]
    are_named: bool
    with_checks: bool
    may_stay_sparse: bool
    keys: Sequence[str]

    def layout(self, sample: Sample, columns: Sequence[str]) -> tuple[Features, dict[str, str]]:
        """And why each other one of the `columns` is left out."""
        layout, unfit = choose.layout_of(self.fields, sample.rows, self.are_named, self.with_checks)
        left_out = {name: why for name in columns if (why := self.left_out.get(name) or unfit.get(name))}
        _require_columns(
            bool(layout.columns if self.with_checks else layout.numeric), left_out, self.with_checks
        )
        if self.with_checks:
            layout = replace(
                layout, checked=(*layout.checked, *(Checked(name, Role.KEY) for name in self.keys))
            )
        is_one_column = len(layout.columns) == 1
        if self.may_stay_sparse and is_one_column and _holds_sparse(whole(sample.rows, layout.columns[0])):
            return replace(layout, sparse=True), left_out
        check_width(layout.first_text)
        return layout, left_out


def _roles(layout: Features) -> Features:
    """Without the categories' names, which differ a little from sample to sample."""
    nested = tuple(
        replace(each, items=_roles(each.items), keys=each.keys and tuple(sorted(each.keys)))
        for each in layout.nested
    )
    return replace(
        layout, categorical=tuple(replace(each, levels=()) for each in layout.categorical), nested=nested
    )


def _width(table: Table, fields: Sequence[pa.Field]) -> int:
    """How many values a row has, to know what a sample would weigh."""
    return sum(
        max(1, table.typical_length(field.name)) if kind_of(field.type) is Kind.VECTOR else 1
        for field in fields
    )


def _holds_sparse(values: pa.Array) -> bool:
    return pa.types.is_struct(values.type) and values.field("size").null_count < len(values)


def _require_columns(found: bool, left_out: dict[str, str], with_checks: bool) -> None:
    if not found:
        reasons = "; ".join(f"{name!r} is {why}" for name, why in list(left_out.items())[:5])
        raise InputError(
            f"There is no {'column to check' if with_checks else 'numeric column to measure'}"
            f"{f' ({reasons})' if reasons else ''}. "
            "Name at least one with --features (inputCols)."
        )
