"""Chained equations that agree with the model of the outcome.

Under a formula of main effects, the outcome is one more predictor of each incomplete column. That
would flatten interactions and curves. With those, an input's gaps are drawn in proportion to
P(value | other columns) * P(outcome | value, other inputs), where the second factor is the formula
itself (Bartlett and others 2015).
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from logitkit.arrays import Integers
from logitkit.data.columns import Column, Factor, factorise, missing_in
from logitkit.errors import DataError, OptionError, listing
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.formula_columns import label_uses
from logitkit.fitting.imputation.clusters import (
    ClusterLevel,
    RandomIntercepts,
    clusters_of,
    strata_apart,
)
from logitkit.fitting.imputation.column_models import ColumnModel, choose, column_model
from logitkit.fitting.imputation.covariates import OFFSET, STRATUM, WEIGHT, Covariates
from logitkit.fitting.imputation.mixing import Mixing
from logitkit.fitting.imputation.outcome import OutcomeModel
from logitkit.fitting.model_frame import ModelFrame
from logitkit.formula.column_uses import optional_columns
from logitkit.formula.design import require_finite
from logitkit.formula.terms import Term
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import numerics

_BURN_IN = 2  # times the sweeps between two imputations
_COLD_SWEEPS = 2  # which take donors only among the observed rows


def gaps_in(columns: Mapping[str, Column]) -> dict[str, Integers]:
    """The rows that each incomplete column lacks."""
    gaps = {name: np.flatnonzero(missing_in(column)) for name, column in columns.items()}
    return {name: rows for name, rows in gaps.items() if len(rows)}


class Chain:
    """A Gibbs sampler for the gaps in a frame. Every imputed value is one that some row has."""

    def __init__(self, encoding: Encoder, frame: ModelFrame, uses_outcome: bool = True) -> None:
        self._frame, self._gaps = frame, gaps_in(frame.columns)
        if kept := sorted(optional_columns(encoding.formula.variables) & self._gaps.keys()):
            raise OptionError(
                f"The formula gives the gaps in {listing(kept)} an effect of their own, which "
                "missing='multiple' would fill in. Use one or the other."
            )
        self._generator = np.random.default_rng(encoding.spec.seed)
        self._origins = {name: self._random_start(name) for name in self._gaps}
        as_labels, completed = label_uses(encoding.formula), self._completed()
        typed = {
            name: _typed(column, as_labels.get(name, False), name, frame)
            for name, column in completed.items()
        }
        terms, names = encoding.formula.terms, encoding.formula.inputs
        inputs = {name: typed[name] for name in names}
        helpers = {name: column for name, column in typed.items() if name not in names}
        if frame.offset is not None:
            inputs[OFFSET] = frame.offset
        if frame.weights is not None:  # they say how a row came to be in the sample
            helpers[WEIGHT] = np.log(frame.weights)
        if (strata := strata_apart(frame)) is not None:
            helpers[STRATUM] = strata
        labels = Factor(frame.labels * uses_outcome, frame.classes).observed()
        # The start has already filled in a factor with one level.
        incomplete = {name: typed[name] for name in self._gaps if _has_choices(typed[name])}
        self._clusters = clusters = clusters_of(frame)
        varying = [
            name
            for name, column in incomplete.items()
            if clusters and not clusters.share_one_value(column, self._gaps[name])
        ]
        self._outcome, self._weighed = None, set[str]()
        with numerics():
            self._covariates = Covariates(inputs, helpers, labels, varying)
            if uses_outcome and not all(map(_is_main_effect, terms)):
                self._outcome, self._weighed = OutcomeModel(encoding, frame, completed), set(names)
            self._intercepts = {
                name: RandomIntercepts(self._covariates, name, self._gaps[name], clusters)
                for name in varying
                if clusters
            }
            for name in varying:
                self._draw_effects(name)
            self._models = {
                name: self._model_of(name, column, terms) for name, column in incomplete.items()
            }
            self._mixing = Mixing(self._covariates, self._gaps, terms, labels.codes)

    def _random_start(self, name: str) -> Integers:
        origins, gaps = np.arange(len(self._frame)), self._gaps[name]
        if not len(observed := np.delete(origins, gaps)):
            raise DataError(
                f"Column {name!r} has no values to impute from: it is missing in all "
                f"{len(origins):,} rows that are used. Leave it out."
            )
        origins[gaps] = self._generator.choice(observed, len(gaps))
        return origins

    def _model_of(self, name: str, completed: Column, terms: Sequence[Term]) -> ColumnModel:
        given = self._covariates, name, self._gaps[name]
        if self._clusters and name not in self._intercepts:
            return ClusterLevel(*given, completed, self._clusters, _partners(name, terms))
        return column_model(*given, name not in self._weighed, completed)

    def _draw_effects(self, name: str) -> None:
        if intercepts := self._intercepts.get(name):
            self._covariates.set_effects(name, intercepts.draw(self._generator))

    def _completed(self) -> dict[str, Column]:
        return {
            name: column.take(self._origins[name]) if name in self._origins else column
            for name, column in self._frame.columns.items()
        }

    def _sweep(self, warm: bool) -> None:
        outcome = self._outcome
        if outcome is not None:
            outcome.draw(self._generator)
            if self._covariates.has_helpers:
                self._covariates.detach_helpers(outcome.residuals())
        for name, model in self._models.items():
            rows, origins = self._gaps[name], self._origins[name]
            model.draw(origins, self._generator, warm)
            # Only now, as the model has to see the effects that the present values came from.
            self._draw_effects(name)
            donors, chances = model.propose(origins, self._generator)
            if outcome is None or name not in self._weighed:
                chosen = choose(chances, self._generator)
            else:
                encoded = outcome.encode(name, rows, donors, self._origins)
                chosen = choose(chances * outcome.likelihoods(name, rows, encoded), self._generator)
                outcome.set_rows(name, rows, encoded[:, *chosen])
            origins[rows] = donors[chosen]
            self._covariates.copy_rows(name, rows, origins[rows])

    def _burn_in(self) -> None:
        done = 0
        while done < _COLD_SWEEPS + _BURN_IN * self._mixing.sweeps():
            self._sweep(warm=done >= _COLD_SWEEPS)
            done += 1

    def imputations(self, count: int) -> Iterator[dict[str, Column]]:
        """So many completions of the columns, far enough apart to count as independent."""
        with Progress("Imputing") as progress:
            progress.total = count
            with numerics():
                self._burn_in()
                between = self._mixing.sweeps()
            for _ in range(count):
                with numerics():
                    for _ in range(between):
                        self._sweep(warm=True)
                yield self._completed()
                progress.advance()


def _has_choices(column: Column) -> bool:
    return not isinstance(column, Factor) or len(column.levels) > 1


def _partners(name: str, terms: Sequence[Term]) -> list[str]:
    """The other inputs of the terms that have this one."""
    inputs = ([each for variable in term for each in variable.columns] for term in terms)
    return sorted({other for names in inputs if name in names for other in names} - {name})


def _typed(column: Column, as_labels: bool, name: str, frame: ModelFrame) -> Column:
    if as_labels or isinstance(column, Factor):
        return factorise(column).observed()
    require_finite(column, name, frame.place)
    return column


def _is_main_effect(term: Term) -> bool:
    return len(term) == 1 and (term[0].tree is None or term[0].labels)
