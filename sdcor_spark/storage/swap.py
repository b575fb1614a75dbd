"""One run's hidden work folder, and how its result takes the target's place. Hold the lease for that.

    claim     there while the run may still publish
    new/      the result, until it is moved
    old/      the previous result, between two renames
    replaced  with no atomic rename: the previous result's files
    ready     with no atomic rename: the new result's files. From now on, the swap only goes forward
    cleared   with no atomic rename: the replaced files are gone

A run may die after any step, so `finish` works from these files alone.
"""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sdcor_spark.storage.base import Names, Storage
from sdcor_spark.storage.lease import LEASE, names_beside
from sdcor_spark.storage.paths import child, parent

# Readers take these for a sign that all is there, so they leave first and arrive last.
_MARKERS = ("_SUCCESS", "summary.json")
# On an object store a move is a copy, and mostly waiting.
_MOVERS = 16


@dataclass(frozen=True)
class Run:
    storage: Storage
    target: str
    folder: str

    @classmethod
    def all_for(cls, storage: Storage, target: str) -> list["Run"]:
        return [cls(storage, target, uri) for uri in names_beside(storage, target) if not uri.endswith(LEASE)]

    def part(self, name: str) -> str:
        return child(self.folder, name)

    def has(self, name: str) -> bool:
        return self.storage.exists(self.part(name))

    def is_swapping(self) -> bool:
        return self.has("claim") and (self.has("ready") or self.has("old"))

    def swap(self, require_lease: Callable[[], None]) -> None:
        storage, target, new = self.storage, self.target, self.part("new")
        if not storage.renames_atomically:
            storage.write_bytes(self.part("replaced"), json.dumps(storage.files(target)).encode())
            storage.write_bytes(self.part("listed"), json.dumps(storage.files(new)).encode())
            require_lease()
            # By a move, which shows that moving works before anything is deleted.
            storage.rename(self.part("listed"), self.part("ready"))
        elif storage.exists(target):
            require_lease()
            if storage.exchange(new, target):
                return
            storage.rename(target, self.part("old"))
        if not self.finish(require_lease):
            raise FileNotFoundError(f"A part of the result was deleted on its way to {target}")

    def finish(self, require_lease: Callable[[], None]) -> bool:
        """False if someone has deleted a part of the result. The rest is then dropped."""
        whole = True
        if self.has("ready"):
            whole = self._move_file_by_file(require_lease)
        elif self.has("new"):
            require_lease()
            self.storage.delete_if_empty(self.target)
            self.storage.rename(self.part("new"), self.target)
        self.storage.delete(self.part("claim"))
        return whole

    def _move_file_by_file(self, require_lease: Callable[[], None]) -> bool:
        storage, target, new = self.storage, self.target, self.part("new")

        def remove(name: str) -> None:
            require_lease()
            storage.delete(child(target, name))

        def move(name: str) -> None:
            remove(name)  # A move that was cut short may have left a part.
            require_lease()
            storage.rename(child(new, name), child(target, name))

        def clear(names: Names) -> None:
            for step in reversed(_in_order_of_arrival(names)):
                in_parallel(remove, step)
            for folder in {name.partition("/")[0] for name in names if "/" in name}:
                if not storage.files(child(target, folder)):
                    remove(folder)

        if not self.has("cleared"):
            clear(self._listed("replaced"))
            storage.write_bytes(self.part("cleared"), b"")
        waiting, whole = storage.files(new), self._listed("ready")
        if not set(whole) <= {*waiting, *storage.files(target)}:
            clear(whole)
            return False
        for folder in {parent(child(target, name)) for name in waiting}:
            storage.make_dir(folder)
        for step in _in_order_of_arrival(waiting):
            in_parallel(move, step)
        return True

    def _listed(self, part: str) -> Names:
        return json.loads(self.storage.read_bytes(self.part(part)) or "[]")


def _in_order_of_arrival(names: Names) -> list[Names]:
    def marker(name: str) -> str | None:
        return last if (last := name.rpartition("/")[2]) in _MARKERS else None

    return [[name for name in names if marker(name) == step] for step in (None, *_MARKERS)]


def in_parallel(action: Callable[[str], None], names: Names) -> None:
    with ThreadPoolExecutor(_MOVERS) as pool:
        list(pool.map(action, names))
