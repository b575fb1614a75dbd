"""The monitored table: its rows by span of time, and its files."""
