"""One run's hidden work folder, and how its result takes the target's place. Hold the lease for that.

    claim     there while the run may still publish
    new/      the result, until it is moved

A run may die after any step, so `finish` works from the folder alone. A run may also pause before any step,
and take that step after others have published. So no step relies on a check made before it: each is one that
the store then refuses, or that can touch no later result.
"""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from sdcor_spark.errors import InputError
from sdcor_spark.storage.base import Names, Storage
from sdcor_spark.storage.liveness import has_ended
from sdcor_spark.storage.manifest import MANIFEST, manifest_files
from sdcor_spark.storage.paths import child, parent

LEASE, _DELETING = ".lease", ".deleting"
# Readers take these for a sign that all is there, so they leave first and arrive last.
_MARKERS = ("_SUCCESS", "summary.json")
# Every file of rows has one in its name, whichever writer made it.
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}")
# On an object store a move is a copy, and mostly waiting.
_MOVERS = 16


@dataclass(frozen=True)
class Run(ABC):
    storage: Storage
    target: str
    folder: str

    @staticmethod
    def at(storage: Storage, target: str, folder: str) -> "Run":
        return (_ByRenames if storage.renames_atomically else _FileByFile)(storage, target, folder)

    @staticmethod
    def named(storage: Storage, target: str, name: str) -> "Run":
        return Run.at(storage, target, _prefix(target) + name)

    @staticmethod
    def all_for(storage: Storage, target: str) -> list["Run"]:
        folders = (uri for uri in names_beside(storage, target) if not uri.endswith(LEASE))
        return [Run.at(storage, target, folder) for folder in folders]

    @property
    def name(self) -> str:
        return self.folder.rpartition("-")[2]

    def part(self, name: str) -> str:
        return child(self.folder, name)

    def has(self, name: str) -> bool:
        return self.storage.exists(self.part(name))

    @abstractmethod
    def swap(self) -> None: ...

    @abstractmethod
    def is_swapping(self) -> bool:
        """Whether the swap has begun. The folder then holds the only whole result."""

    @abstractmethod
    def finish(self, by: "Run") -> None:
        """Any run may finish a swap that has begun, even while its owner does."""

    @abstractmethod
    def revoke(self) -> "Run":
        """From now on the run cannot begin its swap, whatever it has checked. Returns where its files are."""


class _ByRenames(Run):
    """Each step renames into or out of the work folder, so it fails once that folder has another name.

    old/      the previous result, between two renames
    """

    def swap(self) -> None:
        if self.storage.exists(self.target):
            if self.storage.exchange(self.part("new"), self.target):
                return
            self.storage.rename(self.target, self.part("old"))
        self._move_in()

    def is_swapping(self) -> bool:
        return self.has("old") and self.has("new")

    def finish(self, by: Run) -> None:
        self._move_in()

    def revoke(self) -> Run:
        moved = Run.named(self.storage, self.target, uuid4().hex[:12])
        try:
            self.storage.rename(self.folder, moved.folder)
        except OSError:
            if self.storage.exists(self.folder):
                raise
        return moved

    def _move_in(self) -> None:
        self.storage.delete_if_empty(self.target)
        self.storage.rename(self.part("new"), self.target)


