from contextlib import ExitStack

from sdcor_spark.spark.conf import configured, setting_of

ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"


def test_runs_that_overlap_keep_what_each_needs_and_leave_the_session_as_it_was(spark):
    before, first, second = spark.sql("SET").collect(), ExitStack(), ExitStack()
    first.enter_context(configured(spark, {ROWS: "90", "test.shared": "yes", "test.limit": "100"}))
    second.enter_context(configured(spark, {ROWS: "4000", "test.shared": "yes", "test.limit": None}))
    assert [setting_of(spark, name) for name in (ROWS, "test.shared", "test.limit")] == ["90", "yes", None]
    first.close()
    assert [setting_of(spark, name) for name in (ROWS, "test.shared")] == ["4000", "yes"]
    second.close()
    assert spark.sql("SET").collect() == before
