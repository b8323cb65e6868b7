"""Everything that logitkit raises or warns about."""

import sys
import warnings
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType


class LogitkitError(ValueError):
    """Base of every error that bad data or a bad option can cause."""


class DataError(LogitkitError):
    """The data cannot be read, fitted or scored."""


class FormulaError(LogitkitError):
    """The formula is malformed or uses something that is not allowed."""


class OptionError(LogitkitError):
    """An option has an invalid value, or does not suit the others."""


class ModelFileError(LogitkitError):
    """A saved model is damaged, or is not one that this release can read."""


class ExportError(LogitkitError):
    """The target of an export cannot express part of the model."""


class OutputError(LogitkitError):
    """A file cannot be written. Any earlier file of that name is as it was."""


class SeparationError(LogitkitError):
    """Maximum likelihood was demanded, but no finite maximum exists."""


class ConvergenceError(LogitkitError):
    """The solver could not reach the optimum."""


class SeparationWarning(UserWarning):
    """Some columns predict the outcome perfectly, so no finite maximum exists."""


class LeakageWarning(UserWarning):
    """One column gives the outcome away."""


class RedundancyWarning(UserWarning):
    """Columns that repeat earlier ones were left out of an estimator's fit."""


class MissingDataWarning(UserWarning):
    """Rows with missing values could not be scored."""


class MissingCodeWarning(UserWarning):
    """A number such as 9999 or -99 probably stands for a missing value, but was fitted as it is."""


class ApproximationWarning(UserWarning):
    """An approximation of a marginal likelihood is too rough to trust."""


class FoldWarning(UserWarning):
    """Part of a cross-validation could not be carried out in full."""


_quiet = ContextVar("quiet", default=False)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence `warn` for the caller alone. A warnings filter would hold for every thread."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def warn(message: str, category: type[Warning], stacklevel: int | None = None) -> None:
    """Warn at the user's own line, unless this is a step of a job that has asked for quiet."""
    if not _quiet.get():
        warnings.warn(message, category, stacklevel=_callers_level(sys._getframe()))


def _callers_level(frame: FrameType | None) -> int:
    """The `stacklevel`, counted from this frame, of the line that called into logitkit."""
    level = outermost = 1
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("logitkit."):
            outermost = level
        frame, level = frame.f_back, level + 1
    return outermost + 1


def listing(items: Iterable[object], most: int = 10) -> str:
    """Quote items for a message, cutting a long list short."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(counts: Iterable[tuple[str, int]]) -> str:
    """Names with their numbers, for a message."""
    return ", ".join(f"{name}: {count:,}" for name, count in counts)


def separation_message(columns: Iterable[str], outcome: str) -> str:
    """What an error or a warning about separation starts with."""
    return (
        f"Separation: {listing(columns, 20)} can predict {outcome} perfectly for some or all rows, "
        "so no finite maximum-likelihood estimate exists."
    )


def excerpt(text: str, most: int = 120) -> str:
    """The start of a text that may be too long for a message."""
    return text if len(text) <= most else f"{text[:most]}..."


def suggestion(name: object, choices: Iterable[object]) -> str:
    """The sentence that follows an unknown name: its nearest match, or the choices."""
    from difflib import get_close_matches

    choices = list(choices)
    folded = {str(choice).casefold(): choice for choice in choices}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"Choose from {listing(choices, 20)}." if choices else "There is none to choose from."


def require_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse a value that is not one of an option's choices."""
    if not isinstance(value, Hashable) or value not in choices:  # an array has no single truth
        raise OptionError(f"{option} must be one of {listing(choices)}, not {value!r}.")
