"""A fit to a table that is in memory."""

from dataclasses import replace

from logitkit.data.columns import row_place
from logitkit.data.table import Table
from logitkit.errors import DataError, listing
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.reading import read_frame
from logitkit.fitting.refitting import Pipeline, Refittable, Refitter
from logitkit.fitting.spec import FitSpec
from logitkit.formula.inputs import copied
from logitkit.formula.terms import Target
from logitkit.notes import TestRows
from logitkit.report import Evaluation


def fit_table(
    formula: str | Target, table: Table, spec: FitSpec
) -> tuple[Refittable, Evaluation | None]:
    """The fit with its rows, and the figures on any test rows."""
    frame, encoding, account = read_frame(formula, table, spec)
    test = None
    if spec.test_size is not None:
        frame, test = _split(frame, spec.test_size, spec.seed)
        account = account._replace(notes=(*account.notes, TestRows(test.size)))
    pipeline = Pipeline(encoding)
    result = account.attach(pipeline.fit(frame))
    # The model keeps columns of its own, and lets the caller's table go.
    kept = result.rows().columns
    if spec.missing == "impute":
        kept = {name: copied(column) for name, column in frame.columns.items()}
    frame = replace(frame.observed().normalised(), columns=kept, place=row_place)
    refitter = Refitter(result, pipeline, frame)
    return refitter, None if test is None else refitter.tested(test)


def _split(frame: ModelFrame, test_size: float, seed: int) -> tuple[ModelFrame, ModelFrame]:
    train, test = frame.split(test_size, seed)
    sides = zip(train.classes, train.totals(), test.totals(), strict=True)
    if lacking := [label for label, in_train, in_test in sides if in_test and not in_train]:
        raise DataError(
            f"test_size leaves no training rows of {listing(lacking)}. Use another seed, or "
            "cross-validation."
        )
    return train, test
