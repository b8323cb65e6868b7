"""A model as scikit-learn's own fitted classes, for tools that take no others."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from logitkit.arrays import Floats
from logitkit.errors import ExportError
from logitkit.export.program import Program
from logitkit.formula.codings import Levels, Numbers
from logitkit.formula.design import term_name
from logitkit.prediction import Scorer


def _refuse(what: str) -> NoReturn:
    raise ExportError(f"scikit-learn's class cannot hold {what}. Use to_onnx() or to_sql().")


def _require_plain(program: Program) -> None:
    scorer = program.scorer
    likelihood = scorer.predictor.likelihood
    obstacles = {
        "a model of matched sets": program.classes is None,
        "an ordinal model": likelihood.family.ordered,
        f"the {likelihood.link_name} link": likelihood.link_name != "logit",
        "random effects": scorer.groups,
        "an offset": scorer.offset,
        "imputation": scorer.design.imputation,
        "a threshold other than 0.5": program.threshold not in (None, 0.5),
        "codes for missing values": any(f.na_values for f in scorer.design.formats.values()),
    }
    for what, holds in obstacles.items():
        if holds:
            _refuse(what)
    for block, term in zip(scorer.design.blocks, scorer.design.terms, strict=True):
        variable = block[0].variable
        coding = scorer.design.codings[variable]
        as_given = variable.tree is None or variable.labels
        if len(block) > 1 or not as_given or type(coding) not in (Numbers, Levels):
            _refuse(f"the term {term_name(term)}")
    if not scorer.design.blocks:
        _refuse("a model without terms")


def _in_order(labels: Any) -> list[int]:
    """scikit-learn takes classes and categories to be sorted."""
    try:
        return sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError:
        _refuse("labels that mix text and numbers")


def _classifier(classes: tuple[Any, ...], intercepts: Floats, slopes: Floats) -> Any:
    """The coefficients are those against the first class."""
    order = _in_order(classes)
    table = np.column_stack([intercepts, slopes])
    table = np.vstack([np.zeros(table.shape[1]), table])[order]
    table = table[1:] - table[:1] if len(classes) == 2 else table - table.mean(0)
    classifier = LogisticRegression()
    classifier.classes_ = np.array([classes[place] for place in order])
    classifier.intercept_, classifier.coef_ = table[:, 0].copy(), table[:, 1:].copy()
    classifier.n_features_in_, classifier.n_iter_ = slopes.shape[1], np.zeros(1, np.int32)
    return classifier


def _with_encoder(scorer: Scorer, classes: tuple[Any, ...], unseen: str) -> Any:
    """An unseen level sets none of its factor's columns, so the intercept takes its effect."""
    wide = scorer.with_other_level(unseen)
    intercepts, slopes, _ = wide.predictor.coefficients
    steps, example, parts = list[Any](), dict[str, list[Any]](), list[Floats]()
    for ((variable, reduced),), span in zip(wide.design.blocks, wide.design.spans(), strict=True):
        name, part = variable.columns[0], slopes[:, span.start : span.stop]
        encoder: Any = "passthrough"
        example[name] = [0.0]
        if (levels := scorer.design.codings[variable].levels) is not None:
            part, order = np.insert(part, 0, 0.0, 1) if reduced else part, _in_order(levels)
            intercepts, part = intercepts + part[:, -1], part[:, order] - part[:, -1:]
            encoder = OneHotEncoder(
                categories=[[levels[place] for place in order]],
                handle_unknown="error" if unseen == "error" else "ignore",
            )
            example[name] = [levels[0]]
        steps.append((f"term{len(steps)}", encoder, [name]))
        parts.append(part)
    columns = ColumnTransformer(steps).fit(pd.DataFrame(example))
    classifier = _classifier(classes, intercepts, np.hstack(parts))
    return Pipeline([("columns", columns), ("classifier", classifier)])


def to_sklearn(program: Program) -> Any:
    """A `LogisticRegression`, behind a one-hot encoder if the model has factors."""
    _require_plain(program)
    scorer, classes = program.scorer, program.classes
    assert classes is not None
    if any(coding.levels is not None for coding in scorer.design.codings.values()):
        return _with_encoder(scorer, classes, program.unseen)
    classifier = _classifier(classes, *scorer.predictor.coefficients[:2])
    if not scorer.unnamed:
        classifier.feature_names_in_ = np.array(list(scorer.design.plain_columns()), object)
    return classifier
