from pyspark.sql import functions as F

from sdcor_spark.spark.threads import threads_of


def test_a_thread_parses_sql_by_its_callers_settings_and_can_be_cancelled_with_it(spark):
    def midnight_and_group():
        seconds = F.expr("unix_seconds(TIMESTAMP '1970-01-02 00:00:00')")
        return spark.range(1).select(seconds).first()[0], spark.sparkContext.getLocalProperty("caller")

    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    spark.sparkContext.setLocalProperty("caller", "nightly")
    try:
        with threads_of(spark, 1) as pool:
            assert pool.submit(midnight_and_group).result() == (15 * 3_600, "nightly")
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)
        spark.sparkContext.setLocalProperty("caller", None)
