"""k-means: exact, on a sample, and online."""
