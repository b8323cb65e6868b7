"""A model file back to a fitted model. Nothing in the file is trusted, and none of it is run."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import starmap
from math import isfinite
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from logitkit.data.columns import Column, Factor
from logitkit.data.formats import ColumnFormat
from logitkit.dataset import Grouping
from logitkit.evaluation import Tuning
from logitkit.families import FAMILIES, LINKS, Family
from logitkit.fitting.spec import OPTIONS
from logitkit.formula.design import Design, Part
from logitkit.formula.expressions import Variable, options_of
from logitkit.formula.functions import function_of
from logitkit.formula.imputation import Imputation
from logitkit.formula.random_terms import Effects, RandomDesign
from logitkit.formula.syntax import Call, parse_expression, spelled, walk
from logitkit.inference import Estimates, FitResult
from logitkit.inference.covariance import Covariance
from logitkit.inference.estimates import NO_COLUMN, Nonparallel
from logitkit.inference.random_effects import RandomPart
from logitkit.inference.smooth_terms import curves_of
from logitkit.inference.tables import tables_are_whole
from logitkit.model_file import schema
from logitkit.model_file.envelope import as_damage, read_json, unwrapped
from logitkit.model_file.plain_data import loaded_matrix, unpacked
from logitkit.notes import SavedAlert, SavedNote
from logitkit.optimize import Coefficients, Predictor
from logitkit.prediction import Means
from logitkit.prediction.group_effects import GroupEffects

Saved = tuple[FitResult, dict[str, Any] | None]
"""A model, and what its file has of an estimator."""


def read_model(path: Path) -> Saved:
    """A file's content."""
    with opened_model(path) as saved:
        return saved


def opened_model(path: Path) -> AbstractContextManager[Saved]:
    """The same for a block, within which a built-in error is taken for a fault of the file."""
    return _restored(read_json(path), path)


def from_json(text: str) -> FitResult:
    """The inverse of `to_json`."""
    with as_damage(name := "The saved estimator"), _restored(json.loads(text), name) as saved:
        return saved[0]


@contextmanager
def _restored(whole: Any, path: Path | str) -> Iterator[Saved]:
    content = unwrapped(whole, path)
    with as_damage(path, whole.get("written_by")):
        model = msgspec.convert(content, schema.Model, dec_hook=loaded_matrix)
        result = _fitted(model)
        _require_consistent(result)
        yield result, model.estimator


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} do not fit the rest")


def _variable(name: str, source: schema.Source) -> Variable:
    if isinstance(source, schema.ColumnSource):
        return Variable(name, (source.column,))
    return replace(Variable.of(parse_expression(source.code)), name=name)


def _design(saved: schema.Design) -> Design:
    variables = [_variable(entry.name, entry.source) for entry in saved.variables]
    codings = {each: entry.coding for each, entry in zip(variables, saved.variables, strict=True)}
    imputation, inputs = saved.imputation, dict[str, str](saved.inputs)
    design = Design(
        codings,
        tuple(
            tuple(Part(variables[i], reduced) for i, reduced in block.parts)
            for block in saved.blocks
        ),
        tuple(tuple(variables[place] for place in block.term) for block in saved.blocks),
        {call: {k: unpacked(v) for k, v in state.items()} for call, state in saved.learned.items()},
        inputs,
        None if imputation is None else Imputation(imputation.fills, imputation.indicators),
        {
            name: ColumnFormat(**msgspec.structs.asdict(known))
            for name, known in saved.formats.items()
        },
        saved.flexible,
    )
    _require(set(inputs) == {name for variable in variables for name in variable.columns}, "inputs")
    for part in (part for block in design.blocks for part in block):
        _require(not part.reduced or codings[part.variable].levels, "blocks")
    _require(
        all(len(b) == 1 or not any(codings[v].text for v, _ in b) for b in design.blocks), "blocks"
    )
    if imputation is not None:
        _require(set(imputation.indicators.values()) <= set(imputation.fills), "indicators")
        _require(set(imputation.fills) <= set(sources := design.sources()), "fills")
        for name, fill in imputation.fills.items():
            _require(isinstance(fill, str) == (sources[name] == "labels"), "fills")
    _try_out(design)
    return design


