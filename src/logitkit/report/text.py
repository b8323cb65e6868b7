"""Numbers and tables as plain text."""

from collections.abc import Sequence
from math import isfinite, isnan
from unicodedata import combining, east_asian_width


def number(value: float, decimals: int = 6) -> str:
    """Fixed decimals, or an exponent where they would hide or drown the digits."""
    if value == 0 or not isfinite(value) or 1e-3 <= abs(value) < 1e6:
        return f"{value:z.{decimals}f}"
    return f"{value:.{max(decimals - 2, 2)}e}"


def p_value(value: float) -> str:
    """Never a bare zero."""
    return f"{value:.4f}" if value >= 1e-4 else f"{value:.1e}" if value > 1e-300 else "<1e-300"


def ratio(value: float) -> str:
    """An odds ratio, as a sentence gives it."""
    if not 0.01 <= value < 1e6:
        return f"{value:.2g}"
    return f"{value:,.{0 if value >= 100 else 3 if abs(value - 1) < 0.02 else 2}f}"


def percent(share: float) -> str:
    """With a decimal only near the ends, where it matters."""
    if 0 < share < 0.001:
        return f"{100 * share:.1g}%" if share > 1e-5 else "under 0.001%"
    return f"{share:.{0 if 0.095 <= share <= 0.95 or share in (0, 1) else 1}%}"


def count(value: float) -> str:
    """A number of rows, which weights can make fractional."""
    return f"{value:,.0f}" if value == round(value) else f"{value:,.6g}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines with the first column on the left and the others on the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *cells in rows:
        right = "".join(
            cell.rjust(width + 2) for cell, width in zip(cells, widths[1:], strict=True)
        )
        lines.append((name + " " * (widths[0] - _width(name)) + right).rstrip())
    return lines


def cell(statistic: str, value: object) -> str:
    """A value in a table, by what its column is called. NaN is left blank."""
    if not isinstance(value, float):
        return f"{value:,}" if type(value) is int else str(value)
    if isnan(value):
        return ""
    if statistic.endswith("p_value"):
        return p_value(value)
    if statistic in ("z", "t", "chi2"):
        return f"{value:z.2f}"
    if statistic in ("n", "events", "df", "per", "value") and value.is_integer():
        return count(value)
    return number(value, 6 if statistic in ("estimate", "se") else 4)
