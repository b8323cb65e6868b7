"""The whole procedure, from a model frame to a result, so that resampling can repeat it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import factorise, missing_in
from logitkit.data.labels import find_levels
from logitkit.dataset import Training
from logitkit.errors import (
    DataError,
    FoldWarning,
    LogitkitError,
    OptionError,
    quietly,
    warn,
)
from logitkit.evaluation import Metrics, Predictions, ThresholdRule, measure
from logitkit.evaluation.folds import resample
from logitkit.fitting.assessment import (
    Completions,
    judge,
    predict_completed,
    predict_encoded,
    predict_known,
)
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.estimation import estimate
from logitkit.fitting.hold_out import ROWS, held_out_factor, holding_out
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.roles import prevalences
from logitkit.fitting.spec import OPTIONS, FitSpec
from logitkit.fitting.splitting import Sides, Timeline, fold_count, random_folds, rolling_folds
from logitkit.inference import FitResult
from logitkit.notes import Note, Threshold
from logitkit.notes.evaluation import ClassesAbsent, ClassesReweighted, JudgedOn, LaterRows
from logitkit.notes.imputation import ImputedBlindly
from logitkit.options import require_seed
from logitkit.report import Evaluation
from logitkit.report.evaluation import Period
from logitkit.report.notes import sentence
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

    @property
    def held_out_factor(self) -> str | None:
        """What validation holds out of a mixed model."""
        return None if self.timeline else held_out_factor(self.encoding.formula, self.spec.hold_out)

    @property
    def timeline(self) -> Timeline | None:
        """What orders the rows, where validation is by time."""
        return Timeline.of(self.spec, self.encoding.formats)

    def with_options(self, **changes: Any) -> "Pipeline":
        """The same steps under other options."""
        return Pipeline(replace(self.encoding, spec=replace(self.spec, **changes)))

    def fit(self, frame: ModelFrame) -> FitResult:
        """The model, with everything learned from these rows."""
        if self.spec.flexible:
            from logitkit.fitting.flexible.estimation import fit_flexible

            return self._with_threshold(fit_flexible(self.encoding, frame), frame)
        if not self.imputes(frame):
            return self.fit_encoded(self.encoding.encode(frame), frame)
        from logitkit.fitting.imputation.fits import fit_imputed

        return self._with_threshold(fit_imputed(self.encoding, frame), frame)

    def imputes(self, frame: ModelFrame) -> bool:
        """Whether the rows have gaps that multiple imputation is to fill."""
        inputs = (frame.columns[name] for name in self.encoding.formula.inputs)
        return self.spec.missing == "multiple" and any(missing_in(each).any() for each in inputs)

    def completions(self, frame: ModelFrame, beside: ModelFrame | None = None) -> Completions:
        """The columns of rows that are to be scored, several times over if they are imputed."""
        if not self.imputes(frame):
            return []
        from logitkit.fitting.imputation.fits import blind_completions

        return blind_completions(self.encoding, frame, beside)

    def fit_encoded(self, training: Training, frame: ModelFrame) -> FitResult:
        """The model of rows that are already encoded. `frame` serves to choose a threshold."""
        if self.spec.scorecard:
            from logitkit.fitting.scorecard import estimate_scorecard

            return self._with_threshold(estimate_scorecard(self.spec, training), frame)
        return self._with_threshold(estimate(self.spec, training), frame)

    def _with_threshold(self, result: FitResult, frame: ModelFrame) -> FitResult:
        if (spec := self.spec).threshold is None:
            return result
        result.require_one_event()
        value = (rule := ThresholdRule.read(spec.threshold)).value
        if rule.kind != "fixed":
            inner = self.with_options(threshold=None)
            value = rule.choose(inner.held_out(frame, spec.folds, spec.seed)[0])
        return replace(result, threshold=value).with_notes(Threshold(value, *rule))

    @property
    def notes(self) -> list[Note]:
        """The notes that each evaluation has."""
        return [] if self.spec.prevalence is None else [ClassesReweighted()]

    def ratios(self, classes: tuple[Any, ...], totals: Floats) -> Floats | None:
        """What makes the classes' weights those of the population, under `prevalence`."""
        shares = prevalences(self.spec, classes, self.encoding.formula.outcome.name)
        return None if shares is None else shares * totals.sum() / totals

    def refit(self, frame: ModelFrame) -> FitResult:
        """A fit that only predicts. A reference level that these rows lack is not insisted on."""
        reference = _present(self.spec.reference or {}, frame)
        with quietly():
            return self.with_options(reference=reference, needs_errors=False).fit(frame)

    def _folds(self, frame: ModelFrame, count: int, seed: int) -> tuple[Iterator[Sides], int]:
        """The folds, and how many they are."""
        if (timeline := self.timeline) is None:
            return random_folds(frame, count, seed), fold_count(frame, count)
        periods = timeline.periods(frame, count)
        return rolling_folds(frame, periods, self.spec.window), int(periods.max())

    def runs_one_fold(self, frame: ModelFrame) -> bool:
        """Whether the rows are so many that one random fold says enough."""
        return len(frame) > HOLDOUT_ROWS and self.timeline is None

    @serial_blas()
    def held_out(
        self, frame: ModelFrame, count: int, seed: int, every_fold: bool = False
    ) -> tuple[Predictions, int, list[Note]]:
        """Out-of-fold predictions, or one fold's if there are many rows; unseen rows; notes."""
        folds, count = self._folds(frame, count, seed)
        parts, n_unseen, lacking, ratios = [], 0, set(), self.ratios(frame.classes, frame.totals())
        completions = self.completions(frame)
        with Progress("Validating") as progress:
            progress.total = count = count if every_fold or not self.runs_one_fold(frame) else 1
            for train, test, rows in islice(folds, count):
                try:
                    result = self.refit(train)
                    predictions, unseen = predict_completed(result, test, completions, ratios, rows)
                except LogitkitError as error:
                    raise DataError(f"One fold of the cross-validation failed: {error}") from None
                parts.append(predictions)
                n_unseen += unseen
                lacking |= set(frame.classes) - set(result.classes)
                progress.advance()
        notes: list[Note] = [ClassesAbsent(tuple(sorted(lacking, key=str)))] if lacking else []
        return Predictions.joined(parts), n_unseen, notes


