"""What a pass does between its two products: X @ coef goes in, and weighted residuals come out."""

import cython
from cython import Py_ssize_t, double, p_double

from logitkit.kernels.tails import Tail


@cython.cclass
class Residuals:
    """A rule for some rows. Passes hand it at most 256 at once."""

    weights: cython.const[double][::1]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def weigh(self, first: Py_ssize_t, count: Py_ssize_t, out: p_double) -> cython.void:
        """Write out the rows' weights."""
        for i in range(count):
            out[i] = 1.0 if self.weights is None else self.weights[first + i]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def replace(self, first: Py_ssize_t, count: Py_ssize_t, values: p_double) -> cython.void:
        pass

    def apply(self, values: double[::1]) -> None:
        """In place, on all the rows."""
        first: Py_ssize_t
        with cython.nogil:
            for first in range(0, values.shape[0], 256):
                self.replace(
                    first, min(256, values.shape[0] - first), cython.address(values[first])
                )


@cython.cclass
class WeightedRows(Residuals):
    """Multiplies by each row's curvature, which makes the pass a Hessian-vector product."""

    def __init__(self, weights: object) -> None:
        self.weights = weights

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def replace(self, first: Py_ssize_t, count: Py_ssize_t, values: p_double) -> cython.void:
        for i in range(count):
            values[i] *= self.weights[first + i]


@cython.cclass
class BinaryResiduals(Residuals):
    """The gradient of a binary loss, which it adds up in `loss`.

    `weights` and `offset` may be None. So may `kept`, which receives each row's first and second
    derivative before weighting.
    """

    above: Tail
    below: Tail
    labels: cython.const[cython.uchar][::1]
    offset: cython.const[double][::1]
    kept: double[:, ::1]
    loss = cython.declare(double, visibility="readonly")

    def __init__(
        self, tails: tuple, labels: object, weights: object, offset: object, kept: object
    ) -> None:
        self.above, self.below = tails
        self.labels, self.weights, self.offset, self.kept = labels, weights, offset, kept

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def replace(self, first: Py_ssize_t, count: Py_ssize_t, values: p_double) -> cython.void:
        terms = cython.declare(double[768])
        others = cython.declare(double[768])
        signs = cython.declare(double[256])
        total: double = 0
        if self.offset is not None:
            for i in range(count):
                values[i] += self.offset[first + i]
        for i in range(count):
            signs[i] = 1 - 2 * cython.cast(cython.int, self.labels[first + i])
        for i in range(count):
            values[i] *= signs[i]
        self.above.fill(count, values, terms, 256)
        if self.below is not self.above:
            self.below.fill(count, values, others, 256)
            for start in range(0, 768, 256):
                for i in range(count):
                    terms[start + i] = terms[start + i] if signs[i] > 0 else others[start + i]
        for i in range(count):
            values[i] = terms[256 + i] * signs[i]
        if self.kept is not None:
            for i in range(count):
                self.kept[0, first + i], self.kept[1, first + i] = values[i], terms[512 + i]
        if self.weights is not None:
            for i in range(count):
                terms[i] *= self.weights[first + i]
                values[i] *= self.weights[first + i]
        for i in range(count):
            total += terms[i]
        self.loss += total
