"""Whole tables: sampling them, passing over them, fitting and scoring. Nothing here imports pyspark."""
