"""Statistics that know nothing of outliers: moments, Gaussians, distances and DBSCAN."""
