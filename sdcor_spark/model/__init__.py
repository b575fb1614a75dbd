"""One fitted model: a detector, its checks and a threshold, and how it is fitted and updated."""