def _present(reference: Mapping[str, Any], frame: ModelFrame) -> dict[str, Any]:
    def seen(name: str, level: Any) -> bool:
        if name not in frame.columns:
            return True
        return find_levels([level], factorise(frame.columns[name]).observed().levels) != [-1]

    return {name: level for name, level in reference.items() if seen(name, level)}


class Refittable(Protocol):
    """What lets a model go back to its training rows. `Refitter` says what each member does."""

    @property
    def result(self) -> FitResult: ...
    @property
    def pipeline(self) -> Pipeline: ...
    @property
    def frame(self) -> ModelFrame: ...
    @property
    def training(self) -> Evaluation: ...
    def cross_validated(self, folds: int, seed: int) -> Evaluation: ...
    def optimism(self, samples: int, seed: int) -> dict[str, tuple[float, float]]: ...


@dataclass(frozen=True)
class Refitter:
    """A fitted model with the rows and the pipeline behind it."""

    result: FitResult
    pipeline: Pipeline
    frame: ModelFrame

    @property
    def _ratios(self) -> Floats | None:
        return self.pipeline.ratios(self.frame.classes, self.frame.totals())

    @cached_property
    def training(self) -> Evaluation:
        """The figures on the rows that it was fitted to."""
        return self._on_training_rows(self.result)

    def _on_training_rows(self, result: FitResult) -> Evaluation:
        if completions := self.pipeline.completions(self.frame):
            predictions = predict_completed(result, self.frame, completions, self._ratios)[0]
        else:
            rows = self.result.rows().population()
            predictions = predict_encoded(result, self.frame, rows, self._ratios)
        return judge(result, predictions, "training", JudgedOn("training"), self._notes(self.frame))

    def _notes(self, judged: ModelFrame) -> list[Note]:
        notes = self.pipeline.notes
        return [*notes, ImputedBlindly()] if self.pipeline.imputes(judged) else notes

    @property
    def _beside_held_out(self) -> Evaluation:
        """The training figures. Beside those of new groups, they too use no group's own effects."""
        name = self.pipeline.held_out_factor
        if name in (None, ROWS):
            return self.training
        return self._on_training_rows(self.result.without_groups(name))

    def with_options(self, **changes: Any) -> "Refitter":
        """The same fit, to be validated in another way."""
        for name, value in changes.items():
            OPTIONS[name].require_valid(name, value)
        pipeline, frame = self.pipeline.with_options(**changes), self.frame
        pipeline.spec.require_compatible(pipeline.encoding.formula.features)
        if "hold_out" in changes:
            frame = holding_out(frame, pipeline.encoding.formula, changes["hold_out"])
        return Refitter(self.result, pipeline, frame)

    def tested(self, test: ModelFrame) -> Evaluation:
        """The figures on rows that were split off before the fit."""
        completions = self.pipeline.completions(test, self.frame)
        predictions, n_unseen = predict_completed(self.result, test, completions, self._ratios)
        title: JudgedOn | LaterRows = JudgedOn(
            "set aside", test.size, None, self.pipeline.held_out_factor
        )
        if timeline := self.pipeline.timeline:
            title = LaterRows(timeline.name, *timeline.span(timeline.times(test)))
        return replace(
            judge(self.result, predictions, "test", title, self._notes(test), n_unseen),
            training=self._beside_held_out,
            index=test.index,
        )

    def cross_validated(self, folds: int, seed: int) -> Evaluation:
        """Out-of-fold figures. Each fold repeats the pipeline; each repeat takes the next seed."""
        require_seed("seed", seed)
        seeds = [(seed + repeat) % 2**32 for repeat in range(self.pipeline.spec.repeats)]
        first = self._validated(folds, seed)
        if len(seeds) > 1:
            each = [first.metrics, *(self._validated(folds, other).metrics for other in seeds[1:])]
            first = replace(first, metrics=Metrics.mean(each), repeats=(*(m.scores for m in each),))
        return replace(first, training=self._beside_held_out)

    def _validated(self, folds: int, seed: int) -> Evaluation:
        pipeline, frame, spec = self.pipeline, self.frame, self.pipeline.spec
        predictions, n_unseen, notes = pipeline.held_out(frame, folds, seed)
        for note in notes:
            warn(sentence(note), FoldWarning)
        how = fold_count(frame, folds), frame.kept_whole, pipeline.held_out_factor, spec.repeats
        title: JudgedOn | LaterRows = JudgedOn("folds", *how)
        kind, periods = "cross-validated", list[Period]()
        if timeline := pipeline.timeline:
            kind = "out-of-time"
            periods = [self._period(timeline, part) for part in predictions.by_fold()]
            span = periods[0].first, periods[-1].last
            title = LaterRows(timeline.name, *span, len(periods), spec.window)
        elif pipeline.runs_one_fold(frame):
            kind, title = "holdout", JudgedOn("one fold", *how)
        notes += self._notes(frame)
        evaluation = judge(self.result, predictions, kind, title, notes, n_unseen)
        return replace(evaluation, periods=tuple(periods), index=frame.index)

    def _period(self, timeline: Timeline, predictions: Predictions) -> Period:
        scores = measure(predictions, self.result.classes, self.result.family.ordered).scores
        shown = {"n": scores["n"]}
        if self.result.family.has_event:
            sides = predictions.probabilities[:, 1], predictions.labels
            predicted, rate = np.average(sides, 1, predictions.weights).tolist()
            shown |= {"predicted": predicted, "event_rate": rate}
        shown |= {name: scores[name] for name in ("auc", "ks", "log_loss") if name in scores}
        return Period(*timeline.span(timeline.times(self.frame)[predictions.rows]), shown)

    def optimism(self, samples: int, seed: int) -> dict[str, tuple[float, float]]:
        """Each measure on the training rows, and how far such a figure flatters (Efron 1983)."""
        require_seed("seed", seed)
        self.result.require_no_random("The bootstrap's optimism is", "Use cross-validation.")
        if self.pipeline.imputes(self.frame):
            raise OptionError(
                "The bootstrap's optimism is not available with multiple imputation. Use "
                "cross-validation."
            )
        if not isinstance(samples, Integral) or samples < 1:
            raise OptionError(f"samples must be a whole number from 1, not {samples!r}.")
        generator, gaps, failure = np.random.default_rng(seed), [], None
        with Progress("Bootstrapping") as progress:
            progress.total = samples
            for _ in range(samples):
                try:
                    gaps.append(self._bootstrap_gaps(generator))
                except LogitkitError as error:
                    failure = error
                progress.advance()
        if failure is not None:
            message = f"{samples - len(gaps)} of {samples} bootstrap samples failed: {failure}"
            if 2 * len(gaps) < samples:
                raise DataError(message)
            warn(message, FoldWarning)
        means = np.ma.masked_invalid(gaps).mean(0).filled(np.nan).tolist()
        return {
            name: (self.training[name], gap) for name, gap in zip(_CORRECTED, means, strict=True)
        }

    def _bootstrap_gaps(self, generator: np.random.Generator) -> list[float]:
        """By how much a fit to one bootstrap sample measures better on it than on all the rows."""
        frame = self.frame
        rows, counts = resample(len(frame), generator, frame.groups, frame.repeats)
        drawn = _copies_apart(frame.take(rows, counts), rows, self.pipeline.spec)
        refit = self.pipeline.refit(drawn)

        def judged(side: ModelFrame) -> Evaluation:
            predictions = predict_known(refit, side, ratios=self._ratios)[0]
            return judge(self.result, predictions, "", JudgedOn("given"), [])

        on_sample, on_all = judged(drawn), judged(frame)
        return [on_sample[name] - on_all[name] for name in _CORRECTED]


def _copies_apart(frame: ModelFrame, rows: Integers, spec: FitSpec) -> ModelFrame:
    """A matched set that is drawn twice makes two sets, and so does a cluster under GEE."""
    keyword = "strata" if spec.correlation is None else "cluster"
    if (groups := frame.by_keyword.get(keyword)) is None:
        return frame
    copy = np.arange(len(rows)) - rows.searchsorted(rows)
    return frame.with_columns(**{keyword: groups * (copy.max() + 1) + copy})
