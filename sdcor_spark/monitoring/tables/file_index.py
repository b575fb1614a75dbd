"""Which periods each of a table's files holds rows of. A run then tells from a listing which have changed."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.monitoring.measuring.clock import moment_of
from sdcor_spark.monitoring.measuring.periods import Every

_NO_END = 10**9


class FileTimes(NamedTuple):
    """By default, nothing is known of them."""

    # The numbers of periods: it has no row before the first or after the last.
    first: int = -_NO_END
    last: int = _NO_END
    may_be_untimed: bool = True  # whether some of its rows may have no time
    problem: str | None = None  # why it cannot be read

    @classmethod
    def of(cls, wall_seconds: Floats, every: Every) -> "FileTimes":
        """From its rows' times, or just the earliest and the latest."""
        given = wall_seconds[~np.isnan(wall_seconds)]
        if not len(given):
            return cls(_NO_END, -_NO_END, len(wall_seconds) > 0)
        first, last = (every.number(moment_of(each)) for each in (given.min(), given.max()))
        return cls(first, last, len(given) < len(wall_seconds))

    @property
    def is_exact(self) -> bool:
        return self.first > -_NO_END and self.last < _NO_END


class FileChoice(NamedTuple):
    """The only files that can hold the rows that are asked for."""

    keys: list[str]
    avoids_damage: bool  # whether some of the others cannot be read


class FileChanges(NamedTuple):
    added: list[FileTimes]
    removed: list[FileTimes]  # A file that was rewritten is among both.

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)


@dataclass
class FileIndex:
    # By a key that changes whenever the file does. None until the table has given a listing.
    files: dict[str, FileTimes] | None = None

    def unknown(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if key not in (self.files or {})]

    def update(self, keys: Collection[str], added: dict[str, FileTimes]) -> FileChanges:
        before = self.files or {}
        self.files = {key: added.get(key) or before[key] for key in keys}
        return FileChanges(list(added.values()), [each for key, each in before.items() if key not in keys])

    def holding(self, ranges: Sequence[tuple[int, int]]) -> FileChoice | None:
        """The files that may hold rows of the periods from each range's first number to its last."""
        return self._chosen(
            lambda file: any(file.first <= last and first <= file.last for first, last in ranges)
        )

    def untimed(self) -> FileChoice | None:
        return self._chosen(lambda file: file.may_be_untimed)

    def _chosen(self, test: Callable[[FileTimes], bool]) -> FileChoice | None:
        if self.files is None:
            return None
        keys = [key for key, each in self.files.items() if not each.problem and test(each)]
        return FileChoice(keys, any(each.problem for each in self.files.values()))

    def reach(self, most_files: int, stop: int) -> int:
        """The first period from which the rows up to `stop` lie in at most so many files."""
        lasts = sorted(
            (min(each.last, stop) for each in (self.files or {}).values() if each.first < stop), reverse=True
        )
        if self.files is None:
            return stop
        return lasts[most_files] + 1 if len(lasts) > most_files else -_NO_END

    def earliest(self) -> int:
        """No file has a row before this period."""
        return (
            -_NO_END
            if self.files is None
            else min((each.first for each in self.files.values()), default=_NO_END)
        )

    def problem_in(self, number: int) -> str | None:
        own = (each for each in (self.files or {}).values() if each.first <= number <= each.last)
        return next((each.problem for each in own if each.problem), None)


def held(files: Iterable[FileTimes], first: int, stop: int) -> set[int]:
    """The numbers of the periods, from `first` to just before `stop`, that these files may hold rows of."""
    ranges = {(max(first, each.first), min(stop, each.last + 1)) for each in files}
    return {number for each in ranges for number in range(*each)}
