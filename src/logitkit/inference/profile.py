"""Profile-likelihood intervals, solved and not interpolated."""

from math import inf, sqrt

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import ConvergenceError
from logitkit.inference.maximum import Maximum
from logitkit.optimize.quasi_newton import QuasiNewton
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import numerics

_CLOSE = 3e-5  # in standard errors; the last correction leaves about the square of this


def profile_reaches(maximum: Maximum, forms: Floats, z: float) -> Floats:
    """(2, forms): how far each of theta @ forms extends each way before the deviance is z**2."""
    reaches = []
    with numerics(), Progress("Profiling") as progress:
        progress.total = forms.shape[1]
        for form in forms.T:
            reaches.append([-_reach(maximum, -form, z), _reach(maximum, form, z)])
            progress.advance()
    return np.reshape(reaches, (-1, 2)).T


def _reach(maximum: Maximum, form: Floats, z: float) -> float:
    """Newton's method on the root of the deviance, which is nearly linear.

    Each move along the form also takes a step in the other directions, and they are minimised
    only as closely as the distance still to go calls for.
    """
    objective, top, target = maximum.objective, maximum.top, z * z / 2
    search = QuasiNewton(objective, top, form[:, None], maximum.inverse)
    unit = sqrt(form.dot(maximum.inverse).dot(form))
    inside, outside, here, goal = 0.0, inf, 0.0, z * unit
    for _ in range(300):
        move = search.step + (goal - here) * search.tangent[:, 0]
        point = objective.evaluate(search.point.theta + move)
        while not point.value < search.point.value + 5 * target + 5:
            move, goal = move / 2, (here + goal) / 2
            point = objective.evaluate(search.point.theta + move)
        search.move(point)
        here = goal
        search.settle(max(0.2 * abs(point.value - search.decrement / 2 - top.value - target), 1e-9))
        point, decrement = search.point, search.decrement
        rise = point.value - decrement / 2 - top.value
        slope = float(point.gradient.dot(search.tangent[:, 0]))
        if point.value - top.value < target:
            inside = here
        elif decrement < 1e-4 * (rise - target):
            outside = here
        root = sqrt(2 * max(rise, 0.0))
        goal = here + (z - root) * root / slope if slope > 0 and root else inf
        if abs(goal - here) < _CLOSE * unit and decrement < 1e-9:
            return goal
        if outside - inside < 1e-8 * unit:  # Firth's profile can jump from one maximum to another
            return outside
        if not inside <= goal <= min(outside, 3 * here):
            goal = min((inside + (outside if rise < target else here)) / 2, 3 * here)
    raise ConvergenceError("A profile-likelihood limit could not be found. Use method='wald'.")
