"""`logitkit monitor`."""

from pathlib import Path
from typing import Annotated

import click

from logitkit.cli import flags
from logitkit.cli.deploy import Saved, load_model
from logitkit.cli.flags import flag
from logitkit.cli.messages import command_line, tell
from logitkit.errors import OptionError, listing

_PAST_LIMIT = 3  # a mistake ends with 2, and a closed pipe with 1


@flags.command
def monitor(
    model: Saved,
    file: flags.File,
    time: Annotated[str | None, flag("COLUMN", "Dates, for the figures of each period.")] = None,
    period: Annotated[str, flag("NAME", "day, week, month, quarter or year.")] = "month",
    by: Annotated[str | None, flag("COLUMN", "Groups, for the figures of each.")] = None,
    fail_above: Annotated[
        float | None, flag("PSI", "Exit with status 3 if the score or a variable passes this.")
    ] = None,
    training: Annotated[
        Path | None, flag("FILE", "The rows to compare with. A model of format 1 needs them.")
    ] = None,
    report: flags.Report = None,
    *,
    reading: flags.Reading,
    as_json: flags.AsJson = False,
) -> None:
    """Compare later rows with those that a model was trained on.

    Where their outcomes are known, also measure how well it still predicts.

    \b
    Examples:
      logitkit monitor card.json later.csv --time opened --by region --report monitor.html
      logitkit monitor card.json this_week.csv --fail-above 0.25 --json
    """
    from logitkit.cli.output import Output
    from logitkit.files.atomic import require_apart

    if fail_above is not None and not fail_above >= 0:
        raise OptionError(f"--fail-above must be a number from 0 up, not {fail_above}.")
    require_apart([report], [model, file, *filter(None, [training])])
    found = load_model(model).monitor(
        file, by=by, time=time, period=period, training=training, **reading
    )
    if report is not None:
        found.report(report, command=command_line())
    above, output = [] if fail_above is None else found.above(fail_above), Output()
    output.add(found.parts(), found.to_dict() | {"above_limit": above})
    output.show("json" if as_json else "text")
    if above:
        tell("Failed", f"The PSI of {listing(above)} is not within {fail_above:g}.")
        click.get_current_context().exit(_PAST_LIMIT)
