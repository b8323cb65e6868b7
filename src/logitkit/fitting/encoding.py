"""From cases to a problem for the solvers: all that is learned from the rows before the fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Integers
from logitkit.data.columns import Column, Factor, missing_in
from logitkit.data.formats import ColumnFormat
from logitkit.data.outcome import require_classes
from logitkit.errors import FormulaError, OptionError
from logitkit.families import Family
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.roles import prevalences
from logitkit.fitting.spec import FitSpec
from logitkit.formula.design import Design, KnownStatistics, learn_design
from logitkit.formula.imputation import learn_imputation
from logitkit.formula.inputs import Inputs
from logitkit.formula.settings import read_bounds
from logitkit.formula.terms import Formula
from logitkit.inference import Sample
from logitkit.matrices import Source
from logitkit.optimize import Problem
from logitkit.penalties.penalty import Penalty


class Training(NamedTuple):
    """The encoded rows, and what is needed to describe and apply a fit to them."""

    sample: Sample
    design: Design
    outcome: str
    classes: tuple[Any, ...]
    notes: list[str]
    imputed: bool


@dataclass(frozen=True)
class Encoder:
    """How any set of a table's rows is encoded."""

    formula: Formula
    family: Family
    spec: FitSpec
    formats: Mapping[str, ColumnFormat]

    @property
    def intercept(self) -> bool:
        """Thresholds and sets are such models' intercepts, so "- 1" cannot remove them."""
        return self.formula.intercept or self.family.ordered or self.spec.strata is not None

    def learn(
        self, cases: ModelFrame, known: KnownStatistics | None = None
    ) -> tuple[Design, Source, Mapping[str, Column]]:
        """The imputation and the design, with the rows' matrix and their filled columns."""
        terms, spec, columns, imputation = self.formula.terms, self.spec, cases.columns, None
        if not terms and not self.intercept:
            raise FormulaError("The formula has neither terms nor an intercept.")
        if spec.prevalence is not None and not self.intercept:
            raise OptionError("prevalence corrects the intercept, and the formula has none.")
        mass = cases.weights if cases.trials is None else cases.trials
        if spec.missing == "impute":
            imputation = learn_imputation(terms, columns, mass)
            columns, terms = imputation.apply(columns), (*terms, *imputation.terms())
        design, source = learn_design(
            terms,
            columns,
            len(cases),
            cases.place,
            intercept=self.intercept,
            reference=spec.reference,
            weights=mass,
            known=known,
        )
        return replace(design, imputation=imputation).with_formats(self.formats), source, columns

    def sample(
        self, cases: ModelFrame, design: Design, source: Source, columns: Mapping[str, Column]
    ) -> Sample:
        """Encoded cases, as inference takes them."""
        spec, count = self.spec, len(cases.classes)
        problem = Problem(
            source,
            cases.labels,
            np.bincount(cases.labels, minlength=count)
            if cases.trials is None
            else np.zeros(2, np.intp),
            self.family.likelihood(count, spec.link),
            cases.weights,
            cases.offset,
            self.intercept,
            penalty=Penalty(bounds=read_bounds(spec.bounds, source.n_columns, design.find)),
        )
        free = [design.find(term) for term in spec.nonparallel]
        return Sample(
            problem,
            columns,
            cases.index,
            cases.trials,
            sampled=cases.sampled,
            clusters=cases.clusters,
            strata=cases.strata,
            nonparallel=np.unique(np.concatenate([np.empty(0, np.intp), *free])),
            prevalence=prevalences(spec, cases.classes, self.formula.outcome.name),
        )

    def encode(self, cases: ModelFrame) -> Training:
        """Learn everything from these rows alone."""
        cases, outcome = cases.observed().normalised(), self.formula.outcome.name
        require_classes(
            [label for label, n in zip(cases.classes, cases.totals(), strict=True) if n], outcome
        )
        cases = replace(
            cases, clusters=_renumbered(cases.clusters), strata=_renumbered(cases.strata)
        )
        design, source, columns = self.learn(cases)
        sample = self.sample(cases, design, source, Inputs(design, source, columns))
        notes = sampling_notes(self.spec, sample, cases.classes)
        given = cases.columns.items() if design.imputation else ()
        if gaps := [
            f"{name} in {n:,} rows" for name, column in given if (n := missing_in(column).sum())
        ]:
            notes.append(f"Imputed: {', '.join(gaps)}")
        return Training(sample, design, outcome, cases.classes, notes, bool(gaps))


def _renumbered(groups: Integers | None) -> Integers | None:
    if groups is None:
        return None
    return Factor(groups, tuple(range(groups.max() + 1))).observed().codes.astype(np.intp)


def sampling_notes(spec: FitSpec, sample: Sample, classes: Sequence[Any]) -> list[str]:
    """What the summary says of how the rows count."""
    notes, count = [], sample.rows.source.n_rows
    if spec.weights:
        notes.append(f"Weights: {spec.weights}, taken as counts of {count:,} distinct rows")
    if spec.weights_imply == "trials":
        notes.append(f"Weights: {spec.trials}, taken as trials, since the outcome holds shares")
    if spec.sampling_weights:
        notes.append(f"Sampling weights: {spec.sampling_weights}, scaled to a mean of 1")
    if spec.weights_imply == "sampling_weights":
        notes[-1] += ". They have fractions, and so are not counts"
    if spec.offset:
        notes.append(f"Offset: {spec.offset}")
    if sample.strata is not None:
        sets, labels = sample.per_problem_row(sample.strata), sample.problem.labels
        idle = np.count_nonzero(np.bincount(sets, labels) % np.bincount(sets) == 0)
        notes.append(f"Matched sets: {sets.max() + 1:,}, by {spec.strata}")
        notes[-1] += f"; {idle:,} lack a case or a control, and add nothing" if idle else ""
    if sample.prevalence is not None:
        pairs = list(zip(classes, sample.prevalence, strict=True))[len(classes) == 2 :]
        shares = ", ".join(f"{share:.4g} for {label}" for label, share in pairs)
        notes.append(f"Intercept corrected to a prevalence of {shares}")
    return notes
