"""`fit`: a formula and a table to a model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, isfinite
from numbers import Real
from typing import Any

import numpy as np

from logitkit.errors import (
    ConvergenceError,
    OptionError,
    SeparationError,
    SeparationWarning,
    listing,
    require_choice,
)
from logitkit.inference import Digest, Penalty, Predictor, estimate
from logitkit.likelihoods import LINKS
from logitkit.model.model import Model
from logitkit.model.training import Roles, Training, prepare
from logitkit.solvers import FULL_ACCURACY, Problem, Solution, solve
from logitkit.tables.formula import Target
from logitkit.tables.frames import as_table

_SEPARATION_PENALTY = Penalty(100.0, "standard")
_FULL_ACCURACY_ROWS = 100_000


def fit(
    formula: str | Target,
    data: Any,
    *,
    family: str = "auto",
    levels: Sequence[Any] | None = None,
    positive: Any = None,
    link: str = "logit",
    weights: str | None = None,
    offset: str | None = None,
    penalty: float = 0.0,
    C: float | None = None,
    scale: str | None = "auto",
    method: str = "auto",
    categorical: Sequence[str] | str = (),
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
        offset: A column that is added to the linear predictor.
        penalty: glmnet's lambda.
        C: scikit-learn's spelling of the penalty: lambda = 1 / (n * C).
        scale: How columns are scaled for the penalty: "standard", "minmax" or None. "auto" is
            "standard" with `penalty` and None with `C`. Coefficients stay in the data's units.
        method: "auto" gives separated data a finite answer; "ml" raises instead.
        categorical: Numeric columns to treat as factors.
        reference: Reference levels, such as `{"race": "white"}`.
        missing: "drop" drops and counts incomplete rows; "error" refuses them.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file, if it is not UTF-8.
        decimal: A file's decimal mark, where its numbers leave that open.
    """
    require_choice("family", family, ("auto", "binary", "multinomial", "ordinal"))
    require_choice("link", link, tuple(LINKS))
    require_choice("method", method, ("auto", "ml"))
    require_choice("missing", missing, ("drop", "error"))
    require_choice("scale", scale, ("auto", "standard", "minmax", None))
    _check_penalty(penalty, C, method)
    for keyword, name in ("weights", weights), ("offset", offset):
        if name is not None and not isinstance(name, str):
            raise OptionError(f"{keyword} takes a column's name. Add the values to the table.")
    names = [categorical] if isinstance(categorical, str) else list(categorical or ())
    roles = Roles(family, link, levels, positive, weights, offset, names, reference or {}, missing)
    table = as_table(data, sheet=sheet, encoding=encoding, decimal=decimal)
    training = prepare(formula, table, roles)

    chosen = None
    if C is not None and isfinite(C):
        chosen = Penalty(C, None if scale == "auto" else scale)
    elif penalty:
        total = float(training.problem.totals().sum())
        chosen = Penalty(1 / (penalty * total), "standard" if scale == "auto" else scale)
    model = _fit_training(training, chosen, method, offset)
    for message in model.summary().findings.warnings:
        warnings.warn(message, SeparationWarning, stacklevel=2)
    return model


def _check_penalty(penalty: object, C: object, method: str) -> None:
    if not isinstance(penalty, Real) or not 0 <= float(penalty) < inf:
        raise OptionError(f"penalty must be a number from 0 up, not {penalty!r}.")
    if C is not None and (not isinstance(C, Real) or not float(C) > 0):
        raise OptionError(f"C must be a positive number, not {C!r}.")
    if penalty and C is not None:
        raise OptionError("penalty and C are two spellings of one setting. Give only one.")
    if method == "ml" and (penalty or C not in (None, inf)):
        raise OptionError("method='ml' means no penalty. Leave out one or the other.")


def _fit_training(
    training: Training, penalty: Penalty | None, method: str, offset: str | None
) -> Model:
    problem, names = training.problem, training.design.names()
    solution = _solve(problem, penalty)
    digest, messages, cure = Digest.of(solution), [], "fit without a penalty"
    if solution.separated:
        cause = (
            f"Separation: {listing((names[column] for column in digest.separating), 20)} can "
            f"predict {training.outcome} perfectly for some or all rows, so no finite "
            "maximum-likelihood estimate exists."
        )
        if method == "ml":
            raise SeparationError(f"{cause} Use method='auto', add a penalty, or drop the columns.")
        messages.append(f"{cause} A light ridge (C=100, standardised columns) was fitted instead.")
        penalty, cure = _SEPARATION_PENALTY, "drop or merge the separating columns"
        kept = np.delete(np.arange(len(names)), digest.aliased)
        ridge = _solve(problem.select(kept), penalty)
        coefficients = ridge.coefficients.spread(kept, len(names))
        digest = digest._replace(coefficients=coefficients, loss=ridge.loss())

    findings = replace(
        digest.findings(names, training.outcome, training.classes, penalty),
        references=training.design.references(),
        warnings=tuple(messages),
        notes=tuple(training.notes),
    )
    if penalty is None:
        findings = replace(findings, estimates=estimate(solution, findings.estimates))
    else:
        no_errors = f"Ordinary errors and tests do not hold under a penalty. To get them, {cure}."
        findings = replace(findings, no_errors=no_errors)
    predictor = Predictor(problem.likelihood, digest.coefficients)
    return Model(
        findings, training.design, predictor, offset, training.n_dropped, training.left_out
    )


def _solve(problem: Problem, penalty: Penalty | None) -> Solution:
    source = problem.source
    if penalty is not None:
        units = np.ones(source.n_columns)
        if penalty.scale == "standard":
            units = source.moments(problem.weights)[1]
        elif penalty.scale == "minmax":
            units = source.ranges()
        problem = problem._replace(ridge=np.where(units > 0, units, 1.0) ** 2 / penalty.C)
    # A gap of 5e-7 in the log-likelihood is 0.001 standard errors.
    large = source.n_rows > _FULL_ACCURACY_ROWS
    solution = solve(problem, min(5e-7 / problem.entropy(), 1e-10) if large else FULL_ACCURACY)
    if not solution.converged and not solution.separated:
        raise ConvergenceError(
            f"The fit did not converge: {solution.stop.value} after {len(solution.values) - 1} "
            "steps. Look for extreme values in the columns, weights and offset, or add a penalty."
        )
    return solution
