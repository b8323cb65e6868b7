"""`fit`: a formula and a table to a model."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from logitkit.errors import DataError, LeakageWarning, OptionError, SeparationWarning, listing
from logitkit.evaluation import ThresholdRule
from logitkit.evaluation.folds import split_off
from logitkit.files.access import open_table
from logitkit.files.options import Reading
from logitkit.inference.robust import choose_errors
from logitkit.model.fitted import Fitted
from logitkit.model.model import Model
from logitkit.model.penalties import PenaltyRequest
from logitkit.model.procedure import Procedure
from logitkit.model.reading import Account, read_cases
from logitkit.model.refitting import Method, Trial
from logitkit.model.roles import Roles
from logitkit.model.training import Recipe
from logitkit.partitions.cluster import is_dask
from logitkit.tables.columns import Table, row_place
from logitkit.tables.formula import Target
from logitkit.tables.frames import is_frame
from logitkit.tables.inputs import copied

if TYPE_CHECKING:
    from logitkit.streaming import Stream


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
    ignore: Sequence[str] | str = (),
    threshold: float | str | None = None,
    test_size: float | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    quote: str | None = None,
    header: bool = True,
    names: Sequence[str] | None = None,
    memory: float | str | None = None,
    scheduler: str | None = None,
) -> Model:
    """Fit a binary, multinomial or ordinal regression.

    Args:
        formula: Such as `"low ~ age + race * smoke"`. A dot stands for every other column.
        data: A pandas, polars, Arrow or Dask table, a dict of columns, or a file, folder or glob.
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
        folds, seed: How many stratified folds any cross-validation has, and the seed of any split.
        method: "firth", "ml", or "auto": maximum likelihood, but a finite answer if separated.
        categorical: Numeric columns to treat as factors.
        nonparallel: Terms of an ordinal model that get a slope at each threshold.
        reference: Reference levels, such as `{"race": "white"}`.
        missing: "drop" drops and counts incomplete rows; "error" refuses them; "impute" fills in
            medians and a missing level, for prediction.
        ignore: Columns that a dot in the formula should skip.
        threshold: The probability from which to predict the event; or how to choose it on held-out
            predictions: "f1", "recall=0.9", or "costs=1:5" for a false alarm and a miss.
        test_size: The share of rows to keep out of the fit, and to evaluate it on.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file, if it is not UTF-8.
        decimal: A file's decimal mark, where its numbers leave that open.
        separator, quote: A text file's marks, where they are unusual. The quote can be "none".
        header, names: False if a file has no header row; and then its columns' names.
        memory: The process's peak, such as "1GB". Files that need more are streamed. By default,
            half of the machine's.
        scheduler: The address of a Dask scheduler, whose workers then hold the rows.
    """
    command = _call(locals())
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
        ignore=_names(ignore),
    )
    reading = Reading(sheet, encoding, decimal, separator, quote, header, names)
    cut = None if threshold is None else ThresholdRule.read(threshold)
    if (stream := open_stream(data, reading, memory, scheduler)) is not None:
        from logitkit.streaming import fit_streamed

        streamed, account, tested = fit_streamed(formula, stream, roles, procedure, cut, test_size)
        return Model(_accounted(streamed.fitted, account), streamed, tested, command)
    cases, parsed, family, account = read_cases(formula, open_table(data, reading), roles)
    whole, test = Method(Recipe(parsed, family, roles), procedure, cut), None
    if test_size is not None:
        split = split_off(len(cases), test_size, seed, cases.groups)
        cases, test = cases.take(split.train), cases.take(split.test).normalised()
        if lacking := [
            own
            for own, n, m in zip(cases.classes, cases.totals(), test.totals(), strict=True)
            if m and not n
        ]:
            raise DataError(
                f"test_size leaves no training rows of {listing(lacking)}. Use another seed, or "
                "cross-validation."
            )
        note = f"Rows set aside for testing: {len(test):,}; the model is fitted to the others"
        account = account._replace(notes=(*account.notes, note))
    fitted = _accounted(whole.fit(cases), account)
    # The model keeps columns of its own, and lets the caller's table go.
    kept = fitted.study.rows().columns
    if missing == "impute":
        kept = {name: copied(column) for name, column in cases.columns.items()}
    trial = Trial(
        fitted, whole, replace(cases.observed().normalised(), columns=kept, place=row_place)
    )
    return Model(fitted, trial, None if test is None else trial.tested(test), command)


def open_stream(
    data: Any, reading: Reading, memory: float | str | None, scheduler: str | None
) -> "Stream | None":
    """None if the data is to be fitted in memory."""
    if (
        (is_frame(data) or isinstance(data, Mapping | Table))
        and not is_dask(data)
        and scheduler is None
    ):
        return None
    from logitkit.streaming import stream_of

    return stream_of(data, reading, memory, scheduler)


_DEFAULTS = {name: own.default for name, own in inspect.signature(fit).parameters.items()}


def _call(arguments: Mapping[str, Any]) -> str:
    """The call as a user would type it."""
    formula, data = arguments["formula"], arguments["data"]
    shown = [repr(formula), repr(fspath(data)) if isinstance(data, str | PathLike) else "data"]
    for name, default in list(_DEFAULTS.items())[2:]:
        if arguments[name] is not default and repr(arguments[name]) != repr(default):
            shown.append(f"{name}={arguments[name]!r}")
    return f"lk.fit({', '.join(shown)})"


def _accounted(fitted: Fitted, account: Account) -> Fitted:
    """Add what became of the table, and warn of what the caller must not miss."""
    found = fitted.study.findings
    single = {
        variable.name: "constant"
        for variable, coding in fitted.study.design.codings.items()
        if coding.levels is not None and len(coding.levels) == 1
    }
    reasons = ", ".join(f"{name} ({why})" for name, why in {**account.left_out, **single}.items())
    notes = (*account.notes, *([f"Left out: {reasons}"] if reasons else ()), *found.notes)
    if found.warnings:
        warnings.warn(" ".join([*found.warnings, *account.leaks]), SeparationWarning, stacklevel=3)
    elif account.leaks:
        warnings.warn(" ".join(account.leaks), LeakageWarning, stacklevel=3)
    found = replace(found, warnings=(*found.warnings, *account.leaks), notes=notes)
    study = replace(fitted.study, findings=found)
    return replace(fitted, study=study, n_dropped=account.n_dropped, left_out=account.left_out)


def _names(given: Sequence[str] | str | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