def _try_out(design: Design) -> None:
    """Check what each variable has learned, and that on a made-up row it fits its coding."""
    for variable, coding in design.codings.items():
        row: dict[str, Column] = {}
        for name in variable.columns:
            labels = design.inputs[name] == "labels"
            row[name] = Factor(np.zeros(1, np.intp), ("word",)) if labels else np.full(1, np.nan)
        for call in (node for node in walk(variable.tree) if isinstance(node, Call)):
            state = design.learned[spelled(call)]
            _require(function_of(call).is_whole(state, options_of(call)), "learned constants")
        _require(coding.describes(variable.evaluate(row, _Known(design.learned))), "variables")


class _Known(dict[str, dict[str, Any]]):
    """Learned constants, to which nothing may be added."""

    def setdefault(self, key: str, default: Any = None) -> dict[str, Any]:
        return dict(self[key])


def _covariance(saved: Covariance, size: int) -> Covariance:
    roots = (root for root in (saved.root, saved.unmeasured) if root is not None)
    _require(all(root.shape[1] == size for root in roots), "errors")
    _require((saved.root is None or saved.unmeasured is not None) == bool(saved.reason), "errors")
    return saved


def _estimates(model: schema.Model, names: list[str]) -> Estimates:
    saved, count = model.estimates, len(model.classes)
    columns, free = np.array(saved.columns, np.intp), np.array(saved.nonparallel_columns, np.intp)
    family = FAMILIES[model.family.type]
    _require("nonparallel" in family.keywords or not len(free), "terms")
    slopes = columns[1:] if model.fit.intercept and not family.ordered else columns
    _require(min([*free, *slopes, 0]) == 0, "terms")
    outputs = family.n_vectors(count, penalised=model.fit.penalty is not None)
    cuts, values = len(family.threshold_names(model.classes)), np.array(saved.values)
    _require(len(values) == outputs * len(columns) + (len(free) + 1) * cuts, "estimates")
    return Estimates(
        tuple("Intercept" if column == NO_COLUMN else names[column] for column in columns),
        columns,
        np.empty((outputs, len(columns))),
        np.empty(cuts),
        Nonparallel(tuple(names[column] for column in free), free, np.empty((len(free), cuts))),
        _covariance(saved.covariance, len(values)),
        None if saved.profile is None else np.array(saved.profile, float).reshape(len(values), 3).T,
    ).with_values(values)


def _group_effects(saved: schema.GroupingFactor, outputs: int) -> GroupEffects:
    labels = [tuple(levels) for _, _, levels in saved.columns]
    combinations = np.array(saved.combinations or [[*range(len(labels[0]))]], np.intp)
    _require(len(combinations) == len(labels), "groups")
    for levels, places in zip(labels, combinations, strict=True):
        _require(len(set(levels)) == len(levels) > places.max(initial=-1), "groups")
    effects = [Effects(_design(e.design), e.intercept, e.correlated) for e in saved.effects]
    design = RandomDesign({n: kind for n, kind, _ in saved.columns}, labels, combinations, effects)
    size, count, rows = outputs * len(design.names), combinations.shape[1], len(saved.root_changes)

    def shaped(values: Any, *shape: int) -> Any:
        return (np.empty(0) if values is None else values).reshape(shape)

    return GroupEffects(
        design,
        saved.n_groups,
        shaped(saved.root, size, size),
        shaped(saved.modes, size, count),
        shaped(saved.covariances, size, size, count),
        shaped(saved.root_changes, rows, size, size),
        None if saved.mode_changes is None else shaped(saved.mode_changes, rows, size, count),
    )


def _random(saved: schema.RandomPart, outputs: int) -> RandomPart:
    random = RandomPart(
        [_group_effects(each, outputs) for each in saved.groups], saved.points, saved.edf
    )
    if saved.profile is None:
        return random
    return replace(
        random, profile=np.array(saved.profile, float).reshape(len(random.components()), 3)
    )


