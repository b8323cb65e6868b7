"""The exact conditional likelihood of matched sets, for any number of cases in a set.

Give a set any intercept. Its likelihood is then the ordinary one, divided by the probability of
its number of cases. That is one term of a discrete Fourier transform of the count's
characteristic function, and so are its derivatives. With the intercept that makes the observed
count the expected one, the term is the largest, so nothing cancels, and counts so far off that
they cannot occur need no frequencies of their own. Where each set has one case, as choices do, the
likelihood is simply a softmax.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add
from typing import TypeVar

import numpy as np

from logitkit.arrays import Floats, Integers, Precision
from logitkit.errors import DataError
from logitkit.families.links import LOGIT
from logitkit.matrices import block_size
from logitkit.optimize.objective import Point, Rows, add_pairs
from logitkit.runtime.threads import map_reduce

T = TypeVar("T")

_MANY_FREQUENCIES = 50  # from here on, a row costs far more than sorting it does


@dataclass(frozen=True)
class _Sets:
    """Whole sets, one after the other."""

    values: Floats
    """(columns, rows)."""
    cases: Floats
    weights: Floats
    offset: Floats
    starts: Integers
    sizes: Integers
    period: int
    """Odd, and more than the count of cases can stray from the observed one."""

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=-1)

    def per_row(self, values: Floats) -> Floats:
        return values.repeat(self.sizes, axis=-1)

    def _centred(self, eta: Floats) -> Floats:
        """Add to each set the intercept at which it expects about its own number of cases."""
        count, total = self.sums(self.weights * self.cases), self.sums(self.weights)
        middle = np.log(count / (total - count))
        low = middle - np.maximum.reduceat(eta, self.starts)
        high = middle - np.minimum.reduceat(eta, self.starts)
        for _ in range(200):
            shift = (low + high) / 2
            moved: Floats = eta + self.per_row(shift)
            excess = self.sums(self.weights / (1 + np.exp(-moved))) - count
            if not (far := abs(excess) > 0.4).any():
                break
            low = np.where(far & (excess < 0), shift, low)
            high = np.where(far & (excess > 0), shift, high)
        return moved

    def _transform(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """The loss; by frequency, each set's share and each row's chance of being a case."""
        eta = self._centred(theta.dot(self.values) + self.offset)
        angles = 2 * np.pi / self.period * np.arange(self.period // 2 + 1)[:, None]
        turned = np.exp(1j * angles) / (1 + np.exp(-eta))
        factors = turned + 1 / (1 + np.exp(eta))
        shares = np.exp(self.sums(self.weights * (np.log(factors) - 1j * angles * self.cases)))
        shares[1:] *= 2  # for the conjugate frequencies
        mass = shares.real.sum(0)
        ordinary = self.weights.dot(LOGIT.above(eta * (1 - 2 * self.cases))[0])
        return float(ordinary + np.log(mass / self.period).sum()), shares / mass, turned / factors

    def expected(self, theta: Floats) -> tuple[float, Floats]:
        """The loss, and each row's chance of being a case, given its set's number of them."""
        loss, shares, chances = self._transform(theta)
        return loss, (self.per_row(shares) * chances).real.sum(0)

    def information(self, theta: Floats) -> Floats:
        """The covariance of the sum of the cases' values."""
        _, shares, chances = self._transform(theta)
        mixed = self.per_row(shares) * chances
        expected, variance = mixed.real.sum(0), (mixed * (1 - chances)).real.sum(0)
        total: Floats = (self.values * (self.weights * variance)).dot(self.values.T)
        for share, chance in zip(shares, chances, strict=True):
            excess = self.sums(self.values * (self.weights * (chance - expected)))
            total += (excess * share).dot(excess.T).real
        return total


class _Choices(_Sets):
    """Sets that have one case each."""

    def expected(self, theta: Floats) -> tuple[float, Floats]:
        eta = theta.dot(self.values) + self.offset
        eta -= self.per_row(np.maximum.reduceat(eta, self.starts))
        odds = np.exp(eta)
        totals = self.sums(self.weights * odds)
        return float(np.log(totals).sum() - self.cases.dot(eta)), odds / self.per_row(totals)

    def information(self, theta: Floats) -> Floats:
        shares = self.weights * self.expected(theta)[1]
        deviations = self.values - self.per_row(self.sums(self.values * shares))
        return np.asarray((deviations * shares).dot(deviations.T))


