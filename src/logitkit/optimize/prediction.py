"""Scoring rows, block by block, with the check for NaN in the same pass."""

from collections.abc import Callable
from math import isfinite
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError
from logitkit.families import Likelihood
from logitkit.matrices import Source, block_size, over_blocks
from logitkit.optimize.problem import Coefficients
from logitkit.runtime.threads import serial_blas


class Predictor(NamedTuple):
    """A likelihood with its coefficients. Results have one row per row of the source."""

    likelihood: Likelihood
    coefficients: Coefficients

    def linear(self, source: Source, offset: Floats | None = None) -> Floats:
        """The linear predictor."""
        return self._score(source, offset, lambda eta, _: eta, len(self.coefficients.slopes))

    def probabilities(self, source: Source, offset: Floats | None = None) -> Floats:
        """Each class's probability."""
        return self._score(source, offset, self.likelihood.probabilities, self.likelihood.n_classes)

    def classes(self, source: Source) -> Integers:
        """The number of each row's most probable class."""
        if self.likelihood.decides_by_sign:
            return (self.linear(source)[:, 0] > 0).astype(np.intp)
        return np.asarray(self.probabilities(source).argmax(1))

    def log_probabilities(self, source: Source, offset: Floats | None = None) -> Floats:
        """Their logarithms, which stay finite where the probabilities underflow."""
        likelihood = self.likelihood
        return self._score(source, offset, likelihood.log_probabilities, likelihood.n_classes)

    def _score(
        self,
        source: Source,
        offset: Floats | None,
        transform: Callable[[Floats, Floats], Floats],
        width: int,
    ) -> Floats:
        intercepts, slopes, cuts = self.coefficients
        out = np.empty((source.n_rows, width))
        if source.entries < source.n_columns:  # sparse products read it by column in every block
            slopes = np.asfortranarray(slopes)

        def score(rows: slice) -> None:
            eta = source.dot(rows, slopes)
            eta += intercepts[:, None]
            if offset is not None:
                eta += offset[rows]
            # NaN and infinity survive any product, even with a slope of zero.
            if not isfinite(np.add.reduce(eta, None)):
                source.check_finite()
                raise DataError("Some values are so large that the linear predictor overflows.")
            scores = transform(eta, cuts)
            if width == 2:  # NumPy is slow to transpose so short an axis
                out[rows, 0], out[rows, 1] = scores
            else:
                out[rows] = scores.T

        size = block_size(round(source.entries) + 2 * width)
        with np.errstate(all="ignore"):
            if source.n_rows <= size:
                score(slice(None))
            else:
                with serial_blas(lapack=False):
                    over_blocks(score, source.n_rows, size, lambda *_: None)
        return out


def decide(probabilities: Floats, threshold: float | None) -> Integers:
    """Each row's most probable class, or with a threshold whether the event reaches it."""
    if threshold is None and probabilities.shape[1] > 2:
        return np.asarray(probabilities.argmax(1))
    event = probabilities[:, 1]
    return (event > probabilities[:, 0] if threshold is None else event >= threshold).astype(
        np.intp
    )
