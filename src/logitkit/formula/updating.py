"""R's update() of a formula, in which a dot stands for what that side was."""

from logitkit.errors import FormulaError, excerpt
from logitkit.formula.syntax import COMPARISONS, Parser, quoted, split_sides, with_dots_as
from logitkit.formula.terms import Target


def updated(old: str | Target, change: str) -> str:
    """The new formula's text."""
    if not isinstance(change, str) or (sides := split_sides(change)) is None:
        raise FormulaError(
            f"update takes a formula, such as '. ~ . + x', not {excerpt(repr(change))}."
        )
    before = (quoted(old.name), ".") if isinstance(old, Target) else split_sides(old)
    assert before is not None
    left, right, terms = sides[0] or ".", sides[1], before[1] or "1"
    parser, start = Parser(right), ""
    # Terms that are only added or removed need no brackets, which repeated updates would nest.
    leads = parser.accept(".") and parser.peek().text in ("+", "-", "")
    if leads and set(COMPARISONS).isdisjoint(Parser(terms).outer_signs()):
        start, right = terms, right[1:]
    return f"{with_dots_as(left, before[0])} ~ {start}{with_dots_as(right, f'({terms})')}"
