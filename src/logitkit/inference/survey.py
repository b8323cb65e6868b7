"""Design-based errors: by linearisation (Binder 1983), or by fitting each replicate."""

from dataclasses import dataclass
from operator import add

import numpy as np

from logitkit.arrays import Floats, Precision
from logitkit.dataset import Dataset
from logitkit.dataset.survey import Replicate, ReplicatedSample, StratifiedSample
from logitkit.errors import ConvergenceError, DataError
from logitkit.inference.covariance import DesignBased
from logitkit.inference.estimates import Estimates
from logitkit.inference.limit import Limit
from logitkit.inference.maximum import Maximum
from logitkit.inference.result import FitResult
from logitkit.inference.robust import root_of, roots_from_meat, unit_scores
from logitkit.inference.scores import Scores, scores_of
from logitkit.matrices import block_size, over_blocks
from logitkit.matrices.cholesky import Cholesky
from logitkit.notes.survey import TooFewUnits
from logitkit.optimize.objective import Differentiable, Objective, Point
from logitkit.optimize.objectives.partial_odds import PartialOdds
from logitkit.optimize.quasi_newton import QuasiNewton
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import numerics

_SETTLED = 1e-10  # of a replicate's squared distance; one more step then follows
_LOST = 1e-5  # a replicate's information, as a share of the whole sample's
_DEPENDENT = 1e-10  # a squared length, among replicate weights of length 1
_LOST_IN_REPLICATE = (
    "Blank errors have no finite estimate in some replicate, which leaves out all the rows or all "
    "the events that they rest on. Merge rare levels."
)


def with_design_errors(
    result: FitResult, dataset: Dataset, maximum: Maximum, limit: Limit | None
) -> FitResult:
    """`result` has the model's own covariance. Separated data have a `limit`."""
    design, n_units = dataset.survey, None
    if isinstance(design, StratifiedSample):
        scores = scores_of(result.response, dataset)
        meat, n_units, design_df = _linearised(scores, dataset, design)
        roots = roots_from_meat(meat, scores, dataset)
    else:
        assert design is not None
        with numerics():
            roots, design_df = _replicated(dataset, design, maximum, limit), _rank(design) - 1
    if (df := design_df - _slopes_per_equation(result.estimates)) < 1:
        df, result = 1, result.with_notes(TooFewUnits(design_df))
    n_clusters = None if dataset.clusters is None else n_units
    return result.with_covariance(
        DesignBased(*roots, float(df), kind="survey", n_clusters=n_clusters, design_df=design_df)
    )


def _slopes_per_equation(estimates: Estimates) -> int:
    """What the design's degrees of freedom lose, as in R's svyglm and svyolr."""
    columns = len(estimates.columns) + len(estimates.nonparallel.columns)
    return columns if len(estimates.thresholds) else columns - 1


def _linearised(
    scores: Scores, dataset: Dataset, design: StratifiedSample
) -> tuple[Floats, int, int]:
    """The whitened meat; and the units and the degrees of freedom of the rows that are used."""
    units, strata, sizes = unit_scores(scores, dataset), design.strata, design.sizes
    if dataset.clusters is not None:
        strata = np.empty(units.shape[1], np.intp)
        strata[dataset.clusters] = design.strata
    present = np.bincount(strata, minlength=len(sizes))
    factors = (1 - design.fractions) * sizes / np.maximum(sizes - 1, 1)
    units = units * np.sqrt(factors)[strata]
    # Squares about a stratum's mean, in which a unit with no row in the domain scores zero. A lone
    # unit is compared with the mean of all the scores, which is zero too.
    totals = scores.sums(units, strata, len(sizes)) * np.sqrt((sizes > 1) / sizes)
    meat = scores.whitened_products(units @ units.T - totals @ totals.T)
    return meat, len(strata), len(strata) - int(np.count_nonzero(present))


