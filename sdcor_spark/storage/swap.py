"""One run's hidden work folder: how its result takes the target's place, and how to tidy up after it.

    .sdcor-<target>-<run>/
        claim     there while the run may still publish
        new/      the result, until it is moved
        old/      the previous result, between two renames
        replaced  with no atomic rename: the previous result's files
        ready     with no atomic rename: `new` and `replaced` are complete
        cleared   with no atomic rename: the replaced files are gone

A run may die after any step, so `settle` works from these files alone.
"""

import hashlib
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from uuid import uuid4

from sdcor_spark.spark.storage import Storage
from sdcor_spark.storage.paths import child, parent

_PARALLEL_MOVES = 16


def _prefix(target: str) -> str:
    # A hash, since the target's own name may be as long as a name can be, or look like a glob.
    name = target.rpartition("/")[2]
    return f".sdcor-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}-"


@dataclass(frozen=True)
class Run:
    storage: Storage
    target: str
    folder: str

    @classmethod
    def fresh(cls, storage: Storage, target: str) -> "Run":
        return cls(storage, target, child(parent(target), _prefix(target) + uuid4().hex[:12]))

    @classmethod
    def all_for(cls, storage: Storage, target: str) -> list["Run"]:
        above, prefix = parent(target), _prefix(target)
        names = storage.list(above) if storage.is_dir(above) else []
        return [cls(storage, target, child(above, name)) for name in names if name.startswith(prefix)]

    @property
    def new(self) -> str:
        return self._part("new")

    def _part(self, name: str) -> str:
        return child(self.folder, name)

    def _has(self, name: str) -> bool:
        return self.storage.exists(self._part(name))

    def claim(self) -> None:
        self.storage.write_bytes(self._part("claim"), b"")
        self.storage.make_dir(self.new)

    def is_claimed(self) -> bool:
        return self._has("claim")

    def is_ready(self) -> bool:
        return self._has("ready")

    def publish(self, *, replace: bool) -> None:
        """Make `new` the target. Fails with OSError if another run gets there first."""
        storage, target = self.storage, self.target
        if not storage.renames_atomically:
            replaced = storage.files(target) if replace else []
            storage.write_bytes(self._part("replaced"), json.dumps(replaced).encode())
            storage.write_bytes(self._part("ready"), b"")
            self._move_file_by_file()
            return
        if replace:
            storage.flush(self.new)
            if storage.exchange(self.new, target):
                return
            storage.delete(self._part("old"))
            storage.rename(target, self._part("old"))
        else:
            storage.delete_if_empty(target)
        storage.rename(self.new, target)

    def settle(self) -> None:
        """Leave the target whole, if this run stopped part of the way through `publish`."""
        if not self.is_claimed():
            return
        if self.is_ready():
            self._move_file_by_file()
        elif self._has("old") and self._has("new") and not self.storage.exists(self.target):
            self.storage.rename(self._part("old"), self.target)

    def discard(self) -> None:
        """Settle and remove the work folder. A run that is still alive can then publish nothing."""
        doomed = self
        if self.storage.renames_atomically:
            doomed = Run.fresh(self.storage, self.target)
            self.storage.rename(self.folder, doomed.folder)
        doomed.settle()
        self.storage.delete(doomed._part("claim"))
        self.storage.delete(doomed.folder)

    def _move_file_by_file(self) -> None:
        """Top-level files leave first and arrive last, so that they stand only beside a whole result."""
        storage, target = self.storage, self.target

        def remove(name: str) -> None:
            storage.delete(child(target, name))

        def move(name: str) -> None:
            remove(name)
            storage.make_dir(parent(child(target, name)))
            storage.rename(child(self.new, name), child(target, name))

        if not self._has("cleared"):
            top, nested = _by_depth(json.loads(storage.read_bytes(self._part("replaced"))))
            for name in reversed(top):
                remove(name)
            _in_parallel(remove, nested)
            for folder in sorted({parent(name) for name in nested}, reverse=True):
                storage.delete_if_empty(child(target, folder))
            storage.write_bytes(self._part("cleared"), b"")
        top, nested = _by_depth(storage.files(self.new) if self._has("new") else [])
        _in_parallel(move, nested)
        for name in top:
            move(name)


def _by_depth(names: list[str]) -> tuple[list[str], list[str]]:
    return [name for name in names if "/" not in name], [name for name in names if "/" in name]


def _in_parallel(action: Callable[[str], None], names: list[str]) -> None:
    with ThreadPoolExecutor(_PARALLEL_MOVES) as pool:
        list(pool.map(action, names))
