"""A model together with the table's columns that it reads: what is saved, and what a Spark Model wraps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.group_keys import group_keys
from sdcor_spark.columns.values import Rows
from sdcor_spark.core.arrays import Ints
from sdcor_spark.errors import InputError
from sdcor_spark.model.groups import members
from sdcor_spark.model.model import Model
from sdcor_spark.model.pool import Pool

# Each model that judges some of a batch, with its rows.
Parts = Sequence[tuple[Model, Ints | slice]]


@dataclass(frozen=True)
class TableModel:
    layout: Features
    model: Model
    left_out: dict[str, str]  # column to reason
    group_by: tuple[str, ...] = ()
    # By key. A group that is neither here nor in the pool uses `model`.
    groups: dict[str, Model] = field(default_factory=dict)
    learnt: tuple[str, ...] = ()  # fingerprints of the last inputs, so that none is counted twice
    held_back: tuple[str, ...] = ()  # and of those that it met and did not learn
    seconds: dict[str, float] = field(default_factory=dict)  # for each phase of the last fit or update
    keys: tuple[str, ...] = ()  # the columns that the user says identify a row
    row_names: tuple[str, ...] = ()  # the columns that name a row in the summary and the report
    # Each sampled column's share of values that are not null.
    filled: dict[str, float] = field(default_factory=dict)
    pool: Pool | None = None

    @property
    def known_groups(self) -> list[str]:
        """The keys of those that have a baseline."""
        return [*self.groups, *(self.pool.groups if self.pool else ())]

    @property
    def columns(self) -> list[str]:
        return [*self.layout.columns, *self.group_by]

    @property
    def flagged_share(self) -> float:
        """At fit time. Rows outside the groups count at the overall model's share."""
        shares = [(model.rows, model.flagged_share) for model in self.groups.values()]
        if self.pool:
            shares.append((self.pool.rows, self.pool.flagged_share))
        shares.append((max(0, self.model.rows - sum(rows for rows, _ in shares)), self.model.flagged_share))
        return sum(rows * share for rows, share in shares) / sum(rows for rows, _ in shares)

    def parts_of(self, rows: Rows) -> tuple[Cells, Parts]:
        cells = Cells.of(self.layout, rows)
        if not (self.groups or self.pool):
            return cells, [(self.model, slice(None))]
        keys, place = group_keys(rows, self.group_by)
        # All keys without a model go together, however many they are. So do those of the pool.
        known = [key for key in keys if key in self.groups]
        numbers = {key: number for number, key in enumerate(known, 1)}
        models = [self.model, *(self.groups[key] for key in known)]
        if self.pool:
            numbers |= dict.fromkeys(self.pool.groups, len(models))
            models.append(self.pool.beside(self.model))
            cells = replace(
                cells, group=np.array([self.pool.numbers.get(key, 0) for key in keys], int)[place]
            )
        judges = np.array([numbers.get(key, 0) for key in keys], int)
        if len(np.unique(judges)) == 1:
            return cells, [(models[judges[0]], slice(None))]
        return cells, [(models[number], own) for number, own in members(judges[place])]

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
        pool = self.pool and self.pool.for_scoring()
        return replace(
            self, model=self.model.for_scoring(), groups=groups, pool=pool, learnt=(), held_back=()
        )
