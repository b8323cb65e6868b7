"""What each kind of model adds to the summary, the verdict, the sentences and the report.

Each module here has a `TOPIC`. Every run imports them all, so they load anything slow lazily.
"""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from logitkit.inference import FitResult
from logitkit.report.document import Part

if TYPE_CHECKING:
    from logitkit.report.page import Section


class Topic:
    """A kind of model's own lines and tables. A subclass overrides those that it has."""

    shows_coefficients = True
    """Whether the table of coefficients means anything to a reader."""
    replaces_effects = False
    """Whether its `tables` stand for the table of effects, so that a terminal shows them whole."""

    def applies(self, result: FitResult) -> bool:
        """Whether the model is of this kind. No other method is called unless it is."""
        raise NotImplementedError

    def method(self, result: FitResult) -> str | None:
        """How it was fitted, for the summary's "Method:"."""
        return None

    def errors(self, result: FitResult) -> str | None:
        """The kind of its errors, for the summary's "Standard errors:"."""
        return None

    def preamble(self, result: FitResult) -> list[str]:
        """Lines above the summary's tables."""
        return []

    def tables(self, result: FitResult) -> list[Part]:
        """What follows the coefficients. The terminal and the report fold a long table."""
        return []

    def closing(self, result: FitResult) -> list[str]:
        """Lines below the summary's tables."""
        return []

    def data(self, result: FitResult) -> dict[str, Any]:
        """More keys of the summary's `to_dict`."""
        return {}

    def sentences(self, result: FitResult) -> list[str]:
        """What follows the findings in `explain`."""
        return []

    def cautions(self, result: FitResult) -> list[str]:
        """A short sentence for each thing that the verdict should warn of, besides the alerts."""
        return []

    def sections(self, model: Any, data: Any) -> "list[Section]":
        """More sections of a `Model`'s report, after its effects. `data` is `report`'s."""
        return []


@cache
def _all_topics() -> list[Topic]:
    return [import_module(f"{__name__}.{module.name}").TOPIC for module in iter_modules(__path__)]


def topics_of(result: FitResult) -> list[Topic]:
    """Those that apply to a fit."""
    return [topic for topic in _all_topics() if topic.applies(result)]
