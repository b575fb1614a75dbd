"""The page of a whole lake."""
