"""What one cell, or one pair of cells, must be like. Start at `checks.py`."""
