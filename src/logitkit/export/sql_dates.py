"""Dates in each dialect of SQL: a column as days since 1970, and the parts of those."""

from logitkit.data.formats import ColumnFormat
from logitkit.errors import ExportError

DATE_PARTS = ("year", "month", "yearday", "weekday", "hour")

_EPOCH = "DATE '1970-01-01'"
_JULIAN_EPOCH = 2440587.5
_FIELDS = {"year": "YEAR", "month": "MONTH", "yearday": "DOY", "weekday": "ISODOW"}
_SQLITE_CODES = {"year": "%Y", "month": "%m", "yearday": "%j", "weekday": "%w"}


def days(column: str, sql: str, known: ColumnFormat, dialect: str) -> str:
    """From a date, a timestamp or their text, on the clock that the database shows."""
    text = f"CAST({sql} AS TEXT)"
    if known.kind == "dates, compact":
        day = " || '-' || ".join(f"SUBSTR({text}, {at})" for at in ("1, 4", "5, 2", "7, 2"))
        return _whole_days(f"({day})", dialect)
    if known.kind != "dates":
        raise ExportError(
            f"The dates of {column} were not written as in 2024-01-31, and databases differ in "
            "how they read others. Give the column a date type, and fit again."
        )
    hour, minute, second = (
        f"CASE SUBSTR({text}, {colon}, 1) WHEN ':' THEN CAST(SUBSTR({text}, {start}, 2) AS INTEGER)"
        " ELSE 0 END"
        for colon, start in ((14, 12), (14, 15), (17, 18))
    )
    whole = _whole_days(f"SUBSTR({text}, 1, 10)", dialect)
    return f"(({whole} * 86400 + 3600 * {hour} + 60 * {minute} + {second}) / 86400)"


def _whole_days(day: str, dialect: str) -> str:
    count = {
        "duckdb": f"TRY_CAST({day} AS DATE) - {_EPOCH}",
        "postgresql": f"CASE WHEN {day} LIKE '____-__-__' THEN CAST({day} AS DATE) - {_EPOCH} END",
        "sqlite": f"JULIANDAY({day}) - {_JULIAN_EPOCH}",
    }
    return f"CAST({count[dialect]} AS DOUBLE PRECISION)"


def date_part(part: str, days: str, dialect: str) -> str:
    """One of `DATE_PARTS`, numbered as `data.dates` numbers it."""
    if part == "hour":
        return f"FLOOR(({days} - FLOOR({days})) * 24 + 1e-6)"
    if dialect != "sqlite":
        date = f"{_EPOCH} + CAST(FLOOR({days}) AS INTEGER)"
        return f"CAST(EXTRACT({_FIELDS[part]} FROM {date}) AS DOUBLE PRECISION)"
    noon = f"FLOOR({days}) + {_JULIAN_EPOCH + 0.5}"
    number = f"CAST(STRFTIME('{_SQLITE_CODES[part]}', {noon}) AS REAL)"
    return f"(({number} + 6) % 7 + 1e0)" if part == "weekday" else number
