"""A model together with the table's columns that it reads: what is saved, and what a Spark Model wraps."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from sdcor_spark.columns.features import Features
from sdcor_spark.columns.group_keys import group_keys
from sdcor_spark.columns.values import Rows
from sdcor_spark.core.arrays import Ints
from sdcor_spark.errors import InputError
from sdcor_spark.model.groups import members
from sdcor_spark.model.model import Model


@dataclass(frozen=True)
class TableModel:
    layout: Features
    model: Model
    left_out: dict[str, str]  # column to reason
    group_by: tuple[str, ...] = ()
    groups: dict[str, Model] = field(default_factory=dict)  # by key; other groups use `model`
    learnt: tuple[str, ...] = ()  # fingerprints of the last inputs, so that none is counted twice
    held_back: tuple[str, ...] = ()  # and of those that it met and did not learn
    seconds: dict[str, float] = field(default_factory=dict)  # for each phase of the last fit or update
    keys: tuple[str, ...] = ()  # the columns that the user says identify a row
    row_names: tuple[str, ...] = ()  # the columns that name a row in the summary and the report
    # Each sampled column's share of values that are not null.
    filled: dict[str, float] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [*self.layout.columns, *self.group_by]

    @property
    def flagged_share(self) -> float:
        """At fit time. Rows outside the groups count at the overall model's share."""
        shares = [(model.rows, model.flagged_share) for model in self.groups.values()]
        shares.append((max(0, self.model.rows - sum(rows for rows, _ in shares)), self.model.flagged_share))
        return sum(rows * share for rows, share in shares) / sum(rows for rows, _ in shares)

    def models_for(self, rows: Rows) -> Iterator[tuple[Model, Ints | slice]]:
        """Each model that judges some of the rows, with those rows' numbers."""
        if not self.groups:
            yield self.model, slice(None)
            return
        keys, place = group_keys(rows, self.group_by)
        # All keys without a model go together, however many they are.
        known = [key for key in keys if key in self.groups]
        numbers = {key: number for number, key in enumerate(known, 1)}
        models = [self.model, *(self.groups[key] for key in known)]
        for number, own in members(np.array([numbers.get(key, 0) for key in keys], int)[place]):
            yield models[number], own

    def accepting(self, finding_id: str) -> "TableModel":
        """A model that no longer flags a row for this finding, such as "negative:price"."""
        kind, _, column = finding_id.partition(":")
        if not kind.isalpha() or column not in self.layout.names:
            raise InputError(
                f"{finding_id!r} is not the id of a finding that flags rows, such as 'null:price'."
            )
        fault = kind, self.layout.names.index(column)

        def quiet(model: Model) -> Model:
            return replace(model, accepted=tuple(dict.fromkeys([*model.accepted, fault])))

        return replace(
            self, model=quiet(self.model), groups={key: quiet(each) for key, each in self.groups.items()}
        )

    def for_scoring(self) -> "TableModel":
        groups = {key: model.for_scoring() for key, model in self.groups.items()}
        return replace(self, model=self.model.for_scoring(), groups=groups, learnt=(), held_back=())
