"""Writes a folder whole or not at all: in a hidden folder beside it, which then takes its place.

Three rules hold on every store. A run that is refused has changed nothing. `_SUCCESS` and `summary.json`
stand only beside all the files of one run. The old result goes only when the new one is safe.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import takewhile

from sdcor_spark.errors import InputError
from sdcor_spark.redact import logger_for
from sdcor_spark.storage.base import Names, Storage
from sdcor_spark.storage.lease import leased
from sdcor_spark.storage.liveness import forget, has_ended, living
from sdcor_spark.storage.paths import Address, lineage, parent
from sdcor_spark.storage.swap import Run

log = logger_for(__name__)

# What a file browser leaves behind is nobody's data.
LITTER = {".DS_Store", "Thumbs.db"}
_REMEDY = (
    "Name a new folder, or replace it with --overwrite (overwrite=True, or write().overwrite(), in Python)."
)


@contextmanager
def staged(
    storage: Storage, path: str, *, overwrite: bool, is_ours: Callable[[Names], bool]
) -> Iterator[str]:
    """Yield the URI of an empty folder, which becomes `path` on a clean exit and vanishes on an error.

    `path` may be missing or an empty folder. A folder with something in it is replaced only with `overwrite`,
    and only if `is_ours` accepts the names of its children; `is_ours` may instead raise an InputError that
    says more. Both are checked under the lease: on entry, and again just before the swap.
    """
    target = storage.qualify(path)
    _check_place(target, path)

    def prepare() -> list[Run]:
        others = [other for other in Run.all_for(storage, target) if other != run]
        for other in others:
            if other.is_swapping():
                if not overwrite:
                    raise InputError(
                        f"{path} is the output of a run that stopped while publishing. {_REMEDY}"
                    )
                other.finish(run)
        _check_contents(storage, path, overwrite, is_ours)
        return others

    def require(own_file: str) -> None:
        if not storage.exists(own_file):
            raise InputError(f"Another run took over {path}. Run again to replace its result.")

    with ExitStack() as cleanup:
        run = Run.named(storage, target, cleanup.enter_context(living()))
        try:
            above = lineage(parent(target)) if storage.renames_atomically else []
            for made in reversed(list(takewhile(lambda folder: not storage.exists(folder), above))):
                cleanup.callback(storage.delete_if_empty, made)
            with leased(run) as lease:
                for other in prepare():
                    if has_ended(other.name):
                        _discard(other)
                cleanup.callback(_discard, run)
                storage.make_dir(run.part("new"))
                storage.write_bytes(run.part("claim"), b"")
                require(lease)  # A run that was revoked before it had a claim must not go on with one.
                if storage.exists(target):
                    storage.copy_access(target, run.part("new"))
        except OSError as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise InputError(f"Cannot write {path} ({cause}). Choose another path.") from None
        try:
            yield run.part("new")
            if storage.exists(target):
                storage.flush(run.part("new"))
            with leased(run):
                require(run.part("claim"))
                others = prepare()
                run.swap()
                for other in others:
                    _end(other, run)
        except Exception:
            require(run.part("claim"))  # Whatever failed, that is why, if its folder was taken away.
            raise


def recover(storage: Storage, path: str) -> None:
    """Make `path` whole if a run died while replacing it."""
    target = storage.qualify(path)
    if not any(other.is_swapping() for other in Run.all_for(storage, target)):
        return
    with living() as name:
        run = Run.named(storage, target, name)
        with leased(run):
            for other in Run.all_for(storage, target):
                if other.is_swapping():
                    other.finish(run)


def _check_place(target: str, shown: str) -> None:
    scheme, _, path = Address.of(target)
    on_disk = scheme in ("", "file")
    if path == "/" or (on_disk and os.path.ismount(path)):
        raise InputError(f"{shown} is the top of a file system. Name a new folder inside it.")
    if on_disk and path == os.getcwd():
        raise InputError(f"{shown} is the current folder. Name a new folder inside it.")


def _check_contents(storage: Storage, path: str, overwrite: bool, is_ours: Callable[[Names], bool]) -> None:
    if storage.exists(path) and not storage.is_dir(path):
        raise InputError(f"{path} is a file. Name a new or empty folder.")
    names = [name for name in storage.list(path) if name not in LITTER]
    if names and not is_ours(names):
        raise InputError(
            f"{path} already exists and holds files that sdcor did not write, "
            "so it is never overwritten. Name a new or empty folder."
        )
    if names and not overwrite:
        raise InputError(f"{path} already exists. {_REMEDY}")


def _end(other: Run, winner: Run) -> None:
    """On another machine the dead look like the living, so the first run to finish ends them all."""
    ended = has_ended(other.name)
    if ended is False:
        return
    with _only_warning(other):
        revoked = other if ended else other.revoke()
        if revoked != other and revoked.is_swapping():  # Its owner no longer knows where its files are.
            revoked.finish(winner)
        _discard(revoked)


def _discard(run: Run) -> None:
    """A folder whose swap was cut short holds the only whole result, so it stays for the next run."""
    with _only_warning(run):
        if not run.is_swapping():
            run.storage.delete(run.folder)
            forget(run.name)


@contextmanager
def _only_warning(run: Run) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        pass  # Another run is clearing it too.
    except OSError as error:
        log.warning("Could not remove %s (%s). The next run will try again.", run.folder, error)