class Conditional:
    """The conditional likelihood of matched sets, as an objective.

    `rows` are sorted by set, each set has both outcomes, and weights are whole numbers.
    """

    def __init__(self, rows: Rows, sizes: Integers) -> None:
        ends, n_rows = sizes.cumsum(), len(rows.labels)
        values, cases = rows.matrix.dense(np.float64), rows.labels.astype(np.float64)
        weights = np.ones(n_rows) if rows.weights is None else rows.weights
        offset = np.zeros(n_rows) if rows.offset is None else rows.offset
        counts = np.add.reduceat([weights * cases, weights * (1 - cases)], ends - sizes, axis=1)
        # By Bernstein's inequality, a count strays this far with a probability below exp(-45).
        periods = np.minimum(counts.max(0) + 1, 17 + np.sqrt(225 + 90 * counts.min(0)))
        self._homes: Integers | slice = slice(None)
        if periods.max() > _MANY_FREQUENCIES:  # rows that are alike become one, with their weight
            sets = np.arange(len(sizes)).repeat(sizes)
            distinct, homes = np.unique([sets, cases, offset, *values], axis=1, return_inverse=True)
            self._homes = homes.ravel()
            cases, offset, values = distinct[1], distinct[2], distinct[3:]
            weights = np.bincount(self._homes, weights)
            sizes = np.bincount(distinct[0].astype(np.intp))
            ends = sizes.cumsum()
        work = (sizes * (periods + len(values))).cumsum() // block_size(2)
        self._blocks: list[_Sets] = []
        for chosen in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(work)) + 1):
            starts = ends[chosen] - sizes[chosen]
            span = slice(starts[0], ends[chosen[-1]])
            parts = values[:, span], cases[span], weights[span], offset[span]
            period = int(periods[chosen].max()) | 1
            kind = _Choices if (counts[0, chosen] == 1).all() else _Sets
            self._blocks.append(kind(*parts, starts - starts[0], sizes[chosen], period))

    def _fold(self, task: Callable[[_Sets], T], combine: Callable[[T, T], T]) -> T:
        return map_reduce(lambda place: task(self._blocks[place]), len(self._blocks), combine)

    def evaluate(self, theta: Floats) -> Point:
        def sums(sets: _Sets) -> tuple[float, Floats]:
            loss, chances = sets.expected(theta)
            return loss, sets.values.dot(sets.weights * (chances - sets.cases))

        loss, gradient = self._fold(sums, add_pairs)
        return Point(theta, loss, gradient, loss, {})

    def chances(self, theta: Floats) -> Floats:
        """Each row's chance of being a case, given its set's number of them."""
        parts = self._fold(lambda sets: [sets.expected(theta)[1]], add)
        return np.asarray(np.clip(np.concatenate(parts)[self._homes], 0, 1))

    def information(self, theta: Floats) -> Floats:
        return self._fold(lambda sets: sets.information(theta), add)

    def hessian(self, point: Point, precision: Precision) -> Floats:
        return self.information(point.theta)

    def margin_moves(self, direction: Floats) -> tuple[float, float]:
        """A margin is a case's lead over a control of its set."""

        def leads(sets: _Sets) -> list[Floats]:
            moves = np.outer([1, -1], direction.dot(sets.values))
            cases, controls = (
                np.maximum.reduceat(np.where(sets.cases == side, moves, -np.inf), sets.starts, 1)
                for side in (1, 0)
            )
            return [-cases[1] - controls[0], cases[0] + controls[1]]

        every = np.concatenate(self._fold(leads, add))
        return float(every.min()), float(every.max())


def informative_rows(strata: Integers, labels: Integers) -> tuple[Integers, Integers]:
    """The rows of the sets that have both outcomes, set by set; and those sets' sizes."""
    sizes, cases = np.bincount(strata), np.bincount(strata, labels)
    mixed = (cases > 0) & (cases < sizes)
    if not mixed.any():
        raise DataError("No set in strata has both a case and a control.")
    rows = np.flatnonzero(mixed[strata])
    return rows[np.argsort(strata[rows], kind="stable")], sizes[mixed]
