"""Commands and their flags. The numerical packages load only when a command runs."""

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from logitkit.errors import LogitkitError, OptionError
from logitkit.printable import plain

T = TypeVar("T")

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"logitkit {version('logitkit')}")
        raise typer.Exit


@app.callback()
def _logitkit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Logistic regression that is right by default: binary, multinomial and ordinal."""


def _text(metavar: str, description: str, *names: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(*names, metavar=metavar, help=description)
    return option


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV file or an xlsx workbook.")],
    target: Annotated[str | None, _text("COLUMN", "Model this column by all the others.")] = None,
    formula: Annotated[str | None, _text("TEXT", "Such as 'y ~ age + race * smoke'.")] = None,
    family: Annotated[str, _text("NAME", "auto, binary, multinomial or ordinal.")] = "auto",
    levels: Annotated[list[str] | None, _text("A,B,C", "The outcome's levels in order.")] = None,
    positive: Annotated[str | None, _text("LEVEL", "The event; by default the last level.")] = None,
    link: Annotated[str, _text("NAME", "logit, probit or cloglog.")] = "logit",
    weights: Annotated[str | None, _text("COLUMN", "How many times each row counts.")] = None,
    offset: Annotated[str | None, _text("COLUMN", "Added to the linear predictor.")] = None,
    cluster: Annotated[str | None, _text("COLUMN", "Groups that folds keep together.")] = None,
    penalty: Annotated[
        str, _text("LAMBDA", "Its strength as in glmnet, or cv to choose it.")
    ] = "0",
    C: Annotated[float | None, _text("NUMBER", "Or as in scikit-learn.", "--C", "-C")] = None,
    l1_ratio: Annotated[str, _text("SHARE", "The lasso's share; with cv, a list: 0,0.5,1.")] = "0",
    penalty_factor: Annotated[
        list[str] | None, _text("TERM=FACTOR", "0 leaves a term free.")
    ] = None,
    bounds: Annotated[list[str] | None, _text("TERM=LOW:HIGH", "Either may be left empty.")] = None,
    rule: Annotated[str, _text("NAME", "With cv: best, or 1se for a simpler model.")] = "best",
    folds: Annotated[int, _text("COUNT", "With cv: how many folds.")] = 5,
    seed: Annotated[int, _text("NUMBER", "With cv: the seed that deals the folds.")] = 0,
    scale: Annotated[str, _text("NAME", "For the penalty: standard, minmax or none.")] = "auto",
    method: Annotated[str, _text("NAME", "auto, or ml to refuse separated data.")] = "auto",
    categorical: Annotated[
        list[str] | None, _text("A,B", "Numeric columns that are codes.")
    ] = None,
    reference: Annotated[list[str] | None, _text("COLUMN=LEVEL", "A reference level.")] = None,
    missing: Annotated[str, _text("NAME", "Incomplete rows: drop or error.")] = "drop",
    sheet: Annotated[str | None, _text("NAME", "The workbook's sheet.")] = None,
    encoding: Annotated[str | None, _text("NAME", "The file's encoding, if not UTF-8.")] = None,
    decimal: Annotated[str | None, _text("MARK", "The file's decimal mark: . or ,")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
) -> None:
    """Fit a model to a table and print its summary.

    \b
    Examples:
      logitkit fit churn.csv --target Churn
      logitkit fit study.xlsx --sheet Data --formula "low ~ age + race * smoke"
      logitkit fit survey.csv --target Rating --family ordinal --levels Low,Medium,High
      logitkit fit mail.csv --formula "label ~ text(message)" --penalty cv
    """
    if (target is None) == (formula is None):
        raise OptionError("Give either --target COLUMN or --formula FORMULA.")
    from logitkit.model import fit as fit_model
    from logitkit.tables.formula import Target

    model = fit_model(
        Target(target) if target is not None else str(formula),
        file,
        family=family,
        levels=_items(levels) or None,
        positive=positive,
        link=link,
        weights=weights,
        offset=offset,
        cluster=cluster,
        penalty=penalty if penalty == "cv" else _number(penalty, "--penalty"),
        l1_ratio=[_number(share, "--l1-ratio") for share in l1_ratio.split(",")],
        penalty_factor=_pairs(penalty_factor, "--penalty-factor", "TERM=FACTOR", _number),
        bounds=_pairs(bounds, "--bounds", "TERM=LOW:HIGH", _limits),
        rule=rule,
        folds=folds,
        seed=seed,
        C=C,
        scale=None if scale.lower() == "none" else scale,
        method=method,
        categorical=_items(categorical),
        reference=_pairs(reference, "--reference", "COLUMN=LEVEL", lambda level, _: level),
        missing=missing,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
    )
    if as_json:
        result = model.summary().to_dict() | {"n_dropped": model.n_dropped}
        print(json.dumps(result | {"left_out": model.left_out}, indent=2))
    else:
        print(model.summary())


def _items(values: list[str] | None) -> list[str]:
    """One flag takes a comma-separated list. Repeated flags are taken whole, commas and all."""
    if values is not None and len(values) == 1:
        return [item.strip() for item in values[0].split(",")]
    return values or []


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise OptionError(f"{flag} expects a number, not {text!r}.") from None


def _limits(text: str, flag: str) -> tuple[float | None, float | None]:
    if text.count(":") != 1:
        raise OptionError(f"{flag} expects LOW:HIGH, such as 0: or -1:1, not {text!r}.")
    low, high = (_number(end, flag) if end.strip() else None for end in text.split(":"))
    return low, high


def _pairs(
    values: list[str] | None, flag: str, form: str, read: Callable[[str, str], T]
) -> dict[str, T] | None:
    if any("=" not in pair for pair in values or ()):
        raise OptionError(f"{flag} takes {form}.")
    pairs = (pair.partition("=") for pair in values or ())
    return {name: read(value, flag) for name, _, value in pairs} or None


def _tell(kind: str, message: object) -> None:
    print(f"{kind}: {plain(message)}", file=sys.stderr)


def main() -> None:
    """Run a command. A user's mistake ends in one message and exit status 2."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _tell("Warning", message)
        try:
            app(prog_name="logitkit")
        except LogitkitError as error:
            _tell("Error", error)
            sys.exit(2)
