"""A fit to a table that is in memory."""

from collections.abc import Mapping
from dataclasses import replace

from logitkit.data.columns import Column, row_place
from logitkit.data.table import Table
from logitkit.fitting.reading import read_frame
from logitkit.fitting.refitting import Pipeline, Refittable, Refitter
from logitkit.fitting.spec import FitSpec
from logitkit.fitting.splitting import set_aside
from logitkit.formula.inputs import copied
from logitkit.formula.terms import Target
from logitkit.notes import TestRows
from logitkit.report import Evaluation


def fit_table(
    formula: str | Target, table: Table, spec: FitSpec
) -> tuple[Refittable, Evaluation | None]:
    """The fit with its rows, and the figures on any test rows."""
    frame, encoder, account = read_frame(formula, table, spec)
    pipeline = Pipeline(encoder)
    frame, test = set_aside(frame, spec, pipeline.timeline)
    if test is not None:
        account = account._replace(notes=(*account.notes, TestRows(test.size)))
    result = account.attach(pipeline.fit(frame))
    # The model keeps columns of its own, and lets the caller's table go.
    if spec.missing in ("impute", "multiple"):
        kept: Mapping[str, Column] = {name: copied(each) for name, each in frame.columns.items()}
    else:
        kept = result.rows().columns
    frame = replace(frame.observed().normalised(), columns=kept, place=row_place)
    refitter = Refitter(result, pipeline, frame)
    return refitter, None if test is None else refitter.tested(test)
