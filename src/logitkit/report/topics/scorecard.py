"""Scorecards, and other models with bins."""

from functools import partial
from typing import TYPE_CHECKING, Any

from logitkit.formula.binned_terms import is_binned
from logitkit.inference import FitResult
from logitkit.report.document import Heading, Lines, Part
from logitkit.report.scorecard import base_of, bin_grids, bin_rows, plain_rows, scale_lines
from logitkit.report.topics import Topic

if TYPE_CHECKING:
    from logitkit.report.page import Section

_MOST_PICTURES = 12


class _Bins(Topic):
    def applies(self, result: FitResult) -> bool:
        return result.card is not None or any(map(is_binned, result.design.codings))

    def preamble(self, result: FitResult) -> list[str]:
        if result.card is None:
            return []
        return ["Scorecard: each variable is its bins' weight of evidence, with the sign held"]

    def tables(self, result: FitResult) -> list[Part]:
        grids = bin_grids(bin_rows(result), brief=True)
        if result.card is None:
            return [Heading("Bins"), *grids]
        return [Heading("Points"), Lines(scale_lines(result)), *grids]

    def data(self, result: FitResult) -> dict[str, Any]:
        data: dict[str, Any] = {"bins": plain_rows(bin_rows(result))}
        if (card := result.card) is not None:
            scale = {name: getattr(card, name) for name in card.__struct_fields__}
            data["scorecard"] = scale | {"base": base_of(result)}
        return data

    def cautions(self, result: FitResult) -> list[str]:
        if result.card is None or result.design.terms:
            return []
        return ["No variable was strong enough for the card, so every row gets the base points."]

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
        return [Section("Bins", [pictures])] if pictures else []


TOPIC = _Bins()
