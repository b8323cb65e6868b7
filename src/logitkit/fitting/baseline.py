"""A model's baseline, worked out only when it is saved or asked for, so that no fit pays for it."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, missing_in
from logitkit.data.faults import Faults
from logitkit.data.table import Table
from logitkit.errors import DataError
from logitkit.fitting.frame_building import role_columns
from logitkit.fitting.spec import OPTIONS
from logitkit.formula.roles import role_inputs, role_variable
from logitkit.inference import FitResult
from logitkit.notes import RowsDropped, TestRows
from logitkit.notes.imputation import MultiplyImputed
from logitkit.prediction import Encoded
from logitkit.prediction.baseline import Baseline


def with_baseline(result: FitResult) -> FitResult:
    """The result with the baseline of its training rows, if it has them or a sample of them."""
    rows = result.stand_in if result.dataset is None else result.dataset.population()
    if result.baseline is not None or rows is None:
        return result
    if result.dataset is None:  # a sample, or several imputations of each row
        weights = np.ones(rows.source.n_rows) if rows.weights is None else rows.weights
        rows = rows._replace(weights=weights * (result.weight / weights.sum()))
    gaps, n_rows = Counter[str](), result.n if result.dataset is None else rows.source.n_rows
    for note in result.notes:
        if isinstance(note, RowsDropped | TestRows):
            n_rows += note.n_rows
        if isinstance(note, RowsDropped):
            gaps.update(dict(note.missing))
        elif isinstance(note, MultiplyImputed):
            gaps.update(dict(note.gaps))
    dropped = {name: min(count / n_rows, 1.0) for name, count in gaps.items()}
    conditional = result.n_strata is not None
    return replace(
        result, baseline=Baseline.of(result.population_scorer, rows, conditional, dropped)
    )


class ScoredRows(NamedTuple):
    """A table's rows as a monitor sees them: no row's fault is an error, and groups are new."""

    columns: dict[str, Column]
    weights: Floats
    encoded: Encoded
    rows: Integers
    """Those that have a score."""

    @classmethod
    def of(cls, result: FitResult, table: Table) -> "ScoredRows":
        """Read and encode a table. Weights count if it has their column."""
        scorer, faults = result.population_scorer, Faults(table.n_rows, table.place, strict=False)
        columns, weights = scorer.read(table, faults), np.ones(table.n_rows)
        for role, name in weight_roles(result, table).items():
            read = role_columns(table.as_trained(scorer.design.formats), {role: name})[0]
            weights = np.nan_to_num(
                np.asarray(role_variable(name, table.has).evaluate(read, {}), float)
            )
        encoded = scorer.encode_columns(dict(columns), faults, "average")
        rows = np.arange(table.n_rows) if encoded.rows is None else encoded.rows
        return cls(columns, weights, encoded, rows)


def weight_roles(result: FitResult, table: Table) -> dict[str, str]:
    """The model's keywords of weights or trials whose columns a table has."""
    return {
        role: name
        for role, name in result.roles.items()
        if OPTIONS[role].column == "weights" and all(map(table.has, role_inputs(name, table.has)))
    }


def baseline_of_table(result: FitResult, table: Table) -> Baseline:
    """The baseline of any rows, such as the training file of a model that has none."""
    columns, weights, encoded, rows = ScoredRows.of(result, table)
    if not weights[rows].any():
        raise DataError("None of the rows to compare with can be scored.")
    dropped = {
        name: float(np.average(missing_in(column), weights=weights))
        for name, column in columns.items()
        if name not in result.design.optional
    }
    population = encoded.population._replace(weights=weights[rows])
    return Baseline.of(encoded.scorer, population, result.n_strata is not None, dropped)
