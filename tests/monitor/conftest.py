from itertools import count

import pytest

from benchmarks.replay import Replay, without_pages
from tests.monitor.orders import TODAY, orders


@pytest.fixture
def no_pages():
    """For tests of verdicts alone, which drawing would slow down."""
    with without_pages():
        yield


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
