"""`logitkit fit`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import click

from logitkit.cli import flags
from logitkit.cli.flags import STYLES, Section, Style, flag, switch
from logitkit.cli.messages import command_line, tell
from logitkit.cli.questions import Questions
from logitkit.errors import OptionError, require_choice
from logitkit.files.options import ReadOptions
from logitkit.fitting.spec import FitSpec

_CARDS = ".md", ".xlsx"


@flags.command
def fit(
    file: flags.File,
    target: Annotated[str | None, flag("COLUMN", "Model this column by all the others.")] = None,
    formula: Annotated[str | None, flag("TEXT", "Such as 'y ~ age + race * smoke'.")] = None,
    save: Annotated[Path | None, flag("FILE", "Write the model, as JSON.")] = None,
    no_groups: Annotated[bool, switch("Save no group's label or effects.")] = False,
    report: flags.Report = None,
    card: Annotated[Path | None, flag("FILE", "Write the scorecard, as .md or .xlsx.")] = None,
    *,
    options: Annotated[dict[str, Any], Section("The model", FitSpec)],
    everything: Annotated[bool, switch("Fold no table, and show coded names.", "--all")] = False,
    asked: Annotated[Questions, Section("What to work out and print")],
    reading: flags.Reading,
    style: Style = "text",
    as_json: flags.AsJson = False,
) -> None:
    """Fit a model, and print how well it predicts and what drives it.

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
    from logitkit.api import fit as fitting
    from logitkit.cli import answering
    from logitkit.cli.output import Output
    from logitkit.cli.overview import add_overview
    from logitkit.files.access import open_table
    from logitkit.files.atomic import require_apart, write_bytes
    from logitkit.formula.terms import Target
    from logitkit.model.inference_methods import pool
    from logitkit.model.model import Model

    require_apart([save, report, card, asked.out_of_fold], [file, *(asked.pool or ())])
    context, style = click.get_current_context(), "json" if as_json else style
    read = partial(open_table, reading=ReadOptions(**reading))
    stream = fitting.open_stream(file, FitSpec.of(options | reading))
    options.pop("scheduler", None)  # the stream has it
    if stream is not None:
        asked.require_possible_on_partitions()
        context.with_resource(stream)
    fit_model: Callable[..., Model] = partial(fitting.fit, **options)
    wanted = Target(target) if target is not None else str(formula)
    data, output = stream or read(file), Output(context.params)
    model = fit_model(wanted, data)
    if asked.pool:
        fits = [model, *(fit_model(wanted, read(other)) for other in asked.pool)]
        pooled = pool(*fits, level=asked.level)
        output.table("pooled", f"Pooled over {len(fits)} imputed data sets", pooled)
    others, seed = [fit_model(each, data) for each in asked.compare or ()], options.get("seed", 0)
    if asked.table:
        answering.tabulate([model, *others], asked, output)
        answering.answer(model, asked, output)
        if asked.gains or asked.bootstrap:
            answering.validate(model, asked, seed, output)
    else:
        answering.answer(model, asked, output)
        evaluation = answering.validate(model, asked, seed, output)
        if others:
            answering.compare_with(model, others, not asked.no_validation, output)
        add_overview(model, evaluation, style, everything, output)
    if asked.out_of_fold is not None:
        write_bytes(asked.out_of_fold, model.out_of_fold().to_csv(index_label="row").encode())
    if save is not None:
        model.save(save, groups=not no_groups)
        if model._fitted.random is not None and not no_groups:
            tell("Note", f"{save} holds the groups' labels. --no-groups leaves them out.")
    if card is not None:
        model.scorecard().save(card)
    if report is not None:
        model.report(report, command=command_line())
    output.show(style, wrapped=style == "text" and not everything)
