"""Runs work: exported networks, tiles, threads and Dask."""
