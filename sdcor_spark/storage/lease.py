"""Runs take turns to change an output, also on a store that has no locks.

A run writes a lease file beside the output and then lists the folder. If it sees no other lease, every later
run will see its own. Time only decides how long to wait for a holder that does nothing. That holder is then
revoked, and the store itself refuses its further changes: see swap.py.
"""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from sdcor_spark.errors import InputError
from sdcor_spark.storage.base import Names, Storage
from sdcor_spark.storage.liveness import has_ended
from sdcor_spark.storage.swap import LEASE, Run, names_beside

# In seconds.
STALLED_AFTER, LONGEST_WAIT, _LONGEST_SLEEP = 30, 60, 0.5


@contextmanager
def leased(run: Run) -> Iterator[str]:
    """Yields the lease's URI. It is gone early if another run took this one for stalled."""
    storage, deadline = run.storage, time.monotonic() + LONGEST_WAIT
    last_change: dict[str, tuple[Names, float]] = {}

    def is_stalled(lease: str) -> bool:
        files, now = storage.files(run.target), time.monotonic()
        if lease not in last_change or last_change[lease][0] != files:
            last_change[lease] = files, now
        return now - last_change[lease][1] >= STALLED_AFTER

    def take_away(lease: str) -> bool:
        holder = Run.at(storage, run.target, _folder_of(lease))
        if not has_ended(holder.name):
            if not is_stalled(lease):
                return False
            holder.revoke()
        _release(storage, lease)
        return True

    while True:
        own = f"{run.folder}_{uuid4().hex[:8]}{LEASE}"
        try:
            storage.write_bytes(own, b"")  # Empty, so that a full disk can still be tidied.
            leases = {uri for uri in names_beside(storage, run.target) if uri.endswith(LEASE)}
            if leases == {own}:
                yield own
                return
        finally:
            _release(storage, own)
        taken = [lease for lease in leases - {own} if take_away(lease)]
        if time.monotonic() >= deadline + (LONGEST_WAIT if taken else 0):
            raise InputError(f"Another run is publishing {run.target}. Run again when it has finished.")
        if not taken:
            time.sleep(random.uniform(0, _LONGEST_SLEEP))  # At random, so that two runs fall out of step.


def _folder_of(lease: str) -> str:
    above, _, name = lease.removesuffix(LEASE).rpartition("/")
    return f"{above}/{name.partition('_')[0]}"


def _release(storage: Storage, lease: str) -> None:
    with suppress(OSError):  # Then a later run takes it away.
        storage.delete(lease)