def _predictor(model: schema.Model, family: Family, width: int) -> Predictor:
    saved, classes = model.predictor, model.classes
    likelihood, slopes = family.likelihood(len(classes), model.family.link), np.array(saved.slopes)
    outputs = len(classes) - 1 if model.estimates.nonparallel_columns else likelihood.outputs
    _require(
        len(set(classes)) == len(classes) == likelihood.n_classes == len(model.fit.totals),
        "classes",
    )
    _require(slopes.shape == (outputs, width) and len(saved.means) == width, "slopes")
    _require((len(saved.intercepts), len(saved.cuts)) == (outputs, likelihood.n_cuts), "intercepts")
    _require((np.diff([0.0, *saved.cuts]) >= 0).all(), "thresholds")
    return Predictor(
        likelihood, Coefficients(np.array(saved.intercepts), slopes, np.array(saved.cuts))
    )


def _fit_fields(saved: schema.Fit, width: int) -> dict[str, Any]:
    """Those of a `FitResult` that this section holds."""
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in msgspec.structs.asdict(saved).items()
    }
    for kind, section in schema.SAVED_PENALTIES.items():
        if type(saved.penalty) is section:
            fields["penalty"] = kind(**msgspec.structs.asdict(fields["penalty"]))
    fields["grouping"] = saved.grouping and Grouping(*saved.grouping)
    if saved.null_direction is not None:
        fields["null_direction"] = np.array(saved.null_direction).reshape(1 + width)
    alerts = (SavedAlert(text, kind) for kind, text in fields.pop("warnings"))
    return fields | {"notes": (*alerts, *starmap(SavedNote, saved.notes))}


def _tuning(saved: schema.Tuning) -> Tuning:
    shape = len(saved.shares), len(saved.l1_ratios), len(saved.Cs)
    losses = np.array(saved.losses, float).reshape(shape)
    return Tuning(np.array(saved.Cs), tuple(saved.l1_ratios), losses, np.array(saved.shares))


def _fitted(model: schema.Model) -> FitResult:
    _require(model.family.type in FAMILIES and model.family.link in LINKS, "family")
    design, family = _design(model.design), FAMILIES[model.family.type]
    predictor = _predictor(model, family, design.n_columns)
    outputs = len(predictor.coefficients.slopes)
    return FitResult(
        design=design,
        target=_variable(*model.outcome),
        classes=tuple(model.classes),
        family=family,
        link=model.family.link,
        estimates=_estimates(model, design.names()),
        roles=model.roles,
        threshold=model.threshold,
        n_dropped=model.n_dropped,
        left_out=model.left_out,
        tuning=None if model.tuning is None else _tuning(model.tuning),
        means=Means(np.array(model.predictor.means)),
        predictor=predictor,
        random=None if model.random is None else _random(model.random, outputs),
        smooths=model.smooths,
        ranking=model.ranking,
        baseline=model.baseline,
        card=model.card,
        **_fit_fields(model.fit, design.n_columns),
    )


def _require_consistent(result: FitResult) -> None:
    """The checks that span sections."""
    design, family, roles = result.design, result.family, result.roles
    _require(result.threshold is None or len(result.classes) == 2, "thresholds")
    _require(all(OPTIONS[role].column and name for role, name in roles.items()), "roles")
    _require(("strata" in roles) == (result.n_strata is not None), "strata")
    _require("strata" not in roles or "strata" in family.keywords, "strata")
    _require(len(list(curves_of(design))) == len(result.smooths), "smooth terms")
    if result.random is not None and (root := result.covariance.root) is not None:
        _require(all(len(g.root_changes) == len(root) for g in result.random.groups), "errors")
    if (card := result.card) is not None:
        _require(family.has_event and result.link == "logit", "points")
        _require(card.describes(design, result.scorer.predictor.coefficients), "points")
    _require(result.baseline is None or result.baseline.describes(design), "shares")
    _require(tables_are_whole(result), "tables")
    _require(0 < result.weight < 1e300 and all(map(isfinite, result.pseudo_r2.values())), "totals")
