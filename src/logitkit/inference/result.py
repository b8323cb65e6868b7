"""The result of a fit: everything that is known about it. Summaries and files are views of it."""

import copyreg
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.dataset import Dataset
from logitkit.errors import OptionError
from logitkit.formula.inputs import Population
from logitkit.inference.covariance import Covariance
from logitkit.inference.estimates import NO_COLUMN, Estimates
from logitkit.inference.maximum import Maximum, blas_limit
from logitkit.inference.missed import missed_curves, missed_dates
from logitkit.inference.parallel_slopes import nonproportional_terms
from logitkit.inference.profile import Profile
from logitkit.inference.random_effects import (
    is_affordable,
    profile_table,
)
from logitkit.inference.response import Response
from logitkit.inference.stored import StoredFit
from logitkit.notes import Note

if TYPE_CHECKING:
    from logitkit.optimize.marginal.criterion import Criterion

REFITTING_CELLS = 5_000_000  # past this, nothing that takes many fits is done unasked
NO_ERRORS_IN_BOUNDS = "Ordinary errors and tests do not hold with bounds. Fit without to get them."
_NOT_SAVED = (
    "This needs the training rows, which a saved or pickled model does not hold. Fit it again."
)
IN_PARTITIONS = (
    "This needs all the training rows in memory, and they were read in partitions. Use Wald tests "
    "and intervals, or fit to a sample."
)


