"""From a model frame to a dataset: all that is learned from the rows before the fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitkit.arrays import Integers
from logitkit.data.columns import Column, Factor, missing_in
from logitkit.data.formats import ColumnFormat
from logitkit.data.outcome import require_classes
from logitkit.dataset import Dataset, Training
from logitkit.errors import FormulaError, OptionError
from logitkit.families import Family
from logitkit.fitting.binning import learn_bins, why_no_errors
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.roles import prevalences
from logitkit.fitting.spec import OPTIONS, FitSpec
from logitkit.formula.column_uses import optional_columns
from logitkit.formula.design import Design
from logitkit.formula.imputation import learn_imputation
from logitkit.formula.inputs import Inputs
from logitkit.formula.learning import KnownStatistics, learn_design
from logitkit.formula.random_terms import learn_random
from logitkit.formula.settings import read_bounds
from logitkit.formula.terms import Formula, Term
from logitkit.matrices import Source
from logitkit.notes import (
    CountWeights,
    Imputed,
    MatchedSets,
    Note,
    Offset,
    Prevalence,
    SamplingWeights,
    TrialWeights,
)
from logitkit.optimize import Problem
from logitkit.penalties.penalty import Penalty

_IMPUTED = (
    "Ordinary errors and tests do not hold with imputed values. Use missing='drop', or impute "
    "several times and pool the fits."
)


@dataclass(frozen=True)
class Encoder:
    """How any set of a table's rows is encoded."""

    formula: Formula
    family: Family
    spec: FitSpec
    formats: Mapping[str, ColumnFormat]

    @property
    def intercept(self) -> bool:
        """Whether the design has one. "- 1" removes neither thresholds nor matched sets."""
        return self.formula.intercept or self.family.ordered or self.spec.strata is not None

    def learn(
        self, frame: ModelFrame, known: KnownStatistics | None = None
    ) -> tuple[Design, Source, Mapping[str, Column]]:
        """The imputation and the design, with the rows' matrix and their filled columns."""
        terms, spec, columns = self.formula.terms, self.spec, frame.columns
        if not terms and not self.intercept:
            raise FormulaError("The formula has neither terms nor an intercept.")
        if spec.prevalence is not None and not self.intercept:
            raise OptionError("prevalence corrects the intercept, and the formula has none.")
        mass = frame.weights if frame.trials is None else frame.trials
        imputation = learn_imputation(terms, columns, mass, spec.missing == "impute")
        if imputation is not None:
            columns, terms = imputation.apply(columns), imputation.in_terms(terms)
        design, source = learn_design(
            terms,
            columns,
            len(frame),
            frame.place,
            intercept=self.intercept,
            reference=spec.reference and self._references_of(terms),
            weights=mass,
            known=known,
            learned=learn_bins(terms, columns, frame),
        )
        return replace(design, imputation=imputation).with_formats(self.formats), source, columns

    def _references_of(self, terms: Sequence[Term]) -> Mapping[str, Any]:
        """Without those of the outcome, and of the factors that have only random slopes."""
        slopes = set(self.formula.predictors).difference(*terms)
        elsewhere = {name for each in slopes for name in (each.name, *each.columns)}
        if self.spec.trials is None:
            elsewhere.add(self.formula.outcome.name)
        elsewhere -= {name for term in terms for each in term for name in each.columns}
        return {n: level for n, level in (self.spec.reference or {}).items() if n not in elsewhere}

    def dataset(
        self, frame: ModelFrame, design: Design, source: Source, columns: Mapping[str, Column]
    ) -> Dataset:
        """The rows as the solvers and inference take them, given their matrix."""
        spec, count = self.spec, len(frame.classes)
        problem = Problem(
            source,
            frame.labels,
            frame.row_counts(),
            self.family.likelihood(count, spec.link),
            frame.weights,
            frame.offset,
            self.intercept,
            penalty=Penalty(bounds=read_bounds(spec.bounds, source.n_columns, design.find)),
        )
        free = [design.find(term) for term in spec.nonparallel]
        return Dataset(
            problem,
            columns,
            frame.index,
            frame.trials,
            sampled=frame.sampled,
            by_keyword=frame.by_keyword,
            survey=frame.survey,
            nonparallel=np.unique(np.concatenate([np.empty(0, np.intp), *free])),
            prevalence=prevalences(spec, frame.classes, self.formula.outcome.name),
        )

    def prepared(self, frame: ModelFrame) -> ModelFrame:
        """With its classes, groups and weights as these rows alone have them."""
        frame = frame.observed().normalised()
        require_classes(frame.seen_classes(), self.formula.outcome.name)
        labelled = (each for each in frame.by_keyword if OPTIONS[each].column == "labels")
        return frame.with_columns(
            **{each: _renumbered(frame.by_keyword[each]) for each in labelled}
        )

    def encode(self, frame: ModelFrame) -> Training:
        """Learn everything from these rows alone."""
        frame = self.prepared(frame)
        design, source, columns = self.learn(frame)
        dataset = self.dataset(frame, design, source, Inputs(design, source, columns))
        training = self.training(dataset, design, frame.classes)
        if terms := self.formula.random:
            random = learn_random(terms, columns, len(frame), frame.place, self.spec.reference)
            training = training._replace(random=random)
        filled = design.imputation.fills if design.imputation else ()
        gaps = {name: n for name in filled if (n := int(missing_in(frame.columns[name]).sum()))}
        if gaps:
            training = training._replace(notes=(*training.notes, Imputed(tuple(gaps.items()))))
        # Beside is_missing(x), what fills x is only the point that its gaps are compared with.
        if gaps.keys() - optional_columns(self.formula.predictors):
            training = training._replace(no_errors=_IMPUTED)
        reason = why_no_errors(design)
        return training._replace(no_errors=reason) if reason else training

    def training(self, dataset: Dataset, design: Design, classes: tuple[Any, ...]) -> Training:
        """The dataset with its names, and the notes on how its rows count."""
        notes = tuple(_sampling_notes(self.spec, dataset, classes))
        return Training(dataset, design, self.formula.outcome, classes, notes, self.spec.columns())


def _renumbered(groups: Integers) -> Integers:
    return Factor(groups, tuple(range(groups.max() + 1))).observed().codes.astype(np.intp)


def _sampling_notes(spec: FitSpec, dataset: Dataset, classes: Sequence[Any]) -> Iterator[Note]:
    if spec.weights:
        yield CountWeights(spec.weights, dataset.rows.source.n_rows)
    if spec.trials and spec.weights_imply:
        yield TrialWeights(spec.trials)
    if spec.sampling_weights:
        yield SamplingWeights(spec.sampling_weights, spec.weights_imply is not None)
    if spec.offset:
        yield Offset(spec.offset)
    if spec.strata and dataset.strata is not None:
        sets, labels = dataset.per_problem_row(dataset.strata), dataset.problem.labels
        idle = np.count_nonzero(np.bincount(sets, labels) % np.bincount(sets) == 0)
        yield MatchedSets(spec.strata, int(sets.max()) + 1, int(idle))
    if dataset.prevalence is not None:
        shares = tuple(zip(classes, dataset.prevalence.tolist(), strict=True))
        yield Prevalence(shares[1:] if len(classes) == 2 else shares)
