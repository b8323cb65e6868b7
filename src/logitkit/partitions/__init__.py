"""Rows that are never all in one memory: on disk, or on the workers of a Dask cluster."""

from logitkit.partitions.base import Job, Partitions, Traffic
from logitkit.partitions.local import Local, spooled

__all__ = ["Job", "Local", "Partitions", "Traffic", "spooled"]
