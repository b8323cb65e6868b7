"""The fitted curves and surfaces of smooth terms, with their bands."""

from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.errors import OptionError, listing, suggestion
from logitkit.formula.design import term_name
from logitkit.formula.syntax import Call, operands_of, spelled
from logitkit.inference.result import FitResult
from logitkit.inference.smooth_terms import Curve

_MOST_POINTS = 1_000_000


def axis_names(curve: Curve) -> list[str]:
    """What a curve is a function of."""
    call = curve.variable.tree
    assert isinstance(call, Call)
    return [spelled(operand).strip("`") for operand in operands_of(call)]


def chosen_curves(result: FitResult, name: str | None) -> list[Curve]:
    """The curves of one smooth term, named as results show it or by its column."""
    by_term: dict[str, list[Curve]] = {}
    for curve in result.curves:
        by_term.setdefault(term_name(curve.term), []).append(curve)
    if not by_term:
        raise OptionError("The model has no smooth term. Add one, such as s(x).")
    if name in by_term:
        return by_term[name]
    if found := [curve for curve in result.curves if curve.name == name]:
        return found
    stem = str(name).partition("(")[2].partition(",")[0].removesuffix(")") or name
    near = [c for c in by_term.values() if name is None or stem in axis_names(c[0])]
    if len(near) == 1:
        return near[0]
    if near:
        raise OptionError(f"Name a smooth term. The model has {listing(by_term)}.")
    raise OptionError(f"The model has no smooth term {name!r}. {suggestion(name, by_term)}")


def grid_of(curve: Curve, points: int) -> list[Floats]:
    """Evenly spread values of each of its variables."""
    count = len(curve.basis.knots)
    if not isinstance(points, int) or not (points > 1 and points**count <= _MOST_POINTS):
        raise OptionError(
            f"points must be a whole number from 2, with at most {_MOST_POINTS:,} in all."
        )
    return [np.linspace(knots[0], knots[-1], points) for knots in curve.basis.knots]


def _levels(result: FitResult, curve: Curve) -> Floats:
    """(outputs, roots): the error of the curve's level, along the rows of the covariance's root."""
    design, root = result.design, np.asarray(result.estimates.root)
    by_output = result.response.expand(root).swapaxes(0, 1)
    if any(not each.smooth and design.codings[each].levels is None for each in curve.term):
        # It is the slope of another number, whose own coefficient is its level.
        return np.asarray(by_output @ [False, *(name == curve.level for name in design.names())])
    if result.random is not None:
        # The intercept's error is then mostly the groups', which says nothing of the curve.
        return np.pad(_null_errors(result)[:, None], [(0, 0), (len(root), 0)])
    levels = np.asarray(by_output @ np.append(1.0, result.means()))
    # Each threshold gives a level, and the best known one serves.
    return levels[[np.square(levels).sum(1).argmin()]] if result.family.ordered else levels


def _null_errors(result: FitResult) -> Floats:
    """Each intercept's error in a model that has nothing else, given the other intercepts."""
    likelihood, totals = result.likelihood, np.array(result.totals)
    intercepts, cuts = likelihood.null_parameters(totals)
    eta, labels = np.outer(intercepts, np.ones(len(totals))), np.arange(len(totals))
    with np.errstate(all="ignore"):
        curvature = likelihood.information(eta, cuts, likelihood.encode(labels), totals)
    return np.asarray(curvature.diagonal.sum(1) ** -0.5)


def band(result: FitResult, curve: Curve, values: list[Floats], level: float) -> Floats:
    """(outputs, 4, points): the curve, its error and its limits.

    A curve averages zero, so a nearly straight one would have no error where it crosses zero, and
    no room there for the penalty's bias. The errors therefore include that of the level from which
    the curve is measured (Marra and Wood 2012).
    """
    response, basis = result.response, np.array(curve.basis.columns(values).values)
    outputs = len(result.estimates.coef)
    estimate = response.coef[:outputs, 1 + curve.columns] @ basis
    errors = np.full(estimate.shape, np.nan)
    if (root := result.estimates.root) is not None:
        by_output = response.expand(root).swapaxes(0, 1)
        with_ones = np.vstack([np.ones(basis.shape[1]), basis])
        for row, part, overall in zip(errors, by_output, _levels(result, curve), strict=False):
            own = np.pad(part[:, 1 + curve.columns], [(0, len(overall) - len(part)), (0, 0)])
            triangle = np.asarray(np.linalg.qr(np.column_stack([overall, own]), mode="r"))
            row[:] = np.linalg.norm(triangle @ with_ones, axis=0)
    reach = result.estimates.critical_value(level) * errors
    return np.stack([estimate, errors, estimate - reach, estimate + reach], axis=1)


def curve_table(
    result: FitResult, name: str | None, points: int | None, level: float
) -> pd.DataFrame:
    """A row for each point of a grid; by level and by class too, where the term has those."""
    curves, frames = chosen_curves(result, name), []
    axes = grid_of(
        curves[0], (100 if len(curves[0].basis.knots) == 1 else 25) if points is None else points
    )
    values = [grid.ravel() for grid in np.meshgrid(*axes, indexing="ij")]
    for curve in curves:
        bands = band(result, curve, values, level)
        for label, figures in zip(result.coef_classes or [None], bands, strict=True):
            keys: dict[str, Any] = {} if result.coef_classes is None else {"class": label}
            keys |= {"by": curve.level} if curve.level else {}
            index = pd.DataFrame(keys | dict(zip(axis_names(curve), values, strict=True)))
            index = index.set_index(list(index.columns))
            frames.append(pd.DataFrame(figures.T, index.index, ["estimate", "se", "low", "high"]))
    return result.labelled(pd.concat(frames))
