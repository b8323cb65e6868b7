"""`fit`: a formula and a table to a model."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from logitkit.errors import OptionError, SeparationWarning
from logitkit.inference.robust import choose_errors
from logitkit.model.model import Model
from logitkit.model.penalties import PenaltyRequest
from logitkit.model.procedure import Procedure
from logitkit.model.roles import Roles
from logitkit.model.training import prepare
from logitkit.tables.formula import Target
from logitkit.tables.frames import as_table


def fit(
    formula: str | Target,
    data: Any,
    *,
    family: str = "auto",
    levels: Sequence[Any] | None = None,
    positive: Any = None,
    link: str = "logit",
    weights: str | None = None,
    sampling_weights: str | None = None,
    offset: str | None = None,
    trials: str | None = None,
    strata: str | None = None,
    cluster: str | None = None,
    se: str | None = None,
    prevalence: float | Mapping[Any, float] | None = None,
    penalty: float | str = 0.0,
    C: float | None = None,
    l1_ratio: float | Sequence[float] = 0.0,
    scale: str | None = "auto",
    penalty_factor: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    rule: str = "best",
    folds: int = 5,
    seed: int = 0,
    method: str = "auto",
    categorical: Sequence[str] | str = (),
    nonparallel: Sequence[str] | str = (),
    reference: Mapping[str, Any] | None = None,
    missing: str = "drop",
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Model:
    """Fit a binary, multinomial or ordinal regression.

    Args:
        formula: Such as `"low ~ age + race * smoke"`. A dot stands for every other column.
        data: A pandas, polars or Arrow table, a dict of columns, or the path of a CSV or xlsx file.
        family: "binary", "multinomial" or "ordinal". "auto" goes by the outcome.
        levels: The outcome's levels, in order.
        positive: The event of a binary outcome; by default its last level.
        link: "logit", "probit" or "cloglog".
        weights: A column that counts how many observations each row stands for.
        sampling_weights: A column of inverse probabilities of selection. Errors become robust.
        offset: A column that is added to the linear predictor.
        trials: A column of trials, among which the outcome counts the events.
        strata: A column of matched sets, for conditional logistic regression.
        cluster: A column that groups related rows. Errors are clustered; folds keep them whole.
        se: "model", or "hc0" to "hc3". By default "hc0" with clusters or sampling weights.
        prevalence: The event's share of the population, or a dict of shares by class, where rows
            were sampled by outcome. It corrects the intercept.
        penalty: glmnet's lambda, or "cv" to choose it by cross-validated log loss.
        C: scikit-learn's spelling of the penalty: lambda = 1 / (n * C).
        l1_ratio: The lasso's share of the penalty. With "cv", also a list to choose from.
        scale: How columns are scaled for the penalty: "standard", "minmax" or None. "auto" is
            "standard" with `penalty` and None with `C`. Coefficients stay in the data's units.
        penalty_factor: Multipliers of the penalty by term; 0 leaves a term free.
        bounds: (lower, upper) limits on coefficients by term; None is no limit.
        rule: With "cv": "best", or "1se" for the strongest penalty within an error of the best.
        folds, seed: With "cv": how many stratified folds, and the seed that deals them.
        method: "firth", "ml", or "auto": maximum likelihood, but a finite answer if separated.
        categorical: Numeric columns to treat as factors.
        nonparallel: Terms of an ordinal model that get a slope at each threshold.
        reference: Reference levels, such as `{"race": "white"}`.
        missing: "drop" drops and counts incomplete rows; "error" refuses them.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file, if it is not UTF-8.
        decimal: A file's decimal mark, where its numbers leave that open.
    """
    request = PenaltyRequest(penalty, C, l1_ratio, scale, penalty_factor, rule, folds, seed)
    errors = choose_errors(se, cluster is not None, sampling_weights is not None)
    if se is not None and errors != "model" and (request.wanted or bounds):
        raise OptionError("No standard errors hold under a penalty or bounds. Fit without them.")
    if errors != "model" and strata is not None and cluster is sampling_weights is None:
        raise OptionError(
            "strata takes no robust errors: its likelihood already allows for the sets."
        )
    procedure = Procedure(request, method, errors)
    roles = Roles(
        family=family,
        link=link,
        levels=levels,
        positive=positive,
        weights=weights,
        sampling_weights=sampling_weights,
        offset=offset,
        trials=trials,
        cluster=cluster,
        strata=strata,
        prevalence=prevalence,
        categorical=_names(categorical),
        nonparallel=_names(nonparallel),
        reference=reference or {},
        bounds=bounds,
        missing=missing,
    )
    table = as_table(data, sheet=sheet, encoding=encoding, decimal=decimal)
    training = prepare(formula, table, roles)
    study, tuning = procedure.run(training)
    for message in study.findings.warnings:
        warnings.warn(message, SeparationWarning, stacklevel=2)
    return Model(study, offset, training.n_dropped, training.left_out, tuning)


def _names(given: Sequence[str] | str | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
