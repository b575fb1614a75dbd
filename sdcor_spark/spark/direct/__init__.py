"""The direct reader: Spark schedules pieces of files, and PyArrow reads and writes them."""
