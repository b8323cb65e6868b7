"""Ordered classes: P(class <= j) = F(bound[j] - eta), with bounds 0, cuts[0], cuts[1], ...

The first bound is fixed because eta has an intercept, which lets every family centre its
columns in the same way. A class lies between u = upper bound - eta and v = lower bound - eta:

    F(u) - F(v) = F(u) * (1 - F(v)) * (1 - exp(-gap)),  gap = logit F(u) - logit F(v)

No factor cancels in either tail. With the logit link the gap is the distance between the bounds.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, as_vector
from logitkit.families.base import Family, Likelihood, RowCurvature, total, weighted
from logitkit.families.links import LINKS, LOGIT, Link, Tail
from logitkit.kernels import compiled


def _bounds(cuts: Floats) -> Floats:
    return np.concatenate([[-np.inf, 0.0], cuts, [np.inf]])


def _log_odds(below: Tail, above: Tail, inner: Floats) -> tuple[Floats, Floats, Floats]:
    """logit F and its two derivatives. The end classes have no gap, so theirs are set to zero."""
    parts = above[0] - below[0], above[1] + below[1], above[2] - below[2]
    value, slope, second_derivative = np.where(inner, parts, 0.0)
    return value, slope, second_derivative


def _gap_terms(gap: Floats) -> tuple[Floats, Floats]:
    """-log(1 - exp(-gap)) and minus its derivative. Crossed bounds give NaN."""
    out = np.empty((2, gap.size))
    compiled.gap_terms(as_vector(gap).ravel(), out)
    return out[0].reshape(gap.shape), out[1].reshape(gap.shape)


class OrdinalLoss:
    """The cumulative loss on some rows.

    With two rows in `eta`, the first is measured against each row's upper bound and the second
    against its lower one.
    """

    def __init__(
        self, link: Link, eta: Floats, cuts: Floats, labels: Integers, weights: Floats | None
    ) -> None:
        bounds = _bounds(cuts)
        minus_u, v = eta[0] - bounds[1:].take(labels), bounds.take(labels) - eta[-1]
        self._upper, self._lower = link.below(minus_u), link.above(v)
        self._labels, self._weights, self._classes = labels, weights, len(cuts) + 2
        self._slopes: tuple[Floats, Floats, Floats, Floats] | None = None
        if link is LOGIT and len(eta) == 1:
            gap_loss, squeeze = (part.take(labels) for part in _gap_terms(np.diff(bounds)))
            push_u = push_v = squeeze
        else:
            inner = (labels > 0) & (labels <= len(cuts))
            at_u = _log_odds(self._upper, link.above(-minus_u), inner)
            at_v = _log_odds(link.below(-v), self._lower, inner)
            gap = at_u[0] - at_v[0]
            # Beyond the range of exp both log-odds saturate, though the true gap is vast.
            gap_loss, squeeze = _gap_terms(np.where(inner & (gap != 0), gap, np.inf))
            gap_loss[np.diff(bounds).take(labels) <= eta[0] - eta[-1]] = np.nan
            push_u, push_v = squeeze * at_u[1], squeeze * at_v[1]
            self._slopes = at_u[1], at_v[1], at_u[2], at_v[2]
        self._squeeze = squeeze
        self.margin_slopes = self._upper[1] + push_u, self._lower[1] + push_v
        gap_loss += self._upper[0]
        gap_loss += self._lower[0]
        self.loss = total(gap_loss, weights)
        self.residual = weighted(self.margin_slopes[0] - self.margin_slopes[1], weights)[None]
        self.cut_gradient = (
            self._by_class(self.margin_slopes[1])[2:] - self._by_class(self.margin_slopes[0])[1:-1]
        )

    def _by_class(self, values: Floats) -> Floats:
        return np.bincount(self._labels, weighted(values, self._weights), self._classes)

    def second_derivatives(self) -> tuple[Floats, Floats, Floats]:
        """The loss's uu + uv, vv + uv and -uv; the sums are formed without cancellation."""
        coupling = self._squeeze * (1.0 + self._squeeze)
        if self._slopes is None:
            return self._upper[2], self._lower[2], coupling
        slope_u, slope_v, bend_u, bend_v = self._slopes
        strain = coupling * (slope_u - slope_v)
        return (
            self._upper[2] + strain * slope_u - self._squeeze * bend_u,
            self._lower[2] - strain * slope_v + self._squeeze * bend_v,
            coupling * slope_u * slope_v,
        )

    def curvature(self) -> RowCurvature:
        upper, lower, tie = self.second_derivatives()
        rows = np.arange(len(upper))
        border = np.zeros((self._classes + 1, len(upper)))
        border[self._labels + 1, rows] = -weighted(upper, self._weights)
        border[self._labels, rows] = -weighted(lower, self._weights)
        ties = self._by_class(tie)
        corner = np.diag(ties[1:-1] + ties[2:] - border[2:-1].sum(1))
        inner = np.arange(len(corner) - 1)
        corner[inner, inner + 1] = corner[inner + 1, inner] = -ties[2:-1]
        diagonal = weighted(np.maximum(upper + lower, 0.0), self._weights)
        return RowCurvature(diagonal[None], None, border[2:-1], corner)

    def curvature_factors(self) -> Floats:
        return np.array([self._upper[2], self._lower[2], self._squeeze])

    def drift(self, eta: Floats, cuts: Floats) -> float:
        upper, lower, tie = self.second_derivatives()
        moves = np.concatenate([[0.0, 0.0], cuts, [0.0]])
        u, v = moves[1:].take(self._labels) - eta[0], moves.take(self._labels) - eta[0]
        widening = tie * (u - v)
        falls = np.array([widening + upper * u, widening - lower * v])
        margin_slopes = np.array(self.margin_slopes)
        # The open ends of the first and last class are not margins.
        real = np.array([self._labels < self._classes - 1, self._labels > 0]) & (margin_slopes > 0)
        return float(abs(falls / margin_slopes).max(where=real, initial=0))


