"""What one cell, or a few cells of a row, must be like. Start at `check.py`."""
