"""Parquet files: their columns, and their row groups as the pieces that the direct reader reads."""
