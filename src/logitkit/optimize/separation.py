"""Deciding whether a finite maximum exists: it does not if some direction worsens no row's fit.

Newton's method runs off along such a direction. Rows that it leaves poorly fitted overlap, so the
direction lies in the space that leaves their margins alone. Usually theta's own part in that space
will do; if not, a linear program searches it (Konis 2007). Either is tested on every row.
"""

from collections.abc import Callable, Iterator
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.matrices import block_size
from logitkit.matrices.cholesky import run_cubic
from logitkit.optimize.equilibration import Equilibration
from logitkit.optimize.objective import Objective, Rows
from logitkit.runtime.threads import interruptible

_OVERLAP = 1.0  # once Newton's method has settled, a margin below this is not running off
_FLAT = 1e-14  # an eigenvalue this far below the largest is zero
_TIED = 3e-8  # a margin that moves less than this, for a direction of size 1, stays put
_GROWING = 1e-6
_KEPT = 5000
_MOST_ROUNDS = 50
_SMALL = 10**7  # entries of a linear program over all directions


class Separation(NamedTuple):
    """A direction in theta along which the likelihood rises for ever."""

    direction: Floats
    margins: int
    """How many margins grow along it; 0 if they were not counted."""
    freedom: int
    """How many directions the overlapping rows leave open."""


class _Moves(NamedTuple):
    """How the margins change along a direction."""

    rows: Floats
    """(margins, directions), without the margins that no direction moves."""
    least: float
    growing: int


