"""Passes over a source, on threads or on Dask."""
