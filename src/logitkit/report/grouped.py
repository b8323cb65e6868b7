"""What a summary and the sentences say of random effects, smooth terms and working correlations."""

from math import isfinite
from typing import Any

import numpy as np

from logitkit.inference import FitResult
from logitkit.inference.covariance import WorkingSandwich
from logitkit.inference.distributions import chi2_columns
from logitkit.report.document import Grid, Heading, Lines, Part, for_json
from logitkit.report.text import cell, p_value, percent, ratio

_MEASURES = {"icc": "intraclass correlation", "median_odds_ratio": "median odds ratio"}


def method_of(result: FitResult) -> str | None:
    """How it was fitted, if by one of these methods."""
    if isinstance(result.covariance, WorkingSandwich):
        return "generalised estimating equations (GEE)"
    if result.smooths:
        chosen = "smoothness and variances" if result.random else "smoothness"
        return f"penalised likelihood, with {chosen} chosen by REML"
    if result.random is None:
        return None
    if result.random.points == 1:
        return "maximum likelihood, by Laplace's approximation"
    return f"maximum likelihood, by adaptive quadrature with {result.random.points} points"


def structure_lines(result: FitResult) -> list[str]:
    """The groups, or the working correlation."""
    if isinstance(covariance := result.covariance, WorkingSandwich):
        apart = (
            f"for rows {covariance.step:g} apart in {result.roles.get('time', 'time')}"
            if covariance.step
            else "within a cluster"
        )
        return [
            f"Working correlation: {covariance.structure}, {covariance.correlation:z.4f} {apart}"
        ]
    if result.random is None:
        return []
    groups = ", ".join(f"{g.n_groups:,} of {g.design.name}" for g in result.random.groups)
    if not any(group.design.knows_groups for group in result.random.groups):
        return [f"Groups: {groups}. The model has no labels of theirs, and averages over them"]
    return [f"Groups: {groups}. A saved model holds their labels, unless saved without groups"]


def smooth_rows(result: FitResult) -> dict[str, dict[str, float]]:
    """Each curve's effective degrees of freedom, and its test where that holds."""
    chi2 = [np.nan if result.no_errors else fit.chi2 for fit in result.smooths]
    tests = (
        chi2_columns(chi2, np.array([fit.df for fit in result.smooths]), result.covariance.df)
        if chi2
        else {}
    )
    return {
        curve.name: {"edf": fit.edf} | {key: float(values[place]) for key, values in tests.items()}
        for place, (curve, fit) in enumerate(zip(result.curves, result.smooths, strict=True))
    }


def tables(result: FitResult) -> list[Part]:
    """The tables of the smooth terms and of the variance components."""
    parts: list[Part] = []
    if result.smooths:
        rows = [
            [
                name,
                f"{row['edf']:.2f}",
                cell("chi2", row["chi2"]),
                f"{row['df']:.2f}",
                cell("p_value", row["p_value"]),
            ]
            for name, row in smooth_rows(result).items()
        ]
        note = (
            "Effective df is 1 for a straight line, and more for a curve. The test is of no effect."
        )
        if result.coef_classes is not None:
            note = "Effective df adds up the classes' curves, at 1 for each straight line."
        parts += [
            Heading("Smooth terms"),
            Grid([["Term", "Effective df", "Chi-square", "df", "p-value"], *rows]),
            Lines([note]),
        ]
    if result.random is not None:
        components = result.variance_rows()
        keys = ["value", "low", "high", "chi2", "p_value"][
            : 3 if result.random.profile is None else 5
        ]
        header = ["Group and measure", "Estimate", "95% low", "95% high", "Chi-square", "p-value"]
        rows = [
            [f"{group}: {_in_words(measure)}", *map(cell, ["low", *keys[1:]], figures)]
            for group, measure, *figures in components
        ]
        parts += [
            Heading("Random effects"),
            Grid([header[: 1 + len(keys)], *rows]),
            Lines(variance_notes(result)),
        ]
    return parts


def _in_words(measure: str) -> str:
    key, space, rest = measure.partition(" ")
    return f"{_MEASURES.get(key, key)}{space}{rest}"


def variance_notes(result: FitResult, profiled: bool | None = None) -> list[str]:
    """How the table of variance components was made."""
    assert result.random is not None
    if profiled is None:
        profiled = result.random.profile is not None
    lines = [
        "Intervals are by profile likelihood. A test of sd = 0 allows for that being a boundary."
    ]
    if not profiled:
        lines = [
            "Intervals are Wald's. variance_components() or --intervals profile gives better ones."
        ]
    if any(group.design.has_slopes for group in result.random.groups):
        lines.append("With random slopes, the intraclass correlation differs from row to row.")
    elif len(result.random.groups) > 1:
        lines.append(
            "Each intraclass correlation is one factor's share of the latent variance, and has no "
            "interval."
        )
    return lines


def scope_of_odds(result: FitResult) -> list[str]:
    """Whose odds the ratios are."""
    if isinstance(result.covariance, WorkingSandwich):
        return ["Effects are population-averaged."]
    if result.random is None:
        return []
    what = "Odds ratios" if result.link == "logit" else "Coefficients"
    return [f"{what} are within-group: they compare rows whose groups have the same effects."]


def as_data(result: FitResult) -> dict[str, Any]:
    """The keys that these models add to a summary's `to_dict`."""
    data: dict[str, Any] = {}
    if isinstance(covariance := result.covariance, WorkingSandwich):
        data["correlation"] = covariance.correlation
        data["correlation_structure"] = covariance.structure
    if result.smooths:
        data["edf"] = result.edf
        data["smooth_terms"] = {name: for_json(row) for name, row in smooth_rows(result).items()}
    if result.random is not None:
        data["quadrature"] = result.random.points
        data["n_groups"] = {group.design.name: group.n_groups for group in result.random.groups}
        components: dict[str, Any] = {name: {} for name in data["n_groups"]}
        data["variance_components"] = components
        for row in result.variance_rows():
            components[row.group][row.measure] = for_json(
                dict(zip(row._fields[2:], row[2:], strict=True))
            )
    return data


def group_sentences(result: FitResult) -> list[str]:
    """How much the groups differ."""
    if result.random is None:
        return scope_of_odds(result)
    lines, rows = [], result.variance_rows()
    for group in result.random.groups:
        name = group.design.name
        own = {row.measure: row for row in rows if row.group == name}
        if not group.root.any():
            lines.append(f"The groups of {name} differ no more than chance would make them.")
            continue
        if (odds := own.get("median_odds_ratio")) is not None:
            limits = ""
            if isfinite(odds.high):
                limits = f" (95%: {ratio(odds.low)} to {ratio(odds.high)})"
            text = (
                "Between two of them picked at random, the odds typically differ by a factor of "
                f"{ratio(odds.estimate)}{limits}."
            )
        else:
            deviations = (
                f"{row.estimate:.3g} in {key[3:-1]}"
                for key, row in own.items()
                if key.startswith("sd(")
            )
            text = f"Their standard deviation is {', '.join(deviations)}."
        if (icc := own.get("icc")) is not None:
            text += f" They make up {percent(icc.estimate)} of the latent variation that is left."
        tested = [row.p_value for row in own.values() if isfinite(row.p_value)]
        if tested and min(tested) > 0.05:
            text += (
                f" The data are also compatible with no difference (p = {p_value(min(tested))})."
            )
        lines.append(f"The model lets the groups of {name} differ. {text}")
    return [*lines, f"{scope_of_odds(result)[0]} Probabilities are averaged over all groups."]
