"""Applying a model to new rows, in memory or from file to file."""

from logitkit.prediction.scorer import UNSEEN, Encoded, Means, Scorer

__all__ = ["UNSEEN", "Encoded", "Means", "Scorer"]
