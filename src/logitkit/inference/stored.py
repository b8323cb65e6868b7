"""The part of a fit's result that a file keeps, and all that follows from it without the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import expm1, log, nan
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.dataset import Grouping
from logitkit.errors import OptionError
from logitkit.evaluation import Tuning
from logitkit.families import Family, Likelihood
from logitkit.formula.comparisons import Comparison, comparisons
from logitkit.formula.design import Design
from logitkit.formula.expressions import Variable
from logitkit.inference.covariance import Covariance
from logitkit.inference.estimability import breaks_tie
from logitkit.inference.estimates import Estimates
from logitkit.inference.random_effects import (
    RandomPart,
    Row,
    component_rows,
    wald_table,
)
from logitkit.inference.ranking import Ranking
from logitkit.inference.response import Response
from logitkit.inference.smooth_terms import Curve, CurveFit, curves_of
from logitkit.notes import Note
from logitkit.optimize import Predictor
from logitkit.penalties.elastic_net import ElasticNet
from logitkit.prediction import Means, Scorer
from logitkit.prediction.baseline import Baseline
from logitkit.prediction.card import Card

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class StoredFit:
    """A fitted model without its rows: its estimates, their names and its measures of fit."""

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

    def without_groups(self, name: str | None = None) -> Self:
        """With every group a new one, of one grouping factor and those within it or of all."""
        return (
            self if self.random is None else replace(self, random=self.random.without_groups(name))
        )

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
    def parametric(self) -> Self:
        """Without the coefficients of smooth terms, which mean nothing one by one."""
        return self._parametric if self.smooths else self

    @cached_property
    def _parametric(self) -> Self:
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

    def with_covariance(self, covariance: Covariance) -> Self:
        """The same estimates with other errors."""
        return replace(self, estimates=replace(self.estimates, covariance=covariance))

    def without_errors(self, reason: str) -> Self:
        """`reason` also says how to get them."""
        return self.with_covariance(Covariance(reason=reason))

    def with_notes(self, *notes: Note) -> Self:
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

    def require_one_event(self) -> None:
        """Refuse a threshold where there is no single probability of an event to cut."""
        if len(self.classes) > 2 or self.n_strata is not None:
            raise OptionError(
                "threshold applies to a binary model without strata. Leave it out, and apply your "
                "own rule to the predicted probabilities."
            )

    def require_probabilities(self) -> None:
        """Refuse what needs each row's probability, if the model has none."""
        if self.n_strata is not None:
            raise OptionError(
                "A conditional model has no intercepts, so it gives no risks. Use its odds ratios, "
                "or predict_proba() and choice_shares() within sets."
            )

    @cached_property
    def response(self) -> Response:
        """The model as it is reported."""
        return Response(self.likelihood, self.estimates, self.design.n_columns)
