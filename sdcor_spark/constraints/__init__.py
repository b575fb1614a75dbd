"""What an owner knows of a table: its key, its rules and its references. Spark judges every row by them."""
