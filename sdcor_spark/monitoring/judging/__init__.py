"""From a period's measures and their history to its verdict. It reads no rows and no files."""
