"""Reading an estimator's X. Plain arrays take a short path: a tiny fit has no time to spare."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.columns import Factor
from logitkit.data.faults import Faults
from logitkit.data.frames import as_table, is_frame, is_pandas
from logitkit.data.observations import complete_rows
from logitkit.errors import DataError, OptionError, listing, warn
from logitkit.formula.design import Design, find_name
from logitkit.formula.expressions import Variable
from logitkit.formula.imputation import learn_imputation
from logitkit.formula.inputs import Population, copied
from logitkit.formula.learning import learn_design
from logitkit.formula.terms import Term
from logitkit.matrices import Dense, Source, Sparse
from logitkit.optimize import Predictor
from logitkit.prediction import Encoded, Means, Scorer
from logitkit.prediction.record import from_records


class Features(NamedTuple):
    """What an estimator remembers of its training X."""

    width: int
    names: list[str] | None = None
    design: Design | None = None
    """How a table with text or categories is encoded."""

    def coef_names(self) -> list[str]:
        """One name per column of `coef_`."""
        if self.design is not None:
            return self.design.names()
        return self.names or [f"x{column}" for column in range(self.width)]

    def as_design(self) -> Design:
        """The encoding, even if it changes nothing."""
        return self.design or Design.plain(self.coef_names())

    def find(self, name: str) -> Integers:
        """The columns of `coef_` that a name stands for."""
        return find_name(name, self.coef_names()) if self.design is None else self.design.find(name)


class FeatureOptions(NamedTuple):
    """What an estimator's parameters ask of its training X."""

    intercept: bool
    every_level: bool
    impute: bool


def _as_frame(X: Any) -> Any:
    """An array's columns under the names x0, x1 and so on."""
    import pandas as pd

    if issparse(X):
        raise OptionError("missing='impute' and flexible=True take no sparse matrix.")
    return pd.DataFrame(X, columns=Features(X.shape[1]).coef_names(), copy=False)


def as_named_frame(X: Any) -> Any:
    """A frame that has names as it is; any other columns under the names x0, x1 and so on."""
    if not is_frame(X):
        return _as_frame(X)
    return X if frame_names(X) else X.set_axis(Features(X.shape[1]).coef_names(), axis=1)


def as_array(X: Any) -> Any:
    """A two-dimensional real array or sparse matrix, copied only if X is not one already."""
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size:
        return X
    if issparse(X):
        if X.ndim != 2 or X.dtype.kind == "c" or not min(X.shape):
            raise DataError(f"X must be real and 2D, with rows and columns, not {X!r}.")
        return X
    if np.ma.is_masked(X):
        X = X.astype(np.float64).filled(np.nan)
    if (shape := getattr(X, "shape", None)) and not shape[0]:
        raise DataError(f"X has no rows: found 0 sample(s) (shape={shape}).")
    try:
        array: Floats = check_array(
            X, dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X"
        )
    except ValueError as error:
        raise DataError(str(error)) from None
    return array


def frame_names(frame: Any) -> list[str] | None:
    """Those of its columns, if they are all text."""
    arrow = type(frame).__module__.startswith("pyarrow")
    names = list(frame.column_names if arrow else frame.columns)
    return names if all(isinstance(name, str) for name in names) else None


def _all_numeric(frame: Any) -> Floats | None:
    """A frame of plain numbers as one array; pandas can often give it without a copy."""
    if is_pandas(frame):
        kinds = set(frame.dtypes.tolist())
        if not all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds):
            return None
        return np.asarray(as_array(frame.to_numpy(np.result_type(*kinds) if kinds else None)))
    import polars as pl

    frame = pl.DataFrame(frame)
    if all(kind.is_float() or kind.is_integer() for kind in frame.dtypes):
        return np.asarray(as_array(frame.to_numpy()))
    return None


