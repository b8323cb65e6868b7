"""What the options of a fit mean for its outcome and its weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor
from logitkit.data.labels import find_level
from logitkit.data.outcome import read_outcome
from logitkit.errors import DataError, OptionError, listing
from logitkit.families import FAMILIES, Binary, Family
from logitkit.fitting.conflicts import refuse_on_partitions
from logitkit.fitting.spec import FAMILY_KEYWORDS, FitSpec
from logitkit.formula.terms import Target, formula_roles


def with_formula_roles(
    formula: str | Target, spec: FitSpec, on_partitions: bool = False
) -> FitSpec:
    """With the keywords that the formula spells as R does, such as offset(x)."""
    roles: dict[str, Any] = formula_roles(formula)
    for keyword, name in roles.items():
        if getattr(spec, keyword) not in (None, name):
            raise OptionError(
                f"The formula gives {keyword}, and so does the keyword. Give only one."
            )
        if on_partitions and name.endswith(")"):
            refuse_on_partitions(f"{keyword} from {name}", "Add that to the table as a column")
    if roles:
        (spec := replace(spec, **roles)).require_compatible()
    return spec


def settle_weights(spec: FitSpec, outcome_has_shares: bool, have_fractions: bool) -> FitSpec:
    """With what `weights` means for such data: trials as in R, sampling weights, or counts."""
    classes_named = spec.levels is not None or spec.positive is not None
    if outcome_has_shares and _allows_trials(spec) and not classes_named:
        if spec.weights is not None:
            return replace(spec, weights=None, trials=spec.weights, weights_imply="trials")
        if spec.sampling_weights is not None:
            raise DataError(
                "The outcome holds shares, which need trials. With sampling weights, give each "
                "outcome its own row and weight."
            )
    # C multiplies the summed loss, so the weights have to keep their scale.
    counts = spec.se == "model" or spec.C not in (None, inf) or spec.strata is not None
    if have_fractions and not counts:
        return replace(
            spec, weights=None, sampling_weights=spec.weights, weights_imply="sampling_weights"
        )
    return spec


def _allows_trials(spec: FitSpec) -> bool:
    """Whether the outcome may count events."""
    return spec.family not in FAMILIES or "trials" in FAMILIES[spec.family].keywords


def _require_family(spec: FitSpec, family: Family) -> None:
    """Refuse the keywords that do not apply to it."""
    for keyword, cure in FAMILY_KEYWORDS.items():
        if keyword not in family.keywords and keyword in spec.features():
            takers = " or ".join(f.name for f in FAMILIES.values() if keyword in f.keywords)
            raise OptionError(
                f"{keyword} is for {takers} models, and this one is {family.name}. {cure}"
            )


def prevalences(spec: FitSpec, classes: Sequence[Any], outcome: str) -> Floats | None:
    """Each class's share of the population, if the rows were sampled by class."""
    given = spec.prevalence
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


def settle_classes(
    outcome: Column, name: str, spec: FitSpec
) -> tuple[Column, tuple[object, ...], Family]:
    """The outcome in the order of its classes, those, and the family."""
    classes: tuple[object, ...] = (0, 1)
    if spec.trials is None:
        outcome, family = read_outcome(
            outcome, name, FAMILIES.get(spec.family), spec.levels, spec.positive
        )
        outcome = _reference_first(outcome, name, family, spec)
        classes = outcome.levels
    elif not _allows_trials(spec) or spec.levels or spec.positive is not None:
        raise OptionError(
            "With trials the outcome counts events: it has no levels to set. Leave out family, "
            "levels and positive, or give each class its own row, with its count in weights."
        )
    else:
        family = Binary.family
    _require_family(spec, family)
    return outcome, classes, family


def _reference_first(outcome: Factor, name: str, family: Family, spec: FitSpec) -> Factor:
    """With the class that `reference` names for the outcome, if it does, as the first."""
    if spec.reference is None or name not in spec.reference:
        return outcome
    if family.ordered or spec.levels is not None or spec.positive is not None:
        raise OptionError(
            f"reference names the outcome {name!r}, whose order is set otherwise: by levels, by "
            "positive or by an ordinal model. Leave it out of reference."
        )
    first = find_level(spec.reference[name], outcome.levels, name)
    return outcome.led_by(first)
