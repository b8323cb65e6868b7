"""The ways to watch a model on later rows, and to recalibrate it."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from logitkit.data.table import Table
from logitkit.errors import OptionError
from logitkit.files.access import open_table
from logitkit.files.options import DEFAULT_READING, Gaps, ReadOptions
from logitkit.inference import FitResult
from logitkit.prediction.baseline import Baseline

if TYPE_CHECKING:
    import pandas as pd

    from logitkit.report.monitoring import Monitoring

_BATCH_CELLS = 2_000_000


def _batches(data: Any, reading: ReadOptions) -> Iterator[tuple[Table, float]]:
    """A file's rows in batches, each with the share that is done; or a table as it is."""
    if not isinstance(data, str | PathLike):
        yield open_table(data, reading), 1.0
        return
    from logitkit.files.several import FileSet

    files = FileSet(Path(data).expanduser(), reading)
    for place, path in enumerate(files.paths):
        for table, done in files.batches(path, _BATCH_CELLS):
            yield table, (place + done) / len(files.paths)


class MonitoringMethods:
    """The part of `Model` that monitors and recalibrates it."""

    _fitted: FitResult
    _baseline: Baseline | None = None

    def drift(
        self,
        data: Any,
        *,
        by: str | None = None,
        time: str | None = None,
        period: str = "month",
        training: Any = None,
    ) -> "pd.DataFrame":
        """How far the score and each variable have moved from the training rows.

        Args:
            data: A table, or the path of a file, which is read in batches.
            by: A column of groups, each of which is compared with all the training rows.
            time: Or a column of dates.
            period: With `time`: "day", "week", "month", "quarter" or "year".
            training: The rows to compare with, which a model file of format 1 needs.

        Returns:
            By variable, after the row "score": psi, the population stability index; shift, in a
            word; and the shares gaps, training_gaps, new_levels and out_of_range.

        Raises:
            OptionError: Both `by` and `time` are given, or a file of format 1 is given no
                `training`.
            DataError: The data has no rows or lacks a column, or makes too many groups or periods.

        Examples:
            >>> model.drift(data.assign(age=data.age + 10))
        """
        if by is not None and time is not None:
            raise OptionError("drift takes by or time. For both, use monitor().")
        found = self._monitored(data, DEFAULT_READING, by, time, period, training, outcomes=False)
        return found.drift if by is None and time is None else found.drift_by_slice()

    def monitor(
        self,
        data: Any,
        *,
        by: str | None = None,
        time: str | None = None,
        period: str = "month",
        training: Any = None,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        separator: str | None = None,
        quote: str | None = None,
        header: bool = True,
        names: Sequence[str] | None = None,
        na_values: Gaps = None,
    ) -> "Monitoring":
        """The `drift` of later rows, and discrimination and calibration where outcomes are known.

        Args:
            data: A table, or the path of a file, which is read in batches.
            by: A column of groups, for the same figures in each.
            time: A column of dates, for the same figures in each period.
            period: With `time`: "day", "week", "month", "quarter" or "year".
            training: The rows to compare with, which a model file of format 1 needs.
            sheet, encoding, decimal, separator, quote, header, names, na_values: How to read a
                file, as in `fit`.

        Returns:
            A document that prints, with the frames `drift`, `bins`, `performance`, `by_period`
            and `by_group`, and the methods `to_dict` and `report`.

        Raises:
            OptionError: `period` is not valid, or a file of format 1 is given no `training`.
            DataError: The data has no rows or lacks a column, or makes too many groups or periods.

        Examples:
            >>> print(model.monitor(data, by="group"))
        """
        reading = ReadOptions.among(locals())
        return self._monitored(data, reading, by, time, period, training, outcomes=True)

    def _monitored(
        self,
        data: Any,
        reading: ReadOptions,
        by: str | None,
        time: str | None,
        period: str,
        training: Any,
        outcomes: bool,
    ) -> "Monitoring":
        from logitkit.fitting.baseline import baseline_of_table, with_baseline
        from logitkit.fitting.monitoring import Monitor, slicings_of

        slicings = slicings_of(by, time, period)
        if training is None:
            baseline = self._baseline = self._baseline or with_baseline(self._fitted).baseline
        else:
            baseline = baseline_of_table(self._fitted, open_table(training, reading))
        if baseline is None:
            raise OptionError(
                "This model holds no shares of its training rows, as files of format 1 do not. "
                "Name the rows to compare with, as in training='loans.csv'."
            )
        return Monitor(self._fitted, baseline, slicings).run(_batches(data, reading), outcomes)

    def recalibrate(self, data: Any, *, slope: bool = False) -> Self:
        """A binary model with the level of its probabilities fitted anew to later rows.

        It ranks rows as this one does. A scorecard gets new base points, and with `slope` all its
        points are rescaled. From then on, drift is measured against these rows.

        Args:
            data: A table or a file that has the outcome.
            slope: Whether to rescale the linear predictor too, and not only shift it.

        Returns:
            A new model, which holds no rows and has no standard errors.

        Raises:
            OptionError: The model is not binary, or has `strata` or random terms.
            DataError: The data lacks the outcome, or that does not rise with the score.

        Examples:
            >>> model.recalibrate(data[:150], slope=True).save("model.json")
        """
        from logitkit.fitting.recalibration import recalibrated

        return cast(
            Self, cast(Any, type(self))(recalibrated(self._fitted, open_table(data), slope))
        )
