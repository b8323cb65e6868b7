"""`logitkit fit`."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from logitkit.cli import flags
from logitkit.cli.flags import flag, items, number, pairs, switch
from logitkit.errors import OptionError, require_choice

Many = list[str] | None


def fit(
    context: typer.Context,
    file: flags.File,
    target: Annotated[str | None, flag("COLUMN", "Model this column by all the others.")] = None,
    formula: Annotated[str | None, flag("TEXT", "Such as 'y ~ age + race * smoke'.")] = None,
    ignore: Annotated[Many, flag("A,B", "Columns that --target should skip.")] = None,
    save: Annotated[Path | None, flag("FILE", "Write the model, as JSON.")] = None,
    report: flags.Report = None,
    family: Annotated[str, flag("NAME", "auto, binary, multinomial or ordinal.")] = "auto",
    levels: Annotated[Many, flag("A,B,C", "The outcome's levels in order.")] = None,
    positive: Annotated[str | None, flag("LEVEL", "The event; by default the last level.")] = None,
    link: Annotated[str, flag("NAME", "logit, probit or cloglog.")] = "logit",
    categorical: Annotated[Many, flag("A,B", "Numeric columns that are codes.")] = None,
    reference: Annotated[Many, flag("COLUMN=LEVEL", "A reference level.")] = None,
    nonparallel: Annotated[Many, flag("A,B", "Ordinal terms with a slope per threshold.")] = None,
    missing: Annotated[str, flag("NAME", "Incomplete rows: drop, impute or error.")] = "drop",
    method: Annotated[str, flag("NAME", "auto, firth, or ml to refuse separated data.")] = "auto",
    weights: Annotated[str | None, flag("COLUMN", "How many times each row counts.")] = None,
    sampling_weights: Annotated[str | None, flag("COLUMN", "Survey weights.")] = None,
    offset: Annotated[str | None, flag("COLUMN", "Added to the linear predictor.")] = None,
    trials: Annotated[str | None, flag("COLUMN", "Trials, if the outcome counts events.")] = None,
    strata: Annotated[str | None, flag("COLUMN", "Matched sets.")] = None,
    cluster: Annotated[str | None, flag("COLUMN", "Groups of related rows.")] = None,
    se: Annotated[str | None, flag("NAME", "Standard errors: model, quasi, or hc0 to hc3.")] = None,
    prevalence: Annotated[Many, flag("SHARE", "The true event rate, or CLASS=SHARE.")] = None,
    penalty: Annotated[str, flag("LAMBDA", "Its strength as in glmnet, or cv to choose it.")] = "0",
    C: Annotated[float | None, flag("NUMBER", "Or as in scikit-learn.", "--C", "-C")] = None,
    l1_ratio: Annotated[str, flag("SHARE", "The lasso's share; with cv, a list: 0,0.5,1.")] = "0",
    penalty_factor: Annotated[Many, flag("TERM=FACTOR", "0 leaves a term free.")] = None,
    bounds: Annotated[Many, flag("TERM=LOW:HIGH", "Either may be left empty.")] = None,
    scale: Annotated[str, flag("NAME", "For the penalty: standard, minmax or none.")] = "auto",
    rule: Annotated[str, flag("NAME", "With cv: best, or 1se for a simpler model.")] = "best",
    folds: Annotated[int, flag("COUNT", "How many folds cross-validation has.")] = 5,
    seed: Annotated[int, flag("NUMBER", "The seed of the folds and the split.")] = 0,
    test_size: Annotated[
        float | None, flag("SHARE", "Keep these rows out, and test on them.")
    ] = None,
    no_validation: Annotated[bool, switch("--no-validation", "Skip cross-validation.")] = False,
    bootstrap: Annotated[int, flag("COUNT", "Correct for optimism, with so many samples.")] = 0,
    threshold: Annotated[str | None, flag("RULE", "0.3, f1, recall=0.9 or costs=1:5.")] = None,
    explain: Annotated[bool, switch("--explain", "Add the findings in sentences.")] = False,
    intervals: Annotated[str | None, flag("METHOD", "Add intervals: wald or profile.")] = None,
    level: Annotated[float, flag("SHARE", "The level of the added intervals.")] = 0.95,
    odds_ratios: Annotated[bool, switch("--odds-ratios", "Add a table of odds ratios.")] = False,
    crude: Annotated[bool, switch("--crude", "The same, with counts and crude ratios.")] = False,
    per: Annotated[Many, flag("COLUMN=STEP", "A step for odds ratios and effects.")] = None,
    tests: Annotated[bool, switch("--tests", "Add a test of each term.")] = False,
    test_method: Annotated[str | None, flag("METHOD", "For those tests: lr or wald.")] = None,
    contrast: Annotated[Many, flag("TEXT", "Add a contrast, such as 'a - b'.")] = None,
    joint: Annotated[bool, switch("--joint", "Also test the contrasts together.")] = False,
    effects: Annotated[bool, switch("--effects", "Add average marginal effects.")] = False,
    risk_differences: Annotated[bool, switch("--risk-differences", "Add those.")] = False,
    risk_ratios: Annotated[bool, switch("--risk-ratios", "Add those.")] = False,
    at: Annotated[Many, flag("COLUMN[=A,B]", "Add adjusted predictions over a grid.")] = None,
    proportional_odds: Annotated[str | None, flag("METHOD", "Test them: lr or brant.")] = None,
    diagnostics: Annotated[bool, switch("--diagnostics", "Add measures of fit, and VIF.")] = False,
    influence: Annotated[bool, switch("--influence", "Add the most influential rows.")] = False,
    compare: Annotated[Many, flag("FORMULA", "Compare with this model of the same rows.")] = None,
    pool: Annotated[list[Path] | None, flag("FILE", "Pool with this imputed data set.")] = None,
    memory: Annotated[
        str | None, flag("SIZE", "The peak, such as 1GB. Larger files are streamed.")
    ] = None,
    scheduler: Annotated[str | None, flag("ADDRESS", "Fit on this Dask cluster.")] = None,
    sheet: flags.Sheet = None,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    separator: flags.Separator = None,
    quote: flags.Quote = None,
    no_header: flags.NoHeader = False,
    names: flags.Names = None,
    na_values: flags.NaValues = None,
    style: Annotated[str, flag("NAME", "text, markdown, latex or json.", "--format")] = "text",
    as_json: flags.AsJson = False,
) -> None:
    """Fit a model to a table; print its summary and how well it predicts.

    \b
    Examples:
      logitkit fit churn.csv --target Churn --save model.json --report report.html
      logitkit fit study.xlsx --sheet Data --formula "low ~ age + race * smoke" --tests --effects
      logitkit fit survey.csv --target Rating --family ordinal --levels Low,Medium,High
      logitkit fit mail.csv --formula "label ~ text(message)" --penalty cv
    """
    given = dict(locals())
    if (target is None) == (formula is None):
        raise OptionError("Give either --target COLUMN or --formula FORMULA.")
    require_choice("--format", style, ("text", "markdown", "latex", "json"))
    from logitkit import model as models
    from logitkit.api import fit as fitting
    from logitkit.cli.output import Output
    from logitkit.cli.questions import answer, judge, require_possible_on_partitions
    from logitkit.files.access import open_table
    from logitkit.files.atomic import require_apart
    from logitkit.files.options import ReadOptions
    from logitkit.formula.terms import Target

    require_apart([save, report], [file, *(pool or ())])
    reading = ReadOptions(**flags.reading(context))
    read, stream = (
        partial(open_table, reading=reading),
        fitting.open_stream(file, reading, memory, scheduler),
    )
    if stream is not None:
        require_possible_on_partitions(context.params)
        context.with_resource(stream)
    fit_model: Callable[..., models.Model] = partial(
        fitting.fit, **_keywords(given, fitting.KEYWORDS)
    )
    wanted, table, output = (
        Target(target) if target is not None else str(formula),
        stream or read(file),
        Output(),
    )
    model = fit_model(wanted, table)
    if pool:
        pooled = models.pool(
            model, *(fit_model(wanted, read(other)) for other in pool), level=level
        )
        output.table("pooled", f"Pooled over {len(pool) + 1} imputed data sets", pooled)
    summary = model.summary()
    account = {"n_dropped": model.n_dropped, "left_out": model.left_out}
    output.add(summary.parts(), summary.to_dict() | account)
    answer(model, context.params, output)
    judge(model, context.params, output)
    if compare:
        others = [fit_model(other, table) for other in compare]
        output.table(
            "comparison", "Each model against the one before", models.compare(model, *others)
        )
    if save is not None:
        model.save(save)
    if report is not None:
        model.report(report, command=flags.command_line())
    output.show("json" if as_json else style)


def _prevalence(given: Many) -> float | dict[str, float] | None:
    if given and len(given) == 1 and "=" not in given[0]:
        return number(given[0], "--prevalence")
    return pairs(items(given), "--prevalence", "SHARE, or CLASS=SHARE for each class", number)


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "levels": lambda given: items(given) or None,
    "categorical": items,
    "nonparallel": items,
    "ignore": items,
    "prevalence": _prevalence,
    "penalty": lambda given: given if given == "cv" else number(given, "--penalty"),
    "l1_ratio": lambda given: [number(share, "--l1-ratio") for share in given.split(",")],
    "penalty_factor": lambda given: pairs(given, "--penalty-factor", "TERM=FACTOR", number),
    "bounds": lambda given: pairs(given, "--bounds", "TERM=LOW:HIGH", flags.limits),
    "scale": lambda given: None if given.lower() == "none" else given,
    "reference": lambda given: pairs(given, "--reference", "COLUMN=LEVEL", lambda level, _: level),
}


def _keywords(given: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Each flag goes to the keyword of its name, but those that have served to open the file."""
    from logitkit.files.options import ReadOptions

    used = {"memory", "scheduler", *(field.name for field in fields(ReadOptions))}
    keywords = {name: given[name] for name in names if name not in used}
    return keywords | {name: parse(given[name]) for name, parse in _PARSERS.items()}
