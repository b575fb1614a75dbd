"""The findings that an owner has called no fault."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import pyarrow as pa

from sdcor_spark.columns.schema import note_of
from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.scoring.breaches import BREACH_KINDS, DUPLICATE, ORPHAN, RULE, Breach

# Their ids name no column.
_OF_WHOLE_ROWS = ("segment", DUPLICATE)
# What may follow a column's name in an id: a place in an array, an item's field, or a filler's value.
_PART_OF_A_COLUMN = re.compile(r"$|[\[.=]")


@dataclass(frozen=True)
class Ignored:
    """Ids of findings. As in a column's name, letter case does not matter."""

    ids: frozenset[str] = frozenset()

    @classmethod
    def of(cls, ids: Sequence[str], schema: pa.Schema, breaches: Sequence[Breach]) -> Self:
        """Refuses an id that no scan of this table could give, since it is most likely mistyped."""
        stated = [each.id for each in breaches]
        names = [
            *schema.names,
            *(name for each in schema for name in note_of(each, "slots", {}).values() if name),
        ]
        has_key = any(each.kind == DUPLICATE for each in breaches)
        for finding in ids:
            kind, _, subject = finding.lower().partition(":")
            if kind in (RULE, ORPHAN) or (kind == DUPLICATE and has_key):
                if finding.lower() not in map(str.lower, stated):
                    raise InputError(f"There is no {finding!r} to ignore.{did_you_mean(finding, stated)}")
            elif kind not in _OF_WHOLE_ROWS and not any(_is_about(subject, name.lower()) for name in names):
                nearest = did_you_mean(subject, names)
                raise InputError(f"{finding!r} cannot be ignored: it names no column of the table.{nearest}")
        return cls.of_any(ids)

    @classmethod
    def of_any(cls, ids: Sequence[str]) -> Self:
        return cls(frozenset(map(str.lower, ids)))

    def __contains__(self, finding_id: str) -> bool:
        return finding_id.lower() in self.ids

    def accepted_by(self, fitted: TableModel) -> TableModel:
        """The model to score with. A column that it does not check today has no finding to silence."""
        if not self.ids or not hasattr(fitted.model.settings, "top_reasons"):
            return fitted  # A method that gives no reasons has no finding about a column.
        spelt = {name.lower(): name for name in fitted.layout.names}
        faults = (finding.partition(":") for finding in sorted(self.ids))
        learnt = [
            f"{kind}:{spelt[name]}" for kind, _, name in faults if name in spelt and kind not in BREACH_KINDS
        ]
        return reduce(TableModel.accepting, learnt, fitted)


def _is_about(subject: str, column: str) -> bool:
    return subject.startswith(column) and bool(_PART_OF_A_COLUMN.match(subject, len(column)))