def _rank(design: ReplicatedSample) -> int:
    """Of the replicate weights, on the rows that are used."""

    def products(rows: slice) -> Floats:
        chosen = design.rows[rows]
        block = np.array([each.column[chosen] for each in design.replicates], np.float64)
        return np.asarray(block @ block.T)

    size = max(block_size(len(design.replicates)), 256)
    gram = over_blocks(products, len(design.rows), size, add)
    lengths = np.sqrt(gram.diagonal())
    return int(np.count_nonzero(np.linalg.eigvalsh(gram / np.outer(lengths, lengths)) > _DEPENDENT))


@dataclass(frozen=True)
class _Reweighted:
    """A likelihood under a replicate's weights. Calibration makes a few negative in some."""

    full: Differentiable
    weights: Floats

    def _under(self, weights: Floats) -> Differentiable:
        if isinstance(self.full, PartialOdds):
            return self.full.reweighted(weights)
        assert isinstance(self.full, Objective)
        return Objective(self.full.rows._replace(weights=weights), self.full.likelihood, None)

    def evaluate(self, theta: Floats) -> Point:
        return self._under(self.weights).evaluate(theta).elsewhere()

    def hessian(self, point: Point, precision: Precision) -> Floats:
        return self.information(point.theta)

    def information(self, theta: Floats) -> Floats:
        return self._under(np.maximum(self.weights, 0)).information(theta)


def _replicated(
    dataset: Dataset, design: ReplicatedSample, maximum: Maximum, limit: Limit | None
) -> tuple[Floats, Floats | None, str | None]:
    """The root of the covariance; and of what no replicate can measure, with the reason.

    Each fit starts from the whole sample's estimates and curvature. Deviations are whitened.
    """
    theta = maximum.theta if limit is None else limit.far.theta
    information = maximum.objective.information(theta)
    root = Cholesky(information).usable().inverse_root() if limit is None else limit.root
    inverse, whitening = root.T @ root, root @ information
    meat, lost = np.zeros((2, len(root), len(root)))
    with Progress("Fitting replicates") as progress:
        progress.total = len(design.replicates)
        for replicate in design.replicates:
            objective = _Reweighted(maximum.objective, _weights(dataset, design, replicate))
            fitted = _refitted(objective, theta, inverse, replicate)
            deviation = whitening @ (fitted - theta)
            if objective.weights.min() <= 0:
                shares, axes = np.linalg.eigh(root @ objective.information(fitted) @ root.T)
                projection = axes[:, shares < _LOST] @ axes[:, shares < _LOST].T
                deviation -= projection @ deviation
                lost += projection
            meat += replicate.scale * np.outer(deviation, deviation)
            progress.advance()
    if not meat.trace() > 1e-12:
        raise DataError("The replicate weights all give the same fit, and so no errors.")
    bread = root @ maximum.change()
    if not lost.any():
        return root_of(meat) @ bread, None, None
    return root_of(meat) @ bread, root_of(lost) @ bread, _LOST_IN_REPLICATE


def _weights(dataset: Dataset, design: ReplicatedSample, replicate: Replicate) -> Floats:
    """Scaled to a mean of 1, as the whole sample's are."""
    weights = design.weights(replicate)
    totals = np.bincount(dataset.rows.labels, weights)
    if totals.min() <= 0:
        raise DataError(
            f"The replicate {replicate.name!r} gives no weight to some class of the outcome, so "
            "it cannot be fitted. Merge rare classes, or use a larger subset."
        )
    return np.asarray(weights * (len(weights) / totals.sum()))


def _refitted(
    objective: _Reweighted, theta: Floats, inverse: Floats, replicate: Replicate
) -> Floats:
    search = QuasiNewton(objective, objective.evaluate(theta), inverse=inverse)
    try:
        end = search.settle(max(_SETTLED * search.decrement, 1e-20))
    except ConvergenceError:
        raise ConvergenceError(
            f"The fit to the replicate {replicate.name!r} did not converge. Look for extreme or "
            "negative weights in it, or merge rare levels."
        ) from None
    return end.theta + search.step
