"""`logitkit fit`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from logitkit.cli import flags
from logitkit.cli.flags import flag, switch
from logitkit.cli.messages import command_line, tell
from logitkit.errors import OptionError, require_choice
from logitkit.files.options import ReadOptions
from logitkit.fitting.spec import FitSpec

Many = list[str] | None
Style = Annotated[str, flag("NAME", "text, markdown, latex, html or json.", "--format")]
STYLES = "text", "markdown", "latex", "html", "json"
_CARDS = ".md", ".xlsx"


@flags.with_options(options=FitSpec, reading=ReadOptions)
def fit(
    context: typer.Context,
    file: flags.File,
    target: Annotated[str | None, flag("COLUMN", "Model this column by all the others.")] = None,
    formula: Annotated[str | None, flag("TEXT", "Such as 'y ~ age + race * smoke'.")] = None,
    save: Annotated[Path | None, flag("FILE", "Write the model, as JSON.")] = None,
    no_groups: Annotated[bool, switch("--no-groups", "Save no group's label or effects.")] = False,
    report: flags.Report = None,
    card: Annotated[Path | None, flag("FILE", "Write the scorecard, as .md or .xlsx.")] = None,
    *,
    options: dict[str, Any],
    everything: Annotated[bool, switch("--all", "Show every table whole, and the names.")] = False,
    no_validation: Annotated[bool, switch("--no-validation", "Skip cross-validation.")] = False,
    bootstrap: Annotated[int, flag("COUNT", "Correct for optimism, with so many samples.")] = 0,
    gains: Annotated[bool, switch("--gains", "Add the gains and cut-off tables.")] = False,
    out_of_fold: Annotated[Path | None, flag("FILE", "Write held-out probabilities.")] = None,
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
    by: Annotated[str | None, flag("COLUMN[=A,B]", "Give those by subgroup, with a test.")] = None,
    pairwise: Annotated[Many, flag("COLUMN", "Compare every pair of its levels.")] = None,
    adjust: Annotated[str, flag("METHOD", "For pairs: tukey, holm, bonferroni or none.")] = "tukey",
    measure: Annotated[str | None, flag("NAME", "For pairs, such as risk_difference.")] = None,
    ratio: Annotated[
        tuple[str, str] | None, flag("TOP BOTTOM", "Add a ratio of coefficients.")
    ] = None,
    table: Annotated[bool, switch("--table", "Print a journal's table, not the summary.")] = False,
    choice_shares: Annotated[str | None, flag("COLUMN", "Add its alternatives' shares.")] = None,
    random_effects: Annotated[bool, switch("--random-effects", "Add each group's.")] = False,
    curves: Annotated[bool, switch("--curves", "Add points of each smooth term.")] = False,
    proportional_odds: Annotated[str | None, flag("METHOD", "Test them: lr or brant.")] = None,
    diagnostics: Annotated[bool, switch("--diagnostics", "Add measures of fit, and VIF.")] = False,
    influence: Annotated[bool, switch("--influence", "Add the most influential rows.")] = False,
    compare: Annotated[Many, flag("FORMULA", "Compare with this model of the same rows.")] = None,
    pool: Annotated[list[Path] | None, flag("FILE", "Pool with this imputed data set.")] = None,
    reading: dict[str, Any],
    style: Style = "text",
    as_json: flags.AsJson = False,
) -> None:
    """Fit a model to a table; print how well it predicts, what drives it, and its summary.

    \b
    Examples:
      logitkit fit churn.csv --target Churn --save model.json --report report.html
      logitkit fit study.xlsx --sheet Data --formula "low ~ age + race * smoke" --tests --effects
      logitkit fit survey.csv --target Rating --family ordinal --levels Low,Medium,High
      logitkit fit visits.csv --formula "ill ~ s(age) + dose + (1 | clinic)" --explain
      logitkit fit mail.csv --formula "label ~ text(message)" --penalty cv
    """
    if (target is None) == (formula is None):
        raise OptionError("Give either --target COLUMN or --formula FORMULA.")
    require_choice("--format", style, STYLES)
    if card is not None and not (options.get("scorecard") and card.suffix.lower() in _CARDS):
        raise OptionError("--card needs --scorecard, and a file that ends in .md or .xlsx.")
    from logitkit import model as models
    from logitkit.api import fit as fitting
    from logitkit.cli.answers import lead
    from logitkit.cli.output import Output
    from logitkit.cli.questions import (
        answer,
        compare_with,
        judge,
        require_possible_on_partitions,
        tabulate,
    )
    from logitkit.files.access import open_table
    from logitkit.files.atomic import require_apart, write_bytes
    from logitkit.formula.terms import Target

    require_apart([save, report, card, out_of_fold], [file, *(pool or ())])
    read = partial(open_table, reading=ReadOptions(**reading))
    stream = fitting.open_stream(file, FitSpec.of(options | reading))
    options.pop("scheduler", None)  # the stream has it
    if stream is not None:
        require_possible_on_partitions(context.params)
        context.with_resource(stream)
    fit_model: Callable[..., models.Model] = partial(fitting.fit, **options)
    wanted, data, output = (
        Target(target) if target is not None else str(formula),
        stream or read(file),
        Output(context.params),
    )
    model = fit_model(wanted, data)
    if pool:
        pooled = models.pool(
            model, *(fit_model(wanted, read(other)) for other in pool), level=level
        )
        output.table("pooled", f"Pooled over {len(pool) + 1} imputed data sets", pooled)
    style, others = "json" if as_json else style, [fit_model(each, data) for each in compare or ()]
    if table:
        tabulate([model, *others], context.params, output)
    answer(model, context.params, output)
    evaluation = judge(model, context.params, output) if not table or gains or bootstrap else None
    if not table:
        if others:
            compare_with(model, others, not no_validation, output)
        lead(model, evaluation, style, everything, output)
    if out_of_fold is not None:
        write_bytes(out_of_fold, model.out_of_fold().to_csv(index_label="row").encode())
    if save is not None:
        model.save(save, groups=not no_groups)
        if model._fitted.random is not None and not no_groups:
            tell("Note", f"{save} holds the groups' labels. --no-groups leaves them out.")
    if card is not None:
        model.scorecard().save(card)
    if report is not None:
        model.report(report, command=command_line())
    output.show(style, wrapped=style == "text" and not everything)
