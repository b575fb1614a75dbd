"""Count each category over the whole table, since a sample cannot tell a slip from a small country."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sdcor_spark.checks.categories import CategoryCheck, level_counts
from sdcor_spark.columns.features import MAX_CATEGORIES, Features
from sdcor_spark.columns.values import Rows, texts, whole
from sdcor_spark.core.arrays import Floats
from sdcor_spark.model.model import Model


@dataclass(frozen=True)
class LevelCounts:
    """Of one categorical column."""

    by_code: Floats
    unknown: Counter[str]  # the commonest texts among code 0

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        unknown = (self.unknown + other.unknown).most_common(2 * MAX_CATEGORIES)
        return LevelCounts(self.by_code + other.by_code, Counter(dict(unknown)))


def count_levels(layout: Features, matrix: Floats, rows: Rows) -> list[LevelCounts]:
    found = []
    for place, (each, by_code) in enumerate(
        zip(layout.categorical, level_counts(matrix, layout.kinds), strict=True)
    ):
        unknown: Counter[str] = Counter()
        if by_code[0]:
            own = whole(rows, each.column).filter(pa.array(matrix[:, layout.first_category + place] == 0))
            counted = texts(own, each.column).value_counts().to_pylist()
            unknown.update({entry["values"]: entry["counts"] for entry in counted})
        found.append(LevelCounts(by_code, unknown))
    return found


def with_all_levels(layout: Features, model: Model, counts: Sequence[LevelCounts]) -> tuple[Features, Model]:
    """With the categories that the sample missed, and each one's true count."""
    if not (model.checks and counts):
        return layout, model
    columns, checks = [], []
    for known, each in zip(layout.categorical, counts, strict=True):
        columns.append(grown := known.with_levels(each.unknown))
        codes = grown.codes(pa.array(list(each.unknown), pa.string())).astype(int)
        total = np.bincount(codes, list(each.unknown.values()), len(grown.levels) + 1).astype(float)
        total[0] -= total.sum()
        total[: len(each.by_code)] += each.by_code
        checks.append(CategoryCheck.of(grown.levels, total))
    grown_checks = replace(model.checks, categories=tuple(checks))
    return replace(layout, categorical=tuple(columns)), replace(model, checks=grown_checks)
