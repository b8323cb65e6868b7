"""Drawing a logistic model's parameters, again and again, as its rows are imputed anew."""

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.errors import ConvergenceError
from logitkit.families import Likelihood
from logitkit.matrices import Stored
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.objective import Objective, Point, Rows

_PRIOR_SD = 2.5  # of a level's effect, and of a deviation's (Gelman and others 2008)
_MOST_STEPS = 200
_CLOSE = 0.05  # the squared distance from the mode per parameter, in standard errors
_CHEAP_HESSIAN = 5e6  # multiplications
_OLDEST_HESSIAN = 20  # draws


def weak_prior(columns: Floats, indicators: Mask) -> Floats:
    """A prior precision for standardised (columns, rows), which ones lead.

    It bounds the predictor and not its coefficients, so related columns are hardly shrunk. It also
    bounds each indicator's effect: else a rare level that one class lacks would get wild draws.
    """
    ranges = np.ptp(columns, axis=1)
    precision = columns @ columns.T / columns.shape[1] + np.diag(1e-6 + indicators * ranges**2)
    precision[0] = precision[:, 0] = 0.0
    return np.asarray(precision / _PRIOR_SD**2)


class Posterior:
    """The normal approximation at the mode.

    The mode moves little from one draw to the next, so an old Hessian mostly serves to find it.
    """

    def __init__(self, likelihood: Likelihood, labels: Integers, prior: Floats) -> None:
        self.likelihood, self._prior = likelihood, prior
        intercepts, cuts = likelihood.null_parameters(np.bincount(labels).astype(np.float64))
        coef = np.zeros((likelihood.outputs, len(prior)))
        coef[:, 0] = intercepts
        self._mode = np.append(coef, cuts)
        self._lifetime = min(len(labels) * len(self._mode) ** 2 // _CHEAP_HESSIAN, _OLDEST_HESSIAN)
        self._root, self._age = np.empty(0), np.inf

    def draw(
        self,
        columns: Floats,
        labels: Integers,
        generator: np.random.Generator,
        offset: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """The coefficients and the cuts, given these (columns, rows)."""
        rows = Rows(Stored(columns), labels, None, offset)
        objective = Objective(rows, self.likelihood, self._prior)
        self._mode = self._find_mode(objective)
        self._age += 1
        noise = generator.standard_normal(len(self._mode)) @ self._root
        coef, cuts = objective.split(self._mode + noise)
        return coef, np.sort(abs(cuts))  # close thresholds can be drawn out of order

    def _measure(self, objective: Objective, point: Point) -> None:
        factor = Cholesky(objective.hessian(point, np.float64))
        if not factor.ok:
            raise ConvergenceError("A model of the imputation cannot be fitted to these rows.")
        self._root, self._age = factor.inverse_root(), 0

    def _find_mode(self, objective: Objective) -> Floats:
        point, previous = objective.evaluate(self._mode), np.inf
        if self._age > self._lifetime:
            self._measure(objective, point)
        for _ in range(_MOST_STEPS):
            whitened = self._root @ point.gradient
            if whitened @ whitened > 0.1 * previous:
                self._measure(objective, point)
                whitened = self._root @ point.gradient
            step, previous = whitened @ self._root, float(whitened @ whitened)
            if previous < _CLOSE * len(step):
                return np.asarray(point.theta - step)
            for length in 0.5 ** np.arange(30):
                if (trial := objective.evaluate(point.theta - length * step)).value < point.value:
                    point = trial
                    break
        raise ConvergenceError("A model of the imputation did not converge.")
