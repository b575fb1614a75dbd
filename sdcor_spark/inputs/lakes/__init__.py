"""Delta and Iceberg tables, at one snapshot, through Spark's connector or the format's Python library."""
