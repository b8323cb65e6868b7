"""Everything that is known about a finished fit. Summaries are views of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import expm1, lgamma, log, nan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import OptionError
from logitkit.families import Family
from logitkit.formula.comparisons import Comparison, comparisons
from logitkit.formula.design import Design
from logitkit.inference.covariance import Covariance
from logitkit.inference.estimability import breaks_tie
from logitkit.inference.estimates import Estimates
from logitkit.penalties.elastic_net import ElasticNet

if TYPE_CHECKING:
    import pandas as pd

NO_ERRORS_IN_BOUNDS = "Ordinary errors and tests do not hold with bounds. Fit without to get them."


class Grouping(NamedTuple):
    """What rows of several trials add to a fit that sees each trial alone."""

    rows: int
    log_binomials: float
    saturated_loss: float

    @classmethod
    def of(cls, events: Floats, trials: Floats) -> "Grouping":
        """For these rows."""
        counts = np.array([trials - events, events])
        shares = np.where(counts > 0, counts / trials, 1.0)
        binomials = _log_factorials(trials) - _log_factorials(counts)
        return cls(len(trials), binomials, -float((counts * np.log(shares)).sum()))


def _log_factorials(counts: Floats) -> float:
    values, uses = np.unique(counts, return_counts=True)
    return float(uses @ [lgamma(value + 1) for value in values])


@dataclass(frozen=True)
class Findings:
    """A fit's estimates, its measures and the notes on it, without the training rows."""

    outcome: str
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
    references: dict[str, Any] = field(default_factory=dict)
    texts: tuple[str, ...] = ()
    """The variables whose columns are words."""
    comparisons: Mapping[int, Comparison] = field(default_factory=dict)
    null_direction: Floats | None = None
    """See `estimability`."""
    nonproportional: Mapping[str, float] = field(default_factory=dict)
    """The terms for which proportional odds fail, with their p-values."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def covariance(self) -> Covariance:
        return self.estimates.covariance

    def with_covariance(self, covariance: Covariance) -> "Findings":
        """The same estimates with other errors."""
        return replace(self, estimates=replace(self.estimates, covariance=covariance))

    def without_errors(self, reason: str) -> "Findings":
        """`reason` also says how to get them."""
        return self.with_covariance(Covariance(reason=reason))

    def of_design(self, design: Design) -> "Findings":
        """With what the design says of the coefficients."""
        return replace(
            self,
            references=design.references(),
            texts=design.texts(),
            comparisons=comparisons(design, set(self.estimates.value_columns.tolist())),
        )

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
        return len(self.estimates.values) if self.no_errors is None else nan

    @property
    def df_residual(self) -> float:
        outputs = len(self.estimates.coef)
        return self.n * outputs - self.n_parameters - (self.n_strata or 0)

    @property
    def aic(self) -> float:
        no_likelihood = self.sampled or self.covariance.kind == "quasi"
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
        slopes = np.count_nonzero(self.estimates.value_columns >= 0)
        return (sum(self.totals) - max(self.totals)) / int(slopes) if slopes else nan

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
                "A conditional model has no intercepts, so it gives no probabilities or risks. Use "
                "its odds ratios, or predict_linear() to compare rows of one set."
            )
