"""What a monitor keeps from one run to the next, and what it shows of that."""
