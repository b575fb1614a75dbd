"""What a table has wrong, by cause, and what is odd about it without being wrong."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.checks.compared import split_problem
from sdcor_spark.checks.ranges import Ranges
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.values import whole
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.recurring import RECURRING_ROWS
from sdcor_spark.model.model import Model
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.scoring.breaches import BREACH_KINDS, DUPLICATE, Breach
from sdcor_spark.table.scoring.common_faults import FILLERS, CommonFault
from sdcor_spark.table.scoring.copies import Copies
from sdcor_spark.table.scoring.queries import Queries
from sdcor_spark.table.scoring.scorer import OutputColumns
from sdcor_spark.table.scoring.tally import EXAMPLES, Tally, causes_of, example_ranks

Finding = dict[str, Any]


class Examples(Protocol):
    def flagged(self) -> list[dict[str, Any]]: ...

    def of_finding(
        self, places: Sequence[int], kind: str, columns: Sequence[str]
    ) -> list[dict[str, Any]]: ...


Describe = Callable[[pa.Table], Examples]

_WHOLE_ROWS = "rows"
COPIES = f"{DUPLICATE}:{_WHOLE_ROWS}"
_SEGMENTS = 10
_COLUMNS_NAMED = 2
_OTHERS_NAMED = 3
# A value of these kinds is wrong, where one of the others may only be rare.
SEVERE_KINDS = (
    *BREACH_KINDS,
    *("negative", "future", "date", "order", "unreadable", "garbled"),
    *("filler", "words", "encoding", "formats"),
)
# So is a number that lies outside its column's sound values by this many times their span.
_SEVERE_SPANS = 3


def finding_id(kind: str, column: str) -> str:
    return f"{kind}:{column}"


def of_flagged_rows(
    fitted: TableModel, tally: Tally, queries: Queries, describe: Describe, breaches: Sequence[Breach] = ()
) -> list[Finding]:
    """A row counts under each of its breaches, and under its first other reason.

    Breaches come first, and then the findings with the most rows.
    """
    stated, shown = {each.id: each.columns for each in breaches}, _examples_by_cause(tally, queries.names)
    problems: dict[tuple[str, str], Counter] = {}
    for (kind, column, problem), rows in sorted(tally.causes.items()):
        problems.setdefault((kind, column), Counter())[problem] = rows
    findings, described = [], describe(tally.examples)
    for (kind, column), counts in problems.items():
        columns = list(stated.get(finding_id(kind, column), [column]))
        examples = described.of_finding(shown.get((kind, column), []), kind, columns)
        text = _title([problem for problem, _ in counts.most_common()], column)
        finding = _finding(
            kind, column, columns, text, counts.total(), examples, queries.of_cause(kind, column)
        )
        finding["problems"] = dict(counts.most_common())
        if kind in ("high", "low"):
            values = [
                each["value"] for row in examples for each in row["reasons"] if each["column"] == column
            ]
            finding["severe"] = _any_is_wild(fitted, column, values)
        findings.append(finding)
    if tally.unexplained:
        top = [row for row in describe(tally.top).flagged() if not row["reasons"]] if tally.top else []
        text, query = "Rows score above the threshold", queries.of_unexplained()
        findings.append(_finding("score", "", [], text, tally.unexplained, top[:EXAMPLES], query))
    return sorted(findings, key=lambda each: (each["id"] not in stated, -each["rows"]))


def _any_is_wild(fitted: TableModel, column: str, values: Sequence[float | None]) -> bool:
    place, checks = fitted.layout.names.index(column), fitted.model.checks
    ranges = next((each.ranges for each in checks.members if isinstance(each, Ranges)), ()) if checks else ()
    if place >= len(ranges):
        return False
    least, most = ranges[place].least, ranges[place].most
    reach = _SEVERE_SPANS * (most - least)
    return any(not least - reach <= value <= most + reach for value in values if value is not None)


def _title(problems: Sequence[str], column: str) -> str:
    """One sentence that is true of every row: "price does not fit carat or depth"."""
    others: dict[str, list[str]] = {}
    for problem in problems:
        stem, other = split_problem(problem, column)
        others.setdefault(stem, []).append(other or "")
    parts: list[str] = []
    for stem, names in others.items():
        named = names if len(names) <= _OTHERS_NAMED else [*names[: _OTHERS_NAMED - 1], "another column"]
        parts.append((stem.removeprefix(f"{column} ") if parts else stem) + " or ".join(named))
    return ", or ".join(parts)


def _examples_by_cause(tally: Tally, names: OutputColumns) -> dict[tuple[str, str], list[int]]:
    """Places in `tally.examples`, the highest score first. A finding's problems take turns."""
    if not tally.examples:
        return {}
    causes, owners = causes_of(whole(tally.examples, names.reasons_col))
    scores = tally.examples.column(names.score_col).to_numpy()
    order = np.lexsort((-scores[owners], example_ranks(causes, scores[owners])))
    rows: dict[tuple[str, str], list[int]] = {}
    kinds, columns = (causes.field(name).to_pylist() for name in ("kind", "column"))
    for place in order.tolist():
        rows.setdefault((kinds[place], columns[place]), []).append(owners[place])
    return {cause: sorted(own[:EXAMPLES], key=lambda row: -scores[row]) for cause, own in rows.items()}


