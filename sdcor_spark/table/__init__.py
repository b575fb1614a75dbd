"""Tables as Arrow batches: choosing columns, fitting, scoring and counting. Nothing here imports pyspark."""
