from collections import Counter

import pyarrow as pa
import pytest

from benchmarks.replay import nulled, replaced, scaled
from sdcor_spark.monitoring.measuring import reducers
from sdcor_spark.monitoring.tables.sources import WritableArrowTable
from tests.monitor.orders import DAY, TODAY
from tests.monitor.test_accept import beside

pytestmark = pytest.mark.usefixtures("no_pages")


@pytest.fixture
def reads(monkeypatch):
    """How often each day's rows were read, for any purpose."""
    counted, batches = Counter(), WritableArrowTable.batches

    def counting(table, *arguments):
        counted.update(table._rows["day"].unique().to_pylist())
        return batches(table, *arguments)

    monkeypatch.setattr(WritableArrowTable, "batches", counting)
    # So that the sample is not the whole period, which would spare the second read.
    monkeypatch.setattr(reducers, "_SAMPLE_ROWS", 300)
    return counted


@pytest.mark.parametrize(
    ("fault", "most"),
    [
        (None, 2),
        (nulled("customer"), 1),
        (beside(lambda rows: scaled("weight", 3)(scaled("amount", 2)(rows))), 2),
        (lambda rows: replaced(rows, "amount", pa.array([[12.0]] * len(rows))), 1),
    ],
    ids=["healthy", "alerted", "a new segment", "unscored"],
)
def test_a_night_reads_its_period_twice_at_most_and_no_other(shop, reads, fault, most):
    replay = shop(fault)
    for night in range(3):
        reads.clear()
        replay.run(TODAY + (night + 1) * DAY)
        assert reads == {(TODAY + night * DAY).date(): most}
