"""How often something must recur to be normal. The clusters and the checks go by the same line."""

# Whatever this share of the rows has in common is normal: a segment, a filler value, or a column's tail.
RECURRING_SHARE = 0.004
RECURRING_ROWS = 15
