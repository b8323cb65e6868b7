"""The whole procedure, from cases to a fitted model, so that resampling can repeat it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import factorise
from logitkit.data.labels import find_levels
from logitkit.errors import (
    DataError,
    FoldWarning,
    LogitkitError,
    OptionError,
    listing,
    quietly,
    warn,
)
from logitkit.evaluation import Predictions, ThresholdRule
from logitkit.evaluation.folds import resample
from logitkit.fitting.encoding import Encoder, Training
from logitkit.fitting.estimation import estimate
from logitkit.fitting.fitted_model import FittedModel
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.roles import prevalences
from logitkit.fitting.spec import FitSpec
from logitkit.options import require_seed
from logitkit.prediction import Means, Scorer
from logitkit.report import Evaluation
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import serial_blas

HOLDOUT_ROWS = 100_000

_CORRECTED = ("auc", "accuracy", "log_loss", "brier", "calibration_slope", "calibration_intercept")


@dataclass(frozen=True)
class Pipeline:
    """The steps from a model frame to a fitted model, which each fold repeats."""

    encoding: Encoder

    @property
    def spec(self) -> FitSpec:
        return self.encoding.spec

    def with_options(self, **changes: Any) -> "Pipeline":
        """The same steps under other options."""
        return Pipeline(replace(self.encoding, spec=replace(self.spec, **changes)))

    def fit(self, cases: ModelFrame) -> FittedModel:
        """Everything is learned from these cases."""
        return self.fit_encoded(self.encoding.encode(cases), cases)

    def fit_encoded(self, training: Training, cases: ModelFrame) -> FittedModel:
        """`cases` serve to choose a threshold."""
        result, tuning = estimate(self.spec, training)
        rows, spec = result.rows().population(), self.encoding.spec
        means = Means(lambda: rows.source.moments(rows.weights)[0])
        scorer = Scorer(result.design, result.response.predictor(), means, spec.offset)
        fitted = FittedModel(
            result, scorer, self.encoding.formula.outcome, spec.columns(), tuning=tuning
        )
        if spec.threshold is None:
            return fitted
        if len(training.classes) > 2 or spec.strata is not None:
            raise OptionError("threshold applies to a binary model that has probabilities.")
        value = (rule := ThresholdRule.read(spec.threshold)).value
        if rule.kind != "fixed":
            inner = self.with_options(threshold=None)
            value = rule.choose(inner.held_out(cases, spec.folds, spec.seed)[0])
        findings = replace(result.findings, notes=(*result.findings.notes, rule.account(value)))
        return replace(fitted, result=replace(result, findings=findings), threshold=value)

    def ratios(self, cases: ModelFrame) -> Floats | None:
        """What makes the classes' weights those of the population, under `prevalence`."""
        shares = prevalences(self.encoding.spec, cases.classes, self.encoding.formula.outcome.name)
        return None if shares is None else shares * cases.totals().sum() / cases.totals()

    def refit(self, cases: ModelFrame) -> FittedModel:
        """For prediction alone. A reference level that these cases lack is not insisted on."""
        reference = _present(self.spec.reference or {}, cases)
        with quietly():
            return self.with_options(reference=reference, needs_errors=False).fit(cases)

    @serial_blas()
    def held_out(
        self, cases: ModelFrame, count: int, seed: int
    ) -> tuple[Predictions, int, list[str]]:
        """Out-of-fold predictions, or one fold's if there are many rows; unseen rows; notes."""
        folds = cases.folds(count, seed)
        parts, n_unseen, lacking, ratios = [], 0, set(), self.ratios(cases)
        with Progress("Validating") as progress:
            progress.total = count = 1 if len(cases) > HOLDOUT_ROWS else count
            for train, test, rows in islice(folds, count):
                try:
                    fitted = self.refit(train)
                    predictions, unseen = fitted.predictions(test, "average", ratios, rows)
                except LogitkitError as error:
                    raise DataError(f"One fold of the cross-validation failed: {error}") from None
                parts.append(predictions)
                n_unseen += unseen
                lacking |= set(cases.classes) - set(fitted.result.findings.classes)
                progress.advance()
        note = f"Some folds had no training rows of {listing(sorted(lacking, key=str))}."
        return Predictions.joined(parts), n_unseen, [note] if lacking else []


