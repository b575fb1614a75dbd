from itertools import count

import pytest

from benchmarks.replay import Replay
from tests.monitor.orders import TODAY, orders


@pytest.fixture(scope="session")
def _begun(tmp_path_factory):
    replay = Replay(orders(), "day", tmp_path_factory.mktemp("monitor") / "state")
    replay.run(TODAY)
    return replay


@pytest.fixture
def shop(_begun, tmp_path):
    """Gives a monitor that has judged the days before TODAY, and whose later days have the given fault."""
    copies = count()
    return lambda fault=None: _begun.fork(tmp_path / f"state{next(copies)}", fault)
