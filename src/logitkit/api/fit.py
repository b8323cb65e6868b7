"""`fit`: a formula and a table to a model."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from logitkit.data.frames import is_frame
from logitkit.data.table import Table
from logitkit.errors import LeakageWarning, OptionError, SeparationWarning, warn
from logitkit.files.access import open_table
from logitkit.files.options import Gaps, ReadOptions
from logitkit.fitting.in_memory import fit_table
from logitkit.fitting.spec import (
    Correlation,
    Errors,
    FamilyName,
    FitSpec,
    Link,
    Method,
    Missing,
    PenaltyGroups,
    ReplicateMethod,
    Rule,
    Scale,
)
from logitkit.formula.terms import Target
from logitkit.model.model import Model
from logitkit.model.update_method import Origin
from logitkit.notes import Alert, Note
from logitkit.options import declared_options
from logitkit.partitions.cluster import is_dask
from logitkit.report.notes import sentence
from logitkit.streaming.budget import budget_of, fits_in_memory

if TYPE_CHECKING:
    from logitkit.streaming.sources import Stream


def fit(
    formula: str | Target,
    data: Any,
    *,
    family: FamilyName = "auto",
    levels: Sequence[Any] | None = None,
    positive: Any = None,
    link: Link = "logit",
    flexible: bool = False,
    scorecard: bool = False,
    base_points: float = 600,
    base_odds: float = 50,
    points_to_double: float = 20,
    weights: str | None = None,
    sampling_weights: str | None = None,
    sampling_strata: str | None = None,
    fpc: str | None = None,
    replicate_weights: Sequence[str] | str = (),
    replicate_method: ReplicateMethod = None,
    replicate_scale: float | Sequence[float] | None = None,
    subset: str | None = None,
    offset: str | None = None,
    trials: str | None = None,
    strata: str | None = None,
    cluster: str | None = None,
    correlation: Correlation = None,
    time: str | None = None,
    quadrature: int | None = None,
    se: Errors = None,
    prevalence: float | Mapping[Any, float] | None = None,
    penalty: float | Literal["cv"] = 0.0,
    C: float | None = None,
    l1_ratio: float | Sequence[float] = 0.0,
    scale: Scale = "auto",
    penalty_factor: Mapping[str, float] | None = None,
    penalty_groups: PenaltyGroups = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    rule: Rule = "best",
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    method: Method = "auto",
    categorical: Sequence[str] | str = (),
    nonparallel: Sequence[str] | str = (),
    reference: Mapping[str, Any] | None = None,
    missing: Missing = "drop",
    imputations: int = 20,
    impute_from: Sequence[str] | str = (),
    ignore: Sequence[str] | str = (),
    threshold: float | str | None = None,
    test_size: float | None = None,
    validate_by: str | None = None,
    test_from: Any = None,
    window: int | None = None,
    hold_out: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    quote: str | None = None,
    header: bool = True,
    names: Sequence[str] | None = None,
    na_values: Gaps = None,
    memory: float | str | None = None,
    scheduler: str | None = None,
) -> Model:
    """Fit a binary, multinomial or ordinal regression.

    Args:
        formula: Such as `"low ~ age + race * smoke"`. A dot stands for every other column.
            `(1 | clinic)` is a random term, and `s(age)` a smooth one.
        data: A pandas, polars, Arrow or Dask table, a dict of columns, or a file, folder or glob.
        family: "binary" (R's "binomial"), "multinomial" or "ordinal". "auto" goes by the outcome.
        levels: The outcome's levels, in order.
        positive: The event of a binary outcome; by default its last level.
        link: "logit", "probit" or "cloglog".
        flexible: Whether the data choose the terms: curves, pooled levels, dates, gaps and pairs.
        scorecard: Whether to bin every column, and to scale the model to whole points.
        base_points, base_odds, points_to_double: A scorecard's scale: its points at these odds
            against the event, and how many more points double those odds.
        weights: A column that counts how many observations each row stands for. Fractions are taken
            as sampling weights, and the weights of an outcome that holds shares as its trials.
        sampling_weights: A column of inverse probabilities of selection. Errors become robust.
        sampling_strata: A column of a survey's strata, within which `cluster` numbers the primary
            units.
        fpc: A column of each stratum's count of primary units in the population, or of the share
            that was sampled.
        replicate_weights: A survey's columns of replicate weights, or a pattern such as "rep*".
        replicate_method: How they were made: "jk1", "jk2", "brr", "fay", "sdr" or "bootstrap".
        replicate_scale: What multiplies the replicates' squared deviations, in place of the
            method's own: one number, or one for each.
        subset: An expression, as inside `I()`, for the rows to fit. With `sampling_weights` they
            are a domain, which keeps the design.
        offset: A column that is added to the linear predictor.
        trials: A column of trials, among which the outcome counts the events.
        strata: A column of matched sets, for conditional logistic regression.
        cluster: A column that groups related rows. Errors are clustered; folds keep them whole.
        correlation: "exchangeable" or "ar1": the working correlation within each cluster, for GEE.
        time: The column that says when each row was observed, for "ar1".
        quadrature: How many points integrate one random effect; 1 is Laplace's approximation. By
            default they are added until the answer settles.
        se: "model", "quasi", "survey", or "hc0" to "hc3". By default "survey" with a design, "hc0"
            with clusters or sampling weights, "hc3" with under 30 clusters, and "quasi" with
            overdispersed trials.
        prevalence: The event's share of the population, or a dict of shares by class, where rows
            were sampled by outcome. It corrects the intercept.
        penalty: glmnet's lambda, or "cv" to choose it by cross-validated log loss.
        C: scikit-learn's spelling of the penalty: lambda = 1 / (n * C).
        l1_ratio: The lasso's share of the penalty. With "cv", also a list to choose from.
        scale: How columns are scaled for the penalty: "standard", "minmax" or None. "auto" is
            "standard" with `penalty` and None with `C`. Coefficients stay in the data's units.
        penalty_factor: Multipliers of the penalty by term; 0 leaves a term free.
        penalty_groups: "terms" makes a group lasso, which keeps or drops each term's columns
            together. `l1_ratio` is then 1 unless it is given above 0.
        bounds: (lower, upper) limits on coefficients by term; None is no limit.
        rule: With "cv": "best", or "1se" for the strongest penalty within an error of the best.
        folds, repeats: How many stratified folds any cross-validation has, and how often the
            model's validation is repeated with other folds.
        seed: That of any split or imputation.
        method: "firth", "ml", or "auto": maximum likelihood, but a finite answer if separated.
        categorical: Numeric columns to treat as factors.
        nonparallel: Terms of an ordinal model that get a slope at each threshold.
        reference: Reference levels, such as `{"race": "white"}`. For the outcome, it is the class
            that the others are compared with.
        missing: "drop" drops and counts incomplete rows; "error" refuses them; "impute" fills in
            medians and a missing level, for prediction; "multiple" imputes several times by chained
            equations, and pools the fits.
        imputations: How many data sets "multiple" fills in.
        impute_from: Columns outside the formula that help "multiple" to impute.
        ignore: Columns that a dot in the formula should skip.
        threshold: The probability from which to predict the event; or how to choose it on held-out
            predictions: "f1", "recall=0.9", or "costs=1:5" for a false alarm and a miss.
        test_size: The share of rows to keep out of the fit, and to evaluate it on.
        validate_by: A column of dates, or of numbers such as years. Validation then predicts later
            rows from earlier ones.
        test_from: With `validate_by`, the date from which rows are kept out of the fit, and tested.
        window: With `validate_by`, how many earlier periods each fold is fitted to; by default all.
        hold_out: What validation holds out of a mixed model: "rows", or the name of a grouping
            factor, whose groups are then new. By default groups if there is one factor.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file, if it is not UTF-8.
        decimal: A file's decimal mark, where its numbers leave that open.
        separator, quote: A text file's marks, where they are unusual. The quote can be "none".
        header, names: False if a file has no header row; and then its columns' names.
        na_values: What stands for a missing value, such as `["NA", -999]`, or a dict of such lists
            by column. Among labels it replaces the usual spellings, so `[]` keeps "NA" as a level.
        memory: The process's peak, such as "1GB". Files that need more are streamed. By default,
            half of the machine's.
        scheduler: The address of a Dask scheduler, whose workers then hold the rows.

    Returns:
        The fitted model. It has converged, or else an error was raised.

    Examples:
        >>> model = lk.fit("ill ~ age * group", data, reference={"group": "b"})
    """
    arguments = dict(locals())
    spec = FitSpec.of(arguments)
    if (stream := open_stream(data, spec)) is None:
        refitter, test = fit_table(formula, open_table(data, spec.reading), spec)
    else:
        from logitkit.streaming.fitting import fit_streamed

        refitter, test = fit_streamed(formula, stream, spec)
    _warn(refitter.result.notes)
    model = Model(refitter.result, refitter, test, _call(arguments))
    model._origin = Origin.of(fit, arguments)
    return model


def open_stream(data: Any, spec: FitSpec) -> "Stream | None":
    """None if the data is to be fitted in memory, for which no streaming code is loaded."""
    reading, memory, scheduler = spec.reading, spec.memory, spec.scheduler
    if isinstance(data, str | PathLike) and str(data) != "-":
        from logitkit.files.several import FileSet

        path = Path(data).expanduser()
        files = FileSet(path if scheduler is None else path.absolute(), reading)
        if scheduler is None and fits_in_memory(files.estimated_bytes(), memory):
            return None
        from logitkit.streaming.sources import FileStream

        return FileStream(files, budget_of(memory), scheduler)
    if is_dask(data) and hasattr(data, "columns"):
        from logitkit.streaming.sources import FrameStream

        reading.allow("a Dask frame")
        return FrameStream(data, reading.gaps, budget_of(memory), scheduler)
    if scheduler is not None:
        raise OptionError("scheduler needs a Dask frame, or files that the workers can read.")
    if is_frame(data) or isinstance(data, Mapping | Table | str | PathLike):
        return None
    from logitkit.streaming.sources import Stream

    return data if isinstance(data, Stream) else None  # the command line opens its own


def _call(arguments: Mapping[str, Any]) -> str:
    """The call as a user would type it."""
    formula, data = arguments["formula"], arguments["data"]
    shown = [repr(formula), repr(fspath(data)) if isinstance(data, str | PathLike) else "data"]
    options = {**declared_options(FitSpec), **declared_options(ReadOptions)}
    for name, (default, *_) in options.items():
        if arguments[name] is not default and repr(arguments[name]) != repr(default):
            shown.append(f"{name}={arguments[name]!r}")
    return f"lk.fit({', '.join(shown)})"


def _warn(notes: Sequence[Note]) -> None:
    """One warning for each category. A leak goes with the separation that it causes."""
    messages: dict[type[Warning], list[str]] = {}
    for note in notes:
        if isinstance(note, Alert) and not note.announced:
            merged = note.category is LeakageWarning and SeparationWarning in messages
            category = SeparationWarning if merged else note.category
            messages.setdefault(category, []).append(sentence(note))
    for category, texts in messages.items():
        warn(" ".join(texts), category)
