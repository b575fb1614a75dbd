"""Whether a run has ended, which only its own machine can know: a run locks a local file while it lives."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from uuid import uuid4

from sdcor_spark.errors import InputError


@contextmanager
def living() -> Iterator[str]:
    """Yields a new run's name. After a failure its file stays, to show that what it left can be cleared."""
    name = uuid4().hex[:12]
    with ExitStack() as stack:
        with suppress(OSError, ImportError):  # Then the run looks like another machine's.
            import fcntl

            fcntl.flock(stack.enter_context(open(_lock_file(name), "x")), fcntl.LOCK_EX)
        try:
            yield name
        except InputError:
            forget(name)
            raise
        forget(name)


def has_ended(name: str) -> bool | None:
    """None for a run of another machine."""
    try:
        import fcntl

        with open(_lock_file(name)) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except (OSError, ImportError):
        return None
    return True


def forget(name: str) -> None:
    with suppress(OSError):
        os.remove(_lock_file(name))


def _lock_file(name: str) -> str:
    # With the host, since machines may share a temporary folder and not its locks.
    return os.path.join(tempfile.gettempdir(), f"sdcor-{socket.gethostname()}-{name}.lock")
