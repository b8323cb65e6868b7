"""The manual's table of the features that cannot be combined, by asking a `FitSpec` itself."""

from logitkit.errors import OptionError
from logitkit.fitting.spec import FitSpec

PARTITIONS = "partitions"
SURVEY = {"sampling_weights": "w"}
# Each feature's keywords, or for a kind of term the name that a formula gives it.
FEATURES = {
    "a random term": "a random term",
    "a smooth term": "a smooth term",
    "`flexible`": {"flexible": True},
    "`scorecard`": {"scorecard": True},
    "a penalty": {"penalty": 0.1},
    "`bounds`": {"bounds": {"x": (0, None)}},
    "Firth's method": {"method": "firth"},
    "another link": {"link": "probit"},
    "`nonparallel`": {"nonparallel": ["x"]},
    "`strata`": {"strata": "s"},
    "`weights`": {"weights": "w"},
    "`trials`": {"trials": "n"},
    "`offset`": {"offset": "o"},
    "`prevalence`": {"prevalence": 0.1},
    "`sampling_weights`": SURVEY,
    "a survey design": SURVEY | {"sampling_strata": "s"},
    "`subset`": {"subset": "x > 0"},
    "`cluster`": {"cluster": "c"},
    "GEE": {"cluster": "c", "correlation": "exchangeable"},
    "robust errors": {"se": "hc3"},
    '`missing="impute"`': {"missing": "impute"},
    '`missing="multiple"`': {"missing": "multiple"},
    "`validate_by`": {"validate_by": "d"},
    PARTITIONS: PARTITIONS,
}


def combine(one, other):
    keywords = [each for each in (one, other) if isinstance(each, dict)]
    terms = [each for each in (one, other) if isinstance(each, str)]
    try:
        spec = FitSpec.of({name: value for each in keywords for name, value in each.items()})
        spec.require_compatible(terms)
        if PARTITIONS in terms:
            spec.require_partitionable(terms)
    except OptionError:
        return False
    return True


def table():
    lines = ["| Feature | Cannot be combined with |", "|---|---|"]
    for name, feature in FEATURES.items():
        refused = [other for other in FEATURES if not combine(feature, FEATURES[other])]
        lines.append(f"| {name[0].upper()}{name[1:]} | {', '.join(refused)} |")
    return "\n".join(lines) + "\n"
