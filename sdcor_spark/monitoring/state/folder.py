"""The STATE folder. Only `ledger/` is ever replaced, as a whole, and that is what commits a change.

A period's result and a model are written before the ledger that names them, and the views after it. So a
run that is killed leaves nothing but work that the next run does again.
"""

import re
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from gzip import BadGzipFile
from uuid import uuid4

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.job.overlap import refuse_overlap
from sdcor_spark.job.publish import publishing
from sdcor_spark.monitoring.measuring.periods import EVERY
from sdcor_spark.monitoring.state.ledger import PERIODS, Ledger
from sdcor_spark.monitoring.state.ledger_format import FORMAT, NewerFormat, loaded, saved
from sdcor_spark.monitoring.state.privacy import make_result_private, private_history
from sdcor_spark.monitoring.state.views import (
    HISTORY,
    MODELS,
    history_files,
    period_files,
    verdict_files,
)
from sdcor_spark.monitoring.tables.origin import from_anywhere
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child, parent
from sdcor_spark.storage.saved_model import ARRAYS, DOCUMENT, SavedModel
from sdcor_spark.storage.staging import LITTER, recover

MARKER = "_sdcor_monitor"
_LEDGER, _DOCUMENT = "ledger", "ledger/ledger.json.gz"
_MODEL = re.compile(r"(\d{9})-[0-9a-f]{8}")
_DATED = re.compile(r"\d{4}-\d\d-\d\d(T\d+)?(\.parquet)?")


class StateError(InputError):
    """The fault is the folder's, and not the table's."""


