"""The ways in which a model or an estimator leaves Python."""

from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from logitkit.errors import OptionError
from logitkit.files.atomic import Location, require_apart, write_bytes
from logitkit.files.options import Gaps, ReadOptions
from logitkit.inference import FitResult

if TYPE_CHECKING:
    from logitkit.export.program import Program
    from logitkit.prediction.file import Scored


def threshold_for(fitted: FitResult, threshold: float | None) -> float | None:
    """The one that was given, or else the model's own."""
    if threshold is None:
        return fitted.threshold
    fitted.require_one_event()
    if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise OptionError(f"threshold must be from 0 to 1, not {threshold!r}.")
    return float(threshold)


class ExportMethods:
    """The methods that save, score files with and export a model or an estimator.

    `unseen` is the policy for levels that training did not see, as in `predict_proba`.
    """

    def _deployed(self) -> FitResult:
        raise NotImplementedError

    def _estimator_state(self) -> dict[str, Any] | None:
        return None

    def save(self, path: Location, *, groups: bool = True) -> None:
        """Write a JSON file for `lk.load`. It holds no training rows and no code.

        A mixed model's file holds the label and the effects of each group, which can be a person.

        Args:
            path: The file, which is replaced atomically.
            groups: False leaves those out. The saved model then averages over groups.

        Raises:
            OutputError: The file cannot be written.

        Examples:
            >>> model.save("model.json")
        """
        from logitkit.fitting.detaching import detached
        from logitkit.model_file.saving import to_json

        fitted = detached(self._deployed())
        fitted = fitted if groups else fitted.without_groups()
        write_bytes(path, to_json(fitted, self._estimator_state()))

    def predict_file(
        self,
        source: Location,
        output: Location | None = None,
        *,
        threshold: float | None = None,
        reasons: int = 0,
        direction: str | None = None,
        unseen: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        separator: str | None = None,
        quote: str | None = None,
        header: bool = True,
        names: Sequence[str] | None = None,
        na_values: Gaps = None,
    ) -> "Scored":
        """Write every row of a file with its class and probabilities, in flat memory.

        The output is CSV, Parquet or xlsx by its ending, or else CSV on standard output. A row that
        cannot be scored keeps its place, with its `problem`. A scorecard adds the `points`.

        Args:
            source: The file to score, or `-` for standard input.
            output: The file to write.
            threshold: The probability from which to predict the event; by default the model's.
            reasons: How many of the terms that move each row furthest to add to it. A scorecard's
                are the variables on which the row lost most points.
            direction: Whether those move it "towards" the event or the predicted class, "away" from
                it, or "both". By default "towards" for a binary model, and otherwise "both".
            unseen: What a level that training did not see gets: "error", "average" or "reference".
                By default an error, or an estimator's own policy.
            sheet, encoding, decimal, separator, quote, header, names, na_values: How to read a
                file, as in `fit`.

        Returns:
            The counts of rows, and of those without a score.

        Raises:
            OptionError: An option is not valid, or `output` is the source.
            DataError: The file cannot be read, or lacks a column.
            OutputError: The output cannot be written.

        Examples:
            >>> data.to_csv("new.csv", index=False)
            >>> model.predict_file("new.csv", "scored.csv", reasons=2)
        """
        from logitkit.files.opening import TableFile
        from logitkit.prediction.file import FileScorer
        from logitkit.prediction.reasons import Reasons

        path = Path(source).expanduser()
        target = None if output is None else Path(output).expanduser()
        require_apart([target], [path])
        program = self._program(threshold, unseen)
        wanted = Reasons.of(program.scorer, reasons, direction)
        scorer = FileScorer(
            program.scorer, program.classes, program.threshold, wanted, program.unseen
        )
        if (strata := (fitted := self._deployed()).roles.get("strata")) is not None:
            from logitkit.prediction.choice_file import ChoiceFileScorer

            scorer = ChoiceFileScorer(
                program.scorer, fitted.classes, strata, wanted, program.unseen
            )
        return scorer.run(TableFile(path, ReadOptions.among(locals())), target)

    def _program(self, threshold: float | None, unseen: str | None) -> "Program":
        from logitkit.export.program import Program

        fitted = self._deployed()
        classes = fitted.classes if fitted.n_strata is None else None
        policy = str(getattr(self, "unseen", "error")) if unseen is None else unseen
        return Program(fitted.scorer, classes, threshold_for(fitted, threshold), policy)

    def to_sql(
        self,
        table: str = "data",
        dialect: str = "duckdb",
        *,
        threshold: float | None = None,
        unseen: str | None = None,
    ) -> str:
        """One SELECT that scores a table in "duckdb", "postgresql" or "sqlite".

        Args:
            table: The table's name. A dot separates a schema.
            dialect: The database that will run it.
            threshold: The probability from which to predict the event; by default the model's.
            unseen: What a level that training did not see gets: "error", "average" or "reference".
                By default an error, or an estimator's own policy.

        Returns:
            The query.

        Raises:
            OptionError: An option is not valid.
            ExportError: The dialect cannot express part of the model.

        Examples:
            >>> model.to_sql("patients", "postgresql")
        """
        from logitkit.export.card import card_sql
        from logitkit.export.sql import to_sql

        program = self._program(threshold, unseen)
        return (to_sql if program.scorer.card is None else card_sql)(program, table, dialect)

    def to_onnx(
        self,
        path: Location | None = None,
        *,
        threshold: float | None = None,
        unseen: str | None = None,
    ) -> bytes:
        """The model as ONNX, also written to `path` if there is one. It needs the `onnx` extra.

        Args:
            path: A file to write it to.
            threshold: The probability from which to predict the event; by default the model's.
            unseen: What a level that training did not see gets: "error", "average" or "reference".
                By default an error, or an estimator's own policy.

        Returns:
            The serialised graph.

        Raises:
            ExportError: ONNX cannot express part of the model, or the extra is not installed.
            OutputError: The file cannot be written.

        Examples:
            >>> model.to_onnx("model.onnx")
        """
        from logitkit.export.graph import to_onnx

        content = to_onnx(self._program(threshold, unseen))
        if path is not None:
            write_bytes(path, content)
        return content

    def to_sklearn(self, *, unseen: str | None = None) -> Any:
        """The model as scikit-learn's own fitted class, for tools such as skl2onnx.

        It takes binary and multinomial logit models of plain columns and factors.

        Args:
            unseen: What a level that training did not see gets: "error", "average" or "reference".
                By default an error, or an estimator's own policy.

        Returns:
            A `LogisticRegression` with sorted classes. With factors, a `Pipeline` that has a
            one-hot encoder before it.

        Raises:
            ExportError: That class cannot hold part of the model.

        Examples:
            >>> model.to_sklearn().predict_proba(data)
        """
        from logitkit.export.to_sklearn import to_sklearn

        return to_sklearn(self._program(None, unseen))
