"""Chained equations that agree with the model of the outcome (Bartlett and others 2015).

Each gap is drawn in proportion to P(value | other columns) * P(outcome | value, other columns).
The second factor is the formula itself, so its interactions and curves are not flattened.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, factorise, missing_in
from logitkit.errors import DataError, OptionError, listing
from logitkit.families import FAMILIES
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.formula_columns import label_uses
from logitkit.fitting.imputation.covariates import (
    Categories,
    ColumnModel,
    Covariates,
    Matching,
)
from logitkit.fitting.imputation.mixing import Mixing
from logitkit.fitting.imputation.outcome import OutcomeModel
from logitkit.fitting.model_frame import ModelFrame
from logitkit.formula.column_uses import optional_columns
from logitkit.formula.design import require_finite
from logitkit.formula.expressions import Variable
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
        extra = _design_columns(frame)
        offset = {} if frame.offset is None else {"(offset)": frame.offset}
        terms = _with_helpers(encoding, [*completed, *extra])
        self._outcome = None
        with numerics():
            self._covariates = Covariates(typed | extra | offset, len(frame))
            self._models = {name: self._model_of(name, typed[name]) for name in self._gaps}
            labels = frame.labels if uses_outcome else 0 * frame.labels
            self._mixing = Mixing(self._covariates, self._gaps, terms, labels)
            if uses_outcome:
                # Slopes that differ by threshold are within a multinomial model's reach.
                free = bool(encoding.spec.nonparallel)
                family = FAMILIES["multinomial"] if free else encoding.family
                link = "logit" if free else encoding.spec.link
                likelihood = family.likelihood(len(frame.classes), link)
                self._outcome = OutcomeModel(terms, likelihood, frame, completed | extra)

    def _random_start(self, name: str) -> Integers:
        origins, gaps = np.arange(len(self._frame)), self._gaps[name]
        if not len(observed := np.delete(origins, gaps)):
            raise DataError(
                f"Column {name!r} has no values to impute from: it is missing in all "
                f"{len(origins):,} rows that are used. Leave it out."
            )
        origins[gaps] = self._generator.choice(observed, len(gaps))
        return origins

    def _model_of(self, name: str, completed: Column) -> ColumnModel | None:
        """None for a column with one value, which the start has already filled in."""
        if not isinstance(completed, Factor):
            return Matching(self._covariates, name, self._gaps[name])
        if len(completed.levels) > 1:
            return Categories(self._covariates, name, self._gaps[name], completed)
        return None

    def _completed(self) -> dict[str, Column]:
        return {
            name: column.take(self._origins[name]) if name in self._origins else column
            for name, column in self._frame.columns.items()
        }

    def _sweep(self, warm: bool) -> None:
        outcome = self._outcome
        if outcome is not None:
            outcome.draw(self._generator)
        for name, model in self._models.items():
            if model is None:
                continue
            rows, origins = self._gaps[name], self._origins[name]
            donors, chances = model.propose(origins, self._generator, warm)
            if outcome is None:
                chosen = _choose(chances, self._generator)
            else:
                encoded = outcome.encode(name, rows, donors, self._origins)
                chosen = _choose(
                    chances * outcome.likelihoods(name, rows, encoded), self._generator
                )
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


def _choose(chances: Floats, generator: np.random.Generator) -> tuple[Integers, Integers]:
    """The place of one entry in each column of (candidates, gaps)."""
    ends, gaps = chances.cumsum(0), np.arange(chances.shape[1])
    return (ends[:-1] <= generator.random(len(gaps)) * ends[-1]).sum(0), gaps


def _typed(column: Column, as_labels: bool, name: str, frame: ModelFrame) -> Column:
    if as_labels or isinstance(column, Factor):
        return factorise(column).observed()
    require_finite(column, name, frame.place)
    return column


def _design_columns(frame: ModelFrame) -> dict[str, Column]:
    """Sampling weights say how a row came to be in the sample, so they help too."""
    return {} if frame.weights is None else {"(weight)": np.log(frame.weights)}


def _with_helpers(encoding: Encoder, names: Sequence[str]) -> tuple[Term, ...]:
    """The formula's terms, and one for each other column: it may tell of the outcome too."""
    terms = encoding.formula.terms
    used = {name for term in terms for variable in term for name in variable.columns}
    return (*terms, *((Variable.column(name),) for name in names if name not in used))