def _present(reference: Mapping[str, Any], cases: ModelFrame) -> dict[str, Any]:
    def seen(name: str, level: Any) -> bool:
        if name not in cases.columns:
            return True
        return find_levels([level], factorise(cases.columns[name]).observed().levels) != [-1]

    return {name: level for name, level in reference.items() if seen(name, level)}


class Refittable(Protocol):
    """What lets a model go back to its training rows. `Refitter` says what each member does."""

    @property
    def fitted(self) -> FittedModel: ...
    @property
    def method(self) -> Pipeline: ...
    @property
    def cases(self) -> ModelFrame: ...
    @property
    def training(self) -> Evaluation: ...
    def cross_validated(self, folds: int, seed: int) -> Evaluation: ...
    def optimism(self, samples: int, seed: int) -> dict[str, tuple[float, float]]: ...


@dataclass(frozen=True)
class Refitter:
    """A fitted model with the cases and the method behind it."""

    fitted: FittedModel
    method: Pipeline
    cases: ModelFrame

    @cached_property
    def training(self) -> Evaluation:
        """On the rows that it was fitted to."""
        fitted, ratios = self.fitted, self.method.ratios(self.cases)
        predictions = fitted.beside(self.cases, fitted.result.rows().population(), ratios)
        return fitted.judge(
            predictions, "training", "Performance on the training rows", self._notes()
        )

    def _notes(self) -> list[str]:
        corrected = self.method.encoding.spec.prevalence is not None
        return ["Classes are reweighted to their prevalence."] if corrected else []

    def tested(self, test: ModelFrame) -> Evaluation:
        """On rows that were split off before the fit."""
        predictions, n_unseen = self.fitted.predictions(test, ratios=self.method.ratios(self.cases))
        title = f"Performance on {test.size:,} test rows, which the model has not seen"
        return replace(
            self.fitted.judge(predictions, "test", title, self._notes(), n_unseen),
            training=self.training,
        )

    def cross_validated(self, folds: int, seed: int) -> Evaluation:
        """Each fold repeats the whole method."""
        predictions, n_unseen, notes = self.method.held_out(self.cases, folds, seed)
        for note in notes:
            warn(note, FoldWarning, stacklevel=3)
        kind, title = "cross-validated", f"Performance, by {folds}-fold cross-validation"
        if len(self.cases) > HOLDOUT_ROWS:
            kind, title = "holdout", f"Performance, by refitting without 1 row in {folds}"
        if self.cases.groups is not None:
            title += f", with {'sets' if self.cases.clusters is None else 'clusters'} kept whole"
        evaluation = self.fitted.judge(predictions, kind, title, [*notes, *self._notes()], n_unseen)
        return replace(evaluation, training=self.training)

    def optimism(self, samples: int, seed: int) -> dict[str, tuple[float, float]]:
        """Each measure on the training rows, and how far such a figure flatters (Efron 1983)."""
        require_seed("seed", seed)
        if not isinstance(samples, Integral) or samples < 1:
            raise OptionError(f"samples must be a whole number from 1, not {samples!r}.")
        cases, method, generator = self.cases, self.method, np.random.default_rng(seed)
        gaps, failure, ratios = [], None, method.ratios(cases)
        with Progress("Bootstrapping") as progress:
            progress.total = samples
            for _ in range(samples):
                rows, counts = resample(len(cases), generator, cases.groups, cases.repeats)
                drawn = _sets_apart(cases.take(rows, counts), rows)
                try:
                    refit = method.refit(drawn)
                    sides = (refit.predictions(side, ratios=ratios)[0] for side in (drawn, cases))
                    inside, outside = (self.fitted.judge(side, "", "", []) for side in sides)
                    gaps.append([inside[name] - outside[name] for name in _CORRECTED])
                except LogitkitError as error:
                    failure = error
                progress.advance()
        if failure is not None:
            message = f"{samples - len(gaps)} of {samples} bootstrap samples failed: {failure}"
            if 2 * len(gaps) < samples:
                raise DataError(message)
            warn(message, FoldWarning, stacklevel=3)
        means = np.ma.masked_invalid(gaps).mean(0).filled(np.nan).tolist()
        return {
            name: (self.training[name], gap) for name, gap in zip(_CORRECTED, means, strict=True)
        }


def _sets_apart(cases: ModelFrame, rows: Integers) -> ModelFrame:
    """A matched set that is drawn twice makes two sets."""
    if cases.strata is None:
        return cases
    copy = np.arange(len(rows)) - rows.searchsorted(rows)
    return replace(cases, strata=cases.strata * (copy.max() + 1) + copy)