class State:
    def __init__(self, spark: SparkSession | None, path: str) -> None:
        self.spark, self.path = spark, str(path)
        self._storage = storage_for(spark, self.path)
        self._folder = self._storage.qualify(self.path)
        self.address = from_anywhere(self.path, self._folder)
        self._claimed: set[Sequence[str]] = set()
        self._read = b""  # the ledger, as this run found it

    def uri(self, *names: str) -> str:
        return child(self._folder, "/".join(names))

    def read(self) -> Ledger | None:
        """None before the first run. It writes the changed views again, in case the last run did not."""
        # A store's rules may delete old files, and only the ledger is written again and again.
        if not any(self._storage.exists(self.uri(name)) for name in (MARKER, _DOCUMENT)):
            is_file = self._storage.exists(self._folder) and not self._storage.is_dir(self._folder)
            if is_file or set(self._storage.list(self._folder)) - LITTER - {MARKER}:
                raise InputError(
                    f"{self.path} holds something other than a monitor's state. Name a new or empty folder."
                )
            return None
        recover(self._storage, self.uri(_LEDGER))
        ledger = self._ledger()
        if ledger:
            self._show_changes(ledger)
            ledger.changed = []
        return ledger

    def claim(self, inputs: Sequence[str]) -> None:
        """Before anything is written there."""
        if inputs in self._claimed:
            return
        try:
            refuse_overlap(self.spark, self.path, inputs)
            if not self._storage.exists(self.uri(MARKER)):
                self._storage.write_bytes(self.uri(MARKER), b"")
        except InputError as error:
            raise StateError(str(error)) from None
        except OSError as error:
            raise StateError(f"Cannot write {self.path} ({error}). Choose another path.") from None
        self._claimed.add(inputs)

    def is_behind(self, ledger: Ledger) -> bool:
        """Whether the ledger has changed since it was read."""
        return saved(ledger) != saved(replace(loaded(self._read), changed=[]))

    def commit(self, ledger: Ledger) -> None:
        ledger.trim()
        with publishing(self.spark, self.uri(_LEDGER), overwrite=True, inputs=(), builds_on_it=True) as new:
            self.require_current(ledger)
            ledger.version += 1
            self._storage.write_bytes(child(new, _DOCUMENT.partition("/")[2]), saved(ledger))
            self._storage.write_bytes(child(new, "version"), str(ledger.version).encode())
        self._show_changes(ledger)
        self.show(ledger)
        ledger.changed = []
        used = {ledger.model, *(each.model for each in ledger.undoable())}
        for name in set(self._storage.list(self.uri(MODELS))) - used:
            # One with a later number is a run's that began after this commit.
            if (numbered := _MODEL.fullmatch(name)) and int(numbered[1]) <= ledger.version:
                self.delete(self.uri(MODELS, name))

    def show(self, ledger: Ledger) -> None:
        self.write(verdict_files(ledger, self._storage.list(self.uri(PERIODS))))

    def _show_changes(self, ledger: Ledger) -> None:
        self.write(history_files(ledger, self._shown))
        self.write(period_files(ledger, self._shown, lambda name: self._storage.exists(self.uri(name))))

    def withdraw_values(self) -> None:
        """From what a monitor showed before it became private."""
        for name in filter(_DATED.fullmatch, self._storage.list(self.uri(HISTORY))):
            file = self.uri(HISTORY, name)
            self._storage.write_bytes(file, private_history(self._storage.read_bytes(file)))
        for name in filter(_DATED.fullmatch, self._storage.list(self.uri(PERIODS))):
            make_result_private(self._storage, self.uri(PERIODS, name))

    def version(self) -> int:
        """Of the saved ledger, or 0."""
        file = self.uri(_LEDGER, "version")
        return int(self._storage.read_bytes(file)) if self._storage.exists(file) else 0

    def require_current(self, ledger: Ledger) -> None:
        if self.version() != ledger.version:
            raise InputError(f"Another run changed {self.path} meanwhile. Run again to build on it.")

    def model(self, name: str | None) -> SavedModel | None:
        """None too if its files are gone."""
        if name is None or not all(
            self._storage.exists(self.uri(MODELS, name, each)) for each in (DOCUMENT, ARRAYS)
        ):
            return None
        return SavedModel.read(self._storage, self.uri(MODELS, name))

    def add_model(self, ledger: Ledger, model: SavedModel) -> str:
        """Its name, for the ledger's next version."""
        name = f"{ledger.version + 1:09d}-{uuid4().hex[:8]}"
        model.write(self._storage, self.uri(MODELS, name))
        self._storage.flush(self.uri(MODELS, name))
        return name

    def prune(self, ledger: Ledger) -> None:
        if not ledger.keep_periods:
            return
        oldest, week = ledger.oldest_kept, EVERY["week"]
        for folder, first in (
            (PERIODS, ledger.every.label(oldest)),
            (HISTORY, week.label(week.start(oldest))),
        ):
            for name in self._storage.list(self.uri(folder)):
                if _DATED.fullmatch(name) and name < first:
                    self.delete(self.uri(folder, name))

    def _ledger(self) -> Ledger | None:
        try:
            if not self._storage.exists(self.uri(_DOCUMENT)):
                if self._storage.exists(self.uri(HISTORY)):
                    raise ValueError(f"it has no {_DOCUMENT}")
                return None
            self._read = self._storage.read_bytes(self.uri(_DOCUMENT))
            return loaded(self._read)
        except NewerFormat as newer:
            raise InputError(
                f"{self.path} has format {newer}, and this release reads up to {FORMAT}; upgrade sdcor-spark."
            ) from None
        except (ValueError, KeyError, TypeError, EOFError, zlib.error, BadGzipFile) as error:
            raise InputError(
                f"The state in {self.path} is damaged ({error}), or another run is replacing it. "
                "Run again; if that fails too, restore it or name a new folder."
            ) from None

    def write(self, files: Iterable[tuple[str, bytes]]) -> None:
        storage = self._storage
        for name, content in files:
            file = self.uri(name)
            with suppress(FileNotFoundError, FileExistsError):  # Another run is writing the same view.
                if self._shown(name) == content:
                    continue
                # A bucket shows no half-written file. Elsewhere, readers pass over a hidden name.
                # A stray draft in a period's own folder would keep that from being replaced.
                beside = self.uri(PERIODS) if name.startswith(f"{PERIODS}/") else parent(file)
                draft = child(beside, f".{uuid4().hex}") if storage.renames_atomically else file
                storage.write_bytes(draft, content)
                if draft != file:
                    storage.delete(file)
                    storage.rename(draft, file)

    def delete(self, uri: str) -> None:
        with suppress(FileNotFoundError):
            self._storage.delete(uri)

    def _shown(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._storage.read_bytes(self.uri(name)) if self._storage.exists(self.uri(name)) else None
        return None