@dataclass(frozen=True, kw_only=True)
class FitResult(StoredFit):
    """A fitted model, with the rows and the likelihood that neither a file nor a pickle keeps."""

    dataset: Dataset | None = None
    maximum: Maximum | None = None
    """It is there if the rows are, and the fit has no penalty."""
    no_rows: str = _NOT_SAVED
    """Why either of those is absent."""
    stand_in: Population | None = None
    """A sample of the rows, where they were too many to keep."""
    criterion: "Criterion | None" = None
    """What the variances of the random effects minimise."""
    completions: Callable[[], Iterable[Dataset]] | None = None
    """Draws the imputed data sets again, in a fit that is pooled over those."""

    def __reduce__(self) -> tuple[Any, ...]:
        light = self.described.without_rows()
        state = {each.name: getattr(light, each.name) for each in fields(light)}
        return copyreg.__newobj__, (FitResult,), state  # type: ignore[attr-defined]

    def without_rows(self) -> "FitResult":
        """As a file would hold it."""
        return replace(
            self,
            dataset=None,
            maximum=None,
            no_rows=_NOT_SAVED,
            stand_in=None,
            criterion=None,
            completions=None,
        )

    def kept(self) -> "FitResult":
        """As a model keeps it: partitions are let go, and their sample stands in for them."""
        if self.dataset is None or self.dataset.in_memory:
            return self
        light = self.complete.without_rows()
        return replace(light, no_rows=IN_PARTITIONS, stand_in=self.dataset.population())

    def rows(self) -> Dataset:
        """The training rows."""
        if self.dataset is None:
            raise OptionError(self.no_rows)
        return self.dataset

    def top(self) -> Maximum:
        """The likelihood around the estimates."""
        self.require_errors()
        if self.maximum is None:
            raise OptionError(self.no_rows)
        return self.maximum

    @cached_property
    def shift(self) -> Floats:
        """What the correction for prevalence has added to each value."""
        return prevalence_shift(self.estimates, self.rows())

    @cached_property
    def fitted(self) -> Response:
        """The model as it describes its own rows, with the covariance that it implies itself."""
        self.require_no_random(
            "Residuals and the tests of fit on them are",
            "Look at the groups' effects, or at the calibration curve.",
        )
        root = self.maximum.root if self.maximum else None
        if self.smooths and self.covariance.root is not None:
            root = self.covariance.root / sqrt(self.covariance.dispersion)
        model_based = replace(self.estimates, covariance=Covariance(root))
        return Response(
            self.likelihood,
            model_based.with_values(model_based.values - self.shift),
            self.design.n_columns,
        )

    @property
    def profile(self) -> Profile:
        """The source of profile intervals and likelihood-ratio tests."""
        return Profile(self.top(), self.estimates, self.shift)

    @property
    def profiles_everything(self) -> bool:
        """Whether none of the intervals in a Firth fit's summary is Wald's."""
        estimates = self.estimates
        if self.maximum is None:
            limits = estimates.interval()
            return not (np.isnan(limits) | (limits == estimates.wald_interval())).any()
        return len(estimates.values) <= self.profile.n_affordable

    @property
    def refits_quickly(self) -> bool:
        """Whether likelihood-ratio tests hold, and take little time."""
        if self.maximum is None or self.no_errors or self.covariance.is_robust:
            return False
        source = self.rows().rows.source
        small = source.n_rows * (source.entries + 1) * len(self.classes) < REFITTING_CELLS
        return small and (not self.firth or self.profiles_everything)

    @property
    def complete(self) -> "FitResult":
        """With the tests and intervals that only a summary pays for."""
        if self.is_complete or self.maximum is None or self.random is not None:
            return self
        return self._completed if self.family.ordered or self.firth else self

    @property
    def checked(self) -> "FitResult":
        """With the test of proportional odds, but without the profiles that `complete` has."""
        return self.complete if self.family.ordered else self

    @property
    def described(self) -> "FitResult":
        """`complete`, with the profiles of the variances too if they are affordable."""
        random, criterion = self.random, self.criterion
        if random is None:
            return self._with_what_is_missed
        if criterion is None or random.profile is not None:
            return self.complete
        return self._with_profiles if is_affordable(random, criterion) else self

    @cached_property
    def missed_notes(self) -> list[Note]:
        """Those on the dates and the curves that a flexible fit would use, if it can be made."""
        dataset, design = self.dataset, self.design
        if dataset is None or self.random or design.flexible or self.card or self.n_strata:
            return []
        if (
            self.method == "gee"
            or len(dataset.nonparallel)
            or self.no_errors == NO_ERRORS_IN_BOUNDS
        ):
            return []
        notes = missed_dates(self.left_out)
        independent = dataset.clusters is None and dataset.survey is None
        if dataset.in_memory and independent and dataset.prevalence is None:
            with blas_limit(dataset.problem):
                dispersion = self.covariance.dispersion
                notes += missed_curves(dataset, design, self.scorer.predictor, dispersion)
        return [note for note in notes if note not in self.notes]

    @cached_property
    def _with_what_is_missed(self) -> "FitResult":
        return self.complete.with_notes(*self.missed_notes) if self.missed_notes else self.complete

    @cached_property
    def _with_profiles(self) -> "FitResult":
        assert self.criterion is not None
        table = profile_table(random := self.require_random(), self.criterion, 0.95)
        return replace(self, random=replace(random, profile=table))

    @cached_property
    def _completed(self) -> "FitResult":
        if self.firth:
            names, columns = self.design.names(), self.estimates.value_columns
            separating = np.array([c >= 0 and names[c] in self.separating for c in columns], bool)
            table, notes = self.profile.firth_table(separating)
            estimates = replace(self.estimates, profile=table)
            return replace(self, estimates=estimates, is_complete=True).with_notes(*notes)
        with blas_limit(self.rows().problem):
            failing = nonproportional_terms(self.fitted, self.estimates, self.rows(), self.design)
        return replace(self, nonproportional=failing, is_complete=True)


def prevalence_shift(estimates: Estimates, dataset: Dataset) -> Floats:
    """Sampling by class changes a logit model's intercepts alone, by the log of these ratios."""
    shift = np.zeros(len(estimates.values))
    if dataset.prevalence is not None:
        logs = np.log(dataset.class_ratios())
        every_class = len(estimates.coef) == len(logs)
        shift[estimates.value_columns == NO_COLUMN] = (
            logs - logs.mean() if every_class else logs[1:] - logs[0]
        )
    return shift
