"""Rows as the summary shows them: which row it is, its odd cells, and what was expected there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.checks.compared import split_problem
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.row_names import has_personal_values, is_harmless, masked
from sdcor_spark.columns.values import texts, whole
from sdcor_spark.job.expected import Expected
from sdcor_spark.job.row_keys import RowKeys
from sdcor_spark.report import words
from sdcor_spark.report.privacy import WITHHELD
from sdcor_spark.table.scoring.breaches import BREACH_KINDS
from sdcor_spark.table.scoring.scorer import OutputColumns

Example = dict[str, Any]


@dataclass(frozen=True)
class Examples:
    """Of some scored or sampled rows. Each of their columns is spelt out once, when it is first needed."""

    rows: pa.Table
    names: OutputColumns
    layout: Features
    row_keys: RowKeys
    expected: Expected
    is_secret: Callable[[str], bool]
    _spelt: dict[str, list[str | None]] = field(default_factory=dict)

    def flagged(self) -> list[Example]:
        """Each has the cells of its first reason that is no breach."""
        is_flagged = self.rows.column(self.names.prediction_col).to_pylist()
        return [example for example, flagged in zip(self._described, is_flagged, strict=True) if flagged]

    def of_finding(self, places: Sequence[int], kind: str, columns: Sequence[str]) -> list[Example]:
        examples = []
        for row in places:
            example: Example = self._described[row]
            reason = _first_learnt(example.get("reasons", []))
            if reason and kind not in BREACH_KINDS:
                examples.append(
                    example | {"expected": self.expected.of_reason(reason, self.rows[row : row + 1])}
                )
                continue
            own = {name: self._shown(name, row) for name in columns if self._is_one_value(name)}
            cells = [_cell(name, value, odd=True) for name, value in own.items()]
            keys = example["keys"]
            if kind in BREACH_KINDS:
                keys = keys | {name: value for name, value in own.items() if name not in keys}
            shown: Example = {
                "keys": keys,
                "cells": cells,
                "expected": self.expected.of_finding(kind, columns),
            }
            examples.append(example | shown)
        return examples

    @cached_property
    def _described(self) -> list[Example]:
        rows, names = self.rows, self.names
        keys = [
            {name: self._texts(name)[row] for name in own} for row, own in enumerate(self.row_keys.of(rows))
        ]
        if names.score_col not in rows.column_names:
            return [{"keys": each} for each in keys]
        reasons: list[Any] = [[]] * len(rows)
        if names.reasons_col in rows.column_names:
            reasons = [
                list(map(self._safe, each or [])) for each in rows.column(names.reasons_col).to_pylist()
            ]
        scores, clusters = (rows.column(name).to_pylist() for name in (names.score_col, names.cluster_col))
        return [
            {
                "score": scores[row],
                "cluster": clusters[row],
                "keys": keys[row],
                "reasons": reasons[row],
                "cells": self._cells(row, _first_learnt(reasons[row])),
            }
            for row in range(len(rows))
        ]

    def _cells(self, row: int, reason: Mapping[str, Any] | None) -> list[dict[str, Any]]:
        if reason is None:
            return []
        column = reason["column"]
        own = self._shown(column, row) if self._is_one_value(column) else _value_of(reason)
        cells, other = [_cell(column, own, odd=True)], split_problem(reason["problem"], column)[1]
        if other is not None and self._is_one_value(other):
            value = WITHHELD if self._is_personal(other) else self._texts(other)[row]
            cells.append(_cell(other, value, odd=False))
        return cells

    def _safe(self, reason: dict[str, Any]) -> dict[str, Any]:
        if not self.is_secret(reason["column"]):
            return reason
        return reason | {
            name: masked(reason[name]) for name in ("category", "expected_category") if name in reason
        }

    def _shown(self, column: str, row: int) -> str | None:
        value = self._texts(column)[row]
        return masked(value) if self.is_secret(column) else value

    def _is_personal(self, column: str) -> bool:
        """A sound cell is no reason to print someone's name or email address."""
        values = whole(self.rows, column)
        if column in self.layout.texts:
            return not is_harmless(column, values, self.layout)
        is_category = any(each.column == column for each in self.layout.categorical)
        return is_category and has_personal_values(values)

    def _is_one_value(self, column: str) -> bool:
        place = self.rows.schema.get_field_index(column)
        return place >= 0 and not self.rows.schema.field(place).type.num_fields

    def _texts(self, column: str) -> list[str | None]:
        if column not in self._spelt:
            values = whole(self.rows, column)
            spelt = texts(values)
            if pa.types.is_floating(values.type):  # as Spark spells it
                spelt = pc.replace_substring(spelt, "inf", "Infinity")
            self._spelt[column] = spelt.to_pylist()
        return self._spelt[column]


def _first_learnt(reasons: Sequence[Mapping[str, Any]]) -> Mapping[str, Any] | None:
    return next((each for each in reasons if each["kind"] not in BREACH_KINDS), None)


def _value_of(reason: Mapping[str, Any]) -> str | None:
    """Of a place in a vector, or of an item."""
    return reason.get("category") if reason["value"] is None else words.exact(reason["value"])


def _cell(column: str, value: str | None, odd: bool) -> dict[str, Any]:
    return {"column": column, "value": value, "odd": odd}
