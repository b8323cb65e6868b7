"""From cases to a problem for the solvers: all that is learned from the rows before the fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Integers
from logitkit.errors import FormulaError, OptionError
from logitkit.inference import Sample
from logitkit.likelihoods import likelihood_for
from logitkit.matrices import Source
from logitkit.model.cases import Cases
from logitkit.model.roles import Roles
from logitkit.solvers import Problem
from logitkit.tables.columns import Column, Factor, missing_in
from logitkit.tables.design import Design, Known, learn_design
from logitkit.tables.formula import Formula
from logitkit.tables.imputation import learn_imputation
from logitkit.tables.inputs import Inputs
from logitkit.tables.outcome import require_classes
from logitkit.tables.settings import read_bounds


class Training(NamedTuple):
    """The encoded rows, and what is needed to describe and apply a fit to them."""

    sample: Sample
    design: Design
    outcome: str
    classes: tuple[Any, ...]
    notes: list[str]
    imputed: bool


@dataclass(frozen=True)
class Recipe:
    """How any set of a table's rows is encoded."""

    formula: Formula
    family: str
    roles: Roles

    @property
    def intercept(self) -> bool:
        """Thresholds and sets are such models' intercepts, so "- 1" cannot remove them."""
        return self.formula.intercept or self.family == "ordinal" or self.roles.strata is not None

    def learn(
        self, cases: Cases, known: Known | None = None
    ) -> tuple[Design, Source, Mapping[str, Column]]:
        """The imputation and the design, with the rows' matrix and their filled columns."""
        terms, roles, columns, imputation = self.formula.terms, self.roles, cases.columns, None
        if not terms and not self.intercept:
            raise FormulaError("The formula has neither terms nor an intercept.")
        if roles.prevalence is not None and not self.intercept:
            raise OptionError("prevalence corrects the intercept, and the formula has none.")
        mass = cases.weights if cases.trials is None else cases.trials
        if roles.missing == "impute":
            imputation = learn_imputation(terms, columns, mass)
            columns, terms = imputation.apply(columns), (*terms, *imputation.terms())
        design, source = learn_design(
            terms,
            columns,
            len(cases),
            cases.place,
            intercept=self.intercept,
            reference=roles.reference,
            weights=mass,
            known=known,
        )
        return replace(design, imputation=imputation), source, columns

    def sample(
        self, cases: Cases, design: Design, source: Source, columns: Mapping[str, Column]
    ) -> Sample:
        """Encoded cases, as inference takes them."""
        roles, count = self.roles, len(cases.classes)
        problem = Problem(
            source,
            cases.labels,
            np.bincount(cases.labels, minlength=count)
            if cases.trials is None
            else np.zeros(2, np.intp),
            likelihood_for(self.family, count, roles.link),
            cases.weights,
            cases.offset,
            self.intercept,
            bounds=read_bounds(roles.bounds, source.n_columns, design.find),
        )
        free = [design.find(term) for term in roles.nonparallel]
        return Sample(
            problem,
            columns,
            cases.index,
            cases.trials,
            sampled=cases.sampled,
            clusters=cases.clusters,
            strata=cases.strata,
            nonparallel=np.unique(np.concatenate([np.empty(0, np.intp), *free])),
            prevalence=roles.shares(cases.classes, self.formula.outcome.name),
        )

    def encode(self, cases: Cases) -> Training:
        """Learn everything from these rows alone."""
        cases, outcome = cases.observed().normalised(), self.formula.outcome.name
        require_classes(
            [own for own, n in zip(cases.classes, cases.totals(), strict=True) if n], outcome
        )
        cases = replace(
            cases, clusters=_renumbered(cases.clusters), strata=_renumbered(cases.strata)
        )
        design, source, columns = self.learn(cases)
        sample = self.sample(cases, design, source, Inputs(design, source, columns))
        notes = sampling_notes(self.roles, sample, cases.classes)
        given = cases.columns.items() if design.imputation else ()
        if gaps := [f"{name} in {n:,} rows" for name, own in given if (n := missing_in(own).sum())]:
            notes.append(f"Imputed: {', '.join(gaps)}")
        return Training(sample, design, outcome, cases.classes, notes, bool(gaps))


def _renumbered(groups: Integers | None) -> Integers | None:
    if groups is None:
        return None
    return Factor(groups, tuple(range(groups.max() + 1))).observed().codes.astype(np.intp)


def sampling_notes(roles: Roles, sample: Sample, classes: Sequence[Any]) -> list[str]:
    """What the summary says of how the rows count."""
    notes, count = [], sample.rows.source.n_rows
    if roles.weights:
        notes.append(f"Weights: {roles.weights}, taken as counts of {count:,} distinct rows")
    if roles.sampling_weights:
        notes.append(f"Sampling weights: {roles.sampling_weights}, scaled to a mean of 1")
    if roles.offset:
        notes.append(f"Offset: {roles.offset}")
    if sample.strata is not None:
        sets, labels = sample.per_problem_row(sample.strata), sample.problem.labels
        idle = np.count_nonzero(np.bincount(sets, labels) % np.bincount(sets) == 0)
        notes.append(f"Matched sets: {sets.max() + 1:,}, by {roles.strata}")
        notes[-1] += f"; {idle:,} lack a case or a control, and add nothing" if idle else ""
    if sample.prevalence is not None:
        pairs = list(zip(classes, sample.prevalence, strict=True))[len(classes) == 2 :]
        shares = ", ".join(f"{share:.4g} for {label}" for label, share in pairs)
        notes.append(f"Intercept corrected to a prevalence of {shares}")
    return notes
