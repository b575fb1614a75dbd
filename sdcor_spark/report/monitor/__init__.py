"""The page of a monitored table."""
