"""`fit` on rows that stay in partitions: large files, and Dask frames."""
