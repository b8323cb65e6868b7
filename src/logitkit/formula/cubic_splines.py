"""Cubic regression splines, given by their values at the knots (Wood 2017, section 5.3).

These are mgcv's "cr" and "cc". A natural spline is straight beyond its knots, and a cyclic one
repeats. Wiggliness is the integral of the squared second derivative.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitkit.arrays import Floats
from logitkit.matrices.piecewise import Cubics


def quantile_knots(distinct: Floats, count: int) -> Floats:
    """Knots spread evenly through rising, distinct values."""
    places = np.linspace(0, len(distinct) - 1, count)
    below = np.minimum(places.astype(np.intp), len(distinct) - 2)
    share = places - below
    return np.asarray((1 - share) * distinct[below] + share * distinct[below + 1])


@dataclass(frozen=True)
class CubicSplines:
    """The splines on some knots. A cyclic one has no value of its own at the last knot."""

    knots: Floats
    cyclic: bool = False
    flat: bool = False
    """Whether they keep their end values beyond the knots."""

    @property
    def size(self) -> int:
        """How many values make a spline."""
        return len(self.knots) - self.cyclic

    @property
    def _span(self) -> float:
        return float(self.knots[-1] - self.knots[0])

    @cached_property
    def _gaps(self) -> Floats:
        """All the algebra is on a range of 1, so that units do not matter."""
        return np.diff(self.knots) / self._span

    @cached_property
    def _equations(self) -> tuple[Floats, Floats]:
        """B and D, where B @ second derivatives = D @ values at the knots that can bend."""
        units, gaps = np.eye(self.size), self._gaps[:, None]
        left, right = units[: len(gaps)], units[(np.arange(len(gaps)) + 1) % self.size]
        b = (left.T @ (gaps * (2 * left + right)) + right.T @ (gaps * (left + 2 * right))) / 6
        d = (left - right).T @ ((right - left) / gaps)
        return (b, d) if self.cyclic else (b[1:-1, 1:-1], d[1:-1])

    def eigenbasis(self) -> tuple[Floats, Floats]:
        """(knots, splines) from the constant to the wiggliest, and each one's wiggliness.

        A sum's wiggliness is that of its parts added up. Each has a mean square of 1 at the knots.
        """
        b, d = self._equations
        straight = np.ones((self.size, 1))
        if not self.cyclic:
            straight = np.column_stack([straight, (self.knots - self.knots[0]) / self._span])
        count = straight.shape[1]
        basis, triangle = np.linalg.qr(straight, mode="complete")
        basis[:, :count] *= np.sign(triangle.diagonal())
        if count == self.size:
            return basis * np.sqrt(self.size), np.zeros(count)
        root = np.linalg.solve(np.linalg.cholesky(b), d) @ basis[:, count:]
        _, sizes, turns = np.linalg.svd(root, full_matrices=False)
        basis[:, count:] = basis[:, count:] @ turns[::-1].T
        sizes = np.maximum(sizes, 1e-15 * sizes[0])[::-1]
        return basis * np.sqrt(self.size), np.concatenate(
            [np.zeros(count), (sizes / sizes[-1]) ** 2]
        )

    def _pieces(self, values: Floats) -> Floats:
        """(powers, pieces, splines) on the range of 1. The outer two pieces are straight."""
        gaps = self._gaps[:, None]
        bends = np.linalg.solve(self._equations[0], self._equations[1] @ values)
        if self.cyclic:
            values, bends = np.vstack([values, values[:1]]), np.vstack([bends, bends[:1]])
        else:
            bends = np.vstack([0 * values[:1], bends, 0 * values[:1]])
        chords = np.diff(values, axis=0) / gaps
        pieces = np.zeros((4, len(gaps) + 2, values.shape[1]))
        pieces[0, 1:], pieces[2, 1:-1] = values, bends[:-1] / 2
        pieces[1, 1:-1] = chords - gaps * (2 * bends[:-1] + bends[1:]) / 6
        pieces[1, -1] = chords[-1] + gaps[-1] * (bends[-2] + 2 * bends[-1]) / 6
        pieces[3, 1:-1] = np.diff(bends, axis=0) / (6 * gaps)
        pieces[:2, 0] = pieces[:2, 1]
        return pieces

    def at(self, x: Floats, values: Floats) -> Cubics:
        """The splines with these `values`, of shape (knots, splines), at x."""
        unit = (x - self.knots[0]) / self._span
        if self.cyclic:
            unit -= np.floor(unit)
        elif self.flat:
            unit = unit.clip(0, 1)
        knots = (self.knots - self.knots[0]) / self._span
        return Cubics.at(unit, knots, self._pieces(values).swapaxes(0, 1))

    def rises(self, values: Floats) -> Floats:
        """Forms that are all positive only for a spline that rises everywhere.

        They are the differences of its B-spline coefficients, which is to say the control points
        of its derivative: where the tangents to that meet, in the middle of each piece.
        """
        pieces = self._pieces(values)
        return np.asarray(pieces[1, 1:-1] + self._gaps[:, None] * pieces[2, 1:-1])
