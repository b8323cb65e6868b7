"""Choosing a penalty by cross-validation, along warm-started paths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, FoldWarning, listing, warn
from logitkit.evaluation.folds import Fold
from logitkit.families.base import NO_CUTS
from logitkit.notes import PenaltyChosen
from logitkit.optimize import (
    Coefficients,
    PenaltyPath,
    Predictor,
    Problem,
)
from logitkit.penalties.elastic_net import PenaltyFactors
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import get_threads, map_reduce, serial_blas, using_threads

RULES = ("best", "1se")

_MOST_SCORED = 2**19  # values
_MOST_GROWTH = 8  # decades at each edge
_LEVEL = 1e-4  # a loss that falls by less than this share at an edge has levelled off
_FEW_ROWS = 20_000  # up to here one fit cannot keep threads busy, so folds run side by side

Scorer = Callable[[Predictor, Integers, Integers], float]
"""A loss, from a fold's model, the classes that the fold has seen, and the held-out rows."""


@dataclass(frozen=True)
class Tuning:
    """Held-out losses over a grid of penalties."""

    Cs: Floats
    """Rising, so the strongest penalty is first."""
    l1_ratios: tuple[float, ...]
    losses: Floats
    """(folds, l1_ratios, Cs)."""
    shares: Floats
    """Each fold's share of the held-out weight."""

    @property
    def mean(self) -> Floats:
        return np.tensordot(self.shares, self.losses, 1)

    @property
    def error(self) -> Floats:
        """The standard error of the mean."""
        spread = np.tensordot(self.shares, (self.losses - self.mean) ** 2, 1)
        return np.asarray(np.sqrt(spread / max(len(self.shares) - 1, 1)))

    def place(self, rule: str) -> tuple[int, int]:
        """The best (l1_ratio, C), or for "1se" the strongest penalty within an error of it."""
        mean = np.nan_to_num(self.mean, nan=np.inf)
        ratio, best = divmod(int(mean.argmin()), len(self.Cs))
        slack = self.error[ratio, best] if rule == "1se" else 0.0
        return ratio, int((mean[ratio] <= mean[ratio, best] + slack).argmax())

    def choice(self, rule: str) -> tuple[float, float]:
        """The chosen C and l1_ratio."""
        ratio, place = self.place(rule)
        return float(self.Cs[place]), self.l1_ratios[ratio]

    def note(self, rule: str, by_log_loss: bool = True) -> PenaltyChosen:
        """What a summary says of the choice."""
        chosen, (best, simpler) = self.place(rule), (self.choice(each)[0] for each in RULES)
        loss, error = float(self.mean[chosen]), float(self.error[chosen])
        return PenaltyChosen(len(self.shares), rule, best, simpler, loss, error, by_log_loss)


class _Split(NamedTuple):
    """A fold, less the held-out rows of classes that its training rows lack."""

    fold: Fold
    seen: Integers


