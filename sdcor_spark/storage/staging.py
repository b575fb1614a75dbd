"""Writes a folder whole or not at all: in a hidden folder beside it, which then takes its place."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.redact import redact
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.storage import Storage, require_shared, storage_for
from sdcor_spark.storage.disk import DiskStorage
from sdcor_spark.storage.paths import Address, lineage, parent
from sdcor_spark.storage.swap import Run

log = logging.getLogger(__name__)

# What a file browser leaves behind is nobody's data.
LITTER = {".DS_Store", "Thumbs.db"}
# Another run may swap the target while we look at it or move it.
_ATTEMPTS = 5


@contextmanager
def staged(
    spark: SparkSession | None, path: str, *, overwrite: bool, is_ours: Callable[[list[str]], bool]
) -> Iterator[str]:
    """Yield the URI of an empty folder, which becomes `path` on a clean exit and vanishes on an error.

    `path` may be missing or an empty folder. A folder with something in it is replaced only with `overwrite`,
    and only if `is_ours` accepts the names of its children; `is_ours` may instead raise an InputError that
    says more. Both are checked on entry, before anything is written, and again just before the swap.
    """
    storage = storage_for(spark, path)
    target = _Target(storage, storage.qualify(path), redact(path), overwrite, is_ours)
    with ExitStack() as cleanup:
        try:
            target.check_place()
            recover(spark, path)
            target.check()
            above = lineage(parent(target.uri))
            for made in reversed(list(takewhile(lambda folder: not storage.exists(folder), above))):
                cleanup.callback(storage.delete_if_empty, made)
            run, locked = cleanup.enter_context(_running(storage, target.uri))
        except OSError as error:
            cause = error.strerror or str(error).partition("\n")[0]
            raise InputError(redact(f"Cannot write {path}: {cause}. Choose another path.")) from None
        if spark is not None and is_connect(spark):
            require_shared(spark, run.new, path)
        try:
            yield run.new
            target.take_over(run)
        except Exception:
            target.require_claim(run)  # Whatever failed, that is why, if its folder was taken away.
            raise
        for other in Run.all_for(storage, target.uri):
            if other == run:
                continue
            # With no locks the dead look like the living, so the first run to finish ends all others.
            with storage.lock(other.folder, wait=False) as dead:
                if dead or not locked:
                    _discard(other)


def recover(spark: SparkSession | None, path: str) -> None:
    """Make `path` whole if a run died while replacing it, and clear the runs that are known to be dead."""
    storage = storage_for(spark, path)
    for run in Run.all_for(storage, storage.qualify(path)):
        with storage.lock(run.folder, wait=False) as dead:
            # A live run on an atomic store loses nothing by this: it sees the target and tries again.
            with suppress(FileExistsError, FileNotFoundError):
                run.settle()
            if dead or run.is_ready():
                _discard(run)


@dataclass(frozen=True)
class _Target:
    storage: Storage
    uri: str
    shown: str
    overwrite: bool
    is_ours: Callable[[list[str]], bool]

    def check_place(self) -> None:
        path = Address.of(self.uri).path
        on_disk = isinstance(self.storage, DiskStorage)
        if path == "/" or (on_disk and os.path.ismount(path)):
            kind = "the top of a file system"
        elif on_disk and path == os.getcwd():
            kind = "the current folder"
        else:
            return
        raise InputError(f"{self.shown} is {kind}, which cannot be replaced. Name a new folder inside it.")

    def check(self) -> bool:
        """Whether there is something to replace. Refuses what may not be replaced."""
        for _ in range(_ATTEMPTS - 1):
            with suppress(InputError, FileNotFoundError):
                return self._check_once()
        return self._check_once()

    def _check_once(self) -> bool:
        if not self.storage.exists(self.uri):
            return False
        if not self.storage.is_dir(self.uri):
            raise InputError(f"{self.shown} is a file. Name a new or empty folder.")
        everything = self.storage.list(self.uri)
        if names := [name for name in everything if name not in LITTER]:
            if not self.is_ours(names):
                raise InputError(
                    f"{self.shown} already exists and holds files that sdcor did not write, "
                    "so it is never overwritten. Name a new or empty folder."
                )
            if not self.overwrite:
                raise InputError(
                    f"{self.shown} already exists. Name a new folder, or replace it with --overwrite "
                    "(overwrite=True, or write().overwrite(), in Python)."
                )
        return bool(everything)

    def require_claim(self, run: Run) -> None:
        if not run.is_claimed():
            raise InputError(f"Another run published {self.shown} first. Run again to replace its result.")

    def take_over(self, run: Run) -> None:
        for attempts_left in reversed(range(_ATTEMPTS)):
            self.require_claim(run)
            replace = self.check()
            try:
                run.publish(replace=replace)
            except OSError:
                if not attempts_left or not self.storage.renames_atomically:
                    raise
                run.settle()
            else:
                return


@contextmanager
def _running(storage: Storage, target: str) -> Iterator[tuple[Run, bool]]:
    """A work folder that is gone afterwards, and whether a lock shows others that its run is alive."""
    while True:
        run = Run.fresh(storage, target)
        storage.make_dir(run.folder)
        with storage.lock(run.folder, wait=True) as locked:
            if not storage.exists(run.folder):
                continue  # Another run took it for a dead one's, just before we had the lock.
            try:
                run.claim()
                with suppress(FileNotFoundError):
                    storage.copy_access(target, run.new)
                yield run, locked
            finally:
                _discard(run)
            return


def _discard(run: Run) -> None:
    try:
        run.discard()
    except FileNotFoundError:
        pass  # Another run has cleared it.
    except OSError as error:
        log.warning(redact(f"Could not remove {run.folder} ({error}). The next run will try again."))
