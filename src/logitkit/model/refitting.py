"""The whole procedure, from cases to a fitted model, so that resampling can repeat it."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, FoldWarning, LogitkitError, OptionError, listing
from logitkit.evaluation import Fold, Predictions, ThresholdRule, make_folds
from logitkit.evaluation.folds import require_seed, resample
from logitkit.model.cases import Cases
from logitkit.model.fitted import Fitted
from logitkit.model.procedure import Procedure
from logitkit.model.training import Recipe, Training
from logitkit.progress import Progress
from logitkit.report import Evaluation
from logitkit.scoring import Means, Scorer
from logitkit.tables.columns import factorise, find_levels

HOLDOUT_ROWS = 100_000

_CORRECTED = ("auc", "accuracy", "log_loss", "brier", "calibration_slope", "calibration_intercept")


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FoldWarning)
        yield


@dataclass(frozen=True)
class Method:
    """All the choices of `fit`."""

    recipe: Recipe
    procedure: Procedure
    threshold: ThresholdRule | None

    def fit(self, cases: Cases) -> Fitted:
        """Everything is learned from these cases."""
        return self.fit_encoded(self.recipe.encode(cases), cases)

    def fit_encoded(self, training: Training, cases: Cases) -> Fitted:
        """`cases` serve to choose a threshold."""
        study, tuning = self.procedure.run(training)
        rows, roles = study.rows().population(), self.recipe.roles
        means = Means(lambda: rows.source.moments(rows.weights)[0])
        scorer = Scorer(study.design, study.response.predictor(), means, roles.offset)
        fitted = Fitted(study, scorer, self.recipe.formula.outcome, roles.named(), tuning=tuning)
        if (rule := self.threshold) is None:
            return fitted
        if len(training.classes) > 2 or roles.strata is not None:
            raise OptionError("threshold applies to a binary model that has probabilities.")
        request, value = self.procedure.request, rule.value
        if rule.kind != "fixed":
            inner = replace(self, threshold=None)
            value = rule.choose(inner.held_out(cases, request.folds, request.seed)[0])
        findings = replace(study.findings, notes=(*study.findings.notes, rule.account(value)))
        return replace(fitted, study=replace(study, findings=findings), threshold=value)

    def ratios(self, cases: Cases) -> Floats | None:
        """What makes the classes' weights those of the population, under `prevalence`."""
        shares = self.recipe.roles.shares(cases.classes, self.recipe.formula.outcome.name)
        return None if shares is None else shares * cases.totals().sum() / cases.totals()

    def refit(self, cases: Cases) -> Fitted:
        """For prediction alone. A reference level that these cases lack is not insisted on."""
        roles = self.recipe.roles
        recipe = replace(
            self.recipe, roles=replace(roles, reference=_present(roles.reference, cases))
        )
        with _quiet():
            return Method(recipe, replace(self.procedure, inferred=False), self.threshold).fit(
                cases
            )

    def held_out(self, cases: Cases, count: int, seed: int) -> tuple[Predictions, int, list[str]]:
        """Out-of-fold predictions, or one fold's if there are many rows; unseen rows; notes."""
        labels = cases.labels if cases.trials is None else cases.labels / cases.trials
        folds: Iterator[Fold] = make_folds(labels, count, seed, cases.groups, cases.repeats)
        parts, n_unseen, lacking, ratios = [], 0, set(), self.ratios(cases)
        with Progress("Validating") as progress:
            progress.total = count = 1 if len(cases) > HOLDOUT_ROWS else count
            for train, test, train_weights, test_weights in islice(folds, count):
                try:
                    fitted = self.refit(cases.take(train, train_weights))
                    own, unseen = fitted.predictions(
                        cases.take(test, test_weights), "average", ratios, test
                    )
                except LogitkitError as error:
                    raise DataError(f"One fold of the cross-validation failed: {error}") from None
                parts.append(own)
                n_unseen += unseen
                lacking |= set(cases.classes) - set(fitted.study.findings.classes)
                progress.advance()
        note = f"Some folds had no training rows of {listing(sorted(lacking, key=str))}."
        return Predictions.joined(parts), n_unseen, [note] * bool(lacking)


