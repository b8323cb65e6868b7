"""The options of a fit: each one's help and checks.

The command line makes its flags from this module, so it loads nothing numerical.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, Literal, cast

from logitkit.errors import OptionError, require_choice
from logitkit.files.options import ReadOptions
from logitkit.fitting.conflicts import CONFLICTS, NEEDS_MEMORY, refuse_on_partitions
from logitkit.options import (
    ColumnKind,
    bytes_of,
    changed_options,
    declared_options,
    option,
    require_column_name,
    require_folds,
    require_seed,
    require_share,
)

FamilyName = Literal["auto", "binary", "binomial", "multinomial", "ordinal"]
Link = Literal["logit", "probit", "cloglog"]
Missing = Literal["drop", "impute", "multiple", "error"]
Method = Literal["auto", "ml", "firth"]
Errors = Literal[None, "model", "quasi", "survey", "hc0", "hc1", "hc2", "hc3"]
Scale = Literal["auto", "standard", "minmax", None]
Correlation = Literal[None, "exchangeable", "ar1"]
PenaltyGroups = Literal[None, "terms"]
ReplicateMethod = Literal[None, "jk1", "jk2", "brr", "fay", "sdr", "bootstrap"]
Rule = Literal["best", "1se"]


_IMPLIED: Mapping[str | None, str] = {
    "sampling_weights": "weights has fractions, so it stands for sampling_weights. ",
    "trials": "The outcome holds shares, so weights stands for trials. ",
}


def _column(holds: ColumnKind, help: str) -> Any:
    return option(None, "COLUMN", help, check=require_column_name, column=holds)


def _require_strength(name: str, value: Any) -> None:
    tuned = isinstance(value, str) and value == "cv"
    if not tuned and not (isinstance(value, Real) and 0 <= float(value) < inf):
        raise OptionError(f"{name} must be 'cv' or a number from 0 up, not {value!r}.")


def _require_positive(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and float(value) > 0):
        raise OptionError(f"{name} must be a positive number, not {value!r}.")


def _require_ratios(name: str, value: Any) -> None:
    ratios = _listed(value)
    if not ratios or not all(isinstance(each, Real) and 0 <= float(each) <= 1 for each in ratios):
        raise OptionError(f"{name} must be between 0 and 1, not {value!r}.")


def _require_threshold(name: str, value: Any) -> None:
    from logitkit.evaluation.thresholds import ThresholdRule

    ThresholdRule.read(value)


def _whole_number(low: int, high: int) -> Callable[[str, Any], None]:
    def require(name: str, value: Any) -> None:
        if isinstance(value, bool) or not (
            isinstance(value, Integral) and low <= int(value) <= high
        ):
            raise OptionError(f"{name} must be a whole number from {low} to {high}, not {value!r}.")

    return require


def _require_finite(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and isfinite(value)):
        raise OptionError(f"{name} must be a finite number, not {value!r}.")


def _require_scale(name: str, value: Any) -> None:
    _require_finite(name, value)
    _require_positive(name, value)


def _require_scales(name: str, value: Any) -> None:
    for each in _listed(value) or [value]:
        _require_scale(name, each)


def _require_switch(name: str, value: Any) -> None:
    require_choice(name, value, (True, False))


def _require_expression(name: str, value: Any) -> None:
    if not isinstance(value, str):
        raise OptionError(f'{name} takes an expression as text, such as "age >= 18".')


def _require_size(name: str, value: Any) -> None:
    bytes_of(value)


def _require_level(name: str, value: Any) -> None:
    if not isinstance(value, Hashable):
        raise OptionError(f"{name} takes one level of the outcome, not {value!r}.")


def _require_levels(name: str, value: Any) -> None:
    if len(levels := _listed(value)) < 2 or not all(isinstance(each, Hashable) for each in levels):
        raise OptionError(f"{name} must list each level of the outcome once, not {value!r}.")


def _require_references(name: str, value: Any) -> None:
    if not isinstance(value, Mapping):
        raise OptionError(f'{name} takes levels by column, such as {{"race": "white"}}.')


def _listed(value: Any) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    single = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
    return [value] if single else list(value)


def _respelled(name: str, value: Any) -> Any:
    """A value that is spelled as in R, or held by pandas, in the form that the checks expect."""
    if name in ("reference", "prevalence") and hasattr(value, "to_dict"):
        return value.to_dict()
    if name not in ("se", "replicate_method", "family") or not isinstance(value, str):
        return value
    value = value.lower()
    if (name, value) == ("family", "quasibinomial"):
        raise OptionError(
            "For quasibinomial, leave out family. With trials, set se='quasi'; sampling "
            "weights need nothing more."
        )
    return "binary" if (name, value) == ("family", "binomial") else value


@dataclass(frozen=True)
class FitSpec:
    """Every option of a fit. `lk.fit` documents them as keywords, and `of` checks them."""

    ignore: Sequence[str] = option((), "A,B", "Columns that --target should skip.", "texts")
    family: str = option("auto", "NAME", "The kind of outcome.", choices=FamilyName)
    levels: Sequence[Any] | None = option(
        None, "A,B,C", "The outcome's levels in order.", "texts", check=_require_levels
    )
    positive: object = option(
        None, "LEVEL", "The event; by default the last level.", check=_require_level
    )
    link: str = option("logit", "NAME", "The link function.", choices=Link)
    categorical: Sequence[str] = option((), "A,B", "Numeric columns that are codes.", "texts")
    reference: Mapping[str, Any] | None = option(
        None, "COLUMN=LEVEL", "A reference level.", "level by column", check=_require_references
    )
    nonparallel: Sequence[str] = option(
        (), "A,B", "Ordinal terms with a slope per threshold.", "texts"
    )
    missing: str = option("drop", "NAME", "What to do with incomplete rows.", choices=Missing)
    imputations: int = option(
        20,
        "COUNT",
        "Data sets that --missing multiple fills in.",
        "integer",
        check=_whole_number(2, 1000),
    )
    impute_from: Sequence[str] = option((), "A,B", "Further columns that help to impute.", "texts")
    subset: str | None = option(
        None, "EXPRESSION", "Fit only these rows; in a survey, a domain.", check=_require_expression
    )
    method: str = option("auto", "NAME", "With ml, separated data are refused.", choices=Method)

    flexible: bool = option(
        False, "", "Let the data choose curves, pooling and pairs.", "switch", check=_require_switch
    )
    scorecard: bool = option(
        False,
        "",
        "Bin every column, and scale the model to points.",
        "switch",
        check=_require_switch,
    )
    base_points: float = option(
        600, "POINTS", "A scorecard's points at the base odds.", "number", check=_require_finite
    )
    base_odds: float = option(
        50, "ODDS", "Those odds against the event: 50 is 50 to 1.", "number", check=_require_scale
    )
    points_to_double: float = option(
        20, "POINTS", "The points that double those odds.", "number", check=_require_scale
    )

    weights: str | None = _column("weights", "How many times each row counts.")
    sampling_weights: str | None = _column("weights", "Survey weights.")
    sampling_strata: str | None = _column("labels", "A survey's strata.")
    fpc: str | None = _column("numbers", "Each stratum's size, or sampled share.")
    replicate_weights: Sequence[str] = option((), "A,B", "Columns, or a pattern: 'rep*'.", "texts")
    replicate_method: str | None = option(
        None, "NAME", "How those were made.", choices=ReplicateMethod
    )
    replicate_scale: float | Sequence[float] | None = option(
        None, "NUMBER", "In place of the method's own.", "numbers", check=_require_scales
    )
    offset: str | None = _column("numbers", "Added to the linear predictor.")
    trials: str | None = _column("weights", "Trials, if the outcome counts events.")
    strata: str | None = _column("labels", "Matched sets.")
    cluster: str | None = _column("labels", "Groups of related rows.")
    correlation: str | None = option(None, "NAME", "Within clusters, for GEE.", choices=Correlation)
    time: str | None = _column("numbers", "When each row was, for ar1.")
    quadrature: int | None = option(
        None, "POINTS", "For a random effect; 1 is Laplace.", "integer", check=_whole_number(1, 511)
    )
    se: str | None = option(None, "NAME", "The kind of standard errors.", choices=Errors)
    prevalence: float | Mapping[Any, float] | None = option(
        None, "SHARE", "The true event rate, or CLASS=SHARE.", "number, or by name"
    )

    penalty: float | str = option(
        0.0,
        "LAMBDA",
        "Its strength as in glmnet, or cv to choose it.",
        "number or word",
        check=_require_strength,
    )
    C: float | None = option(
        None, "NUMBER", "Or as in scikit-learn.", "number", check=_require_positive
    )
    l1_ratio: float | Sequence[float] = option(
        0.0, "SHARE", "The lasso's share; with cv, a list.", "numbers", check=_require_ratios
    )
    penalty_factor: Mapping[str, float] | None = option(
        None, "TERM=FACTOR", "0 leaves a term free.", "number by name"
    )
    penalty_groups: str | None = option(
        None, "NAME", "A lasso keeps or drops each of these whole.", choices=PenaltyGroups
    )
    bounds: Mapping[str, tuple[float | None, float | None]] | None = option(
        None, "TERM=LOW:HIGH", "Either may be left empty.", "limits by name"
    )
    scale: str | None = option(
        "auto", "NAME", "The columns' scaling for the penalty.", "word or none", choices=Scale
    )
    rule: str = option("best", "NAME", "With cv, 1se gives a simpler model.", choices=Rule)

    folds: int = option(5, "COUNT", "Folds of cross-validation.", "integer", check=require_folds)
    repeats: int = option(
        1, "COUNT", "Times to repeat the cross-validation.", "integer", check=_whole_number(1, 1000)
    )
    seed: int = option(0, "NUMBER", "For the folds and the split.", "integer", check=require_seed)
    test_size: float | None = option(
        None, "SHARE", "Keep these rows out, and test on them.", "number", check=require_share
    )
    validate_by: str | None = _column("dates", "Validate on later rows, by this date.")
    test_from: object = option(None, "DATE", "Keep rows from this date on out, and test on them.")
    window: int | None = option(
        None,
        "COUNT",
        "Train on only so many earlier periods.",
        "integer",
        check=_whole_number(1, 1000),
    )
    hold_out: str | None = option(
        None, "WHAT", "In validation: rows, or a grouping factor.", check=require_column_name
    )
    threshold: float | str | None = option(
        None, "RULE", "0.3, f1, recall=0.9 or costs=1:5.", check=_require_threshold
    )
    memory: float | str | None = option(
        None, "SIZE", "The peak, such as 1GB. More is streamed.", check=_require_size
    )
    scheduler: str | None = option(None, "ADDRESS", "Fit on this Dask cluster.")

    reading: ReadOptions = field(default_factory=ReadOptions)
    weights_imply: str | None = None
    """The keyword that `weights` has turned out to stand for."""
    needs_errors: bool = True
    """False in a fold, whose fit only predicts."""

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "FitSpec":
        """From keywords of `fit`, refusing what is invalid or cannot be combined."""
        given = changed_options(cls, arguments)
        for name, value in given.items():
            given[name] = value = _respelled(name, value)
            OPTIONS[name].require_valid(name, value)
            if OPTIONS[name].default == ():  # names, which pandas allows to be numbers
                given[name] = [] if value is None else [str(each) for each in _listed(value)]
            elif name == "levels":
                given[name] = _listed(value)
            elif OPTIONS[name].syntax == "switch":
                given[name] = bool(value)
        if "penalty_groups" in given and _listed(given.get("l1_ratio", 0)) == [0]:
            given["l1_ratio"] = 1.0
        # Folds repeat the fit later, by when the caller may have changed a list or a dict.
        spec = cls(**deepcopy(given), reading=ReadOptions.among(arguments))
        spec.require_compatible()
        return spec

    def require_compatible(self, terms: Iterable[str] = ()) -> None:
        """Refuse what cannot be combined, among the options and a formula's `features`."""
        features = self.features().union(terms)
        for (one, other), message in CONFLICTS.items():
            if one in features and other in features:
                both = f"{one.replace('a ', 'A ', 1)} and {other} cannot be used together"
                cause = _IMPLIED[self.weights_imply] if self.weights_imply in (one, other) else ""
                raise OptionError(cause + message.format(both=both))

    def features(self) -> set[str]:
        """What is asked for, as `CONFLICTS` and `NEEDS_MEMORY` spell it."""
        asked = set()
        for name, declared in OPTIONS.items():
            value = getattr(self, name)
            plain = isinstance(value, Real) and value == declared.default
            if value is declared.default or plain or (isinstance(value, list | dict) and not value):
                asked.add(f"no {name}")
            else:
                asked |= {name, f"{name}={value!r}"} if isinstance(value, str) else {name}
        shaped = any(self.l1_ratios) or self.penalty_factor is not None
        derived = {
            "lambda": bool(self.penalty),
            "a penalty": self.penalised,
            "no strength": not self.penalty and self.C is None,
            "a shape of penalty": shaped,
            "no lasso": not all(self.l1_ratios),
            "a fixed penalty": not self.tuned,
            "several l1_ratios": len(self.l1_ratios) > 1,
            "another link": self.link != "logit",
            "other errors": self.se not in (None, "model"),
            "no multiple": self.missing != "multiple",
            "errors beside the design's": self.se not in (None, "survey"),
            "unscaled replicates": self.replicate_method is None and self.replicate_scale is None,
            "unclustered robust errors": self.se not in (None, "model") and self.cluster is None,
            "no ar1": self.correlation != "ar1",
        }
        return asked | {name for name, holds in derived.items() if holds}

    def require_partitionable(self, terms: Iterable[str] = ()) -> None:
        """Refuse the options and a formula's `features` that need all the rows in one memory."""
        for feature in sorted(self.features().union(terms) & NEEDS_MEMORY.keys()):
            refuse_on_partitions(re.sub("^a ", "A ", feature), NEEDS_MEMORY[feature])

    def columns(self) -> dict[str, str]:
        """The column that each keyword names."""
        roles = (n for n, each in OPTIONS.items() if each.column)
        return {role: name for role in roles if (name := getattr(self, role))}

    @property
    def grouped(self) -> bool:
        """Whether a row may stand for several observations."""
        return (self.weights or self.sampling_weights or self.trials) is not None

    @property
    def has_design(self) -> bool:
        """Whether the errors are those of a survey's design."""
        domain = self.sampling_weights and self.subset and self.se is None
        parts = self.sampling_strata or self.fpc or self.replicate_weights
        return bool(parts or domain or self.se == "survey")

    @property
    def tuned(self) -> bool:
        """Whether cross-validation chooses the penalty."""
        return self.penalty == "cv"

    @property
    def penalised(self) -> bool:
        """Whether there is a penalty, by either spelling."""
        return bool(self.penalty) or self.C not in (None, inf)

    @property
    def l1_ratios(self) -> list[float]:
        """The one share of the lasso, or those to choose from."""
        return [float(ratio) for ratio in _listed(self.l1_ratio)]


OPTIONS = declared_options(cast(Any, FitSpec))

FAMILY_KEYWORDS = {
    "nonparallel": "Leave it out, or set family='ordinal' if the classes have an order.",
    "strata": "Use a random term, such as (1 | g), in its place.",
    "prevalence": "Use sampling_weights.",
}
"""The keywords that only some families take, as `Family.keywords` says, each with its cure."""
