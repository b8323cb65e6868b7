"""A weak prior on the columns that separate."""

from logitkit.inference import FitResult
from logitkit.notes.remedies import WeakPrior
from logitkit.report.topics import Topic


class _Prior(Topic):
    def applies(self, result: FitResult) -> bool:
        return any(note.is_a(WeakPrior) for note in result.notes)

    def method(self, result: FitResult) -> str:
        return "likelihood, with a weak prior on the separating columns"


TOPIC = _Prior()