class OrdinalFamily(Family):
    """The classes have an order, and share one vector of slopes."""

    name = "ordinal"
    ordered = True
    keywords = frozenset({"nonparallel"})
    has_firth = False

    def likelihood(self, n_classes: int, link: str) -> "Ordinal":
        return Ordinal(n_classes, link)

    def subject(self, outcome: str, classes: Sequence[Any], counts_events: bool) -> str:
        return f"{outcome}, rising from {classes[0]} to {classes[-1]}"

    def threshold_names(self, classes: Sequence[Any]) -> list[str]:
        return [f"{low}|{high}" for low, high in pairwise(classes)]

    def reported_intercepts(self, intercepts: Floats) -> Floats:
        return np.zeros_like(intercepts)  # they are reported as thresholds

    def risk_scores(self, n_classes: int) -> Floats:
        return np.arange(n_classes, dtype=np.float64)

    def hosmer_lemeshow_df(self, n_groups: int, n_classes: int) -> int:
        return super().hosmer_lemeshow_df(n_groups, n_classes) + n_classes - 2


class Ordinal(Likelihood):
    """The cumulative link model; with the logit link, proportional odds."""

    family = OrdinalFamily()

    def __init__(self, n_classes: int, link: str = "logit") -> None:
        self.n_classes = n_classes
        self.n_cuts = n_classes - 2
        self.link_name = link

    def encode(self, labels: Integers) -> Integers:
        return labels.astype(np.intp)

    def terms(
        self, eta: Floats, cuts: Floats, target: Integers, weights: Floats | None
    ) -> OrdinalLoss:
        return OrdinalLoss(LINKS[self.link_name], eta, cuts, target, weights)

    def log_probabilities(self, eta: Floats, cuts: Floats) -> Floats:
        """Without proportional odds `eta` has a row per bound. Crossed bounds close a class."""
        link, bounds = LINKS[self.link_name], _bounds(cuts)[1:-1, None]
        if len(eta) > 1:
            bounds, eta = np.maximum.accumulate(bounds - eta), np.zeros(1)
        below, above = link.below(eta - bounds)[0], link.above(bounds - eta)[0]
        gap = np.diff(bounds if link is LOGIT else above - below, axis=0)
        inner = below[1:] + above[:-1] + _gap_terms(np.where(gap > 0, gap, np.inf))[0]
        np.copyto(inner, np.inf, where=np.diff(bounds, axis=0) == 0)
        return -np.concatenate([below[:1], inner, above[-1:]])

    def probabilities(self, eta: Floats, cuts: Floats) -> Floats:
        if self.link_name != LOGIT.name:
            return super().probabilities(eta, cuts)
        bounds = _bounds(cuts)[1:-1, None]
        if len(eta) > 1:
            bounds, eta = bounds - eta, np.zeros(1)
            for previous, row in pairwise(bounds):  # quicker than maximum.accumulate
                np.maximum(previous, row, out=row)
        distances = bounds - eta
        shares = np.ones((self.n_classes, distances.shape[1]))
        shares[:-1] /= 1 + np.exp(-distances)
        shares[1:] /= 1 + np.exp(distances)
        shares[1:-1] *= -np.expm1(bounds[:-1] - bounds[1:])
        return shares

    def null_parameters(self, totals: Floats) -> tuple[Floats, Floats]:
        masses = zip(totals.cumsum()[:-1], totals[::-1].cumsum()[-2::-1], strict=True)
        bounds = np.array([LINKS[self.link_name].quantile(*pair) for pair in masses])
        return -bounds[:1], bounds[1:] - bounds[0]

    def margins(self, label: int) -> Floats:
        distances = np.eye(self.n_classes - 1)  # row j is bound[j] - eta
        distances[:, 0] = -1.0
        return np.concatenate([distances[label : label + 1], -distances[:label][-1:]])
