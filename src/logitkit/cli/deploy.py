"""The commands that take a saved model, and `describe`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from logitkit.cli import flags
from logitkit.cli.flags import argument, flag, switch
from logitkit.cli.messages import command_line, tell, write_out
from logitkit.errors import OptionError, require_choice
from logitkit.files.options import ReadOptions

if TYPE_CHECKING:
    from logitkit.model.model import Model

Saved = Annotated[Path, argument("MODEL", "A file from fit --save.")]
Threshold = Annotated[float | None, flag("SHARE", "Predict the event from this probability on.")]
_UNSEEN = "For a new level: error, average or reference."
Unseen = Annotated[str | None, flag("POLICY", f"{_UNSEEN}  [default: error]")]
Population = Annotated[bool, switch("Treat every group as a new one.")]


def load_model(path: Path, population: bool = False) -> "Model":
    """A saved model. With `population`, every group is a new one to it."""
    from logitkit.model.model import Model
    from logitkit.model_file.restoring import read_model

    result = read_model(path)[0]
    return Model(result.without_groups() if population else result)


@flags.command
def describe(
    file: flags.File,
    target: Annotated[str | None, flag("COLUMN", "Add the balance of its classes.")] = None,
    *,
    reading: flags.Reading,
    as_json: flags.AsJson = False,
) -> None:
    """Show each column's type, gaps, statistics and levels.

    \b
    Examples:
      logitkit describe churn.csv --target Churn
    """
    from logitkit.api.describe import describe as describe_table
    from logitkit.cli.output import show_alone

    show_alone(describe_table(file, target, **reading), "json" if as_json else "text")


@flags.command
def predict(
    model: Saved,
    file: flags.File,
    output: Annotated[
        Path | None, flag("FILE", "A .csv, .parquet or .xlsx.", "--output", "-o")
    ] = None,
    threshold: Threshold = None,
    reasons: Annotated[bool, switch("Add the terms that push each row towards the event.")] = False,
    top: Annotated[int, flag("COUNT", "How many reasons.")] = 3,
    direction: Annotated[str | None, flag("WAY", "Of the reasons: towards, away or both.")] = None,
    unseen: Unseen = None,
    population: Population = False,
    *,
    reading: flags.Reading,
) -> None:
    """Write every row of a table with its class and probabilities.

    \b
    Examples:
      logitkit predict model.json new.csv -o scored.xlsx --reasons
      cat new.csv | logitkit predict model.json - --threshold 0.3
    """
    from logitkit.files.atomic import require_apart

    output = None if str(output) == "-" else output
    require_apart([output], [model])
    n_rows, n_unscored, problems, outside = load_model(model, population).predict_file(
        file,
        output,
        threshold=threshold,
        reasons=top if reasons else 0,
        direction=direction,
        unseen=unseen,
        **reading,
    )
    if n_unscored:
        causes = "; ".join(f"{cause} ({count:,})" for cause, count in problems.items())
        if sum(problems.values()) < n_unscored:
            causes += "; and others, which the column problem gives"
        hint = " --unseen average scores new levels." if "unseen level" in causes else ""
        tell("Warning", f"{n_unscored:,} of {n_rows:,} rows could not be scored: {causes}.{hint}")
    if outside:
        counts = ", ".join(f"{name} in {count:,} row(s)" for name, count in outside.items())
        tell("Warning", f"Outside the training range, curves go on in a straight line: {counts}.")
    if output is not None:
        tell("Done", f"{n_rows - n_unscored:,} of {n_rows:,} rows scored, in {output}.")


@flags.command
def evaluate(
    model: Saved,
    file: flags.File,
    threshold: Threshold = None,
    unseen: Annotated[str, flag("POLICY", _UNSEEN)] = "average",
    population: Population = False,
    report: flags.Report = None,
    gains: Annotated[bool, switch("Add the gains and cut-off tables.")] = False,
    against: Annotated[Path | None, flag("MODEL", "Test the AUC against this one's.")] = None,
    *,
    reading: flags.Reading,
    as_json: flags.AsJson = False,
) -> None:
    """Measure a saved model on a table that has the outcome.

    \b
    Examples:
      logitkit evaluate model.json next_month.csv --report report.html
    """
    from logitkit.cli.output import Output
    from logitkit.files.access import open_table
    from logitkit.files.atomic import require_apart

    require_apart([report], [model, file, *filter(None, [against])])
    loaded, output = load_model(model, population), Output()
    loaded = loaded if threshold is None else loaded.with_threshold(threshold)
    table = open_table(file, ReadOptions(**reading))
    evaluation = loaded.evaluate(table, unseen=unseen)
    if report is not None:
        loaded.report(report, data=table, command=command_line())
    output.add(evaluation.parts(), evaluation.to_dict())
    if gains:
        output.add(evaluation.gains_parts(), {})
    if against is not None:
        from logitkit.model.evaluation_methods import compare_auc

        comparison = compare_auc(load_model(against, population), loaded, data=table)
        output.table("auc_comparison", "The AUC against the other model's", comparison)
    output.show("json" if as_json else "text")


@flags.command
def export(
    model: Saved,
    to: Annotated[str, flag("FORMAT", "sql or onnx; for a scorecard also markdown or xlsx.")],
    output: Annotated[Path | None, flag("FILE", "Where to write it.", "--output", "-o")] = None,
    table: Annotated[str, flag("NAME", "The table that the SQL reads.")] = "data",
    dialect: Annotated[str, flag("NAME", "duckdb, postgresql or sqlite.")] = "duckdb",
    threshold: Threshold = None,
    unseen: Unseen = None,
    population: Population = False,
) -> None:
    """Write a saved model as SQL or ONNX, or a scorecard's table.

    Text goes to standard output. So do ONNX and a workbook in a pipe or a redirect.

    \b
    Examples:
      logitkit export model.json --to sql --table customers --dialect postgresql
      logitkit export model.json --to onnx -o model.onnx
      logitkit export card.json --to xlsx -o card.xlsx
    """
    from logitkit.files.atomic import require_apart, write_bytes

    require_choice("--to", to := to.lower(), ("sql", "onnx", "markdown", "xlsx"))
    require_apart([output], [model])
    if to in ("onnx", "xlsx") and output is None and sys.stdout.isatty():
        raise OptionError(f"{to.upper()} is not text. Name a file for it, as in -o model.{to}.")
    loaded = load_model(model, population)
    if to == "sql":
        content = loaded.to_sql(table, dialect, threshold=threshold, unseen=unseen).encode()
    elif to == "onnx":
        content = loaded.to_onnx(threshold=threshold, unseen=unseen)
    else:
        card = loaded.scorecard()
        content = card.to_workbook() if to == "xlsx" else card.to_markdown().encode()
    if output is None:
        write_out(content)
    else:
        write_bytes(output, content)
