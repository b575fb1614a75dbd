"""Threads whose Spark work counts as their caller's."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession

from sdcor_spark.spark.shipping import is_connect


@contextmanager
def threads_of(spark: SparkSession | None, count: int) -> Iterator[Executor]:
    """Once the caller fails or is interrupted, they begin nothing further."""
    pool = ThreadPoolExecutor(count, "sdcor", _joining(spark) if spark else None)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _joining(spark: SparkSession) -> Callable[[], None]:
    """Spark keeps two things by thread: what cancels a job, and the session whose settings parse SQL."""
    if is_connect(spark):
        tags = spark.getTags()

        def add_tags() -> None:
            for tag in tags:
                spark.addTag(tag)

        return add_tags
    session: Any = spark._jsparkSession
    properties = session.sparkContext().getLocalProperties().clone()

    def join() -> None:
        session.sparkContext().setLocalProperties(properties.clone())
        jvm: Any = spark._jvm
        jvm.org.apache.spark.sql.SparkSession.setActiveSession(session)

    return join
