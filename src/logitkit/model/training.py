"""From cases to a problem for the solvers: all that is learned from the rows before the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Integers
from logitkit.errors import FormulaError, OptionError
from logitkit.inference import Sample
from logitkit.likelihoods import likelihood_for
from logitkit.model.cases import Cases
from logitkit.model.roles import Roles
from logitkit.solvers import Problem
from logitkit.tables.columns import Factor, missing_in
from logitkit.tables.design import Design, learn_design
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

    def encode(self, cases: Cases) -> Training:
        """Learn the imputation and the design from these rows alone."""
        (outcome, terms, intercept), roles, cases = self.formula, self.roles, cases.observed()
        totals = cases.totals()
        require_classes(
            [own for own, n in zip(cases.classes, totals, strict=True) if n], outcome.name
        )
        # Thresholds and sets are such models' intercepts, so "- 1" cannot remove them.
        intercept |= self.family == "ordinal" or roles.strata is not None
        if not terms and not intercept:
            raise FormulaError("The formula has neither terms nor an intercept.")
        if roles.prevalence is not None and not intercept:
            raise OptionError("prevalence corrects the intercept, and the formula has none.")
        columns, imputation, gaps = cases.columns, None, {}
        mass = cases.weights if cases.trials is None else cases.trials
        if roles.missing == "impute":
            gaps = {name: n for name, own in columns.items() if (n := int(missing_in(own).sum()))}
            imputation = learn_imputation(terms, columns, mass)
            columns, terms = imputation.apply(columns), (*terms, *imputation.terms())
        design, source = learn_design(
            terms,
            columns,
            len(cases),
            cases.place,
            intercept=intercept,
            reference=roles.reference,
            weights=mass,
        )
        problem = Problem(
            source,
            cases.labels,
            np.bincount(cases.labels) if cases.trials is None else np.zeros(2, np.intp),
            likelihood_for(self.family, len(cases.classes), roles.link),
            cases.weights / cases.weights.mean()
            if cases.sampled and cases.weights is not None
            else cases.weights,
            cases.offset,
            intercept,
            bounds=read_bounds(roles.bounds, source.n_columns, design.find),
        )
        free = [design.find(term) for term in roles.nonparallel]
        sample = Sample(
            problem,
            Inputs(design, source, columns),
            cases.index,
            cases.trials,
            sampled=cases.sampled,
            clusters=_renumbered(cases.clusters),
            strata=_renumbered(cases.strata),
            nonparallel=np.unique(np.concatenate([np.empty(0, np.intp), *free])),
            prevalence=roles.shares(cases.classes, outcome.name),
        )
        notes = _sampling_notes(roles, sample, cases.classes)
        if gaps:
            notes.append(
                "Imputed: " + ", ".join(f"{name} in {n:,} rows" for name, n in gaps.items())
            )
        design = replace(design, imputation=imputation)
        return Training(sample, design, outcome.name, cases.classes, notes, bool(gaps))


def _renumbered(groups: Integers | None) -> Integers | None:
    if groups is None:
        return None
    return Factor(groups, tuple(range(groups.max() + 1))).observed().codes.astype(np.intp)


def _sampling_notes(roles: Roles, sample: Sample, classes: Sequence[Any]) -> list[str]:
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
