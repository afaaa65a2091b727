"""Sources, execution on Dask, and writers."""
