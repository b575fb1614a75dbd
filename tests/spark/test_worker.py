import gc
from operator import add

from sdcor_spark.spark.cluster import run_tasks


def test_a_workers_collections_pass_over_its_modules_and_the_drivers_do_not(spark):
    def count_frozen(partition, batches):
        return gc.get_freeze_count()

    before = gc.get_freeze_count()
    [frozen] = run_tasks(spark.range(1, numPartitions=1), count_frozen, add, 1)
    assert frozen > 10_000
    assert gc.get_freeze_count() == before