@dataclass
class Tuner:
    """Cross-validates one problem. Each fold learns its own scaling."""

    problem: Problem
    classes: Sequence[Any]
    folds: Sequence[Fold]
    l1_ratios: list[float]
    scale: str | None
    penalty_factors: PenaltyFactors
    same_lambda: bool
    """Whether folds share the penalty per row, as in glmnet, or C, as in scikit-learn."""
    max_iter: int = 300
    scorer: Scorer | None = None
    """The mean log loss, if None."""
    fits: dict[tuple[int, float, float], tuple[Coefficients, int, Integers]] | None = None
    """If given, it gets each fit, its steps and its classes, by fold, l1_ratio and C."""
    recode: Callable[[Fold], tuple[Problem, PenaltyFactors]] | None = None
    """All the rows as a fold's training rows alone encode them, if terms learn from the outcome."""

    def run(self, Cs: int | Floats, whole: bool = True) -> Tuning:
        """A number of values makes an automatic grid, which grows while its best is at an edge.

        Unless it is wanted `whole`, it starts without the weaker half, whose fits are the slowest.
        """
        self.problem.source.check_finite()  # inside a fold, rows have other numbers
        self._splits = self._split()
        self._ends: dict[tuple[int, float], Coefficients] = {}
        self._stopped, self._unfinished = False, 0
        mass = np.array([self._held_out_weight(split.fold) for split in self._splits])
        ratios, shares = tuple(self.l1_ratios), mass / mass.sum()
        with (
            Progress("Cross-validating") as self._progress,
            np.errstate(all="ignore"),
            serial_blas(),
        ):
            if isinstance(Cs, int):
                grid = PenaltyPath(self.problem, self.scale, self.penalty_factors).grid(
                    self.l1_ratios, Cs
                )[: None if whole else Cs // 2]
                tuning = self._grown(Tuning(grid, ratios, self._losses(grid), shares))
            else:
                grid = np.unique(Cs)
                tuning = Tuning(grid, ratios, self._losses(grid), shares)
        if self._unfinished:
            message = f"{self._unfinished} fit(s) in the folds did not converge. Raise max_iter."
            warn(message, FoldWarning)
        return tuning

    def _grown(self, tuning: Tuning) -> Tuning:
        if len(tuning.Cs) < 2:
            return tuning
        step = tuning.Cs[1] / tuning.Cs[0]
        decade = step ** np.arange(1, np.ceil(np.log(10) / np.log(step)) + 1)
        for _ in range(_MOST_GROWTH):
            ratio, best = tuning.place("best")
            Cs, curve = tuning.Cs, tuning.mean[ratio]
            if 0 < best < len(Cs) - 1:
                break
            inward = min(len(decade), len(Cs) - 1) * (-1 if best else 1)
            if curve[best + inward] - curve[best] <= _LEVEL * abs(curve[best]):
                break
            new = Cs[-1] * decade if best else Cs[0] / decade[::-1]
            parts = (tuning.losses, self._losses(new, onward=best > 0))[:: 1 if best else -1]
            grid = np.sort(np.concatenate([Cs, new]))
            tuning = Tuning(grid, tuning.l1_ratios, np.concatenate(parts, axis=2), tuning.shares)
        return tuning

    def _weights(self, rows: Integers, shared_out: Floats | None) -> Floats | None:
        weights = self.problem.weights
        return weights[rows] if shared_out is None and weights is not None else shared_out

    def _held_out_weight(self, fold: Fold) -> float:
        weights = self._weights(fold.test, fold.test_weights)
        return len(fold.test) if weights is None else float(weights.sum())

    def _split(self) -> list[_Split]:
        labels, splits, unseen = self.problem.labels, [], set()
        for train, test, train_weights, test_weights in self.folds:
            known = np.bincount(labels[train], minlength=len(self.classes)) > 0
            lacking = [self.classes[label] for label in np.flatnonzero(~known).tolist()]
            if known.sum() < 2:
                raise DataError(
                    f"Too few rows of {listing(lacking)} to cross-validate: one fold would be "
                    "trained on a single class."
                )
            unseen.update(lacking)
            if (scored := known[labels[test]]).any():
                scored_weights = None if test_weights is None else test_weights[scored]
                splits.append(
                    _Split(
                        Fold(train, test[scored], train_weights, scored_weights),
                        np.flatnonzero(known),
                    )
                )
        if not splits:
            raise DataError("No fold holds out a row of a class that it was trained on.")
        if unseen:
            warn(
                f"Some folds have no training rows of {listing(sorted(unseen, key=str))}, so their "
                "held-out rows of that class were not scored.",
                FoldWarning,
            )
        return splits

    def _losses(self, Cs: Floats, onward: bool = True) -> Floats:
        jobs = list(product(range(len(self._splits)), self.l1_ratios))
        self._progress.total += len(jobs) * len(Cs)
        side_by_side, threads = self.problem.source.n_rows <= _FEW_ROWS, get_threads()

        def run(job: int) -> list[list[float]]:
            with using_threads(1 if side_by_side else threads):
                return [self._path(*jobs[job], Cs, onward)]

        try:
            with using_threads(threads if side_by_side else 1):
                curves = map_reduce(run, len(jobs), list.__add__)
        except BaseException:
            self._stopped = True
            raise
        return np.reshape(curves, (len(self._splits), len(self.l1_ratios), len(Cs)))

    def _rows(
        self, problem: Problem, rows: Integers, weights: Floats | None, seen: Integers
    ) -> Problem:
        """The problem on some rows, with the classes that a fold has seen numbered anew."""
        whole = problem.likelihood
        labels = np.searchsorted(seen, problem.labels[rows])
        return problem._replace(
            source=problem.source.take(rows).gathered(),
            labels=labels,
            counts=np.bincount(labels, minlength=len(seen)),
            likelihood=whole.family.likelihood(len(seen), whole.link_name),
            weights=self._weights(rows, weights),
            offset=None if problem.offset is None else problem.offset[rows],
        )

    def _path(self, index: int, l1_ratio: float, Cs: Floats, onward: bool) -> list[float]:
        fold, seen = self._splits[index]
        whole, factors = self.recode(fold) if self.recode else (self.problem, self.penalty_factors)
        problem = self._rows(whole, fold.train, fold.train_weights, seen)
        held_out = self._rows(whole, fold.test, fold.test_weights, seen)
        path = PenaltyPath(problem, self.scale, factors)
        start = self._ends.get((index, l1_ratio)) if onward else None
        stretch = self.problem.totals().sum() / problem.totals().sum() if self.same_lambda else 1.0
        losses, waiting = list[float](), list[Coefficients]()
        solutions = path.solutions(Cs * stretch, l1_ratio, max_iter=self.max_iter, start=start)
        for C, solution in zip(Cs, solutions, strict=True):
            if self._stopped:  # another fold has failed, or Ctrl-C was pressed
                break
            self._unfinished += not (solution.converged or solution.separated)
            coefficients = solution.coefficients.against_first_class(problem.likelihood)
            if self.fits is not None:
                self.fits[index, l1_ratio, C] = solution.coefficients, len(solution.values), seen
            if self.scorer is None:
                waiting.append(coefficients)
            else:
                predictor = Predictor(problem.likelihood, coefficients)
                losses.append(self.scorer(predictor, seen, fold.test))
            # Fits are scored together, which reads the rows once for all.
            size = len(coefficients.slopes) * (len(fold.test) + problem.source.n_columns)
            if waiting and (len(waiting) * size > _MOST_SCORED or len(losses + waiting) == len(Cs)):
                losses += _log_losses(waiting, held_out)
                waiting.clear()
            if onward:
                self._ends[index, l1_ratio] = solution.coefficients
            self._progress.advance()
        return losses


def _log_losses(fits: list[Coefficients], rows: Problem) -> list[float]:
    source, slopes = rows.source, np.vstack([fit.slopes for fit in fits])
    used = np.flatnonzero(slopes.any(0))
    if source.entries == source.n_columns > 10 * len(used):  # dense, and mostly idle
        source, slopes = source.select(used), slopes[:, used]
    stacked = Coefficients(np.concatenate([fit.intercepts for fit in fits]), slopes, NO_CUTS)
    etas = Predictor(rows.likelihood, stacked).linear(source, rows.offset).T
    labels, total = rows.likelihood.encode(rows.labels), rows.totals().sum()
    return [
        rows.likelihood.terms(np.ascontiguousarray(eta), fit.cuts, labels, rows.weights).loss
        / total
        for fit, eta in zip(fits, np.split(etas, len(fits)), strict=True)
    ]
