"""The terms of a flexible model, each as a table of values with rough errors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import OptionError, suggestion
from logitkit.formula.codings import Coding, WordWeights
from logitkit.formula.design import term_name
from logitkit.formula.tables import AnyTable, Bins, Curve, Pooled
from logitkit.inference.covariance import Covariance
from logitkit.inference.result import FitResult

APPROXIMATE = (
    "The intervals are approximate: they take the terms, knots and penalties that the data chose "
    "as given."
)
_COMMON = 0.002  # of the rows


class AfterSelection(Covariance, frozen=True, kw_only=True, tag="after selection"):
    """No covariance, as the data chose the terms; but a rough error for each of their values."""

    pointwise: Floats | None
    """(outputs, the design's columns): posterior deviations, given the terms and the penalties."""


def tables_are_whole(result: FitResult) -> bool:
    """Whether a model from a file is flexible in all its parts, or in none."""
    design, covariance = result.design, result.covariance
    blocks = [[design.codings[part.variable] for part in block] for block in design.blocks]
    if not isinstance(covariance, AfterSelection):
        return not design.flexible and not any(
            isinstance(each, AnyTable) for each in design.codings.values()
        )
    kinds = {1: (Curve, Pooled, WordWeights), 2: (Bins, Pooled)}
    tables = all(isinstance(each, kinds.get(len(block), ())) for block in blocks for each in block)
    shape = result.scorer.predictor.coefficients.slopes.shape if blocks else ()
    return design.flexible and tables and getattr(covariance.pointwise, "shape", ()) == shape


class Table(NamedTuple):
    """One term. A pair's columns run through its first variable fastest."""

    name: str
    columns: tuple[str, ...]
    """The names of its one or two variables."""
    codings: tuple[Coding, ...]
    values: Floats
    """(outputs, columns): its part of the linear predictors, about the mean over the rows."""
    errors: Floats
    shares: Floats
    """Of the training rows."""

    @property
    def kind(self) -> str:
        first = self.codings[0]
        if len(self.codings) > 1:
            return "pair"
        return "words" if first.text else "curve" if isinstance(first, Curve) else "levels"

    @property
    def spread(self) -> float:
        """Its standard deviation over the rows, roughly so for a curve or for words."""
        weights = self.shares / self.shares.sum() if self.kind == "words" else self.shares
        return float(np.sqrt(np.mean(np.square(self.values) @ weights)))

    @property
    def ends(self) -> tuple[float, float]:
        """Its lowest and its highest value, but for those that hardly any row has."""
        values = self.values[:, self.shares >= min(_COMMON, self.shares.max())]
        return float(values.min()), float(values.max())

    @property
    def labels(self) -> list[str]:
        """Where each value holds."""
        first, *rest = (each.fields or () for each in self.codings)
        return [f"{a}, {b}" for b in rest[0] for a in first] if rest else list(first)


def _tables(result: FitResult) -> Iterator[Table]:
    design, covariance = result.design, result.covariance
    if not isinstance(covariance, AfterSelection):
        raise OptionError("Only a flexible model has these. Use odds_ratios() or plot.effect().")
    slopes, means = result.scorer.predictor.coefficients.slopes, result.means()
    for term, span in zip(design.terms, design.spans(), strict=True):
        assert covariance.pointwise is not None
        at, codings = slice(span.start, span.stop), tuple(design.codings[each] for each in term)
        columns = tuple(each.name for each in term)
        errors = covariance.pointwise[:, at] + (np.nan if codings[0].text else 0.0)
        yield Table(term_name(term), columns, codings, slopes[:, at], errors, means[at])


def ranked_tables(result: FitResult) -> list[Table]:
    """A flexible model's terms, the largest first."""
    return sorted(_tables(result), key=lambda table: -table.spread)


def table_named(result: FitResult, name: str) -> Table:
    """One of them."""
    tables = {table.name: table for table in _tables(result)}
    if name not in tables:
        raise OptionError(f"The model has no term {name!r}. {suggestion(name, [*tables])}")
    return tables[name]
