"""What a table has wrong, by cause, and what is odd about it without being wrong."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sdcor_spark.checks.bulk import bulk_faults
from sdcor_spark.checks.ranges import fillers_of
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.dates import written
from sdcor_spark.columns.values import whole
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.recurring import RECURRING_ROWS
from sdcor_spark.model.model import Model
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.scoring.breaches import DUPLICATE, Breach
from sdcor_spark.table.scoring.copies import Copies
from sdcor_spark.table.scoring.tally import EXAMPLES, Tally, causes_of

Finding = dict[str, Any]
# (some rows, columns to show beside those that name a row) -> an example for each
Describe = Callable[[pa.Table, Sequence[str]], list[dict[str, Any]]]

_SEGMENTS = 10
_COLUMNS_NAMED = 2


def finding_id(kind: str, column: str) -> str:
    return f"{kind}:{column}"


def of_flagged_rows(
    tally: Tally, reasons_col: str, describe: Describe, breaches: Sequence[Breach] = ()
) -> list[Finding]:
    """A row counts under each of its breaches, and under its first other reason.

    Breaches come first, and then the findings with the most rows.
    """
    examples, stated = tally.examples, {each.id: each.columns for each in breaches}
    shown = _rows_by_finding(whole(examples, reasons_col)) if examples else {}
    findings: dict[str, Finding] = {}
    for (kind, column, problem), rows in sorted(tally.causes.items(), key=lambda each: (-each[1], each[0])):
        name = finding_id(kind, column)
        if name in findings:
            findings[name]["rows"] += rows
            continue
        own = pa.array(shown.get(name, [])[:EXAMPLES], pa.int64())
        described = describe(examples.take(own), stated.get(name, ())) if examples else []
        findings[name] = _finding(kind, column, list(stated.get(name, [column])), problem, rows, described)
    if tally.unexplained:
        top = [row for row in describe(tally.top, ()) if not row["reasons"]] if tally.top else []
        text = "Rows score above the threshold"
        findings[""] = _finding("score", "", [], text, tally.unexplained, top[:EXAMPLES])
    return sorted(findings.values(), key=lambda each: (each["id"] not in stated, -each["rows"]))


def _rows_by_finding(reasons: pa.Array) -> dict[str, list[int]]:
    causes, owners = causes_of(reasons)
    rows: dict[str, list[int]] = {}
    for cause, row in zip(causes.to_pylist(), owners.tolist(), strict=True):
        rows.setdefault(finding_id(cause["kind"], cause["column"]), []).append(row)
    return rows


def of_copies(copies: Copies, tally: Tally, sample: pa.Table, describe: Describe) -> list[Finding]:
    if not (rows := copies.among(tally.hashes, tally.rows)):
        return []
    examples = describe(sample.take(copies.rows_of(sample, tally.hashes)[:EXAMPLES]), ())
    text = "Rows are copies of others in every checked column, as if they were loaded twice"
    return [_finding(DUPLICATE, "rows", [], text, rows, examples) | {"flagged": False}]


def of_normal_rows(
    fitted: TableModel, tally: Tally, sample: pa.Table, cells: Cells, describe: Describe
) -> list[Finding]:
    """What is too common to flag: fillers, faults in bulk and small segments. `cells` are the `sample`'s."""
    if not (fitted.model.checks and len(cells)):
        return []
    names, found = fitted.layout.names, []

    def note(
        kind: str, subject: str, columns: list[str], text: str, own: Ints, rows: int | None = None
    ) -> None:
        rows = round(len(own) * tally.rows / len(cells)) if rows is None else rows
        examples = describe(sample.take(pa.array(own[:EXAMPLES])), ())
        found.append(_finding(kind, subject, columns, text, rows, examples) | {"flagged": False})

    own: Ints
    filled = np.zeros(len(cells), bool)
    for column, values in enumerate(cells.matrix.T[: fitted.layout.first_category]):
        for value in fillers_of(values):
            own, name = np.flatnonzero(values == value), names[column]
            filled[own] = True
            is_date = fitted.layout.is_date(column)
            spelt = written(value) if is_date else f"{value:.15g}"
            if is_date and value > time.time():
                note("open", name, [name], f"{name} is {spelt} in many rows, as an open end is", own)
            else:
                text = f"{name} is exactly {spelt} in many rows, far from its other values"
                note("filler", f"{name}={spelt}", [name], text, own)
    for problem, column, own in bulk_faults(cells, fitted.model.checks):
        note(problem.kind, names[column], [names[column]], problem.about(names[column], None), own)
    for cluster, own, columns in _segments(fitted.model, cells.matrix, filled) if not fitted.groups else ():
        apart = [names[column] for column in columns]
        text = f"A small segment (cluster {cluster}) stands apart in {' and '.join(apart)}"
        note(
            "segment",
            str(cluster),
            apart,
            text,
            own,
            tally.clusters.rows[cluster] - tally.clusters.flagged[cluster],
        )
    return found


def _segments(
    model: Model, matrix: Floats, filled: np.ndarray
) -> Iterator[tuple[int, np.ndarray, list[int]]]:
    """The smallest clusters, their sampled rows, and the columns that set each apart from the rest."""
    if not (small := model.detector.small_clusters):
        return
    verdicts, scaled = model.score(matrix), model.scaled(matrix)
    usual = scaled[~np.isin(verdicts.cluster, small) & ~verdicts.flagged]
    members = [
        (cluster, np.flatnonzero((verdicts.cluster == cluster) & ~verdicts.flagged)) for cluster in small
    ]
    # A segment that is a filler value's rows has been named already.
    members = [
        each for each in members if len(each[1]) >= RECURRING_ROWS / 2 and filled[each[1]].mean() < 1 / 2
    ]
    for cluster, own in sorted(members, key=lambda each: len(each[1]))[:_SEGMENTS]:
        shift = np.abs(_medians(scaled[own]) - _medians(usual[:5_000])).filled(0)
        columns = np.argsort(-shift)[:_COLUMNS_NAMED]
        yield cluster, own, columns[shift[columns] >= shift.max() / 2].tolist()


def _medians(rows: Floats) -> np.ma.MaskedArray:
    return np.ma.median(np.ma.masked_invalid(rows if len(rows) else np.zeros((1, rows.shape[1]))), axis=0)


def _finding(
    kind: str, subject: str, columns: list[str], text: str, rows: int, examples: list[Any]
) -> Finding:
    return {
        "id": finding_id(kind, subject),
        "kind": kind,
        "columns": columns,
        "text": text,
        "rows": rows,
        "flagged": True,
        "examples": examples,
    }
