"""What a period is, and what one pass over its rows measures. Executors import it."""
