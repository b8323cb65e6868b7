"""The ways in which a model is judged and shown."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.errors import OptionError
from logitkit.evaluation import Predictions
from logitkit.files.access import open_table
from logitkit.files.options import Gaps, ReadOptions
from logitkit.fitting.assessment import judge, predict_known, read_known
from logitkit.fitting.conflicts import refuse_on_partitions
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
    _validations: dict[tuple[Any, ...], Evaluation]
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

        Raises:
            OptionError: No `data` is given, and the model does not hold its training rows.
            DataError: The data lacks the outcome or an input, or has no complete row.

        Examples:
            >>> model.evaluate(data[:100]).auc
        """
        if data is None:
            return self._with_rows().training
        frame, notes = read_known(self._fitted, open_table(data, ReadOptions.among(locals())))
        predictions, n_unseen = predict_known(self._fitted, frame, unseen)
        title = JudgedOn("given", len(frame))
        n_averaged = n_unseen if unseen == "average" else 0
        evaluation = judge(self._fitted, predictions, "test", title, notes, n_averaged)
        return replace(evaluation, index=frame.index)

    def cross_validate(
        self,
        folds: int | None = None,
        seed: int | None = None,
        *,
        repeats: int | None = None,
        window: int | None = None,
        hold_out: str | None = None,
    ) -> Evaluation:
        """Held-out figures beside the training ones. By default each option is `fit`'s.

        Each fold repeats the whole fit: imputation, scaling, the answer to separation, and the
        choice of penalty and threshold. Above 100,000 rows, only the first fold is run.
        After `validate_by`, each fold is a period, which is predicted from earlier ones.

        Args:
            folds: How many stratified folds.
            seed: The seed that deals the rows.
            repeats: How many times to deal the rows anew. The scores are then means.
            window: After `validate_by`, how many earlier periods a fold is fitted to.
            hold_out: With random terms: "rows", or the grouping factor whose groups are to be new.

        Returns:
            The held-out figures, with the `training` ones inside.

        Raises:
            OptionError: An option is out of range or does not suit the model, or the model does not
                hold its training rows.
            DataError: A class has too few rows for every fold to be fitted.

        Examples:
            >>> print(model.cross_validate(folds=10))
        """
        if hold_out is not None:
            self._fitted.require_random()
        given = {"repeats": repeats, "window": window, "hold_out": hold_out}
        refitter = self._with_rows()
        if changes := {name: value for name, value in given.items() if value is not None}:
            refitter = self._in_memory(next(iter(changes))).with_options(**changes)
        spec = refitter.pipeline.spec
        folds, seed = spec.folds if folds is None else folds, spec.seed if seed is None else seed
        key = folds, seed, spec.repeats, spec.window, refitter.pipeline.held_out_factor
        if key not in self._validations:
            self._validations[key] = refitter.cross_validated(folds, seed)
        return self._validations[key]

    def _in_memory(self, what: str) -> Refitter:
        refitter = self._with_rows()
        if not isinstance(refitter, Refitter):
            refuse_on_partitions(what)
        return refitter

    def out_of_fold(self, folds: int | None = None, seed: int | None = None) -> "pd.DataFrame":
        """Each row's probabilities, from the fold of the cross-validation that did not see it.

        A row that counts several observations can be in several folds, each with its `weight`.

        Args:
            folds: How many stratified folds; by default `fit`'s.
            seed: The seed that deals the rows; by default `fit`'s.

        Returns:
            By row of the data: fold, outcome, and a binary model's probability or else
            probability_CLASS for each class.

        Raises:
            OptionError: `folds` is out of range, or the model does not hold its training rows in
                memory.

        Examples:
            >>> model.out_of_fold(folds=10)
        """
        import pandas as pd

        refitter = self._in_memory("out_of_fold")
        spec, frame = refitter.pipeline.spec, refitter.frame
        folds, seed = spec.folds if folds is None else folds, spec.seed if seed is None else seed
        found = refitter.pipeline.held_out(frame, folds, seed, every_fold=True)[0]
        found = found.take(np.argsort(np.asarray(found.rows), kind="stable"))
        columns = {
            "fold": 0 * found.labels if found.folds is None else found.folds,
            "outcome": pd.Series(frame.classes).to_numpy()[found.labels],
        }
        if self._fitted.family.has_event:
            columns["probability"] = found.probabilities[:, 1]
        else:
            names = (f"probability_{label}" for label in frame.classes)
            columns |= zip(names, found.probabilities.T, strict=True)
        if (found.weights != 1).any():
            columns["weight"] = found.weights
        return pd.DataFrame(columns, pd.Index(frame.index)[found.rows])

    def bootstrap(self, samples: int = 200, seed: int = 0) -> "pd.DataFrame":
        """The training figures, less their optimism as estimated by refitting bootstrap samples.

        Args:
            samples: How many samples to refit.
            seed: The seed that draws them.

        Returns:
            The columns training, optimism and corrected, by measure.

        Raises:
            OptionError: `samples` is not a whole number from 1, or the model does not hold its
                training rows.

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


def compare_auc(
    *models: EvaluationMethods | Evaluation, data: Any = None, level: float = 0.95
) -> "pd.DataFrame":
    """DeLong's paired test of binary models' AUCs on the same rows, each against the first.

    The rows are those of `data`, or else the models' test rows, or else their cross-validation's.

    Args:
        models: Two or more models, or their evaluations.
        data: A table or a file that has the outcome.
        level: The intervals' coverage.

    Returns:
        By model: its auc, and the difference from the first with se, z, p_value, low and high.

    Raises:
        OptionError: There are fewer than two models, or one is not binary or has no predictions by
            row.
        DataError: They were judged on different rows or folds.

    Examples:
        >>> lk.compare_auc(lk.fit("ill ~ group", data), model)
    """
    from logitkit.inference.several import auc_table, right_side

    if len(models) < 2 or not all(isinstance(m, EvaluationMethods | Evaluation) for m in models):
        raise OptionError("compare_auc takes two or more models or evaluations, and then data=.")
    names, judged = [], []
    for place, model in enumerate(models, 1):
        if isinstance(model, Evaluation):
            name, evaluation = f"model {place}", model
        else:
            name, evaluation = right_side(model._fitted), model._held_out(data)
        if len(evaluation.metrics.classes) > 2:
            raise OptionError("compare_auc is for binary models. Compare the others' log loss.")
        if not isinstance(evaluation.predictions, Predictions):
            raise OptionError(
                "compare_auc needs each row's prediction, which neither a pickle nor a fit in "
                "partitions keeps. Pass rows as data=."
            )
        names.append(name)
        judged.append((evaluation.predictions, evaluation.index))
    table = auc_table(names, judged, level, evaluation.df)
    table.attrs["notes"] = [f"{evaluation.title}."]
    if evaluation.repeats:
        table.attrs["notes"].append("The test is on the first repeat.")
    return table
