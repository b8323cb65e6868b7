"""The options that settle what a file leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from logitkit.errors import OptionError, require_choice

_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Reading:
    """As `fit` documents them."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    separator: str | None = None
    quote: str | None = None
    header: bool = True
    names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        require_choice("decimal", self.decimal, (None, ".", ","))
        if self.separator is not None:
            object.__setattr__(self, "separator", _SPELLED.get(self.separator, self.separator))
        if isinstance(self.quote, str) and self.quote.lower() == "none":
            object.__setattr__(self, "quote", "")
        for option, mark in ("separator", self.separator), ("quote", self.quote or None):
            one = isinstance(mark, str) and len(mark.encode()) == 1 and mark not in "\r\n"
            if mark is not None and not one:
                raise OptionError(f"{option} must be one ASCII character, not {mark!r}.")
        if self.separator == (self.quote or '"'):
            raise OptionError("separator and quote must differ.")
        if self.names and (self.header or isinstance(self.names, str)):
            raise OptionError("names lists the columns of a file that has no header row.")

    def allow(self, kind: str, *options: str) -> None:
        """Refuse the other options, which mean nothing for this kind of data."""
        for field in fields(self):
            if field.name not in options and getattr(self, field.name) != field.default:
                raise OptionError(f"The option {field.name} does not apply to {kind}.")
