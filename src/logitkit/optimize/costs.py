"""A cost model that chooses the curvature from the numbers of rows, columns and classes.

Costs are nanoseconds on one core. Only their ratios matter, and a poor choice costs only time.
"""

from functools import lru_cache
from math import ceil, log
from typing import NamedTuple

from logitkit.matrices import FEW_COLUMNS

# Past this many parameters a Hessian (1.2 GB) and its working copies outgrow a laptop.
MOST_HESSIAN_PARAMETERS = 12_000

_CALL = 12_000.0  # Python's share of one pass or one Hessian
_STRIDES = (
    2,
    3,
    4,
    6,
    8,
    10,
    12,
    14,
    16,
    20,
    24,
    32,
    40,
    48,
    64,
    96,
    128,
    192,
    256,
    384,
    512,
    1024,
    4096,
)


class ProblemSize(NamedTuple):
    """The size of a problem."""

    rows: int
    columns: int
    outputs: int
    parameters: int
    entries: int | None = None
    """Stored values per row, if the matrix is sparse."""

    @property
    def width(self) -> float:
        """The parameters that a sample has to cover.

        A row informs several classes at once, but most sparse columns are rare.
        """
        return float(self.parameters / self.outputs**0.4 * (1 if self.entries is None else 10))

    def _reading(self) -> float:
        if self.entries is None:
            return self.rows * self.columns * (0.4 + 0.1 * self.outputs)
        return self.rows * self.entries * (0.8 + 0.3 * self.outputs) + 4 * self.parameters

    def pass_cost(self) -> float:
        """One evaluation of the loss and the gradient."""
        ordinal = self.parameters > self.columns * self.outputs
        return _CALL + self._reading() + self.rows * (8 * self.outputs + 15 * ordinal)

    def product_cost(self) -> float:
        """One step of conjugate gradients."""
        return 2 * _CALL + 0.7 * self._reading() + 3 * self.rows * self.outputs

    def hessian_cost(self, stride: int, single: bool = True) -> float:
        """Forming and factoring the Hessian of every stride-th row."""
        size = self.parameters
        if self.entries is None and self.columns == size <= FEW_COLUMNS:
            per_row = 0.02 * (size + 3) ** 2 + 2
        elif self.entries is None:
            per_row = (0.01 * size * size + 0.8 * size) * (1 if single else 2) + 10 * self.outputs
        else:
            pair = min(0.6 * self.entries**2, 0.02 * self.columns**2 + 3 * self.columns)
            per_row = (pair + 10) * self.outputs * (self.outputs + 1) / 2
        return _CALL + self.rows / stride * per_row + size**3 / 60 + 4 * size * size

    def contraction(self, stride: int) -> float:
        """What one step leaves of the gap to the optimum, with a fresh Hessian of that sample."""
        return min(0.7, 2 * self.width * (stride - 1) / self.rows + 3e-4)

    def solve_cost(self, stride: int, accuracy: float) -> float:
        """A whole fit."""
        allowed = accuracy * 0.15 * self.rows / stride
        if stride == 1:
            return 3 * self.hessian_cost(1) + 7 * self.pass_cost()
        # The sample's own optimum starts the fit, about this far from the true one.
        gap = self.parameters * (stride - 1) / 2
        steps = log(max(gap / allowed, 1.0)) / -log(self.contraction(stride))
        passes = 1 + ceil(steps) + 0.1 * steps
        warm_up = 10 * self.pass_cost() / stride + 20 * _CALL
        hessians = 1.3 if steps < 3 else 2.3
        return warm_up + hessians * self.hessian_cost(stride) + passes * self.pass_cost()


class Plan(NamedTuple):
    """How to get curvature."""

    stride: int
    """The Hessian reads one row in this many."""
    newton: bool
    """Whether a Hessian is so cheap that every step should have its own, in float64."""
    products: int
    """How many Hessian-vector products cost less than solving with Hessians."""


@lru_cache(256)
def plan(extent: ProblemSize, accuracy: float) -> Plan:
    """The cheapest way to fit a problem of this extent."""
    if extent.parameters > MOST_HESSIAN_PARAMETERS:
        return Plan(1, False, 10**9)
    if extent.hessian_cost(1, single=False) < 8 * _CALL:
        return Plan(1, True, 0)
    strides = [1] + [
        s for s in _STRIDES if extent.rows / s >= max(7 * extent.width, 3 * extent.parameters, 500)
    ]
    stride = min(strides, key=lambda s: extent.solve_cost(s, accuracy))
    return Plan(stride, False, int(extent.solve_cost(stride, accuracy) / extent.product_cost()))
