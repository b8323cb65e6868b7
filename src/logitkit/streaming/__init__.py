"""`fit` on rows that stay in partitions: large files, and Dask frames."""

from logitkit.streaming.fitting import fit_streamed
from logitkit.streaming.sources import Stream, stream_of

__all__ = ["Stream", "fit_streamed", "stream_of"]
