"""The keywords of `fit` that say how to read the table, and the columns that they name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.labels import find_level
from logitkit.errors import DataError, OptionError, listing, require_choice
from logitkit.families import FAMILIES, LINKS, Family

_NUMBERS = ("weights", "sampling_weights", "offset", "trials")
_FAMILY_KEYWORDS = {"nonparallel": "", "strata": "", "prevalence": " Use sampling_weights."}
_GROUPS = ("cluster", "strata")
_CLASHES = {
    ("weights", "sampling_weights"): "Multiply them into sampling_weights, or repeat the rows.",
    ("weights", "trials"): "Multiply the events and the trials by the weights instead.",
    ("sampling_weights", "trials"): "Give each outcome its own row and weight instead.",
    ("strata", "sampling_weights"): "Fit the matching variables as terms instead.",
    ("strata", "cluster"): "The conditional likelihood already allows for the sets.",
    ("strata", "prevalence"): "A conditional model has no intercept to correct.",
    ("sampling_weights", "prevalence"): "The weights already restore the population's shares.",
}


@dataclass(frozen=True)
class ColumnRoles:
    """The options that say how to read the outcome and the other columns."""

    family: str
    link: str
    levels: Sequence[Any] | None
    positive: Any
    weights: str | None
    sampling_weights: str | None
    offset: str | None
    trials: str | None
    cluster: str | None
    strata: str | None
    prevalence: float | Mapping[Any, float] | None
    categorical: Sequence[str]
    nonparallel: Sequence[str]
    reference: Mapping[str, Any]
    bounds: Mapping[str, tuple[float | None, float | None]] | None
    missing: str
    ignore: Sequence[str]
    insists_on_counts: bool = False
    """Whether fractions in `weights` are to be counts all the same."""
    implied: str | None = None
    """The keyword that `weights` has turned out to stand for."""

    def __post_init__(self) -> None:
        require_choice("family", self.family, ("auto", *FAMILIES))
        require_choice("link", self.link, tuple(LINKS))
        require_choice("missing", self.missing, ("drop", "impute", "error"))
        for keyword in (*_NUMBERS, *_GROUPS):
            if not isinstance(getattr(self, keyword), str | None):
                raise OptionError(f"{keyword} takes a column's name. Add the values to the table.")
        for (one, other), cure in _CLASHES.items():
            both = getattr(self, one) is not None and getattr(self, other) is not None
            if both and self.implied is None:
                raise OptionError(f"{one} and {other} cannot be used together. {cure}")
        for keyword in "strata", "prevalence":
            if getattr(self, keyword) is not None and self.link != "logit":
                raise OptionError(f"{keyword} is valid only with the logit link, not {self.link}.")

    @property
    def grouped(self) -> bool:
        """Whether a row may stand for several observations."""
        return (self.weights or self.sampling_weights or self.trials) is not None

    def settled(self, outcome_has_shares: bool, weights_have_fractions: bool) -> "ColumnRoles":
        """With what `weights` means for such data: trials as in R, sampling weights, or counts."""
        classes_named = self.levels is not None or self.positive is not None
        if outcome_has_shares and self.allows_trials and not classes_named:
            if self.weights is not None:
                return replace(self, weights=None, trials=self.weights, implied="trials")
            if self.sampling_weights is not None:
                raise DataError(
                    "The outcome holds shares, which need trials. With sampling weights, give each "
                    "outcome its own row and weight."
                )
        if weights_have_fractions and not self.insists_on_counts and self.strata is None:
            return replace(
                self, weights=None, sampling_weights=self.weights, implied="sampling_weights"
            )
        return self

    @property
    def chosen_family(self) -> Family | None:
        """None if the outcome is to decide."""
        return FAMILIES.get(self.family)

    @property
    def allows_trials(self) -> bool:
        return self.chosen_family is None or "trials" in self.chosen_family.keywords

    def require_family(self, family: Family) -> None:
        """Refuse the keywords that do not apply to it."""
        for keyword, cure in _FAMILY_KEYWORDS.items():
            if getattr(self, keyword) not in (None, (), []) and keyword not in family.keywords:
                takers = " or ".join(f.name for f in FAMILIES.values() if keyword in f.keywords)
                raise OptionError(
                    f"{keyword} is for {takers} models, and this one is {family.name}.{cure}"
                )

    def named(self) -> dict[str, str]:
        """The column that each keyword names."""
        return {role: name for role in (*_GROUPS, *_NUMBERS) if (name := getattr(self, role))}

    def shares(self, classes: Sequence[Any], outcome: str) -> Floats | None:
        """Each class's prevalence."""
        given = self.prevalence
        if given is None:
            return None
        if not isinstance(given, Mapping):
            given = {classes[-1]: given}
        shares = np.full(len(classes), np.nan)
        for label, share in given.items():
            if not isinstance(share, Real) or not 0 < float(share) < 1:
                raise OptionError(f"prevalence must be between 0 and 1, not {share!r}.")
            shares[find_level(label, classes, outcome)] = share
        if np.isnan(shares).sum() == 1:
            shares[np.isnan(shares)] = 1 - np.nansum(shares)
        if not (abs(shares.sum() - 1) < 0.011 and shares.min() > 0):
            raise DataError(f"prevalence needs shares that add up to 1, for {listing(classes)}.")
        return np.asarray(shares / shares.sum())
