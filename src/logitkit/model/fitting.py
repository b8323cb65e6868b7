"""`fit`: a formula and a table to a model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from logitkit.errors import (
    ConvergenceError,
    OptionError,
    SeparationError,
    SeparationWarning,
    require_choice,
)
from logitkit.inference import Digest, estimate, require_covariance
from logitkit.inference.findings import NO_ERRORS_IN_BOUNDS
from logitkit.likelihoods import LINKS
from logitkit.model.model import Model
from logitkit.model.penalties import PenaltyRequest
from logitkit.model.training import Roles, Training, prepare
from logitkit.solvers import (
    FULL_ACCURACY,
    Emphasis,
    Penaliser,
    Penalty,
    Predictor,
    Problem,
    Solution,
    solve,
)
from logitkit.tables.formula import Target
from logitkit.tables.frames import as_table
from logitkit.tables.settings import read_bounds

_SEPARATION_PENALTY = Penalty(100.0, scale="standard")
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
    cluster: str | None = None,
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
        cluster: A column whose groups cross-validation keeps together.
        penalty: glmnet's lambda, or "cv" to choose it by cross-validated log loss.
        C: scikit-learn's spelling of the penalty: lambda = 1 / (n * C).
        l1_ratio: The lasso's share of the penalty. With "cv", also a list to choose from.
        scale: How columns are scaled for the penalty: "standard", "minmax" or None. "auto" is
            "standard" with `penalty` and None with `C`. Coefficients stay in the data's units.
        penalty_factor: Multipliers of the penalty by term; 0 leaves a term free.
        bounds: (lower, upper) limits on coefficients by term; None is no limit.
        rule: With "cv": "best", or "1se" for the strongest penalty within an error of the best.
        folds, seed: With "cv": how many stratified folds, and the seed that deals them.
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
    request = PenaltyRequest(penalty, C, l1_ratio, scale, penalty_factor, rule, folds, seed)
    if method == "ml" and request.wanted:
        raise OptionError("method='ml' means no penalty. Leave out one or the other.")
    for keyword, name in ("weights", weights), ("offset", offset), ("cluster", cluster):
        if name is not None and not isinstance(name, str):
            raise OptionError(f"{keyword} takes a column's name. Add the values to the table.")
    if cluster is not None and not request.tuned:
        raise OptionError("cluster groups the folds of penalty='cv', and has no other use.")
    names = [categorical] if isinstance(categorical, str) else list(categorical or ())
    roles = Roles(
        family, link, levels, positive, weights, offset, cluster, names, reference or {}, missing
    )
    training = prepare(
        formula, as_table(data, sheet=sheet, encoding=encoding, decimal=decimal), roles
    )
    limits = read_bounds(bounds, training.problem.source.n_columns, training.design.find)
    training = training._replace(problem=training.problem._replace(bounds=limits))
    model = _fit_training(training, request, method, offset)
    for message in model.summary().findings.warnings:
        warnings.warn(message, SeparationWarning, stacklevel=2)
    return model


def _fit_training(
    training: Training, request: PenaltyRequest, method: str, offset: str | None
) -> Model:
    problem, design = training.problem, training.design
    if not request.wanted and design.texts():
        raise OptionError(f"{design.texts()[0]} needs a penalty, such as penalty='cv'.")
    if not request.wanted and problem.bounds is None:
        require_covariance(
            problem, "Add a penalty, such as penalty='cv', or use fewer columns or levels."
        )
    emphasis, names = request.emphasis(training), design.names()
    penalty, tuning = request.resolve(training, emphasis)
    solution = _solve(problem, penalty, emphasis)
    digest, messages, cure = Digest.of(solution), [], "fit without a penalty"
    if solution.separated:
        cause = digest.separation(names, training.outcome)
        if penalty is not None:
            raise SeparationError(f"{cause} Give those columns a penalty_factor above 0.")
        if method == "ml":
            raise SeparationError(f"{cause} Use method='auto', add a penalty, or drop the columns.")
        messages.append(f"{cause} A light ridge (C=100, standardised columns) was fitted instead.")
        penalty, cure = _SEPARATION_PENALTY, "drop or merge the separating columns"
        kept = np.delete(np.arange(len(names)), digest.aliased)
        ridge = _solve(problem.select(kept), penalty, Emphasis())
        coefficients = ridge.coefficients.spread(kept, len(names))
        digest = digest._replace(coefficients=coefficients, loss=ridge.loss())

    findings = replace(
        digest.findings(names, training.outcome, training.classes, penalty),
        references=design.references(),
        texts=design.texts(),
        warnings=tuple(messages),
        notes=(*training.notes, *([tuning.account(request.rule)] if tuning else [])),
    )
    if penalty is None and problem.bounds is None:
        findings = replace(findings, estimates=estimate(solution, findings.estimates))
    elif penalty is None:
        findings = replace(findings, no_errors=NO_ERRORS_IN_BOUNDS)
    else:
        cure = "leave out the text and the penalty" if design.texts() else cure
        no_errors = f"Ordinary errors and tests do not hold under a penalty. To get them, {cure}."
        findings = replace(findings, no_errors=no_errors)
    predictor = Predictor(
        problem.likelihood, digest.coefficients.against_first_class(problem.likelihood)
    )
    return Model(findings, design, predictor, offset, training.n_dropped, training.left_out, tuning)


def _solve(problem: Problem, penalty: Penalty | None, emphasis: Emphasis) -> Solution:
    source = problem.source
    if penalty is not None:
        problem = Penaliser(problem, penalty.scale, emphasis).at(penalty.C, penalty.l1_ratio)
    # A gap of 5e-7 in the log-likelihood is 0.001 standard errors.
    large = source.n_rows > _FULL_ACCURACY_ROWS
    solution = solve(problem, min(5e-7 / problem.entropy(), 1e-10) if large else FULL_ACCURACY)
    if not solution.converged and not solution.separated:
        raise ConvergenceError(
            f"The fit did not converge: {solution.stop.value} after {len(solution.values) - 1} "
            "steps. Look for extreme values in the columns, weights and offset, or add a penalty."
        )
    return solution
