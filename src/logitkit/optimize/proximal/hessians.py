"""What a quadratic model asks of its Hessian, and the Hessian as a matrix.

It can sweep over the coordinates, and solve on a face: the coordinates that rest on no corner.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.kernels import compiled
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.centring import Centring
from logitkit.optimize.newton.products import HessianProducts
from logitkit.optimize.objective import Objective, Point
from logitkit.optimize.proximal.certificate import LOCAL
from logitkit.penalties.l1_box import L1Box

_SINGLE_DAMPING = 3e-6  # of the diagonal; keeps a float32 Gram matrix positive definite
_LEAST_DAMPING = 1e-13
LEAST_CURVATURE = 1e-150


class Face(NamedTuple):
    """A point, the coordinates that may move from it, their slope and their corners."""

    x: Floats
    box: L1Box
    free: Mask
    slope: Floats
    limits: tuple[Floats, Floats]


Descent = Callable[[Any, Floats, Integers, int], int]
"""Given compiled `Slopes`, a diagonal, coordinates and a limit, it sweeps and says how often."""


class Hessian(ABC):
    """An objective's second derivatives at a point, over some `places` in theta.

    The objective may be a sample of one row in `stride`, which is scaled up to stand for all.
    """

    places: Integers
    diagonal: Floats
    sweeps = True
    """Whether coordinate descent is to choose the signs. If not, conjugate gradients do."""
    single = False
    """Whether its products are in float32."""
    is_quick = False
    """Whether an exact Newton step costs next to nothing."""
    too_rough = False
    """Whether it has failed to close a duality gap."""
    forcing: float
    """The most that solving a model roughly may leave of its gradient."""
    spoilt: float
    """A step that corners leave less than this share of its gain calls for damping."""
    first_damping: float
    work, most_work = 0.0, inf
    """The products spent so far, and how many it is worth."""

    def __init__(self, objective: Objective, point: Point, stride: int) -> None:
        self._objective, self.point, self.stride = objective, point, stride

    @abstractmethod
    def product(self, vector: Floats) -> Floats:
        """Hessian @ vector."""

    def sweep(self, x: Floats, gradient: Floats, descend: Descent) -> None:
        """Update `x` and `gradient` in place by coordinate descent, if it `sweeps`."""
        raise NotImplementedError

    @abstractmethod
    def solve(self, face: Face, damping: float, tolerance: Floats) -> tuple[Floats, Floats]:
        """The Newton step on a face, and its product. `damping` is a share of the diagonal."""

    @abstractmethod
    def block(self, chosen: Integers) -> Floats | None:
        """The matrix over a few coordinates. None if they are too many."""

    @cached_property
    def roots(self) -> Floats:
        """Of the diagonal."""
        return np.sqrt(self.diagonal)

    @cached_property
    def _products(self) -> HessianProducts:
        return HessianProducts(self._objective, self._on_sample(self.point))

    def _on_sample(self, point: Point) -> Point:
        return point if self.stride == 1 else point.elsewhere()

    def exact_product(self, step: Floats) -> Floats:
        """In float64, and over all of theta."""
        return self.stride * self._products(step)

    def residual_change(self, step: Floats) -> Floats:
        """The change in the rows' residuals that gives that product."""
        return self._products.residual_change(step)

    def slack(self, point: Point, step: Floats) -> float:
        """How many times this Hessian may exceed the true one along a step from another point.

        Infinite if the step is not local.
        """
        then, now = self._on_sample(self.point), self._on_sample(point)
        drift, fall = self._objective.drift_since(then, now, step)
        return fall * self.stride if fall * self.stride * drift < LOCAL else inf


class GramHessian(Hessian):
    """A Hessian that has been formed, from products in float32 if `single`."""

    forcing, spoilt, first_damping = 0.03, 0.01, 1e-6

    def __init__(
        self, objective: Objective, point: Point, stride: int, single: bool, intercept: bool
    ) -> None:
        super().__init__(objective, point, stride)
        self.places, self.single = np.arange(objective.size), single
        self.is_quick = objective.size <= 200 and not objective.latency and objective.n_rows < 5000
        self.matrix = objective.hessian(
            self._on_sample(point), np.float32 if single else np.float64
        )
        if stride > 1:
            self.matrix *= stride
        diagonal = np.einsum("ii->i", self.matrix)
        diagonal *= 1 + single * _SINGLE_DAMPING
        self.diagonal = np.maximum(diagonal, LEAST_CURVATURE)
        # Sweeps are much quicker on columns that are uncorrelated with the intercept.
        self._centring = Centring(np.zeros((1, objective.size)), self.diagonal[None])
        if intercept and objective.shape[0] == 1:
            self._centring = Centring.of(self.matrix[:1], self.diagonal[None])
        self._factored: tuple[bytes, float, Cholesky] | None = None

    def exact_product(self, step: Floats) -> Floats:
        return super().exact_product(step) if self.single else self.product(step)

    def block(self, chosen: Integers) -> Floats:
        return np.asarray(self.matrix[chosen[:, None], chosen])

    def product(self, vector: Floats) -> Floats:
        return np.asarray(self.matrix.dot(vector))

    def sweep(self, x: Floats, gradient: Floats, descend: Descent) -> None:
        # A factorisation and the Python around it cost about this many sweeps.
        most = 8 + len(x) // 25 + 3_000_000 // (len(x) ** 2 + 3000)
        (means,), (squares,) = self._centring
        start = x.copy()
        descend(
            compiled.GramSlopes(gradient, self.matrix, means),
            squares,
            self.places,
            3 if self._factored else most,
        )
        shift = -means.dot(x - start)
        x[0] += shift
        gradient += shift * self.matrix[0]

    def solve(self, face: Face, damping: float, tolerance: Floats) -> tuple[Floats, Floats]:
        free, step = np.flatnonzero(face.free), np.zeros(len(face.x))
        key = free.tobytes(), damping
        if self._factored is None or self._factored[:2] != key or face.box.curved:
            block = self.matrix.take(free, 0).take(free, 1)
            face.box.add_hessian(face.x, free, block)
            np.einsum("ii->i", block)[:] += (damping + _LEAST_DAMPING) * self.diagonal[free]
            self._factored = *key, Cholesky(block).usable()
        step[free] = self._factored[2].solve(-face.slope[free])
        return step, self.product(step)
