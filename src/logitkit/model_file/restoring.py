"""A model file back to a fitted model. Nothing in the file is trusted, and none of it is run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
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
from logitkit.errors import ModelFileError
from logitkit.evaluation import Tuning
from logitkit.families import FAMILIES, LINKS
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
from logitkit.model_file.migration import from_format_1
from logitkit.model_file.plain_data import loaded_matrix, unpacked
from logitkit.model_file.saving import FORMAT, FORMAT_VERSION, checksum
from logitkit.notes import SavedAlert, SavedNote
from logitkit.optimize import Coefficients, Predictor
from logitkit.prediction import Means
from logitkit.prediction.group_effects import GroupEffects

MOST_BYTES = 2 * 10**9


@contextmanager
def as_damage(path: Path | str) -> Iterator[None]:
    """Whatever goes wrong in making sense of a file's content is a fault of the file."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ModelFileError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        AttributeError,
        RecursionError,
        msgspec.ValidationError,
    ) as error:
        cause = str(error).rstrip(".")[:300]
        raise ModelFileError(
            f"{path} is not a valid model: {cause}. Save the model again."
        ) from None


def _finite(text: str) -> float:
    if not isfinite(value := float(text)):
        raise ValueError(text)
    return value


def _content(path: Path) -> Any:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ModelFileError(
                f"{path} is over the limit of {MOST_BYTES / 1e9:g} GB for a model."
            )
        with path.open("rb") as stream:
            start = stream.read(4096)
            text = start + stream.read(MOST_BYTES) if b"{" in start[:8] else b""
        whole = json.loads(text or "null", parse_float=_finite, parse_constant=_finite)
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror}.") from None
    except ModelFileError:
        raise
    except (ValueError, RecursionError):
        raise ModelFileError(f"{path} is cut off or damaged: it is not whole JSON.") from None
    return _checked(whole, path)


def _checked(whole: Any, path: Path | str) -> Any:
    """The model in a file's content, in the current format."""
    if not isinstance(whole, dict) or whole.get("format") != FORMAT:
        raise ModelFileError(
            f"{path} is not a logitkit model. Make one with --save or model.save()."
        )
    if type(version := whole.get("version")) is int and version > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has the newer model format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade logitkit."
        )
    with as_damage(path):
        if version not in (1, FORMAT_VERSION) or whole.get("sha256") != checksum(
            whole.get("model")
        ):
            raise ModelFileError(
                f"{path} has been edited or damaged since it was saved: its checksum does not "
                "match. Restore the original, or save the model again."
            )
        return from_format_1(whole["model"]) if version == 1 else whole["model"]


def read_model(path: Path) -> tuple[FitResult, dict[str, Any] | None]:
    """The model, and what it has of an estimator."""
    content = _content(path)
    with as_damage(path):
        model = msgspec.convert(content, schema.Model, dec_hook=loaded_matrix)
        return _fitted(model), model.estimator


def from_json(text: str) -> FitResult:
    """The inverse of `to_json`."""
    with as_damage(name := "The saved estimator"):
        return _fitted(
            msgspec.convert(_checked(json.loads(text), name), schema.Model, dec_hook=loaded_matrix)
        )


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


def _fitted(model: schema.Model) -> FitResult:
    design, saved, classes = _design(model.design), model.predictor, tuple(model.classes)
    width = design.n_columns
    _require(model.family.type in FAMILIES and model.family.link in LINKS, "family")
    family = FAMILIES[model.family.type]
    likelihood = family.likelihood(len(classes), model.family.link)
    outputs = len(classes) - 1 if model.estimates.nonparallel_columns else likelihood.outputs
    slopes = np.array(saved.slopes)
    _require(
        len(set(classes)) == len(classes) == likelihood.n_classes == len(model.fit.totals),
        "classes",
    )
    _require(slopes.shape == (outputs, width) and len(saved.means) == width, "slopes")
    _require((len(saved.intercepts), len(saved.cuts)) == (outputs, likelihood.n_cuts), "intercepts")
    _require((np.diff([0.0, *saved.cuts]) >= 0).all(), "thresholds")
    _require(model.threshold is None or len(classes) == 2, "thresholds")
    _require(all(OPTIONS[role].column and name for role, name in model.roles.items()), "roles")
    matched = "strata" in model.roles
    _require(matched == (model.fit.n_strata is not None), "strata")
    _require(not matched or "strata" in family.keywords, "strata")
    fit: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v
        for k, v in msgspec.structs.asdict(model.fit).items()
    }
    for kind, section in schema.SAVED_PENALTIES.items():
        if type(model.fit.penalty) is section:
            fit["penalty"] = kind(**msgspec.structs.asdict(fit["penalty"]))
    fit["grouping"] = model.fit.grouping and Grouping(*model.fit.grouping)
    if model.fit.null_direction is not None:
        fit["null_direction"] = np.array(model.fit.null_direction).reshape(1 + width)
    fit["notes"] = (*map(SavedAlert, fit.pop("warnings")), *starmap(SavedNote, fit["notes"]))
    tuning = None
    if (saved_tuning := model.tuning) is not None:
        losses = np.array(saved_tuning.losses, float).reshape(
            len(saved_tuning.shares), len(saved_tuning.l1_ratios), len(saved_tuning.Cs)
        )
        tuning = Tuning(
            np.array(saved_tuning.Cs),
            tuple(saved_tuning.l1_ratios),
            losses,
            np.array(saved_tuning.shares),
        )
    predictor = Predictor(
        likelihood, Coefficients(np.array(saved.intercepts), slopes, np.array(saved.cuts))
    )
    result = FitResult(
        design=design,
        target=_variable(*model.outcome),
        classes=classes,
        family=family,
        link=model.family.link,
        estimates=_estimates(model, design.names()),
        roles=model.roles,
        threshold=model.threshold,
        n_dropped=model.n_dropped,
        left_out=model.left_out,
        tuning=tuning,
        means=Means(np.array(saved.means)),
        predictor=predictor,
        random=None if model.random is None else _random(model.random, outputs),
        smooths=model.smooths,
        ranking=model.ranking,
        baseline=model.baseline,
        card=model.card,
        **fit,
    )
    _require(len(list(curves_of(design))) == len(result.smooths), "smooth terms")
    if result.random is not None and (root := result.covariance.root) is not None:
        _require(all(len(g.root_changes) == len(root) for g in result.random.groups), "errors")
    if (card := result.card) is not None:
        _require(family.has_event and result.link == "logit", "points")
        _require(card.describes(design, predictor.coefficients), "points")
    _require(result.baseline is None or result.baseline.describes(design), "shares")
    _require(tables_are_whole(result), "tables")
    _require(0 < result.weight < 1e300 and all(map(isfinite, result.pseudo_r2.values())), "totals")
    return result
