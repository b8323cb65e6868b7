"""Models with bins."""

from functools import partial
from typing import TYPE_CHECKING, Any

from logitkit.formula.binned_terms import is_binned
from logitkit.inference import FitResult
from logitkit.report.document import Heading, Part
from logitkit.report.scorecard import bin_grids, bin_rows, plain_rows
from logitkit.report.topics import Topic

if TYPE_CHECKING:
    from logitkit.report.page import Section

_MOST_PICTURES = 12


class _Bins(Topic):
    def applies(self, result: FitResult) -> bool:
        design = result.design  # one that has learned nothing may have a million columns
        return bool(design.learned) and any(map(is_binned, design.codings))

    def tables(self, result: FitResult) -> list[Part]:
        if result.card is not None:
            return []  # its own topic has them, with their points
        return [Heading("Bins"), *bin_grids(bin_rows(result), brief=True)]

    def data(self, result: FitResult) -> dict[str, Any]:
        return {"bins": plain_rows(bin_rows(result))}

    def sections(self, model: Any, data: Any) -> "list[Section]":
        from logitkit.report.page import Picture, Section
        from logitkit.report.plots.bins import event_rates

        tables = bin_rows(model._fitted)
        strongest = sorted(tables, key=lambda name: -sum(r["iv"] for r in tables[name].values()))
        pictures = [
            Picture.of(
                partial(event_rates, name, tables[name]),
                f"The bins of {name}. A weight of evidence above 0 speaks against the event.",
            )
            for name in strongest[:_MOST_PICTURES]
        ]
        return [Section("Bins", [pictures])]


TOPIC = _Bins()
