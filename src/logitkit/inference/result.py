"""The result of a fit: everything that is known about it. Summaries and files are views of it."""

import copyreg
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import expm1, log, nan, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.dataset import Dataset, Grouping
from logitkit.errors import ConvergenceError, OptionError
from logitkit.evaluation import Tuning
from logitkit.families import Family, Likelihood
from logitkit.formula.comparisons import Comparison, comparisons
from logitkit.formula.design import Design
from logitkit.formula.expressions import Variable
from logitkit.formula.inputs import Population
from logitkit.inference.covariance import Covariance
from logitkit.inference.distributions import two_sided_p_values
from logitkit.inference.estimability import breaks_tie
from logitkit.inference.estimates import NO_COLUMN, Estimates
from logitkit.inference.maximum import Maximum, blas_limit
from logitkit.inference.missed import missed_curves, missed_dates
from logitkit.inference.parallel_slopes import nonproportional_terms
from logitkit.inference.profile import profile_reaches
from logitkit.inference.random_effects import (
    RandomPart,
    Row,
    component_rows,
    is_affordable,
    profile_table,
    wald_table,
)
from logitkit.inference.ranking import Ranking
from logitkit.inference.response import Response
from logitkit.inference.smooth_terms import Curve, CurveFit, curves_of
from logitkit.notes import Note, ProfilesFailed, WaldIntervals
from logitkit.optimize import Predictor
from logitkit.optimize.objectives.firth import PROFILE_EVALUATIONS, Firth
from logitkit.penalties.elastic_net import ElasticNet
from logitkit.prediction import Means, Scorer
from logitkit.prediction.baseline import Baseline
from logitkit.prediction.card import Card
from logitkit.runtime.threads import numerics

if TYPE_CHECKING:
    import pandas as pd

    from logitkit.optimize.marginal.criterion import Criterion

REFITTING_CELLS = 5_000_000  # past this, nothing that takes many fits is done unasked
_PROFILE_BUDGET = 1e10  # nanoseconds that a summary may cost, by the objective's own estimate
NO_ERRORS_IN_BOUNDS = "Ordinary errors and tests do not hold with bounds. Fit without to get them."
_NOT_SAVED = (
    "This needs the training rows, which a saved or pickled model does not hold. Fit it again."
)
IN_PARTITIONS = (
    "This needs all the training rows in memory, and they were read in partitions. Use Wald tests "
    "and intervals, or fit to a sample."
)


