"""The keywords of `fit`, checked and sorted by the step that each belongs to."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields
from math import inf
from typing import Any, TypeVar

from logitkit.errors import OptionError
from logitkit.evaluation import ThresholdRule
from logitkit.files.options import ReadOptions
from logitkit.fitting.estimation import EstimationSpec
from logitkit.fitting.penalty_spec import PenaltySpec
from logitkit.fitting.roles import ColumnRoles
from logitkit.inference.robust import check_errors

T = TypeVar("T")

_NAME_LISTS = ("categorical", "nonparallel", "ignore")
_MUTABLE = ("levels", "prevalence", "l1_ratio", "penalty_factor", "bounds", "reference")


@dataclass(frozen=True)
class FitSpec:
    """Every option of a fit. Each part takes the keywords that are named as its fields are."""

    reading: ReadOptions
    roles: ColumnRoles
    estimation: EstimationSpec
    threshold: ThresholdRule | None
    test_size: float | None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "FitSpec":
        """From all of the keywords, refusing those that are invalid or do not suit each other."""
        keywords = dict(given)
        keywords |= {name: _names(given[name]) for name in _NAME_LISTS}
        # Folds repeat the fit later, by when the caller may have changed these.
        keywords |= {name: deepcopy(given[name]) for name in _MUTABLE if given[name] is not None}
        keywords["reference"] = keywords["reference"] or {}
        keywords["request"] = _part(PenaltySpec, keywords)
        keywords["se"] = _kind_of_errors(keywords)
        # C multiplies the summed loss, so the weights have to keep their scale.
        keywords["insists_on_counts"] = keywords["se"] == "model" or given["C"] not in (None, inf)
        estimation, roles = _part(EstimationSpec, keywords), _part(ColumnRoles, keywords)
        threshold = None if given["threshold"] is None else ThresholdRule.read(given["threshold"])
        return cls(_part(ReadOptions, keywords), roles, estimation, threshold, given["test_size"])


def _part(kind: type[T], keywords: Mapping[str, Any]) -> T:
    names = (field.name for field in fields(kind))  # type: ignore[arg-type]
    return kind(**{name: keywords[name] for name in names if name in keywords})


def _names(given: Sequence[str] | str | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _kind_of_errors(keywords: Mapping[str, Any]) -> str | None:
    clustered, sampled = (keywords[name] is not None for name in ("cluster", "sampling_weights"))
    kind = check_errors(keywords["se"], clustered, sampled)
    if kind in (None, "model"):
        return kind
    if keywords["request"].wanted or keywords["bounds"]:
        raise OptionError("No standard errors hold under a penalty or bounds. Fit without them.")
    if keywords["strata"] is not None:
        raise OptionError(
            "strata takes no robust errors: its likelihood already allows for the sets."
        )
    return kind
