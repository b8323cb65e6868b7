"""What validation holds out of a mixed model: whole groups, or rows of groups that it knows."""

from dataclasses import replace

from logitkit.data.columns import factorise
from logitkit.errors import OptionError, listing
from logitkit.fitting.model_frame import ModelFrame
from logitkit.formula.random_terms import numbered_groups
from logitkit.formula.terms import Formula

ROWS = "rows"


def held_out_factor(formula: Formula, hold_out: str | None) -> str | None:
    """The grouping factor whose groups are held out, or `ROWS`. None without random terms."""
    names = list(dict.fromkeys(":".join(term.group) for term in formula.random))
    if not names:
        return None
    if hold_out is None:
        return names[0] if len(names) == 1 else ROWS
    if hold_out == "groups" and len(names) == 1:
        return names[0]
    if hold_out not in (ROWS, *names):
        raise OptionError(f"hold_out must be one of {listing([ROWS, *names])}, not {hold_out!r}.")
    return hold_out


def holding_out(frame: ModelFrame, formula: Formula, hold_out: str | None) -> ModelFrame:
    """The frame, with the groups that its folds keep whole."""
    if (name := held_out_factor(formula, hold_out)) is None:
        return frame
    if name == ROWS:
        others = {key: values for key, values in frame.by_keyword.items() if key != "hold_out"}
        return replace(frame, by_keyword=others)
    group = next(term.group for term in formula.random if ":".join(term.group) == name)
    factors = [factorise(frame.columns[column]).observed() for column in group]
    return frame.with_columns(hold_out=numbered_groups(factors)[2])
