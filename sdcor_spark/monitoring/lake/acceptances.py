"""What `accept` on one of a lake's tables means for the lake."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from sdcor_spark.errors import InputError
from sdcor_spark.monitoring.lake.history import update_history
from sdcor_spark.monitoring.lake.records import MISSING, TABLES, TableRecord
from sdcor_spark.monitoring.lake.state import LakeState, Register
from sdcor_spark.monitoring.lake.views import show
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.redact import logger_for
from sdcor_spark.storage.paths import Address, child, parent

log = logger_for(__name__)


@dataclass(frozen=True)
class Membership:
    lake: LakeState
    register: Register
    record: TableRecord

    @classmethod
    def of(cls, state: State) -> "Membership | None":
        """None for a monitor that is part of no lake."""
        if LakeState(state.spark, state.path).exists():
            raise InputError(
                f"{state.path} is a lake's state. Name a table's: {child(state.path, TABLES)}/NAME."
            )
        folder = state.uri().rstrip("/")
        if not parent(folder).endswith(f"/{TABLES}"):
            return None
        top = parent(parent(folder))
        lake = LakeState(state.spark, top if Address.of(state.path).scheme else top.removeprefix("file:"))
        register = None
        with suppress(InputError, OSError):  # A table's owner may see no further than its folder.
            register = lake.read()
        if register is None:
            return None
        own = (each for each in register.tables.values() if lake.folder.uri(each.folder) == folder)
        return next((cls(lake, register, each) for each in own), None)

    @property
    def is_missing(self) -> bool:
        return self.record.problem is not None and self.record.problem["kind"] == MISSING

    def accept_loss(self, undo: bool) -> None:
        """The table leaves the page until it is back. Its state and its history stay."""
        self.record.is_dropped = not undo
        self._publish()

    def follow(self, ledger: Ledger) -> None:
        self.record.take_verdict(ledger)
        try:
            self._publish()
        except (InputError, OSError) as error:
            log.warning("The lake's page will show this after its next run. %s", error)

    def _publish(self) -> None:
        with ThreadPoolExecutor() as pool:
            update_history(self.lake, self.register, [self.record], pool)
        self.lake.commit(self.register)
        show(self.lake, self.register)
