"""The model that scores a monitor's rows: fitted to the past, and updated with each healthy period."""

from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from sdcor_spark.columns.schema import is_partition_key, path_of
from sdcor_spark.core.arrays import Bools
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.errors import InputError
from sdcor_spark.job.options import Choosing
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.fitting import fit_table
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample
from sdcor_spark.table.scoring.scorer import OutputColumns
from sdcor_spark.table.updating import update_table

log = logger_for(__name__)


class Learner:
    """The other checks need no model, so a table that none can be fitted to is still watched."""

    def __init__(self, state: State, ledger: Ledger, phases: Phases) -> None:
        self._state, self._ledger, self._phases = state, ledger, phases

    @cached_property
    def _model(self) -> SavedModel | None:
        """It is not loaded by a run that finds nothing new."""
        saved = self._state.model(self._ledger.model)
        return saved and replace(saved, fitted=_without_muted(saved.fitted))

    @property
    def is_lost(self) -> bool:
        return self._ledger.model is not None and self._model is None

    @property
    def model(self) -> SavedModel | None:
        """It flags no row for a finding that is muted or ignored. Only the ledger keeps which those are."""
        if self._model is None:
            return None
        fitted = self._ledger.rules.ignored.accepted_by(self._model.fitted)
        findings = [
            each.finding for each in self._ledger.muted if each.id.partition(":")[2] in fitted.layout.names
        ]
        return replace(self._model, fitted=reduce(TableModel.accepting, findings, fitted))

    def fit(self, table: Table, must: bool = False) -> None:
        roles = Choosing(**self._ledger.choices).roles(None)
        if not roles.features:
            calendar = [name for name in self._ledger.roles.calendar if name in table.schema.names]
            roles = replace(roles, exclude=[*roles.exclude, *calendar])
        try:
            fitted, _ = fit_table(table, SDCORDetector, SDCORDetector.settings_class(), roles, self._phases)
        except InputError as error:
            if must:
                raise
            log.warning("No rows are scored, though every other check runs. %s", error)
            self._keep(None)
            return
        taken = {path_of(field)[0].lower() for field in table.schema}
        clashes = [each for each in OutputColumns.described() if each.default in taken]
        self._keep(SavedModel(fitted, {each.param: f"sdcor_{each.default}" for each in clashes}))

    def learn(self, table: Table, sample: Sample, accept: bool = False) -> None:
        """In one pass at most. As in `update`, flagged rows are learnt once accepted, or once they last."""
        model, forget = self.model, 1 / self._ledger.every.remembered
        if model:
            try:
                fitted, _ = update_table(table, model.fitted, forget, self._phases, accept, sample)
            except InputError as error:
                log.info("The model cannot learn these rows. %s", error)
            else:
                self._keep(replace(model, fitted=fitted))
                return
        if accept or not model:  # The columns that it read may be gone for good.
            keys = [field.name for field in table.schema if is_partition_key(field)]
            self.fit(ArrowTable(sample.rows.select(table.schema.names), keys))

    def flagged(self, sample: Sample) -> Bools:
        model = self.model
        if model is None:
            return np.zeros(len(sample.rows), bool)
        added = model.added_columns(sample.rows)
        return added[model.scorer.names.prediction_col].to_numpy(zero_copy_only=False)

    def _keep(self, model: SavedModel | None) -> None:
        self._model = model and replace(model, fitted=_without_muted(model.fitted))
        self._ledger.model = self._state.add_model(self._ledger, self._model) if self._model else None


def _without_muted(fitted: TableModel) -> TableModel:
    groups = {key: replace(each, accepted=()) for key, each in fitted.groups.items()}
    return replace(fitted, model=replace(fitted.model, accepted=()), groups=groups)
