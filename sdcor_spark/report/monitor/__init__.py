"""The pages of a monitored table, and of each of its periods."""
