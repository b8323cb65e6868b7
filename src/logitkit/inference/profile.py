"""Profile-likelihood intervals and their tests, solved and not interpolated."""

from collections.abc import Callable
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.errors import ConvergenceError
from logitkit.inference.distributions import two_sided_p_values
from logitkit.inference.estimates import Estimates
from logitkit.inference.maximum import Maximum
from logitkit.notes import Note, ProfilesFailed, WaldIntervals
from logitkit.optimize.objectives.firth import PROFILE_EVALUATIONS, Firth
from logitkit.optimize.quasi_newton import QuasiNewton
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import numerics

_CLOSE = 3e-5  # in standard errors; the last correction leaves about the square of this
_BUDGET = 1e10  # nanoseconds that a summary may cost, by the objective's own estimate


class Profile(NamedTuple):
    """The profile likelihood of sums of a fit's values, each given as a row of `contrasts`.

    Under overdispersion the deviance is scaled, as the errors are.
    """

    maximum: Maximum
    estimates: Estimates
    shift: Floats
    """How far the reported values are from the maximum's."""

    def limits(self, contrasts: Floats, level: float) -> Floats:
        """(2, contrasts)."""
        estimates, (units, scales) = self.estimates, _normalised(contrasts)
        z = estimates.critical_value(level) * sqrt(estimates.covariance.dispersion)
        targets = np.full(2 * len(units), z)
        below, above = self._solved(_reach, np.vstack([-units, units]), targets).reshape(2, -1)
        reaches = np.sort([-below * scales, above * scales], axis=0)
        return np.asarray(contrasts @ estimates.values + reaches)

    def p_values(self, contrasts: Floats, targets: Floats | float = 0.0) -> Floats:
        """Those of the likelihood-ratio tests that each contrast equals its target."""
        covariance, (units, scales) = self.estimates.covariance, _normalised(contrasts)
        chi2 = self._solved(_deviance, units, (targets - contrasts @ self.shift) / scales)
        roots = np.sqrt(np.maximum(chi2, 0) / covariance.dispersion)
        return two_sided_p_values(roots, covariance.df)

    def tests(self, contrasts: Floats, targets: Floats | float, level: float) -> Floats:
        """(3, contrasts): the p-values, and then the limits."""
        return np.vstack([self.p_values(contrasts, targets), self.limits(contrasts, level)])

    def joint_statistic(self, contrasts: Floats, targets: Floats | float = 0.0) -> float:
        """The chi-square of the test that all the contrasts equal their targets."""
        with numerics():
            forms = self.maximum.change() @ contrasts.T
            chi2 = self.maximum.restricted(forms, targets - contrasts @ self.shift)
        return chi2 / self.estimates.covariance.dispersion

    def _solved(
        self, solve: Callable[[Maximum, Floats, float], float], contrasts: Floats, targets: Floats
    ) -> Floats:
        """The maximum keeps each answer, as a summary, a verdict and a report ask for the same."""
        known, answers = self.maximum.profiled, []
        with numerics(), Progress("Profiling") as progress:
            progress.total, change = len(contrasts), self.maximum.change()
            for contrast, target in zip(contrasts, targets.tolist(), strict=True):
                used = np.flatnonzero(contrast)
                key = solve.__name__, target, *used.tolist(), *contrast[used].tolist()
                if key not in known:
                    known[key] = solve(self.maximum, change[:, used] @ contrast[used], target)
                answers.append(known[key])
                progress.advance()
        return np.array(answers)

    @property
    def n_affordable(self) -> float:
        """How many of a Firth fit's values a summary can profile."""
        objective = self.maximum.objective
        assert isinstance(objective, Firth)
        return _BUDGET / (PROFILE_EVALUATIONS * objective.cost())

    def firth_table(self, separating: Mask) -> tuple[Floats, list[Note]]:
        """(3, values): p-values and 95% limits, by profiling as far as that is affordable.

        The rest are Wald's, but for the `separating` values, which are then blank.
        """
        table = np.vstack([self.estimates.p_values, self.estimates.wald_interval()])
        table[:, separating] = np.nan
        chosen, notes, n_failed = np.ones(len(separating), bool), list[Note](), 0
        if len(chosen) > self.n_affordable:
            chosen = separating & (separating.sum() <= self.n_affordable)
            notes.append(WaldIntervals(bool(separating.any()), bool(chosen.any())))
        units = np.eye(len(chosen))
        try:
            table[:, chosen] = self.tests(units[chosen], 0.0, 0.95)
        except ConvergenceError:
            for place in np.flatnonzero(chosen):
                try:
                    table[:, [place]] = self.tests(units[[place]], 0.0, 0.95)
                except ConvergenceError:
                    table[:, place], n_failed = np.nan, n_failed + 1
            notes.append(ProfilesFailed(n_failed))
        return table, notes


def _normalised(contrasts: Floats) -> tuple[Floats, Floats]:
    """Each with 1 as its largest weight, so that multiples share an answer; and the divisors."""
    scales = contrasts[np.arange(len(contrasts)), abs(contrasts).argmax(1)]
    return contrasts / scales[:, None], scales


def _deviance(maximum: Maximum, form: Floats, target: float) -> float:
    return maximum.restricted(form[:, None], target)


def _reach(maximum: Maximum, form: Floats, z: float) -> float:
    """How far theta @ form can rise before the deviance is z**2.

    It is Newton's method on the root of the deviance, which is nearly linear. Each move along the
    form also takes a step in the other directions, and they are minimised only as closely as the
    distance still to go calls for.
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
