import pytest


@pytest.mark.parametrize("format", ["delta", "parquet"])
def test_spark_reaches_both_stores(spark, s3, hdfs, format):
    for root in ("s3a://lake", hdfs):
        spark.range(3).write.format(format).save(f"{root}/reached/{format}")
        assert spark.read.format(format).load(f"{root}/reached/{format}").count() == 3
    assert s3.requests()["PutObject"]


def test_spark_reaches_iceberg(spark):
    spark.range(3).writeTo("iceberg.reached.numbers").create()
    assert spark.table("iceberg.reached.numbers").count() == 3
