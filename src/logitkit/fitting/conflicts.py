"""What a fit's options cannot be combined with, and what to do instead."""

from typing import NoReturn

from logitkit.errors import OptionError

_EITHER = "Leave out one or the other."
_NO_ERRORS = "No standard errors hold under a penalty or bounds. Fit without them."

_USE_CLUSTER = "Use cluster in place of the random term."
_USE_SPLINE = "Use a spline of fixed size, such as bs(x, df=4)."
_NOT_WITH_RANDOM = {
    "cluster": "Each allows for the groups, so leave out one or the other.",
    "strata": "Each allows for the groups, so leave out one or the other.",
    "other errors": "Leave out se, or use cluster in place of the random term.",
    "method='firth'": "Leave out method: separating columns then get a weak prior.",
    "missing='impute'": "Use missing='drop', or impute several times and pool the fits.",
    **dict.fromkeys(("a penalty", "bounds"), "Use the groups as a plain factor."),
    **dict.fromkeys(("sampling_weights", "prevalence", "nonparallel"), _USE_CLUSTER),
}
_NOT_WITH_SMOOTH = {
    "cluster": "Use the random term (1 | g), or a spline of fixed size, such as bs(x, df=4).",
    "bounds": "For a curve that only rises, write s(x, monotone='up').",
    "method='firth'": "Leave out method: separating columns then get a weak prior.",
    **dict.fromkeys(
        ("a penalty", "sampling_weights", "other errors", "strata", "nonparallel"), _USE_SPLINE
    ),
}

_NOT_WITH_MULTIPLE = {
    **dict.fromkeys(("a penalty", "bounds", "flexible"), "For prediction, use missing='impute'."),
    **dict.fromkeys(("a random term", "correlation"), "Use cluster alone."),
    **dict.fromkeys(("weights", "trials"), "Give each observation its own row."),
    "a smooth term": _USE_SPLINE,
    "strata": "Use missing='drop'.",
    "method='firth'": "Leave out method.",
}
_NOT_WITH_SCORECARD = {
    **dict.fromkeys(
        ("missing='impute'", "missing='multiple'"),
        "A scorecard gives gaps their own bin. Leave out missing.",
    ),
    **dict.fromkeys(
        (
            "flexible",
            "another link",
            "a random term",
            "a smooth term",
            "strata",
            "offset",
            "correlation",
            "nonparallel",
            "bounds",
            "reference",
            "method='firth'",
            "method='ml'",
            "other errors",
        ),
        _EITHER,
    ),
}
_DESIGN = "sampling_strata", "fpc", "replicate_weights"
_NEEDS = {
    "no sampling_weights": (
        (*_DESIGN, "se='survey'"),
        "sampling_weights. If every row had the same chance, give a column of ones.",
    ),
    "no replicate_weights": (("replicate_method", "replicate_scale"), "replicate_weights."),
    "no validate_by": (("test_from", "window"), "validate_by, the column of dates."),
    "no multiple": (("imputations", "impute_from"), "missing='multiple'."),
    "no scorecard": (("base_points", "base_odds", "points_to_double"), "scorecard."),
}

_NOT_WITH_FLEXIBLE = {
    **dict.fromkeys(
        ("a penalty", "a shape of penalty", "method='ml'", "method='firth'"),
        "It chooses its own penalties, so leave out the other.",
    ),
    **dict.fromkeys(("bounds", "strata", "correlation", "se"), _EITHER),
    "nonparallel": "Use family='multinomial' with it.",
    "reference": "Its levels are compared with their average, so leave out reference.",
}

