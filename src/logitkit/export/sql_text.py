"""Reading text in each dialect of SQL: its words, as `formula/text.py` finds and weighs them."""

from collections.abc import Iterable

from logitkit.errors import ExportError

# SQLite has no classes of letters, so these are the blocks of Unicode that mostly hold them.
_LETTERS = (
    "0-9A-Z_a-z\u00aa\u00b5\u00ba\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02c1\u0370-\u1fff\u3041-\ud7ff"
)
_MOST_CAPITALS = 80  # SQLite's parser limits how deep calls may nest


def words_of(text: str, vocabulary: Iterable[str], dialect: str) -> str:
    """A query with a row, named word, for each word of the text."""
    if dialect == "duckdb":
        return f"SELECT UNNEST(REGEXP_EXTRACT_ALL(LOWER({text}), '[\\pL\\pN_]+')) AS word"
    # The others may know the case of ASCII letters alone.
    letters = sorted({each for word in vocabulary for each in word if not each.isascii()})
    capitals = {
        each.upper(): each for each in letters if each.upper() != each == each.upper().lower()
    }
    if len(capitals) > _MOST_CAPITALS:
        raise ExportError("The words have too many alphabets for this dialect. Use DuckDB's.")
    text = f"LOWER({text})"
    for capital, small in capitals.items():
        text = f"REPLACE({text}, '{capital}', '{small}')"
    if dialect == "postgresql":
        return f"SELECT (REGEXP_MATCHES({text}, '[{_LETTERS}]+', 'g'))[1] AS word"
    letter = f"SUBSTR(rest, 1, 1) GLOB '[{_LETTERS}]'"
    return (
        f"WITH RECURSIVE letters(rest, run, word) AS (SELECT {text} || ' ', '', NULL UNION ALL "
        f"SELECT SUBSTR(rest, 2), IIF({letter}, run || SUBSTR(rest, 1, 1), ''), "
        f"IIF({letter}, NULL, run) FROM letters WHERE rest <> '') SELECT word FROM letters"
    )


def weighted_sum(words: str, rows: Iterable[str]) -> str:
    """Over the query `words`, given the `rows` of a table: a word, its idf and its slope."""
    return (
        f"(WITH known(word, idf, slope) AS (VALUES {', '.join(f'({row})' for row in rows)}) "
        "SELECT COALESCE(SUM(uses * idf * slope) / SQRT(SUM(uses * uses * idf * idf)), 0e0) "
        f"FROM (SELECT word, COUNT(*) AS uses FROM ({words}) AS words GROUP BY word) AS counted "
        "JOIN known USING (word))"
    )
