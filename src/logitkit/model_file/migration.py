"""The content of a format 1 model file, as format 2 would hold it."""

from typing import Any

from logitkit.data.formats import ColumnFormat
from logitkit.formula.expressions import Variable
from logitkit.formula.syntax import parse_expression, spelled
from logitkit.model_file.plain_data import packed, unpacked


def from_format_1(model: dict[str, Any]) -> dict[str, Any]:
    """Changes `model` in place. A malformed one raises a built-in error."""
    design = model["design"]
    name, is_expression = model["outcome"]
    model["outcome"] = name, _source(name, is_expression)
    for variable in design["variables"]:
        variable["source"] = _source(variable["name"], variable.pop("expression"))
        variable["coding"] = _coding(variable)
    design["learned"] = {_respelled(call): state for call, state in design["learned"].items()}
    outcome = Variable.of(parse_expression(name)).columns if is_expression else [name]
    columns = [*dict(design["inputs"]), *outcome, *model["roles"].values()]
    design["formats"] = {column: ColumnFormat(format_1=True)._asdict() for column in columns}
    fit, estimates = model["fit"], model["estimates"]
    estimates["covariance"] = _covariance(estimates, fit)
    model["family"] = {"type": model["family"], "link": model.pop("link")}
    if fit["penalty"] is not None:
        C, l1_ratio, scale = fit["penalty"]
        fit["penalty"] = {"type": "elastic_net", "C": C, "l1_ratio": l1_ratio, "scale": scale}
    fit |= {"null_direction": None, "nonproportional": {}}
    fit["warnings"] = [("", warning) for warning in fit["warnings"]]
    fit["notes"] = [
        ("Threshold" if note.startswith("Threshold: ") else "", note) for note in fit["notes"]
    ]
    if model["estimator"] is not None:
        _drop_legacy_shapes(model["estimator"])
    return model


def _coding(variable: dict[str, Any]) -> dict[str, Any]:
    levels, shares, fields, text = map(variable.pop, ("levels", "shares", "fields", "text"))
    if levels is not None:
        return {"type": "levels", "levels": levels, "shares": shares}
    if fields is not None:
        return {"type": "words" if text else "basis", "fields": fields}
    return {"type": "numbers", "typical": 0.0}  # as its coefficients stand


def _covariance(estimates: dict[str, Any], fit: dict[str, Any]) -> dict[str, Any]:
    root, kind, n_clusters = estimates.pop("root"), fit.pop("se"), fit.pop("n_clusters")
    matrix = None if root is None else {"columns": len(estimates["values"]), "data": root}
    shared = {"root": matrix, "reason": fit.pop("no_errors")}
    if kind == "model":
        return {"type": "model", **shared}
    return {"type": "sandwich", **shared, "kind": kind, "n_clusters": n_clusters}


def _drop_legacy_shapes(estimator: dict[str, Any]) -> None:
    """`use_legacy_attributes` repeated a tuned estimator's results by class, on other axes."""
    parameters = unpacked(estimator["parameters"])
    legacy = parameters.pop("use_legacy_attributes", False) is True
    estimator["parameters"] = packed(parameters)
    if not legacy:
        return
    attributes = unpacked(estimator["attributes"])

    def by_fold_share_and_c(values: Any) -> Any:
        return values.swapaxes(1, 2) if values.ndim == 3 else values[:, None]

    attributes["C_"], attributes["l1_ratio_"] = attributes["C_"][0], attributes["l1_ratio_"][0]
    attributes["scores_"] = by_fold_share_and_c(next(iter(attributes["scores_"].values())))
    attributes["n_iter_"] = by_fold_share_and_c(attributes["n_iter_"][0])
    estimator["attributes"] = packed(attributes)


def _source(name: str, is_expression: bool) -> dict[str, str]:
    if is_expression:
        return {"type": "expression", "code": _respelled(name)}
    return {"type": "column", "column": name}


def _respelled(code: str) -> str:
    """Format 1 has Python's precedence. The new spelling brackets whatever R reads otherwise."""
    return spelled(parse_expression(code, logic_first=True))
