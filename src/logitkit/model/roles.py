"""The keywords of `fit` that say how to read the table, and the columns that they name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import DataError, OptionError, listing, require_choice
from logitkit.likelihoods import LINKS
from logitkit.tables.columns import find_level

_NUMBERS = ("weights", "sampling_weights", "offset", "trials")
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
class Roles:
    """As `fit` documents them."""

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

    def __post_init__(self) -> None:
        require_choice("family", self.family, ("auto", "binary", "multinomial", "ordinal"))
        require_choice("link", self.link, tuple(LINKS))
        require_choice("missing", self.missing, ("drop", "impute", "error"))
        for keyword in (*_NUMBERS, *_GROUPS):
            if not isinstance(getattr(self, keyword), str | None):
                raise OptionError(f"{keyword} takes a column's name. Add the values to the table.")
        for (one, other), cure in _CLASHES.items():
            if getattr(self, one) is not None and getattr(self, other) is not None:
                raise OptionError(f"{one} and {other} cannot be used together. {cure}")
        for keyword in "strata", "prevalence":
            if getattr(self, keyword) is not None and self.link != "logit":
                raise OptionError(f"{keyword} is valid only with the logit link, not {self.link}.")

    def require_family(self, family: str) -> None:
        """Refuse the keywords that do not apply to it."""
        if self.nonparallel and family != "ordinal":
            raise OptionError(f"nonparallel is for an ordinal model, and this one is {family}.")
        if self.strata and family != "binary":
            raise OptionError(f"strata is for a binary model, and this one is {family}.")
        if self.prevalence is not None and family == "ordinal":
            raise OptionError("prevalence is not valid for an ordinal model. Use sampling_weights.")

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
