"""The encoded rows of a fit, whether they are in memory, on disk or on a cluster."""

from logitkit.dataset.base import Dataset, Grouping, Training
from logitkit.dataset.partitioned import PartitionedDataset

__all__ = ["Dataset", "Grouping", "PartitionedDataset", "Training"]
