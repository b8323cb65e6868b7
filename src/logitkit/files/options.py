"""The options that settle what a file leaves open."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from logitkit.data.formats import CellStyle, NaValues
from logitkit.errors import OptionError, require_choice
from logitkit.options import changed_options, option

_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}

MissingSpellings = str | float | Sequence[str | float]


Gaps = MissingSpellings | Mapping[str, MissingSpellings] | None


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading a table, as `fit` documents them."""

    sheet: str | None = option(None, "NAME", "The workbook's sheet.")
    encoding: str | None = option(None, "NAME", "The file's encoding, if not UTF-8.")
    decimal: str | None = option(None, "MARK", "The file's decimal mark: . or ,")
    separator: str | None = option(None, "MARK", "The file's separator, such as ; or tab.")
    quote: str | None = option(None, "MARK", "The file's quote mark, or none.")
    header: bool = option(True, "", "Name the columns column1, column2, ...", "switch")
    names: Sequence[str] | None = option(
        None, "A,B", "Or name a headerless file's columns so.", "texts"
    )
    na_values: Gaps = option(  # noqa: RUF009
        None,
        "A,B",
        "What stands for missing, or COLUMN=A,B. '' keeps NA as a level.",
        "texts, or by name",
    )

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "ReadOptions":
        """From the arguments of a function that has these keywords."""
        return cls(**given) if (given := changed_options(cls, arguments)) else DEFAULT_READING

    def __post_init__(self) -> None:
        require_choice("decimal", self.decimal, (None, ".", ","))
        if self.names is not None:
            if isinstance(self.names, str) or not isinstance(self.names, Iterable):
                raise OptionError(f"names must list the columns' names, not {self.names!r}.")
            object.__setattr__(self, "names", [*map(str, self.names)])
        if isinstance(self.separator, str):
            object.__setattr__(self, "separator", _SPELLED.get(self.separator, self.separator))
        if isinstance(self.quote, str) and self.quote.lower() == "none":
            object.__setattr__(self, "quote", "")
        for name, text in ("sheet", self.sheet), ("encoding", self.encoding):
            if not isinstance(text, str | None):
                raise OptionError(f"{name} must be a name, not {text!r}.")
        for name, mark in ("separator", self.separator), ("quote", self.quote or None):
            one = isinstance(mark, str) and len(mark.encode()) == 1 and mark not in "\r\n"
            if mark is not None and not one:
                raise OptionError(f"{name} must be one ASCII character, not {mark!r}.")
        if self.separator == (self.quote or '"'):
            raise OptionError("separator and quote must differ.")
        if self.names and self.header:
            raise OptionError("names lists the columns of a file that has no header row.")

    @property
    def gaps(self) -> NaValues:
        """`na_values` as text."""
        if isinstance(self.na_values, Mapping):
            return {str(name): _texts(values) for name, values in self.na_values.items()}
        return None if self.na_values is None else _texts(self.na_values)

    def style(self, origin: str) -> CellStyle:
        """For a table from this kind of source."""
        return CellStyle(origin, self.decimal, self.gaps)

    def allow(self, kind: str, *options: str) -> None:
        """Refuse the other options, which mean nothing for this kind of data."""
        for field in () if self is DEFAULT_READING else fields(self):
            allowed = field.name in (*options, "na_values")
            if not allowed and getattr(self, field.name) != field.default:
                raise OptionError(f"The option {field.name} does not apply to {kind}.")


DEFAULT_READING = ReadOptions()


def _texts(values: Any) -> tuple[str, ...]:
    listed = values if isinstance(values, list | tuple | set) else [values]
    return tuple(
        repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value).strip()
        for value in listed
    )
