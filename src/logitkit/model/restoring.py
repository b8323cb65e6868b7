"""A model file back to a fitted model. Nothing in the file is trusted, and none of it is run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite, prod
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from logitkit.errors import ModelFileError
from logitkit.evaluation import Tuning
from logitkit.inference import Estimates, Findings, Study
from logitkit.inference.estimates import NO_COLUMN, Nonparallel
from logitkit.inference.findings import Grouping
from logitkit.likelihoods import likelihood_for
from logitkit.model import schema
from logitkit.model.fitted import Fitted
from logitkit.model.plain_data import unpacked
from logitkit.model.saving import FORMAT, FORMAT_VERSION, checksum
from logitkit.scoring import Means, Scorer
from logitkit.solvers import Coefficients, Penalty, Predictor
from logitkit.tables.columns import Column, Factor
from logitkit.tables.design import Coding, Design, Part
from logitkit.tables.expressions import Columns, Variable
from logitkit.tables.imputation import Imputation
from logitkit.tables.text import Words

MOST_BYTES = 2 * 10**9


@contextmanager
def as_damage(path: Path) -> Iterator[None]:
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
        if version != FORMAT_VERSION or whole.get("sha256") != checksum(whole.get("model")):
            raise ModelFileError(
                f"{path} has been edited or damaged since it was saved: its checksum does not "
                "match. Restore the original, or save the model again."
            )
    return whole["model"]


def read_model(path: Path) -> tuple[Fitted, dict[str, Any] | None]:
    """The model, and what it has of an estimator."""
    content = _content(path)
    with as_damage(path):
        model = msgspec.convert(content, schema.Model)
        return _fitted(model), model.estimator


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} do not fit the rest")


def _variable(name: str, expression: bool) -> Variable:
    return Variable.parse(name) if expression else Variable.column(name)


def _design(saved: schema.Design) -> Design:
    variables = [_variable(own.name, own.expression) for own in saved.variables]
    codings = {
        variable: Coding(
            None if own.levels is None else tuple(own.levels),
            None if own.fields is None else tuple(own.fields),
            own.text,
            None if own.shares is None else tuple(own.shares),
        )
        for variable, own in zip(variables, saved.variables, strict=True)
    }
    imputation, inputs = saved.imputation, dict[str, str](saved.inputs)
    design = Design(
        codings,
        tuple(
            tuple(Part(variables[i], reduced) for i, reduced in own.parts) for own in saved.blocks
        ),
        tuple(tuple(variables[place] for place in own.term) for own in saved.blocks),
        {call: {k: unpacked(v) for k, v in state.items()} for call, state in saved.learned.items()},
        inputs,
        None if imputation is None else Imputation(imputation.fills, imputation.indicators),
    )
    _require(set(inputs) == {name for own in variables for name in own.columns}, "inputs")
    for part in (part for block in design.blocks for part in block):
        _require(not part.reduced or codings[part.variable].levels, "blocks")
    _require(
        all(len(b) == 1 or not any(codings[v].text for v, _ in b) for b in design.blocks), "blocks"
    )
    if imputation is not None:
        _require(set(imputation.fills) == set(sources := design.sources()), "fills")
        _require(set(imputation.indicators.values()) <= set(sources), "indicators")
        for name, fill in imputation.fills.items():
            _require(isinstance(fill, str) == (sources[name] == "labels"), "fills")
    _try_out(design)
    return design


def _try_out(design: Design) -> None:
    """Evaluate each variable on one made-up row, to see that it makes what its coding says."""
    for variable, (levels, fields, text, shares) in design.codings.items():
        _require(len(levels or ()) == len(set(levels or ())) == len(shares or ()), "levels")
        _require((levels is None) == (shares is None) and levels != (), "levels")
        row: dict[str, Column] = {}
        for name in variable.columns:
            labels = design.inputs[name] == "labels"
            row[name] = Factor(np.zeros(1, np.intp), ("word",)) if labels else np.full(1, np.nan)
        value = variable.evaluate(row, _Known(design.learned))
        made = value.fields if isinstance(value, Columns | Words) else None
        _require(made == fields and isinstance(value, Words) == text, "variables")
        _require(isinstance(value, Factor) == (levels is not None), "variables")


class _Known(dict[str, dict[str, Any]]):
    """Learned constants, to which nothing may be added."""

    def setdefault(self, key: str, default: Any = None) -> dict[str, Any]:
        state = self[key]
        learns = ("bs(", "cc(", "cr(", "center(", "scale(", "text(", "C(", "factor(")
        _require(state or not key.startswith(learns), "learned constants")
        return dict(state)


def _estimates(model: schema.Model, names: list[str]) -> Estimates:
    saved, count = model.estimates, len(model.classes)
    columns, free = np.array(saved.columns, np.intp), np.array(saved.nonparallel_columns, np.intp)
    ordinal = model.family == "ordinal"
    _require(ordinal or not len(free), "terms")
    _require(min([*free, *columns[int(model.fit.intercept and not ordinal) :], 0]) == 0, "terms")
    outputs = count - (model.fit.penalty is None) if model.family == "multinomial" else 1
    cuts, values = (count - 1) * ordinal, np.array(saved.values)
    _require(len(values) == outputs * len(columns) + (len(free) + 1) * cuts, "estimates")
    _require((saved.root is None) != (model.fit.no_errors is None), "errors")
    root = (
        None
        if saved.root is None
        else np.frombuffer(saved.root, "<f8").reshape(len(values), len(values))
    )
    _require(root is None or np.isfinite(root).all(), "errors")
    return Estimates(
        tuple("Intercept" if own == NO_COLUMN else names[own] for own in columns),
        columns,
        np.empty((outputs, len(columns))),
        np.empty(cuts),
        Nonparallel(tuple(names[own] for own in free), free, np.empty((len(free), cuts))),
        root,
        None if saved.profile is None else np.array(saved.profile, float).reshape(len(values), 3).T,
    ).with_values(values)


def _fitted(model: schema.Model) -> Fitted:
    design, saved, classes = _design(model.design), model.predictor, tuple(model.classes)
    width = sum(prod(map(design.width, block)) for block in design.blocks)
    likelihood = likelihood_for(model.family, len(classes), model.link)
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
    matched = "strata" in model.roles
    _require(matched == (model.fit.n_strata is not None), "strata")
    _require(not matched or model.family == "binary", "strata")
    fit: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v
        for k, v in msgspec.structs.asdict(model.fit).items()
    }
    fit["penalty"] = model.fit.penalty and Penalty(*model.fit.penalty)
    fit["grouping"] = model.fit.grouping and Grouping(*model.fit.grouping)
    findings = Findings(
        model.outcome[0],
        classes,
        model.family,
        model.link,
        _estimates(model, design.names()),
        references=design.references(),
        texts=design.texts(),
        **fit,
    )
    _require(
        0 < findings.weight < 1e300 and all(map(isfinite, findings.pseudo_r2.values())), "totals"
    )
    tuning = None
    if (own := model.tuning) is not None:
        losses = np.array(own.losses, float).reshape(
            len(own.shares), len(own.l1_ratios), len(own.Cs)
        )
        tuning = Tuning(np.array(own.Cs), tuple(own.l1_ratios), losses, np.array(own.shares))
    predictor = Predictor(
        likelihood, Coefficients(np.array(saved.intercepts), slopes, np.array(saved.cuts))
    )
    return Fitted(
        Study(findings, design),
        Scorer(design, predictor, Means(np.array(saved.means)), model.roles.get("offset")),
        _variable(*model.outcome),
        dict[str, str](model.roles.items()),
        model.threshold,
        model.n_dropped,
        model.left_out,
        tuning,
    )
