"""A quick score test of proportional odds, which every summary of an ordinal fit makes."""

from operator import add

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.dataset import Dataset
from logitkit.families.sensitivity import Cumulative
from logitkit.formula.design import Design, term_name
from logitkit.inference.distributions import chi2_columns
from logitkit.inference.estimates import Estimates
from logitkit.inference.response import Response
from logitkit.matrices import Stored, over_blocks
from logitkit.matrices.cholesky import Cholesky
from logitkit.runtime.threads import numerics

_LEVEL = 0.01  # for all terms together
_MOST_PARAMETERS = 3000
_FEWEST_EXPECTED = 3  # rows of a level in the rarest class; with fewer the test cries wolf


def nonproportional_terms(
    response: Response, estimates: Estimates, dataset: Dataset, design: Design
) -> dict[str, float]:
    """The terms whose slopes differ by threshold, with their p-values.

    One scoring step frees every slope, and the differences that it makes are tested. `response`
    has the model's own covariance. Where `estimates` have a wider one, the statistics are divided
    by the design effect (Rao and Scott 1984).
    """
    cuts = len(estimates.thresholds)
    columns = np.concatenate([estimates.columns, estimates.nonparallel.columns])
    width = len(columns) + 1
    if cuts < 2 or not len(estimates.columns) or cuts * width > _MOST_PARAMETERS:
        return {}
    score, information = _score_and_information(response, dataset, columns)
    with numerics():
        if not np.isfinite(information).all() or not (factor := Cholesky(information)).ok:
            return {}
        step, covariance = factor.solve(score), factor.inverse()
    inflation = (estimates.errors / response.estimates.errors)[: len(estimates.columns)] ** 2
    testable = _well_filled(dataset, estimates.columns) & np.isfinite(inflation)
    place_of = {int(estimates.columns[place]): place for place in np.flatnonzero(testable)}
    tests: dict[str, tuple[float, int]] = {}
    # (j, k) is column k's slope at threshold j + 1, less that at threshold j.
    gaps = np.diff(step.reshape(cuts, width), axis=0)[:, 1:]
    spreads = np.diff(np.diff(covariance.reshape(cuts, width, cuts, width), axis=0), axis=2)
    spreads = spreads[:, 1:, :, 1:].transpose(1, 3, 0, 2)
    for term, span in design.term_columns().items():
        if places := [place_of[column] for column in span.tolist() if column in place_of]:
            gap = gaps[:, places].T.ravel()
            spread = spreads[places][:, places].swapaxes(1, 2).reshape(len(gap), -1)
            chi2 = gap @ Cholesky(spread).usable().solve(gap)
            tests[term_name(term)] = chi2 / max(inflation[places].sum() / len(places), 1), len(gap)
    if not tests:
        return {}
    statistics, degrees = zip(*tests.values(), strict=True)
    p_values = chi2_columns([*statistics], [*degrees], estimates.covariance.df)["p_value"]
    pairs = zip(tests, p_values, strict=True)
    return {name: float(p) for name, p in pairs if p < _LEVEL / len(tests)}


def _well_filled(dataset: Dataset, columns: Integers) -> Mask:
    """Which columns are not indicators of too few rows."""
    rows = dataset.population()
    first_row = rows.source.dot(slice(1), np.eye(rows.source.n_columns)[columns])
    if not ((first_row == 0) | (first_row == 1)).any():
        return np.ones(len(columns), bool)
    totals = dataset.problem.totals()
    with numerics():
        means, deviations = (each[columns] for each in rows.source.moments(rows.weights))
    indicator = abs(deviations**2 - means * (1 - means)) <= 1e-5 * deviations**2
    return np.asarray(
        ~indicator | (np.minimum(means, 1 - means) * totals.min() >= _FEWEST_EXPECTED)
    )


def _score_and_information(
    response: Response, dataset: Dataset, columns: Integers
) -> tuple[Floats, Floats]:
    """Of the model with a whole vector of coefficients for each threshold."""
    basis = dataset.population().source.select(columns).robust_basis(intercept=True)
    cuts, width = response.outputs, len(columns) + 1
    coef = basis.to_working(response.coef[:, 0], response.coef[:, 1 + columns])

    def of_part(part: Dataset) -> Floats:
        matrix = part.rows.source.select(columns).in_basis(basis)
        offset, repeats = part.rows.offset, part.repeats

        def sums(rows: slice) -> Floats:
            x, counts = matrix.block(rows), part.counts(rows)
            x = x if x.sparse else Stored(x.dense(np.float64))  # worked out once, for many products
            eta = response.eta(x, None if offset is None else offset[rows], coef)
            at = Cumulative(response.likelihood, eta)
            counts = counts if repeats is None else counts * repeats[rows]
            # Output j moves probability from class j to class j + 1, at the rate of its density.
            density, probabilities = at.densities, np.maximum(at.probabilities, 1e-300)
            below, above = density / probabilities[:-1], density / probabilities[1:]
            mass = counts.sum(0) * density
            out = np.zeros((cuts, width, cuts * width + 1))
            out[:, :, -1] = x.transpose_dot(counts[1:] * above - counts[:-1] * below)
            for j in range(cuts):  # a class lies between two thresholds, so only neighbours meet
                here, after = (slice(k * width, (k + 1) * width) for k in (j, j + 1))
                out[j, :, here] = x.sandwich(mass[j] * (below[j] + above[j]), np.float64)
                if j + 1 < cuts:
                    shared = -x.sandwich(mass[j] * below[j + 1], np.float64)
                    out[j, :, after] = out[j + 1, :, here] = shared
            return out.reshape(cuts * width, -1)

        with numerics():
            return over_blocks(sums, matrix.n_rows, response.block_rows(width / cuts), add)

    both = dataset.map_reduce(of_part, add)
    return both[:, -1], both[:, :-1]