class _FileByFile(Run):
    """A move fails once its source is gone, and no later result has a file of the same UUID.

    listed        the new result's files
    replaced      the previous result's files
    ready         `listed`, once it is moved. From now on, the swap only goes forward
    RUN.deleting  that run is deleting the replaced files that have no UUID
    cleared       those files are gone
    """

    def swap(self) -> None:
        storage, new = self.storage, self.storage.files(self.part("new"))
        storage.write_bytes(self.part("replaced"), json.dumps(storage.files(self.target)).encode())
        storage.write_bytes(self.part("listed"), json.dumps(new).encode())
        if not self.has("claim"):  # `revoke` may have come before `listed` did.
            raise FileNotFoundError(self.part("claim"))
        # By a move, which also shows that moving works before anything is deleted.
        storage.rename(self.part("listed"), self.part("ready"))
        self.finish(self)
        if not set(new) <= set(storage.files(self.target)):
            raise FileNotFoundError(f"A part of the result was deleted on its way to {self.target}")

    def is_swapping(self) -> bool:
        return self.has("ready")

    def finish(self, by: Run) -> None:
        """If someone has deleted a part of the result, the rest is dropped."""
        new, old = self._listed("ready"), self._listed("replaced")
        waiting = self.storage.files(self.part("new"))
        arrived = self.storage.files(self.target) if self.has("cleared") else []
        if set(new) <= {*waiting, *arrived}:
            self._delete_reused_names([name for name in old if not _UUID.search(name)], by)
            in_parallel(self._delete, _with_uuid(old))
            try:
                self._move_in(waiting)
            finally:
                if MANIFEST in new and not self.is_swapping():  # Another run finished it meanwhile.
                    self._take_back_late_copies(waiting)
            for folder in sorted(_folders(old) - _folders(new), reverse=True):
                self.storage.delete_if_empty(child(self.target, folder))
        # The sources go first, so that none can be moved over a later result.
        for part in ("new", "ready"):
            with suppress(FileNotFoundError):
                self.storage.delete(self.part(part))

    def revoke(self) -> Run:
        for part in ("claim", "listed"):
            with suppress(FileNotFoundError):
                self.storage.delete(self.part(part))
        return self

    def _delete_reused_names(self, names: Names, by: Run) -> None:
        """A late delete of `summary.json` would hit the next result's, and no store can be made to refuse it.

        So this step alone is never taken over from a run that may still wake.
        """
        if self.has("cleared"):
            return
        own = by.name + _DELETING
        try:
            if names:
                self.storage.write_bytes(self.part(own), b"")
            for other in set(self.storage.list(self.folder)) - {own}:
                if other.endswith(_DELETING) and not has_ended(other.removesuffix(_DELETING)):
                    raise InputError(
                        f"Another run stopped while it was replacing {self.target}, and may go on. "
                        f"Once you know that it has ended, delete {self.part(other)} and run again."
                    )
            # In this order, since `cleared` outlasts `ready`.
            if not self.has("cleared") and self.has("ready"):
                for step in reversed(_in_order_of_arrival(names)):
                    in_parallel(self._delete, step)
                self.storage.write_bytes(self.part("cleared"), b"")
        finally:
            self.storage.delete(self.part(own))

    def _move_in(self, names: Names) -> None:
        def move(name: str) -> None:
            try:
                self.storage.rename(child(self.part("new"), name), child(self.target, name))
            except OSError:
                if not self.storage.exists(child(self.target, name)):  # Otherwise it has been copied before.
                    raise

        for folder in {parent(child(self.target, name)) for name in names}:
            self.storage.make_dir(folder)
        for step in _in_order_of_arrival(names):
            in_parallel(move, step)

    def _take_back_late_copies(self, names: Names) -> None:
        """A large file is copied in parts, and that copy can be completed inside a later result."""
        current = manifest_files(self.storage, self.target) or []
        in_parallel(self._delete, _with_uuid(sorted(set(names) - set(current))))

    def _delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.storage.delete(child(self.target, name))

    def _listed(self, part: str) -> Names:
        return json.loads(self.storage.read_bytes(self.part(part)) or "[]")


def names_beside(storage: Storage, target: str) -> list[str]:
    """The work folders and leases of all runs for `target`."""
    found = (child(parent(target), name) for name in storage.list(parent(target)))
    return [uri for uri in found if uri.startswith(_prefix(target))]


def _prefix(target: str) -> str:
    # A hash, since the target's own name may be as long as a name can be, or look like a glob.
    hashed = hashlib.sha256(target.rpartition("/")[2].encode(errors="replace")).hexdigest()[:12]
    return child(parent(target), f".sdcor-{hashed}-")


def _with_uuid(names: Names) -> Names:
    return [name for name in names if _UUID.search(name)]


def _folders(names: Names) -> set[str]:
    return {name[: slash.start()] for name in names for slash in re.finditer("/", name)}


def _in_order_of_arrival(names: Names) -> list[Names]:
    def marker(name: str) -> str | None:
        last = name.rpartition("/")[2]
        return last if last in _MARKERS else None

    return [[name for name in names if marker(name) == step] for step in (None, *_MARKERS)]


def in_parallel(action: Callable[[str], None], names: Names) -> None:
    with ThreadPoolExecutor(_MOVERS) as pool:
        list(pool.map(action, names))
