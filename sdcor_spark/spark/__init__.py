"""Tables on Spark: the two readers, the writers, sessions, and how work crosses the cluster."""
