"""Numbers and tables as plain text."""

from collections.abc import Sequence
from math import floor, isfinite, isnan, log10
from unicodedata import combining, east_asian_width


def number(value: float, decimals: int = 6) -> str:
    """Fixed decimals, or an exponent where they would hide or drown the digits."""
    if value == 0 or not isfinite(value) or 1e-3 <= abs(value) < 1e6:
        return f"{value:z.{decimals}f}"
    return f"{value:.{max(decimals - 2, 2)}e}"


def p_value(value: float) -> str:
    """A p-value, which is never a bare zero."""
    return f"{value:.4f}" if value >= 1e-4 else f"{value:.1e}" if value > 1e-300 else "<1e-300"


def ratio(value: float) -> str:
    """An odds ratio, as a sentence gives it."""
    if not 0.01 <= value < 1e6:
        return f"{value:.2g}"
    return f"{value:,.{0 if value >= 100 else 3 if abs(value - 1) < 0.02 else 2}f}"


def ratio_texts(value: float, low: float, high: float) -> list[str]:
    """A ratio and any limits, to the same precision. Near 1 they get the digits that they need."""
    figures = [value] if isnan(low) or isnan(high) else [value, low, high]
    reach, decimals = max(abs(each - 1) for each in figures), 2
    texts = [f"{each:.2f}" for each in figures]
    if (texts[0] == "1.00" and 0 < reach < 0.02) or (len(texts) > 1 and texts[1] == texts[2]):
        spread = (high - low) / 2 if high > low else reach
        decimals = min(max(1 - floor(log10(spread or 1)), 2), 12)
    return [
        f"{each:.{decimals}f}" if 0.01 <= each < 100 else "<0.01" if each < 0.01 else ratio(each)
        for each in figures
    ]


def ratio_with_interval(value: float, low: float, high: float) -> str:
    """As a journal prints it: 1.42 (1.10 to 1.83). NaN is left blank."""
    first, *ends = ratio_texts(value, low, high)
    return "" if isnan(value) else "{} ({} to {})".format(first, *ends) if ends else first


def figure(value: float) -> str:
    """A value of a column. One of four digits, which may be a year, gets no separator."""
    separator = "," if abs(value) >= 10_000 else ""
    return f"{value:z{separator}.{10 if abs(value) >= 1e6 else 6}g}"


def points(change: float) -> str:
    """The size of a change in probability, in percentage points."""
    return f"{100 * change:.1f}" if change >= 0.001 or not change else f"{100 * change:.1g}"


def percent(share: float) -> str:
    """A share as a percentage, with a decimal only near the ends, where it matters."""
    if 0 < share < 0.001:
        return f"{100 * share:.1g}%" if share > 1e-5 else "under 0.001%"
    return f"{share:.{0 if 0.095 <= share <= 0.95 or share in (0, 1) else 1}%}"


def count(value: float) -> str:
    """A number of rows, which weights can make fractional."""
    if value == round(value):
        return f"{value:,.0f}"
    return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3g}"


def shortened(text: str, most: int) -> str:
    """Cut in the middle, if it is too long for its column."""
    if len(text) <= most:
        return text
    return f"{text[: most - most // 3 - 1]}\N{HORIZONTAL ELLIPSIS}{text[-(most // 3) :]}"


def width_of(text: str) -> int:
    """How many columns of a terminal it takes."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines with the first column on the left and the others on the right."""
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *cells in rows:
        right = "".join(
            cell.rjust(width + 2) for cell, width in zip(cells, widths[1:], strict=True)
        )
        lines.append((name + " " * (widths[0] - width_of(name)) + right).rstrip())
    return lines


def cell(statistic: str, value: object) -> str:
    """A value in a table, by what its column is called. NaN is left blank."""
    if not isinstance(value, float):
        return f"{value:,}" if type(value) is int else str(value)
    if isnan(value):
        return ""
    if statistic.endswith(("p_value", "p_interaction")):
        return p_value(value)
    if statistic in ("z", "t", "chi2"):
        return f"{value:z.2f}"
    if statistic in ("n", "events", "df", "per", "value") and value.is_integer():
        return count(value)
    if 1e-10 < (gap := abs(value - 1)) < 1e-3 and statistic.endswith(("ratio", "low", "high")):
        return f"{value:.{1 - floor(log10(gap))}f}"  # four decimals would show a bare 1
    return number(value, 6 if statistic in ("estimate", "se") else 4)
