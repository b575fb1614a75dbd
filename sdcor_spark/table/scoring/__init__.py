"""From a fitted model and rows to scores, reasons, counts and findings."""
