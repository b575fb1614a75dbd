"""One run at a time may change an output, also on a store that has no locks.

A run writes a lease file beside the output and then lists the folder. If it sees no other lease, every later
run will see its own. It rewrites the file while it lives, so a file that stays the same is a dead run's.
"""

import hashlib
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from uuid import uuid4

from sdcor_spark.errors import InputError
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.paths import child, parent

# In seconds. A holder that could not renew stops well before others take it for dead.
RENEWED_EVERY, VALID_FOR, DEAD_AFTER, LONGEST_WAIT = 2, 15, 30, 60
LEASE = ".lease"


def fresh_name(target: str) -> str:
    """A hidden name beside `target`, which tells the target and this machine."""
    return f"{_prefix(target)}{_hash(socket.gethostname())}-{uuid4().hex[:12]}"


def names_beside(storage: Storage, target: str) -> list[str]:
    found = (child(parent(target), name) for name in storage.list(parent(target)))
    return [uri for uri in found if uri.startswith(_prefix(target))]


def is_dead(storage: Storage, uri: str) -> bool | None:
    """Whether the process that locked `uri` has ended. None with no locks, or for another machine's."""
    if f"-{_hash(socket.gethostname())}-" not in uri.rpartition("/")[2]:
        return None
    with storage.lock(uri) as free:
        return free


@contextmanager
def leased(storage: Storage, target: str) -> Iterator[Callable[[], None]]:
    """Yields a function to call before each change, which raises if the lease has run out."""
    deadline = time.monotonic() + LONGEST_WAIT
    last_change: dict[str, tuple[bytes, float]] = {}

    def is_abandoned(lease: str) -> bool:
        if (dead := is_dead(storage, lease)) is not None:
            return dead
        content, now = b"", time.monotonic()
        with suppress(OSError):
            content = storage.read_bytes(lease)
        if lease not in last_change or last_change[lease][0] != content:
            last_change[lease] = content, now
        return now - last_change[lease][1] >= DEAD_AFTER

    while True:
        own, written = fresh_name(target) + LEASE, time.time()
        with ExitStack() as stack:
            stack.callback(_release, storage, own)
            storage.write_bytes(own, b"")  # Empty, so that a full disk can still be tidied.
            locked = stack.enter_context(storage.lock(own))
            leases = {uri for uri in names_beside(storage, target) if uri.endswith(LEASE)}
            if leases == {own} and locked is not False:
                yield stack.enter_context(_renewing(storage, own, written))
                return
            abandoned = set(filter(is_abandoned, leases - {own}))
            for lease in abandoned:
                _release(storage, lease)
        if time.monotonic() >= deadline + (LONGEST_WAIT if abandoned else 0):
            raise InputError(f"Another run is publishing {target}. Run again when it has finished.")
        if not abandoned:
            time.sleep(
                random.uniform(0, min(RENEWED_EVERY, 0.5))
            )  # At random, so that two runs fall out of step.


@contextmanager
def _renewing(storage: Storage, lease: str, written: float) -> Iterator[Callable[[], None]]:
    done = threading.Event()

    def require_lease() -> None:
        # The wall clock, since the monotonic one stands still while a machine sleeps.
        if time.time() - written > VALID_FOR:
            raise TimeoutError("The run stalled while publishing, so another may have taken over")

    def renew() -> None:
        nonlocal written
        while not done.wait(RENEWED_EVERY):
            with suppress(OSError):
                now = time.time()
                require_lease()
                storage.write_bytes(lease, repr(now).encode())
                require_lease()
                written = now

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield require_lease
    finally:
        done.set()
        thread.join()


def _release(storage: Storage, lease: str) -> None:
    with suppress(OSError):  # Then it runs out.
        storage.delete(lease)


def _prefix(target: str) -> str:
    # A hash, since the target's own name may be as long as a name can be, or look like a glob.
    return child(parent(target), f".sdcor-{_hash(target.rpartition('/')[2])}-")


def _hash(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