def _present(reference: Mapping[str, Any], cases: Cases) -> dict[str, Any]:
    def seen(name: str, level: Any) -> bool:
        if name not in cases.columns:
            return True
        return find_levels([level], factorise(cases.columns[name]).observed().levels) != [-1]

    return {name: level for name, level in reference.items() if seen(name, level)}


class Repeatable(Protocol):
    """What lets a model go back to its training rows. `Trial` says what each member does."""

    @property
    def fitted(self) -> Fitted: ...
    @property
    def method(self) -> Method: ...
    @property
    def cases(self) -> Cases: ...
    @property
    def training(self) -> Evaluation: ...
    def cross_validated(self, folds: int, seed: int) -> Evaluation: ...
    def optimism(self, samples: int, seed: int) -> dict[str, tuple[float, float]]: ...


@dataclass(frozen=True)
class Trial:
    """A fitted model with the cases and the method behind it."""

    fitted: Fitted
    method: Method
    cases: Cases

    @cached_property
    def training(self) -> Evaluation:
        """On the rows that it was fitted to."""
        fitted, ratios = self.fitted, self.method.ratios(self.cases)
        own = fitted.beside(self.cases, fitted.study.rows().population(), ratios)
        return fitted.judge(own, "training", "Performance on the training rows", self._notes())

    def _notes(self) -> list[str]:
        corrected = self.method.recipe.roles.prevalence is not None
        return ["Classes are reweighted to their prevalence."] * corrected

    def tested(self, test: Cases) -> Evaluation:
        """On rows that were split off before the fit."""
        own, n_unseen = self.fitted.predictions(test, ratios=self.method.ratios(self.cases))
        title = f"Performance on {len(test):,} test rows, which the model has not seen"
        return replace(
            self.fitted.judge(own, "test", title, self._notes(), n_unseen), training=self.training
        )

    def cross_validated(self, folds: int, seed: int) -> Evaluation:
        """Each fold repeats the whole method."""
        own, n_unseen, notes = self.method.held_out(self.cases, folds, seed)
        for note in notes:
            warnings.warn(note, FoldWarning, stacklevel=3)
        kind, title = "cross-validated", f"Performance, by {folds}-fold cross-validation"
        if len(self.cases) > HOLDOUT_ROWS:
            kind, title = "holdout", f"Performance, by refitting without 1 row in {folds}"
        if self.cases.groups is not None:
            title += f", with {'sets' if self.cases.clusters is None else 'clusters'} kept whole"
        evaluation = self.fitted.judge(own, kind, title, [*notes, *self._notes()], n_unseen)
        return replace(evaluation, training=self.training)

    def optimism(self, samples: int, seed: int) -> dict[str, tuple[float, float]]:
        """Each measure on the training rows, and how far such a figure flatters (Efron 1983)."""
        require_seed(seed)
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
                    sides = (refit.predictions(own, ratios=ratios)[0] for own in (drawn, cases))
                    inside, outside = (self.fitted.judge(own, "", "", []) for own in sides)
                    gaps.append([inside[name] - outside[name] for name in _CORRECTED])
                except LogitkitError as error:
                    failure = error
                progress.advance()
        if failure is not None:
            message = f"{samples - len(gaps)} of {samples} bootstrap samples failed: {failure}"
            if 2 * len(gaps) < samples:
                raise DataError(message)
            warnings.warn(message, FoldWarning, stacklevel=3)
        means = np.ma.masked_invalid(gaps).mean(0).filled(np.nan).tolist()
        return {
            name: (self.training[name], gap) for name, gap in zip(_CORRECTED, means, strict=True)
        }


def _sets_apart(cases: Cases, rows: Integers) -> Cases:
    """A matched set that is drawn twice makes two sets."""
    if cases.strata is None:
        return cases
    copy = np.arange(len(rows)) - rows.searchsorted(rows)
    return replace(cases, strata=cases.strata * (copy.max() + 1) + copy)