CONFLICTS = {
    **{("flexible", other): f"{{both}}. {cure}" for other, cure in _NOT_WITH_FLEXIBLE.items()},
    ("strata", "sampling_weights"): (
        "{both}: strata names matched sets. For a survey's strata, use sampling_strata."
    ),
    **{
        (name, lacking): f"{name} needs {what}"
        for lacking, (names, what) in _NEEDS.items()
        for name in names
    },
    ("replicate_weights", "unscaled replicates"): (
        "replicate_weights needs replicate_method, which the survey's documentation names: 'jk1', "
        "'jk2', 'brr', 'fay', 'sdr' or 'bootstrap'."
    ),
    **{
        ("replicate_weights", other): (
            f"{{both}}. The replicates already hold the design, so leave out {other}."
        )
        for other in ("sampling_strata", "fpc", "cluster")
    },
    **{
        (name, "errors beside the design's"): "A survey design has its own errors. Leave out se."
        for name in _DESIGN
    },
    ("test_from", "test_size"): f"{{both}}. {_EITHER}",
    **{("validate_by", other): f"{{both}}. {_EITHER}" for other in ("hold_out", "strata")},
    ("validate_by", "repeats"): (
        "{both}. Periods are not dealt at random, so every repeat would be the same. "
        "Leave out repeats."
    ),
    ("lambda", "C"): "penalty and C are two spellings of one setting. Give only one.",
    ("several l1_ratios", "a fixed penalty"): (
        "Only penalty='cv' can choose among several values of l1_ratio."
    ),
    ("penalty_groups", "no strength"): (
        "penalty_groups shapes a penalty, but there is none. Set penalty to a number or to 'cv'."
    ),
    ("penalty_groups", "no lasso"): "penalty_groups needs an l1_ratio above 0.",
    ("a shape of penalty", "no strength"): (
        "l1_ratio and penalty_factor shape a penalty, but there is none. Set penalty to a number "
        "or to 'cv'."
    ),
    **{
        (se, other): f"{se} is not valid with {other}. Leave out se, or use 'hc1'."
        for se in ("se='model'", "se='quasi'")
        for other in ("cluster", "sampling_weights")
    },
    ("other errors", "a penalty"): _NO_ERRORS,
    ("other errors", "bounds"): _NO_ERRORS,
    ("unclustered robust errors", "strata"): (
        "With strata, robust errors need cluster: a column of people or places above the sets."
    ),
    ("method='ml'", "a penalty"): f"method='ml' takes no penalty. {_EITHER}",
    ("method='firth'", "a penalty"): f"method='firth' takes no penalty. {_EITHER}",
    ("method='firth'", "bounds"): "method='firth' takes no bounds. Use a penalty with them.",
    **{
        (name, other): f"{name} takes no penalty or bounds. {_EITHER}"
        for name in ("strata", "nonparallel")
        for other in ("a penalty", "bounds")
    },
    **{
        ("method='firth'", feature): f"Firth's method is not available with {name}. {cure}."
        for feature, name, cure in (
            ("strata", "strata", "Leave out method"),
            ("sampling_weights", "sampling weights", "Use penalty='cv'"),
            ("cluster", "cluster", "Use penalty='cv'"),
        )
    },
    ("weights", "sampling_weights"): (
        "{both}. Multiply them into sampling_weights, or repeat the rows."
    ),
    ("weights", "trials"): "{both}. Multiply the events and the trials by the weights instead.",
    ("sampling_weights", "trials"): "{both}. Give each outcome its own row and weight instead.",
    ("strata", "prevalence"): (
        "{both}. A conditional model has no intercept to correct, so leave out prevalence."
    ),
    ("sampling_weights", "prevalence"): (
        "{both}. The weights already restore the population's shares, so leave out prevalence."
    ),
    ("strata", "another link"): "strata is valid only with the logit link. Leave out link.",
    ("prevalence", "another link"): (
        "prevalence is valid only with the logit link. Leave out link, or use sampling_weights."
    ),
    ("correlation", "no cluster"): "correlation needs cluster, the column of the groups.",
    ("correlation='ar1'", "no time"): "correlation='ar1' needs time, the column that orders rows.",
    ("time", "no ar1"): "time is only for correlation='ar1'. For a trend, put it in the formula.",
    **{
        ("correlation='ar1'", name): "{both}. Use correlation='exchangeable'."
        for name in ("weights", "trials")
    },
    **{
        ("correlation", other): (
            "{both}. Leave out correlation: cluster alone still gives errors that hold."
        )
        for other in ("sampling_weights", "prevalence", "se='hc1'")
    },
    **{
        ("correlation", other): f"{{both}}. {_EITHER}"
        for other in ("a penalty", "bounds", "method='firth'", "missing='impute'")
    },
    ("quadrature", "no random term"): "quadrature needs a random term, such as (1 | g).",
    ("hold_out", "no random term"): (
        "hold_out needs a random term. To keep groups whole, use cluster."
    ),
    **{("a random term", other): f"{{both}}. {cure}" for other, cure in _NOT_WITH_RANDOM.items()},
    **{("a smooth term", other): f"{{both}}. {cure}" for other, cure in _NOT_WITH_SMOOTH.items()},
    **{("scorecard", other): f"{{both}}. {cure}" for other, cure in _NOT_WITH_SCORECARD.items()},
    **{
        ("missing='multiple'", other): f"{{both}}. {cure}"
        for other, cure in _NOT_WITH_MULTIPLE.items()
    },
}
"""The pairs of `FitSpec.features` that cannot be combined, each with its message."""

NEEDS_MEMORY = {
    "a random term": "Use cluster in its place",
    "penalty='cv'": "Give the penalty a number",
    "missing='impute'": "Leave it out",
    "strata": "Leave it out",
    "nonparallel": "Leave it out",
    "correlation": "Use cluster alone",
    "subset": "Filter the file first",
    **dict.fromkeys((*_DESIGN, "se='survey'", "flexible", "scorecard"), "Leave it out"),
    **dict.fromkeys(("missing='multiple'", "validate_by", "repeats"), "Leave it out"),
}
"""The features that cannot run on partitions, each with its cure."""


def refuse_on_partitions(what: str, cure: str = "Leave it out") -> NoReturn:
    """Refuse something that needs all the rows in one memory."""
    raise OptionError(
        f"{what} cannot run on partitions, which this data is read in. {cure}, or fit in memory: "
        "raise the option memory, or use fewer rows."
    )
