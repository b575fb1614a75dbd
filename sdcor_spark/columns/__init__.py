"""Arrow columns: their types, their values as numbers, dates and text, and which of them a model reads."""
