"""The pointer to a flexible model, from a plain one that has missed curves or dates."""

from logitkit.inference import FitResult
from logitkit.notes.flexible import CurvesMissed, DatesMissed
from logitkit.report.notes import sentence
from logitkit.report.topics import Topic


class _Missed(Topic):
    def applies(self, result: FitResult) -> bool:
        return not result.design.flexible

    def cautions(self, result: FitResult) -> list[str]:
        saved = [note for note in result.notes if note.is_a(CurvesMissed) or note.is_a(DatesMissed)]
        return [*map(sentence, saved or result.missed_notes)]


TOPIC = _Missed()
