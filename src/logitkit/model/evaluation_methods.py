"""The ways in which a model is judged and shown."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from logitkit.errors import OptionError
from logitkit.files.access import open_table
from logitkit.files.options import Gaps, ReadOptions
from logitkit.fitting.assessment import judge, predict_known, read_known
from logitkit.fitting.refitting import Refittable, Refitter
from logitkit.inference import FitResult
from logitkit.notes.evaluation import JudgedOn
from logitkit.report import Evaluation

if TYPE_CHECKING:
    import pandas as pd


class EvaluationMethods:
    """The part of `Model` that measures its predictions."""

    _fitted: FitResult
    _refitter: Refittable | None
    _validations: dict[tuple[int, int, str | None], Evaluation]
    test: Evaluation | None

    def _with_rows(self) -> Refittable:
        if self._refitter is None:
            raise OptionError(
                "This needs the training rows, which an estimator or a saved model does not hold. "
                "Pass data where the method takes it, or fit the model again with lk.fit."
            )
        return self._refitter

    def evaluate(
        self,
        data: Any = None,
        *,
        unseen: str = "average",
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        separator: str | None = None,
        quote: str | None = None,
        header: bool = True,
        names: Sequence[str] | None = None,
        na_values: Gaps = None,
    ) -> Evaluation:
        """How well the model predicts a table that has the outcome; by default, its training rows.

        Incomplete rows are left out and counted.

        Args:
            data: A table or a file that has the outcome.
            unseen: What a level that training did not see gets: "error", "average" or "reference".
            sheet, encoding, decimal, separator, quote, header, names, na_values: How to read a
                file, as in `fit`.

        Returns:
            The scores, the confusion matrix and the curves.

        Examples:
            >>> model.evaluate(data[:100]).auc
        """
        if data is None:
            return self._with_rows().training
        frame, notes = read_known(self._fitted, open_table(data, ReadOptions.among(locals())))
        predictions, n_unseen = predict_known(self._fitted, frame, unseen)
        title = JudgedOn("given", len(frame))
        return judge(
            self._fitted, predictions, "test", title, notes, n_unseen * (unseen == "average")
        )

    def cross_validate(
        self, folds: int | None = None, seed: int | None = None, *, hold_out: str | None = None
    ) -> Evaluation:
        """Held-out figures beside the training ones. By default the folds and seed are `fit`'s.

        Each fold repeats the whole fit: imputation, scaling, the answer to separation, and the
        choice of penalty and threshold. Above 100,000 rows, only the first fold is run.

        Args:
            folds: How many stratified folds.
            seed: The seed that deals the rows.
            hold_out: With random terms: "rows", or the grouping factor whose groups are to be new.

        Returns:
            The held-out figures, with the `training` ones inside.

        Examples:
            >>> print(model.cross_validate(folds=10))
        """
        refitter = self._with_rows()
        if hold_out is not None:
            self._fitted.require_random()
            assert isinstance(refitter, Refitter)
            refitter = refitter.holding_out(hold_out)
        spec, held_out = refitter.pipeline.spec, refitter.pipeline.held_out_factor
        key = spec.folds if folds is None else folds, spec.seed if seed is None else seed, held_out
        if key not in self._validations:
            self._validations[key] = refitter.cross_validated(*key[:2])
        return self._validations[key]

    def bootstrap(self, samples: int = 200, seed: int = 0) -> "pd.DataFrame":
        """The training figures, less their optimism as estimated by refitting bootstrap samples.

        Args:
            samples: How many samples to refit.
            seed: The seed that draws them.

        Returns:
            The columns training, optimism and corrected, by measure.

        Examples:
            >>> model.bootstrap(samples=20)
        """
        import pandas as pd

        figures = self._with_rows().optimism(samples, seed)
        table = pd.DataFrame(figures, ["training", "optimism"]).T.rename_axis("measure")
        return table.assign(corrected=table.training - table.optimism)

    def _held_out(self, data: Any = None) -> Evaluation:
        """The most honest figures at hand."""
        if data is not None:
            return self.evaluate(data)
        return self.cross_validate() if self.test is None else self.test
