import pytest

from sdcor_spark.columns.batches import LONGEST_TEXT
from sdcor_spark.inputs.dataframes import table_for
from sdcor_spark.table.protocol import Draw


@pytest.mark.parametrize("direct", [False, True])
def test_what_a_sample_weighs_does_not_depend_on_the_first_rows(spark, tmp_path, direct):
    df = spark.range(400, numPartitions=1).selectExpr(
        "if(id < 300, null, repeat('lorem ipsum ', 99)) body", "if(id < 300, null, array(1, 2, 3)) trio"
    )
    if direct:
        df.write.parquet(str(tmp_path / "late"))
        df = spark.read.parquet(str(tmp_path / "late"))
    table = table_for(df)
    texts = table.sample(["body"], Draw(1.0, 0))["body"].drop_null().to_pylist()
    assert (set(map(len, texts)), table.typical_length("trio")) == ({LONGEST_TEXT}, 3)
