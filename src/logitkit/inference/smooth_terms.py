"""The curves of a fit: their degrees of freedom, their tests and their bands."""

from collections.abc import Iterator
from itertools import product
from math import floor
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from logitkit.arrays import Floats, Integers
from logitkit.errors import FormulaError
from logitkit.formula.design import Design, term_name
from logitkit.formula.expressions import Variable
from logitkit.formula.smooths import SmoothBasis
from logitkit.formula.terms import Term


class Curve(NamedTuple):
    """A smooth term, or with `by` its part for one level."""

    name: str
    term: Term
    variable: Variable
    basis: SmoothBasis
    columns: Integers
    level: str
    """What multiplies it, if anything does."""


class CurveFit(Struct, frozen=True, forbid_unknown_fields=True):
    """What a fit has found of a curve. In a multinomial model it is of all the classes together."""

    edf: Annotated[float, Meta(ge=0)]
    chi2: Annotated[float, Meta(ge=0)]
    df: Annotated[float, Meta(gt=0)]


def curves_of(design: Design) -> Iterator[Curve]:
    """In the order of the design's columns."""
    for term, block, span in zip(design.terms, design.blocks, design.spans(), strict=True):
        smooths = [axis for axis, part in enumerate(block) if part.variable.smooth]
        if not smooths:
            continue
        others = [part for axis, part in enumerate(block) if axis != smooths[0]]
        if any(design.codings[part.variable].fields for part in others):
            raise FormulaError(
                f"{term_name(term)} multiplies two curves. For a smooth surface, write te(x, z)."
            )
        variable = block[smooths[0]].variable
        basis = SmoothBasis(**design.learned[str(variable.code)])
        grid = np.array(span).reshape([design.width(part) for part in block], order="F")
        by_level = np.moveaxis(grid, smooths[0], -1).reshape(-1, len(basis.means))
        names = (design.codings[v].column_names(v.name, reduced) for v, reduced in others)
        for columns, levels in zip(by_level, product(*names), strict=True):
            yield Curve(
                ":".join([variable.name, *levels]), term, variable, basis, columns, ":".join(levels)
            )


def smooth_statistic(
    estimates: Floats, root: Floats, information: Floats, rank: float
) -> tuple[float, float]:
    """Wood's (2013) statistic that a curve is zero, and its degrees of freedom.

    It is Wald's on the curve's values, with an inverse of their covariance whose rank is the
    curve's effective degrees of freedom. A fraction of a rank shares out the last two directions.
    """
    sizes, axes = np.linalg.eigh(information)
    weighted = axes * np.sqrt(np.maximum(sizes, 0))
    _, spreads, directions = np.linalg.svd(root @ weighted, full_matrices=False)
    usable = int(np.count_nonzero(spreads > 1e-7 * spreads.max(initial=0)))
    if not usable:
        return 0.0, 1.0
    z = (directions @ (estimates @ weighted))[:usable] / spreads[:usable]
    whole = floor(rank := min(max(rank, 1.0), usable))
    # The sign of the two directions' cross term is arbitrary; Wood averages over both.
    return float(
        np.square(z[:whole]).sum() + (rank - whole) * np.square(z[whole : whole + 1]).sum()
    ), rank