def of_copies(
    copies: Copies, rows: int, tally: Tally, sample: pa.Table, queries: Queries, describe: Describe
) -> Finding:
    examples = _sampled(describe, sample, copies.rows_of(sample, tally.hashes), DUPLICATE, ())
    text = "Rows are copies of others in every checked column, as if they were loaded twice"
    finding = _finding(DUPLICATE, _WHOLE_ROWS, [], text, rows, examples, queries.of_copies(copies.columns))
    return finding | {"flagged": False}


def of_normal_rows(
    fitted: TableModel,
    tally: Tally,
    sample: pa.Table,
    cells: Cells,
    faults: Sequence[CommonFault],
    queries: Queries,
    describe: Describe,
) -> list[Finding]:
    """The common faults and the small segments. `cells` are the `sample`'s."""
    if not (fitted.model.checks and len(cells)):
        return []
    names, found, filled = fitted.layout.names, [], np.zeros(len(cells), bool)
    for number, fault in enumerate(faults):
        column, sampled = fault.column, fault.sampled
        filled[sampled] |= fault.kind in FILLERS
        values = whole(sample, column).take(sampled) if column in sample.column_names else None
        examples = _sampled(describe, sample, _varied(sampled, values), fault.kind, [column])
        query = queries.of_values(column, fault.values) if fault.values else None
        rows = tally.common[number] or round(len(sampled) * tally.rows / len(cells))
        finding = _finding(fault.kind, fault.subject, [column], fault.text, rows, examples, query)
        is_estimated = not tally.common[number] and len(cells) < tally.rows
        found.append(finding | {"flagged": False, "estimated": is_estimated})
    for cluster, own, columns in (
        _segments(fitted.model, cells.matrix, filled) if not fitted.known_groups else ()
    ):
        apart = [names[column] for column in columns]
        text = f"A small segment (cluster {cluster}) stands apart in {' and '.join(apart)}"
        rows = tally.clusters.rows[cluster] - tally.clusters.flagged[cluster]
        examples = _sampled(describe, sample, own, "segment", apart)
        finding = _finding("segment", str(cluster), apart, text, rows, examples, queries.of_cluster(cluster))
        found.append(finding | {"flagged": False})
    return found


def _sampled(
    describe: Describe, sample: pa.Table, rows: Ints, kind: str, columns: Sequence[str]
) -> list[Any]:
    some = sample.take(rows[:EXAMPLES])
    return describe(some).of_finding(range(len(some)), kind, columns)


def _varied(rows: Ints, values: pa.Array | None) -> Ints:
    """Those with a value of their own come first."""
    if values is None:
        return rows
    return rows[np.argsort(pd.Index(hashed(values)).duplicated(), kind="stable")]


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
    kind: str, subject: str, columns: list[str], text: str, rows: int, examples: list[Any], query: str | None
) -> Finding:
    return {
        "id": finding_id(kind, subject),
        "kind": kind,
        "columns": columns,
        "text": text,
        "rows": rows,
        "flagged": True,
        "severe": kind in SEVERE_KINDS,
        "estimated": False,
        "query": query,
        "examples": examples,
    }
