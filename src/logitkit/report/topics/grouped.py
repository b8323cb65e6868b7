"""Random effects, smooth terms and working correlations."""

from logitkit.inference import FitResult
from logitkit.report import grouped
from logitkit.report.topics import Topic


class _Grouped(Topic):
    def applies(self, result: FitResult) -> bool:
        return grouped.method_of(result) is not None

    method = staticmethod(grouped.method_of)
    preamble = staticmethod(grouped.structure_lines)
    tables = staticmethod(grouped.tables)
    closing = staticmethod(grouped.scope_of_odds)
    data = staticmethod(grouped.as_data)
    sentences = staticmethod(grouped.group_sentences)


TOPIC = _Grouped()
