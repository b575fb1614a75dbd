"""SDCOR in the paper's order. Start at `detector.py`."""