@dataclass(frozen=True, kw_only=True)
class FitResult:
    """A fitted model. A file or a pickle keeps all of it but the last five fields."""

    design: Design
    target: Variable
    """The left of the formula."""
    classes: tuple[Any, ...]
    family: Family
    link: str
    estimates: Estimates
    totals: tuple[float, ...]
    """The weight of each class."""
    loss: float
    null_loss: float
    history: tuple[float, ...] = ()
    """The objective at the start and after each step."""
    penalty: ElasticNet | None = None
    penalized_loglik: float | None = None
    """Firth's objective, in a fit by that method."""
    intercept: bool = True
    aliased: tuple[str, ...] = ()
    separating: tuple[str, ...] = ()
    n_strata: int | None = None
    sampled: bool = False
    """Whether the weights are sampling weights."""
    grouping: Grouping | None = None
    null_direction: Floats | None = None
    """See `estimability`."""
    nonproportional: Mapping[str, float] = field(default_factory=dict)
    """The terms for which proportional odds fail, with their p-values."""
    is_complete: bool = False
    notes: tuple[Note, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    """The column that each keyword named."""
    threshold: float | None = None
    n_dropped: int = 0
    left_out: Mapping[str, str] = field(default_factory=dict)
    tuning: Tuning | None = None
    random: RandomPart | None = None
    smooths: tuple[CurveFit, ...] = ()
    """One for each of `curves`."""
    ranking: Ranking | None = None
    """The variables by importance, where the rows that give it are gone."""
    baseline: Baseline | None = None
    """The training rows' coarse shares, likewise."""
    card: Card | None = None
    """The scale of its points, if it is a scorecard."""
    means: Means
    predictor: Predictor | None = None
    """What scores new rows, where that is not worked out from the estimates."""

    dataset: Dataset | None = None
    maximum: Maximum | None = None
    """It is there if the rows are, and the fit has no penalty."""
    no_rows: str = _NOT_SAVED
    """Why either of those is absent."""
    stand_in: Population | None = None
    """A sample of the rows, where they were too many to keep."""
    criterion: "Criterion | None" = None
    """What the variances of the random effects minimise."""

    def __reduce__(self) -> tuple[Any, ...]:
        light = self.described.without_rows()
        state = {each.name: getattr(light, each.name) for each in fields(light)}
        return copyreg.__newobj__, (FitResult,), state  # type: ignore[attr-defined]

    def without_rows(self) -> "FitResult":
        """As a file would hold it."""
        return replace(
            self, dataset=None, maximum=None, no_rows=_NOT_SAVED, stand_in=None, criterion=None
        )

    def without_groups(self, name: str | None = None) -> "FitResult":
        """With every group a new one, of one grouping factor and those within it or of all."""
        return (
            self if self.random is None else replace(self, random=self.random.without_groups(name))
        )

    def kept(self) -> "FitResult":
        """As a model keeps it: partitions are let go, and their sample stands in for them."""
        if self.dataset is None or self.dataset.in_memory:
            return self
        light = self.complete.without_rows()
        return replace(light, no_rows=IN_PARTITIONS, stand_in=self.dataset.population())

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.family.likelihood(len(self.classes), self.link)

    @cached_property
    def scorer(self) -> Scorer:
        predictor = self.predictor or self.response.predictor()
        groups = self.random.groups if self.random else ()
        return Scorer(
            self.design, predictor, self.means, self.roles.get("offset"), groups, self.card
        )

    @cached_property
    def population_scorer(self) -> Scorer:
        """The one that averages over the groups, and needs no column of theirs."""
        return self.without_groups().scorer

    @cached_property
    def curves(self) -> list[Curve]:
        """The smooth terms, each level's apart."""
        return list(curves_of(self.design)) if self.smooths else []

    @property
    def edf(self) -> dict[str, float]:
        """The effective degrees of freedom of the penalised terms, if some are smooth."""
        edf = {curve.name: fit.edf for curve, fit in zip(self.curves, self.smooths, strict=True)}
        if self.random is not None:
            edf |= zip(
                (g.design.spelling for g in self.random.groups), self.random.edf, strict=False
            )
        return edf

    def _in_curves(self, columns: Integers) -> Mask:
        return np.isin(columns, [column for curve in self.curves for column in curve.columns])

    @property
    def parametric(self) -> "FitResult":
        """Without the coefficients of smooth terms, which mean nothing one by one."""
        return self._parametric if self.smooths else self

    @cached_property
    def _parametric(self) -> "FitResult":
        estimates = self.estimates.only(~self._in_curves(self.estimates.columns))
        return replace(self, estimates=estimates, predictor=self.scorer.predictor)

    def effect_names(self, grouping: int) -> list[str]:
        """Those of one grouping factor's random effects."""
        return self.require_random().effect_names(grouping, self.coef_classes)

    def variance_rows(self) -> list[Row]:
        """The variance components with 95% limits: by profile if `described` has those."""
        random = self.require_random()
        table = wald_table(random, 0.95) if random.profile is None else random.profile
        return list(component_rows(random, table, self.link, self.coef_classes))

    def require_random(self) -> RandomPart:
        """The random part, which this needs."""
        if self.random is None:
            raise OptionError("The model has no random term. Add one, such as (1 | g).")
        return self.random

    def require_no_random(self, what: str, instead: str) -> None:
        """Refuse a method that knows nothing of random effects, if the model has them."""
        if self.random is not None:
            raise OptionError(f"{what} not available with random terms. {instead}")

    @property
    def covariance(self) -> Covariance:
        return self.estimates.covariance

    def with_covariance(self, covariance: Covariance) -> "FitResult":
        """The same estimates with other errors."""
        return replace(self, estimates=replace(self.estimates, covariance=covariance))

    def without_errors(self, reason: str) -> "FitResult":
        """`reason` also says how to get them."""
        return self.with_covariance(Covariance(reason=reason))

    def with_notes(self, *notes: Note) -> "FitResult":
        """With these after its own."""
        return replace(self, notes=(*self.notes, *notes))

    @property
    def outcome(self) -> str:
        return self.target.name

    @cached_property
    def references(self) -> dict[str, Any]:
        return self.design.references()

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """The variables whose columns are words."""
        return self.design.texts()

    @cached_property
    def comparisons(self) -> Mapping[int, Comparison]:
        return comparisons(self.design, set(self.estimates.value_columns.tolist()))

    @property
    def no_errors(self) -> str | None:
        """Why there are no standard errors, and how to get them."""
        return self.covariance.reason if self.covariance.root is None else None

    def estimable(self, weights: Mapping[int, float]) -> bool:
        """Whether the data determine this sum of the columns' coefficients."""
        if self.null_direction is None:
            return True
        change = np.array([*weights.values()])[:, None]
        return not breaks_tie(change, self.null_direction[1 + np.array([*weights])])

    @property
    def event(self) -> str:
        """What the odds and the probabilities are of."""
        return self.family.subject(self.outcome, self.classes, self.grouping is not None)

    def labelled(self, table: "pd.DataFrame", notes: Sequence[str] = ()) -> "pd.DataFrame":
        """A result that names the event, and in `attrs["notes"]` says why any cell is blank."""
        table.columns.name = self.event
        table.attrs["notes"] = list(notes)
        if self.covariance.reason and table.isna().to_numpy().any():
            table.attrs["notes"].append(self.covariance.reason)
        return table

    @property
    def firth(self) -> bool:
        return self.penalized_loglik is not None

    @property
    def method(self) -> str:
        if self.design.flexible:
            return "flexible"
        if self.smooths or not self.covariance.has_likelihood:
            return "reml" if self.smooths else "gee"
        return "firth" if self.firth else "ml" if self.penalty is None else "penalized"

    @property
    def separated(self) -> bool:
        return bool(self.separating)

    @property
    def weight(self) -> float:
        """The number of observations, each trial counted."""
        total = sum(self.totals)
        return round(total) if self.sampled or total == round(total) else total

    @property
    def n(self) -> float:
        return self.weight if self.grouping is None else self.grouping.rows

    @property
    def coef_classes(self) -> tuple[Any, ...] | None:
        """The class of each coefficient vector, in a multinomial model."""
        if not self.family.by_class:
            return None
        return self.classes[len(self.classes) - len(self.estimates.coef) :]

    @property
    def threshold_names(self) -> list[str]:
        return self.family.threshold_names(self.classes)

    @property
    def nonparallel_names(self) -> list[str]:
        terms = self.estimates.nonparallel.terms
        return [f"{term} at {cut}" for term in terms for cut in self.threshold_names]

    def value_names(self) -> list[str]:
        """One name for each of the estimates' values."""
        terms = self.estimates.terms
        if self.coef_classes is not None:
            return [f"{term} for {label}" for label in self.coef_classes for term in terms]
        return [*terms, *self.nonparallel_names, *self.threshold_names]

    def index(self) -> "pd.Index[Any]":
        """The same for a frame: by term, or for a multinomial model by class and term."""
        import pandas as pd

        if self.coef_classes is None:
            return pd.Index(self.value_names(), name="term")
        levels = [self.coef_classes, self.estimates.terms]
        return pd.MultiIndex.from_product(levels, names=["class", "term"])

    def odds_columns(self, columns: dict[str, Floats]) -> dict[str, Floats]:
        """A table of the values as odds ratios, if the link has them. NaN where there is none."""
        sources = {"odds_ratio": "estimate", "odds_low": "low", "odds_high": "high"}
        is_coef = np.arange(len(columns["estimate"])) < self.estimates.n_coef
        others = [place for place, each in self.comparisons.items() if each.weights != {place: 1.0}]
        is_coef &= ~np.isin(self.estimates.value_columns, others)
        with np.errstate(over="ignore"):
            return {
                name: np.where(is_coef, np.exp(columns[source]), np.nan)
                for name, source in sources.items()
                if source in columns and self.link == "logit"
            }

    @property
    def selected(self) -> list[str]:
        """The terms, other than the intercept, that have a coefficient that is not zero."""
        estimates = self.estimates
        used = np.flatnonzero(estimates.coef.any(0) & (estimates.columns >= 0))
        return [*(estimates.terms[place] for place in used), *estimates.nonparallel.terms]

    @property
    def loglik(self) -> float:
        if not self.covariance.has_likelihood:
            return nan
        return (self.grouping.log_binomials if self.grouping else 0.0) - self.loss

    @property
    def null_loglik(self) -> float:
        return self.loglik + self.loss - self.null_loss

    @property
    def deviance(self) -> float:
        return 2 * (self.loss - (self.grouping.saturated_loss if self.grouping else 0.0))

    @property
    def null_deviance(self) -> float:
        return self.deviance + 2 * (self.null_loss - self.loss)

    @property
    def n_parameters(self) -> float:
        """NaN where the count does not measure the model's freedom."""
        if self.no_errors is not None:
            return nan
        if self.smooths:
            return len(self.parametric.estimates.values) + sum(self.edf.values())
        return len(self.estimates.values) + (len(self.random.components()) if self.random else 0)

    @property
    def df_residual(self) -> float:
        outputs = len(self.estimates.coef)
        return self.n * outputs - self.n_parameters - (self.n_strata or 0)

    @property
    def aic(self) -> float:
        no_likelihood = self.sampled or not self.covariance.has_information_criteria
        return nan if no_likelihood else 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return self.aic + (log(self.n) - 2) * self.n_parameters

    @property
    def pseudo_r2(self) -> dict[str, float]:
        cox_snell = -expm1(min(2 * (self.loss - self.null_loss) / self.weight, 700))
        return {
            "mcfadden": 1 - self.loss / self.null_loss,
            "cox_snell": cox_snell,
            "nagelkerke": cox_snell / -expm1(-2 * self.null_loss / self.weight),
        }

    @property
    def events_per_parameter(self) -> float:
        """Events are the observations outside the largest class. Intercepts do not count."""
        slopes = int(np.count_nonzero(self.parametric.estimates.value_columns >= 0)) + sum(
            fit.edf for fit in self.smooths
        )
        return (sum(self.totals) - max(self.totals)) / slopes if slopes else nan

    def require_errors(self) -> None:
        """Refuse inference where none holds."""
        if self.no_errors:
            raise OptionError(self.no_errors)

    def require_likelihood(self, what: str, instead: str) -> None:
        """Refuse a method that takes the rows as independent, if the fit does not."""
        self.require_errors()
        if self.covariance.is_robust:
            cause = "clustered" if self.covariance.n_clusters else "robust"
            cause = "sampling weights" if self.sampled else f"{cause} errors"
            cause = "multiple imputation" if self.covariance.kind == "pooled" else cause
            raise OptionError(f"{what} not valid with {cause}. {instead}")

    def require_wald(self, instead: str) -> None:
        """Refuse a Wald test or interval where the likelihood is far from a parabola."""
        self.require_errors()
        if self.separated and self.firth:
            raise OptionError(f"Wald tests and intervals mislead under separation. {instead}")

    def require_logit(self) -> None:
        """Refuse odds ratios where the coefficients are not their logarithms."""
        if self.link != "logit":
            raise OptionError(
                f"Odds ratios need the logit link, and this model has {self.link}. Use marginal "
                "effects."
            )

    def require_probabilities(self) -> None:
        """Refuse what needs each row's probability, if the model has none."""
        if self.n_strata is not None:
            raise OptionError(
                "A conditional model has no intercepts, so it gives no risks. Use its odds ratios, "
                "or predict_proba() and choice_shares() within sets."
            )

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
    def response(self) -> Response:
        """The model as it is reported."""
        return Response(self.likelihood, self.estimates, self.design.n_columns)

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
    def _affordable(self) -> float:
        """How many of a Firth fit's values a summary can profile."""
        objective = self.top().objective
        assert isinstance(objective, Firth)
        return _PROFILE_BUDGET / (PROFILE_EVALUATIONS * objective.cost())

    @property
    def profiles_everything(self) -> bool:
        """Whether none of the intervals in a Firth fit's summary is Wald's."""
        estimates = self.estimates
        if self.maximum is None:
            limits = estimates.interval()
            return not (np.isnan(limits) | (limits == estimates.wald_interval())).any()
        return len(estimates.values) <= self._affordable

    @property
    def refits_quickly(self) -> bool:
        """Whether likelihood-ratio tests hold, and take little time."""
        if self.maximum is None or self.no_errors or self.covariance.is_robust:
            return False
        source = self.rows().rows.source
        small = source.n_rows * (source.entries + 1) * len(self.classes) < REFITTING_CELLS
        return small and (not self.firth or self.profiles_everything)

    def profile_limits(self, contrasts: Floats, level: float) -> Floats:
        """(2, contrasts). Under overdispersion the deviance is scaled, as the errors are."""
        maximum, estimates = self.top(), self.estimates
        z = estimates.critical_value(level) * sqrt(estimates.covariance.dispersion)
        reaches = profile_reaches(maximum, maximum.change() @ contrasts.T, z)
        return np.asarray(contrasts @ estimates.values + reaches)

    def profiled(self, contrasts: Floats, targets: Floats | float, level: float) -> Floats:
        """(3, contrasts): the likelihood-ratio p-values against the targets, and the limits."""
        maximum, covariance = self.top(), self.covariance
        forms, goals = maximum.change() @ contrasts.T, targets - contrasts @ self.shift
        limits = self.profile_limits(contrasts, level)
        with numerics():
            chi2 = [
                maximum.restricted(f[:, None], goal) for f, goal in zip(forms.T, goals, strict=True)
            ]
        roots = np.sqrt(np.maximum(chi2, 0) / covariance.dispersion)
        return np.vstack([two_sided_p_values(roots, covariance.df), limits])

    @property
    def complete(self) -> "FitResult":
        """With the tests and intervals that only a summary pays for."""
        if self.is_complete or self.maximum is None or self.random is not None:
            return self
        return self._completed if self.family.ordered or self.firth else self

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
    def _with_what_is_missed(self) -> "FitResult":
        """With notes on the dates and the curves that a flexible fit would use."""
        dataset = self.dataset
        if dataset is None or self.design.flexible or self.n_strata:
            return self.complete
        notes = missed_dates(self.left_out)
        independent = dataset.clusters is None and dataset.survey is None
        plain = dataset.prevalence is None and not len(dataset.nonparallel)
        if dataset.in_memory and independent and plain:
            notes += missed_curves(dataset, self.design, self.scorer.predictor)
        fresh = [note for note in notes if note not in self.notes]
        return self.complete.with_notes(*fresh) if fresh else self.complete

    @cached_property
    def _with_profiles(self) -> "FitResult":
        assert self.criterion is not None
        table = profile_table(random := self.require_random(), self.criterion, 0.95)
        return replace(self, random=replace(random, profile=table))

    @cached_property
    def _completed(self) -> "FitResult":
        if self.firth:
            table, notes = self._firth_table()
            estimates = replace(self.estimates, profile=table)
            return replace(self, estimates=estimates, is_complete=True).with_notes(*notes)
        with blas_limit(self.rows().problem):
            failing = nonproportional_terms(self.fitted, self.estimates, self.rows(), self.design)
        return replace(self, nonproportional=failing, is_complete=True)

    def _firth_table(self) -> tuple[Floats, list[Note]]:
        """(3, values): p-values and limits, by profiling as far as that is affordable."""
        names, columns, notes = self.design.names(), self.estimates.value_columns, list[Note]()
        at_fault = np.array([c >= 0 and names[c] in self.separating for c in columns], bool)
        table = np.vstack([self.estimates.p_values, self.estimates.wald_interval()])
        table[:, at_fault] = np.nan
        chosen = np.ones(len(columns), bool)
        if not self.profiles_everything:
            chosen = at_fault & (at_fault.sum() <= self._affordable)
            notes.append(WaldIntervals(self.separated, bool(chosen.any())))
        try:
            table[:, chosen] = self.profiled(np.eye(len(columns))[chosen], 0.0, 0.95)
        except ConvergenceError:
            failed = 0
            for place in np.flatnonzero(chosen):
                try:
                    table[:, [place]] = self.profiled(np.eye(len(columns))[[place]], 0.0, 0.95)
                except ConvergenceError:
                    table[:, place], failed = np.nan, failed + 1
            notes.append(ProfilesFailed(failed))
        return table, notes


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
