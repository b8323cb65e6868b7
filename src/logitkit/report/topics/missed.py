"""The pointer to a flexible model, from a plain one that has missed curves or dates."""

from logitkit.inference import FitResult
from logitkit.notes.flexible import CurvesMissed, DatesMissed
from logitkit.report.notes import sentence
from logitkit.report.topics import Topic

_KINDS = CurvesMissed.__name__, DatesMissed.__name__  # which a saved note has too


class _Missed(Topic):
    def applies(self, result: FitResult) -> bool:
        return not result.design.flexible

    def cautions(self, result: FitResult) -> list[str]:
        return [sentence(note) for note in result.described.notes if note.kind in _KINDS]


TOPIC = _Missed()
