"""`monitor_all`: a monitor for each table of a database or a folder, under one page and one history."""
