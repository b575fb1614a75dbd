"""Watches a table period by period: measure it, judge it against its history, and learn it if healthy."""
