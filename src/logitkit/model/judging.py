"""The ways in which a model is judged and shown."""

from typing import TYPE_CHECKING, Any

from logitkit.errors import OptionError
from logitkit.files.access import open_table
from logitkit.files.options import Reading
from logitkit.model.fitted import Fitted
from logitkit.model.refitting import Repeatable
from logitkit.report import Evaluation

if TYPE_CHECKING:
    import pandas as pd


class Judging:
    """The part of `Model` that measures its predictions."""

    _fitted: Fitted
    _trial: Repeatable | None
    _validations: dict[tuple[int, int], Evaluation]
    test: Evaluation | None

    def _with_rows(self) -> Repeatable:
        if self._trial is None:
            raise OptionError(
                "This needs the training rows, which a saved or pickled model does not hold. Pass "
                "data where the method takes it, or fit the model again."
            )
        return self._trial

    def evaluate(self, data: Any = None, *, unseen: str = "average", **reading: Any) -> Evaluation:
        """How well the model predicts a table that has the outcome; by default, its training rows.

        `unseen` and `reading` are as in `predict_proba`. Incomplete rows are left out and counted.
        """
        if data is None:
            return self._with_rows().training
        cases, notes = self._fitted.read(open_table(data, Reading(**reading)))
        predictions, n_unseen = self._fitted.predictions(cases, unseen)
        title = f"Performance on {len(cases):,} rows"
        return self._fitted.judge(
            predictions, "test", title, notes, n_unseen * (unseen == "average")
        )

    def cross_validate(self, folds: int | None = None, seed: int | None = None) -> Evaluation:
        """Held-out figures beside the training ones. By default the folds and seed are `fit`'s.

        Each fold repeats the whole fit: imputation, scaling, the answer to separation, and the
        choice of penalty and threshold. Above 100,000 rows, only the first fold is run.
        """
        trial = self._with_rows()
        request = trial.method.procedure.request
        key = request.folds if folds is None else folds, request.seed if seed is None else seed
        if key not in self._validations:
            self._validations[key] = trial.cross_validated(*key)
        return self._validations[key]

    def bootstrap(self, samples: int = 200, seed: int = 0) -> "pd.DataFrame":
        """The training figures, less their optimism as estimated by refitting bootstrap samples."""
        import pandas as pd

        figures = self._with_rows().optimism(samples, seed)
        table = pd.DataFrame(figures, ["training", "optimism"]).T.rename_axis("measure")
        return table.assign(corrected=table.training - table.optimism)

    def _held_out(self, data: Any = None) -> Evaluation:
        """The most honest figures at hand."""
        if data is not None:
            return self.evaluate(data)
        return self.cross_validate() if self.test is None else self.test
