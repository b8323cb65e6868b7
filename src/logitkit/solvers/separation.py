"""Proving that no finite maximum exists, by finding a direction that worsens no row's fit.

Newton's method runs off along such a direction. Rows that it leaves poorly fitted overlap, so the
direction must be the part of theta that leaves their margins alone. Each candidate is tested on
every row, so a report of separation is never a guess.
"""

from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.matrices import block_size
from logitkit.solvers.linalg import run_cubic
from logitkit.solvers.objective import Objective, Rows
from logitkit.solvers.rank import balanced, typical_sizes

_FLAT = 1e-12  # an eigenvalue this far below the largest is zero
_TIED = 1e-9  # a margin this far below the direction's size is zero
_MOST_ROUNDS = 30


class Separation(NamedTuple):
    """A direction in theta along which the likelihood rises for ever."""

    direction: Floats
    margins: int
    """How many margins grow along it."""
    freedom: int
    """How many directions the overlapping rows leave open."""
    sizes: Floats
    """The working columns' typical sizes."""


def find_separation(objective: Objective, theta: Floats) -> Separation | None:
    """The proof, if `theta` has run far enough along a separating direction."""
    likelihood, sizes = objective.likelihood, typical_sizes(objective.rows.matrix)
    outputs, n_coef = likelihood.outputs, objective.n_coef
    forms = [likelihood.margins(label) for label in range(likelihood.n_classes)]
    units = objective.join(np.tile(sizes, (outputs, 1)), np.ones(likelihood.n_cuts))
    rows_per_block = max(block_size(2 * objective.shape[1] + outputs), objective.size)

    def margins(block: Rows, vector: Floats) -> list[Floats]:
        """Per class, (margins, rows)."""
        coef, cuts = objective.split(vector)
        eta = block.matrix.dot(coef)
        return [
            form[:, :outputs] @ eta[:, block.labels == label] + (form[:, outputs:] @ cuts)[:, None]
            for label, form in enumerate(forms)
        ]

    def overlap_gram(block: Rows) -> Floats:
        values = block.matrix.dense(np.float64) / sizes[:, None]
        shrink = 1 / np.maximum(abs(values).max(0, initial=0), 1.0)
        values = balanced(block.matrix, sizes)
        gram = np.zeros((objective.size, objective.size))
        for label, fitted in enumerate(margins(block, theta)):
            own = np.flatnonzero(block.labels == label)
            for form, margin in zip(forms[label], fitted, strict=True):
                rows, used = own[margin <= limit], np.flatnonzero(form)
                parts = [
                    form[k] * (values[:, rows] if k < outputs else shrink[None, rows]) for k in used
                ]
                places = np.concatenate([places_of[k] for k in used])
                stacked = np.concatenate(parts)
                gram[np.ix_(places, places)] += stacked.dot(stacked.T)
        return gram

    def check(block: Rows) -> tuple[int, float]:
        """How many margins grow, and the least fitted margin among those that shrink."""
        reach = np.maximum(
            abs(block.matrix.dense(np.float64) / sizes[:, None]).max(0, initial=0), 1.0
        )
        growing, worst = 0, np.inf
        for label, (fitted, moved) in enumerate(
            zip(margins(block, theta), margins(block, direction), strict=True)
        ):
            moved /= reach[block.labels == label] * _TIED
            growing += int((moved > 100).sum())
            worst = min(worst, fitted.min(where=moved < -1, initial=np.inf))
        return growing, worst

    places_of = [
        *np.arange(n_coef).reshape(objective.shape),
        *np.arange(n_coef, objective.size)[:, None],
    ]
    limit = 0.0
    for _ in range(_MOST_ROUNDS):
        gram = objective.fold(overlap_gram, np.add, rows_per_block)
        spreads, axes = run_cubic(lambda: np.linalg.eigh(gram), len(gram))  # noqa: B023
        free = axes[:, spreads <= _FLAT * max(spreads[-1], 1.0)]
        scaled = free @ (free.T @ (theta * units))
        if not scaled.any():
            return None
        direction = scaled / abs(scaled).max() / units
        growing, worst = objective.fold(check, lambda a, b: (a[0] + b[0], min(a[1], b[1])))
        if worst == np.inf:
            return Separation(direction, growing, free.shape[1], sizes) if growing else None
        if worst <= limit:
            return None
        limit = max(worst, 1.2 * limit)
    return None
