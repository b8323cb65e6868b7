"""The commands that print a table for a journal."""

from pathlib import Path
from typing import Annotated

from logitkit.cli import flags
from logitkit.cli.flags import STYLES, Many, Style, argument, flag, switch
from logitkit.cli.values import items, number, pairs
from logitkit.errors import require_choice
from logitkit.files.options import ReadOptions

Labels = Annotated[Many, flag("COLUMN=TEXT", "Words to show for a column.")]


def _labels(given: Many) -> dict[str, str] | None:
    return pairs(given, "--label", "COLUMN=TEXT", lambda text, _: text)


@flags.command
def baseline(
    file: flags.File,
    by: Annotated[str, flag("COLUMN", "The outcome or arm whose values make the groups.")],
    variables: Annotated[Many, flag("A,B", "The columns to describe; by default all.")] = None,
    categorical: Annotated[Many, flag("A,B", "Numbers to count by value.")] = None,
    medians: Annotated[Many, flag("A,B", "Numbers to give as median and quartiles.")] = None,
    weights: Annotated[str | None, flag("COLUMN", "Sampling or propensity weights.")] = None,
    label: Labels = None,
    *,
    reading: flags.Reading,
    style: Style = "text",
) -> None:
    """Describe the rows by outcome or arm, as a journal takes them.

    \b
    Examples:
      logitkit baseline trial.csv --by arm --format html > table1.html
    """
    require_choice("--format", style, STYLES)
    from logitkit.api.tables import baseline_table
    from logitkit.cli.output import show_alone
    from logitkit.files.access import open_table

    described = baseline_table(
        open_table(file, ReadOptions(**reading)),
        by,
        items(variables) or None,
        categorical=items(categorical),
        medians=items(medians) or None,
        weights=weights,
        labels=_labels(label),
    )
    show_alone(described, style)


@flags.command
def table(
    models: Annotated[list[Path], argument("MODEL...", "From fit --save.")],
    names: Annotated[Many, flag("A,B", "A heading for each model.")] = None,
    per: Annotated[Many, flag("COLUMN=STEP", "A step for a number's odds ratio.")] = None,
    label: Labels = None,
    no_p_values: Annotated[bool, switch("Leave them out.")] = False,
    level: Annotated[float, flag("SHARE", "The level of the intervals.")] = 0.95,
    style: Style = "text",
) -> None:
    """Show saved models side by side, as a journal takes them.

    \b
    Examples:
      logitkit table crude.json adjusted.json --names Crude,Adjusted --format latex
    """
    require_choice("--format", style, STYLES)
    from logitkit.api.load import load
    from logitkit.api.tables import regression_table
    from logitkit.cli.output import show_alone

    made = regression_table(
        [*map(load, models)],
        names=items(names) or None,
        per=pairs(per, "--per", "COLUMN=STEP", number),
        labels=_labels(label),
        p_values=not no_p_values,
        level=level,
    )
    show_alone(made, style)
