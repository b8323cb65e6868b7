"""Scorecards."""

from typing import Any

from msgspec import to_builtins

from logitkit.inference import FitResult
from logitkit.report.document import Heading, Lines, Part
from logitkit.report.scorecard import base_of, bin_grids, bin_rows, scale_lines
from logitkit.report.topics import Topic


class _Scorecard(Topic):
    replaces_effects = True

    def applies(self, result: FitResult) -> bool:
        return result.card is not None

    def preamble(self, result: FitResult) -> list[str]:
        return ["Scorecard: each variable is its bins' weight of evidence, with the sign held"]

    def tables(self, result: FitResult) -> list[Part]:
        grids = bin_grids(bin_rows(result), brief=True)
        return [Heading("Points"), Lines(scale_lines(result)), *grids]

    def data(self, result: FitResult) -> dict[str, Any]:
        return {"scorecard": to_builtins(result.card) | {"base": base_of(result)}}

    def cautions(self, result: FitResult) -> list[str]:
        if result.design.terms:
            return []
        return ["No variable was strong enough for the card, so every row gets the base points."]


TOPIC = _Scorecard()