class _Margins:
    """Every row's margins as linear functions of theta, in balanced coordinates."""

    def __init__(self, objective: Objective, balance: Equilibration, theta: Floats) -> None:
        likelihood = objective.likelihood
        self._objective, self._balance = objective, balance
        self._forms = [likelihood.margins(label) for label in range(likelihood.n_classes)]
        self._places: list[Integers] = [
            *np.arange(objective.n_coef).reshape(objective.shape),
            *np.arange(objective.n_coef, objective.size)[:, None],
        ]
        sizes = np.tile(balance.sizes, (likelihood.outputs, 1))
        self.units = objective.join(sizes, np.ones(likelihood.n_cuts))
        self.theta = theta * self.units

    def _groups(self, block: Rows) -> Iterator[tuple[Integers, Floats, Floats]]:
        """Per class and margin: the places in theta, and the (places, rows) factors.

        Last comes what each row's margin must reach, less its offset, to be running off.
        """
        values, shrink = self._balance.apply(block.matrix)
        outputs = self._objective.shape[0]
        for label, forms in enumerate(self._forms):
            members = block.labels == label
            columns, ones = values[:, members], shrink[None, members]
            offset = 0.0 if block.offset is None else block.offset[members]
            for form in forms:
                used = np.flatnonzero(form)
                factors = [form[slot] * (columns if slot < outputs else ones) for slot in used]
                places = np.concatenate([self._places[slot] for slot in used])
                yield places, np.concatenate(factors), ones[0] * (_OVERLAP - form[0] * offset)

    def open_directions(self) -> Floats:
        """An orthonormal basis, as columns, of the directions that move no overlapping margin."""
        objective = self._objective

        def overlap(block: Rows) -> Floats:
            gram = np.zeros((objective.size, objective.size))
            for places, factors, bar in self._groups(block):
                poor = factors[:, self.theta[places] @ factors < bar]
                gram[np.ix_(places, places)] += poor.dot(poor.T)
            return gram

        gram = objective.map_reduce(
            overlap, add, max(block_size(3 * objective.shape[1]), objective.size)
        )
        spreads, axes = run_cubic(lambda: np.linalg.eigh(gram), len(gram))
        return axes[:, spreads <= _FLAT * np.sqrt(len(gram)) * max(spreads[-1], 1.0)]

    def moves(self, directions: Floats, mix: Floats, every: bool) -> _Moves:
        """How the margins move along the directions, and along one mix of them.

        Unless `every` margin is wanted, a bounded number is kept: those that the mix does most for
        and against.
        """

        def thinned(moves: _Moves) -> _Moves:
            if every or len(moves.rows) <= 2 * _KEPT:
                return moves
            order = np.argsort(moves.rows @ mix / abs(moves.rows).max(1))
            spread = order[_KEPT :: (len(order) - _KEPT) // _KEPT + 1]
            return moves._replace(
                rows=moves.rows[np.concatenate([order[:_KEPT], spread, order[-1:]])]
            )

        def moved(block: Rows) -> _Moves:
            groups = (factors.T @ directions[places] for places, factors, _ in self._groups(block))
            rows = np.concatenate([group[abs(group).max(1, initial=0) > _TIED] for group in groups])
            along = rows @ mix
            return thinned(_Moves(rows, along.min(initial=np.inf), int((along > _GROWING).sum())))

        def join(left: _Moves, right: _Moves) -> _Moves:
            rows = np.concatenate([left.rows, right.rows])
            return thinned(_Moves(rows, min(left.least, right.least), left.growing + right.growing))

        return self._objective.map_reduce(moved, join, block_size(3 * self._objective.shape[1]))


def find_separation(
    objective: Objective, balance: Equilibration, theta: Floats, thorough: bool
) -> Separation | None:
    """Decide at the last `theta`. If `thorough`, any row of a small problem may be running off."""
    margins = _Margins(objective, balance, theta)
    small = objective.n_rows * objective.likelihood.n_classes * objective.size < _SMALL
    free = np.eye(objective.size) if small and thorough else margins.open_directions()
    if not free.size:
        return None
    direction = free @ (free.T @ margins.theta)
    direction /= abs(direction).max() or 1.0
    moves = margins.moves(direction[:, None], np.ones(1), every=False)
    if not 0 <= moves.least < np.inf:
        mix, constraints = free.T @ direction, np.empty((0, free.shape[1]))
        moves = margins.moves(free, mix, every=small)
        # The program sees a bounded share of the margins, and then those that its answer breaks.
        for _ in range(_MOST_ROUNDS):
            constraints = np.concatenate([constraints, moves.rows])
            mix = _widest_direction(constraints)
            moves = margins.moves(free, mix, every=False)
            if small or moves.least >= -_GROWING:
                break
        else:
            return None
        direction = free @ mix
    growing = moves.growing
    return Separation(direction / margins.units, growing, free.shape[1]) if growing else None


def _widest_direction(constraints: Floats) -> Floats:
    """A mix of columns that makes no row negative and as many as possible positive."""
    from scipy.optimize import linprog

    rows = constraints / abs(constraints).max(1, keepdims=True)
    width = rows.shape[1]
    mix, active = np.zeros(width), np.zeros(len(rows), bool)
    active[:: len(rows) // (20 * width) + 1] = True
    tolerances = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
    while (level := rows @ mix <= _GROWING).any():
        # Few constraints bind, so the program starts small and takes on those that it breaks.
        result = interruptible(
            lambda: linprog(
                -rows[level].sum(0),
                -rows[active],
                np.zeros(active.sum()),
                bounds=(-1, 1),
                options=tolerances,
            )
        )
        if result.x is None:
            break
        moves = rows @ result.x
        if len(broken := np.flatnonzero(~active & (moves < -_TIED))):
            active[broken[np.argsort(moves[broken])[: 20 * width]]] = True
        elif (moves[level] > 10 * _GROWING).any():
            mix += result.x
        else:
            break
    return mix


def separation_along(objective: Objective, directions: list[Floats]) -> Separation | None:
    """The first of these along which some margin grows and none shrinks. It needs no Hessian."""
    likelihood = objective.likelihood
    forms = [likelihood.margins(label) for label in range(likelihood.n_classes)]

    def extremes(block: Rows, direction: Floats) -> Floats:
        coef, cuts = objective.split(direction)
        moves = np.vstack([block.matrix.dot(coef), np.tile(cuts[:, None], block.matrix.n_rows)])
        margins = [form @ moves[:, block.labels == label] for label, form in enumerate(forms)]
        return np.array([max((sign * part).max(initial=0) for part in margins) for sign in (1, -1)])

    for direction in directions:
        task: Callable[[Rows], Floats] = partial(extremes, direction=direction)
        grows, shrinks = objective.map_reduce(task, lambda a, b: np.maximum(a, b))
        if grows > 0.1 and shrinks <= _GROWING * min(grows, 1.0):
            return Separation(direction, 0, 0)
    return None
