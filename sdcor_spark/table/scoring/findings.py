"""What a table has wrong, by cause, and what is odd about it without being wrong."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from sdcor_spark.checks.ranges import fillers_of
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.recurring import RECURRING_ROWS
from sdcor_spark.model.model import Model
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.scoring.tally import EXAMPLES, Tally, first_reasons

Finding = dict[str, Any]
Describe = Callable[[pa.Table], list[dict[str, Any]]]

_SEGMENTS = 10
_COLUMNS_NAMED = 2


def finding_id(kind: str, column: str) -> str:
    return f"{kind}:{column}"


def of_flagged_rows(tally: Tally, reasons_col: str, describe: Describe) -> list[Finding]:
    """Each flagged row counts once, by its first reason. The most rows come first."""
    examples = tally.examples
    shown = first_reasons(examples.column(reasons_col).combine_chunks()).to_pylist() if examples else []
    findings: dict[str, Finding] = {}
    for (kind, column, problem), rows in sorted(tally.causes.items(), key=lambda each: (-each[1], each[0])):
        if (known := findings.get(finding_id(kind, column))) is not None:
            known["rows"] += rows
            continue
        own = [row for row, each in enumerate(shown) if (each["kind"], each["column"]) == (kind, column)]
        described = describe(examples.take(pa.array(own, pa.int64()))) if examples else []
        findings[finding_id(kind, column)] = _finding(kind, column, [column], problem, rows, described)
    if unexplained := tally.flagged - tally.causes.total():
        top = describe(tally.top[:EXAMPLES]) if tally.top and not tally.causes else []
        findings[""] = _finding("score", "", [], "Rows score above the threshold", unexplained, top)
    return sorted(findings.values(), key=lambda each: -each["rows"])


def of_normal_rows(
    fitted: TableModel, tally: Tally, sample: pa.Table, matrix: Floats, describe: Describe
) -> list[Finding]:
    """Filler values and small segments, which flag no row. `matrix` is that of the `sample`."""
    if not (fitted.model.checks and len(matrix)):
        return []
    names, weight, found = fitted.layout.names, tally.rows / len(matrix), []
    filled = np.zeros(len(matrix), bool)
    for column, values in enumerate(matrix.T[: fitted.layout.first_category]):
        for value in fillers_of(values):
            own = np.flatnonzero(values == value)
            filled[own] = True
            text = f"{names[column]} is exactly {value:.15g} in many rows, far from its other values"
            examples = describe(sample.take(pa.array(own[:EXAMPLES])))
            found.append(
                _finding(
                    "filler",
                    f"{names[column]}={value:.15g}",
                    [names[column]],
                    text,
                    round(len(own) * weight),
                    examples,
                )
            )
    for cluster, own, columns in _segments(fitted.model, matrix, filled) if not fitted.groups else ():
        apart = [names[column] for column in columns]
        text = f"A small segment (cluster {cluster}) stands apart in {' and '.join(apart)}"
        rows = tally.clusters.rows[cluster] - tally.clusters.flagged[cluster]
        found.append(
            _finding(
                "segment", str(cluster), apart, text, rows, describe(sample.take(pa.array(own[:EXAMPLES])))
            )
        )
    return [each | {"flagged": False} for each in found]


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