def learn_features(
    X: Any, weights: Floats | None, present: Mask | None, options: FeatureOptions
) -> tuple[Features, Population]:
    """Read the training rows that are `present`, whose `weights` are given.

    X is a frame, or has passed `as_array`.
    """
    names, rows = None, None if present is None else np.flatnonzero(present)
    if options.impute and not is_frame(X):
        return _learn_table(_as_frame(X), None, weights, present, options)
    if not isinstance(X, np.ndarray):
        if issparse(X):
            source = Sparse.of(X, centring=options.intercept)
            return Features(X.shape[1]), Population(
                source if rows is None else source.take(rows), {}
            )
        names = frame_names(X)
        if names is not None and len(set(names)) < len(names):
            repeated = {name for name in names if names.count(name) > 1}
            raise DataError(f"X has several columns named {listing(repeated)}. Rename them.")
        if options.impute or (array := _all_numeric(X)) is None:
            return _learn_table(X, names, weights, present, options)
        X = array
    dense = Dense(X, names, rows)
    return Features(X.shape[1], names), Population(dense, {})


def _learn_table(
    frame: Any,
    names: list[str] | None,
    weights: Floats | None,
    present: Mask | None,
    options: FeatureOptions,
) -> tuple[Features, Population]:
    table = as_table(frame)
    columns = {name: table.column(name) for name in table.names}
    rows = complete_rows(
        table, columns, present, refuse=True, optional=columns if options.impute else ()
    )
    terms, filled = tuple[Term, ...]((Variable.column(name),) for name in columns), rows.columns
    imputation = learn_imputation(terms, filled, weights, options.impute)
    if imputation is not None:
        filled, terms = imputation.apply(filled), imputation.in_terms(terms)
    design, source = learn_design(
        terms,
        filled,
        rows.n_rows,
        rows.place,
        intercept=options.intercept,
        every_level=options.every_level,
    )
    # Numbers are in the matrix. A categorical's codes are the caller's, who may change them.
    factors = {name: copied(each) for name, each in filled.items() if isinstance(each, Factor)}
    design = replace(design, imputation=imputation).with_formats(
        {name: table.format_of(name, each) for name, each in columns.items()}
    )
    return Features(len(columns), names, design), Population(source, factors)


def with_named_columns(X: Any) -> Any:
    """Records, and a dict of values or of columns, as a frame. Anything else is left as it is."""
    if isinstance(X, Mapping) and not issparse(X):
        import pandas as pd

        return (
            from_records([X]) if all(map(pd.api.types.is_scalar, X.values())) else pd.DataFrame(X)
        )
    return from_records(X)


def _require_width(X: Any, count: int, owner: str) -> None:
    if X.shape[1] != count:
        raise DataError(
            f"X has {X.shape[1]} features, but {owner} is expecting {count} features as input."
        )


def encode_table(
    X: Any, features: Features, predictor: Predictor, unseen: str, owner: str
) -> Encoded:
    """New rows for an estimator that has a design. Its columns are matched by name."""
    count, names, design = features
    assert design is not None
    if not is_frame(X := with_named_columns(X)):
        if "labels" in design.inputs.values():
            raise DataError(
                f"{owner} was fitted on a table, so X must be a table with its columns."
            )
        _require_width(X := as_array(X), count, owner)
        names = Features(count, names).coef_names() if design.flexible else list(design.sources())
        X = _as_frame(X).set_axis(names, axis=1)
    table = as_table(as_named_frame(X) if design.flexible else X)
    columns = design.read(table)
    if not design.optional:
        complete_rows(table, columns, refuse=True)
    scorer = Scorer(design, predictor, Means(np.zeros(design.n_columns)))
    return scorer.encode_columns(columns, Faults(table.n_rows, table.place, strict=True), unseen)


def read_features(X: Any, features: Features, owner: str) -> Source:
    """New rows of numbers. A frame's columns are matched by name."""
    count, names, _ = features
    given = None
    if type(X) is not np.ndarray and is_frame(X := with_named_columns(X)):
        given = frame_names(X)
        if names is not None and given is not None and given != names:
            table = as_table(X)
            given = [table.resolve(name) for name in names]
            X = X[given] if is_pandas(X) else X.select(given)
        if (array := _all_numeric(X)) is None:
            table = as_table(X).as_trained({})
            array = np.column_stack([table.numbers(name) for name in table.names])
        X = array
    _require_width(X := as_array(X), count, owner)
    if (names is None) != (given is None):
        has, had = ("has", "without") if names is None else ("does not have valid", "with")
        warn(f"X {has} feature names, but {owner} was fitted {had} feature names", UserWarning)
    return Dense(X, names) if isinstance(X, np.ndarray) else Sparse.of(X)
