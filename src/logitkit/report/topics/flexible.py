"""Flexible models: their terms, in place of their coefficients."""

from functools import partial
from typing import TYPE_CHECKING, Any

from logitkit.inference import FitResult
from logitkit.inference.tables import APPROXIMATE, ranked_tables
from logitkit.report.document import Grid, Lines, Part
from logitkit.report.labels import scale_label
from logitkit.report.topics import Topic

if TYPE_CHECKING:
    from logitkit.report.page import Section

_MOST_PICTURES = 12
_CAPTIONS = {
    "curve": "The curve is straight between its knots, and level beyond them.",
    "levels": "Each level is shrunk towards the average, which a new level gets.",
    "pair": "What the two add together, beyond their own terms.",
    "words": "The words that weigh most.",
}


def _terms(result: FitResult) -> list[dict[str, Any]]:
    return [
        {"term": table.name, "kind": table.kind, "spread": table.spread}
        | dict(zip(("lowest", "highest"), table.ends, strict=True))
        for table in ranked_tables(result)
    ]


class _Flexible(Topic):
    shows_coefficients = False

    def applies(self, result: FitResult) -> bool:
        return result.design.flexible

    def method(self, result: FitResult) -> str:
        return "flexible, with terms and penalties chosen by the data"

    def errors(self, result: FitResult) -> str:
        return "approximate, for each term's shape only"

    def tables(self, result: FitResult) -> list[Part]:
        if not (terms := _terms(result)):
            return []
        rows = [
            [each if isinstance(each, str) else f"{each:z.2f}" for each in term.values()]
            for term in terms
        ]
        key = f"Each term adds to the {scale_label(result)}; its spread is its standard deviation."
        return [Grid([[name.title() for name in terms[0]], *rows]), Lines([key])]

    def data(self, result: FitResult) -> dict[str, Any]:
        return {"flexible_terms": _terms(result)}

    def sections(self, model: Any, data: Any) -> "list[Section]":
        from logitkit.report.page import Picture, Section

        pictures = [
            Picture.of(partial(model.plot.shape, table.name), _CAPTIONS[table.kind])
            for table in ranked_tables(model._fitted)[:_MOST_PICTURES]
        ]
        return [Section("The largest terms", [Lines([APPROXIMATE]), pictures])] if pictures else []


TOPIC = _Flexible()
