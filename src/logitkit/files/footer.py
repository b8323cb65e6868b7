"""Finding the notes under a table, such as its source."""

import re
from collections.abc import Sequence
from statistics import median

from logitkit.data.formats import DATE
from logitkit.files.header import AMOUNT, Rows, is_unlike

TAIL = 60  # rows that hold any notes, and show what is usual above them

_MARKED = re.compile(
    r"(?i)((data )?sources?|(foot)?notes?)\s*:|[#*†‡©]+ |[*†‡]+[a-z]{2}|\(\d+ rows?\b"
)
_RULE = re.compile(r"\W{3,}")
_FEWEST_WORDS = 3


def could_be_note(row: Sequence[str], width: int) -> bool:
    """Whether a row starts with text, and has the wrong length or else only a little text."""
    cells = _filled(row)
    if len(row) != width:
        return not AMOUNT.fullmatch(cells[0])
    return len(cells) <= width / 2 and not any(map(AMOUNT.fullmatch, cells))


def footer_start(rows: Rows, lines: Sequence[int], width: int) -> int:
    """Where the notes begin among a table's last rows, or else the number of those rows.

    None of the rows is empty, and `lines` numbers them. A row that might be data is never a note.
    """
    end = len(rows)
    while end > 1 and could_be_note(rows[end - 1], width):
        end -= 1
    for place in range(end, len(rows)):
        set_apart = lines[place] > lines[place - 1] + 1
        if _is_note(rows[place], rows[:place], width, set_apart):
            return place
    return len(rows)


def _filled(row: Sequence[str]) -> list[str]:
    return [*filter(None, map(str.strip, row))]


def _is_note(row: Sequence[str], above: Rows, width: int, set_apart: bool) -> bool:
    text, *others = _filled(row)
    place = [*map(str.strip, row)].index(text)
    column = _filled([each[place] for each in above if place < len(each)])
    unlike = bool(is_unlike(text, column, short=False)) or _is_among_dates(text, column)
    # In a file whose rows have all their separators, a row that lacks them is not one of those.
    ragged = len(row) != width == median(map(len, above))
    if _MARKED.match(text):
        return ragged or 1 + len(others) <= width / 2
    prose = len(text.split()) >= _FEWEST_WORDS and not any(map(AMOUNT.fullmatch, others[:-1]))
    if others:  # only a sentence that its own commas have split
        return prose and unlike and ragged
    return (unlike or (ragged and set_apart)) and (prose or set_apart or bool(_RULE.match(text)))


def _is_among_dates(text: str, column: Sequence[str]) -> bool:
    """Whether it is no date, where all the other cells are."""
    return bool(column) and all(re.match(DATE, each) for each in column) and not text[0].isdigit()
