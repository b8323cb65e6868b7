"""A fit's summary, for a terminal, a notebook or a program."""

from dataclasses import dataclass
from math import inf, isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import listing
from logitkit.formula.comparisons import RATIO_OF_RATIOS
from logitkit.inference import FitResult
from logitkit.inference.covariance import Covariance
from logitkit.report.document import (
    Document,
    Grid,
    Heading,
    Lines,
    Part,
)
from logitkit.report.notes import sentences
from logitkit.report.text import cell, count, p_value

if TYPE_CHECKING:
    import pandas as pd

_SCALES = {None: "unscaled", "standard": "standardised", "minmax": "min-max scaled"}
_THRESHOLDS = "Thresholds"
_MOST_ROWS = 200  # printed per class in a penalised fit
_MOST_WORDS = 10  # in each direction


@dataclass(frozen=True, repr=False)
class Summary(Document):
    """A fit's estimates, tests and measures, as a document.

    Print it, show it in a notebook, or take its `table`.
    """

    result: FitResult

    def _columns(self) -> dict[str, Floats]:
        """Every statistic that holds for this fit, for each of the estimates' values."""
        found, estimates = self.result, self.result.estimates
        columns = {"estimate": estimates.values}
        if not found.no_errors:
            low, high = estimates.interval()
            columns |= {"se": estimates.errors, **({} if found.firth else {"z": estimates.z})}
            columns |= {"p_value": estimates.p_values, "low": low, "high": high}
        return columns | found.odds_columns(columns)

    @property
    def table(self) -> "pd.DataFrame":
        """One row per term and threshold; for a multinomial model, per class and term."""
        import pandas as pd

        return self.result.labelled(pd.DataFrame(self._columns(), self.result.index()))

    def _title(self) -> str:
        found = self.result
        kind = "logistic" if found.link == "logit" else found.link
        if found.family.has_event:
            (other, event), sort = found.classes, "Conditional" if found.n_strata else "Binary"
            if found.grouping is not None:
                return f"Binomial {kind} regression: {found.outcome} counts the events"
            return (
                f"{sort} {kind} regression of {found.outcome}: the event is {event} "
                f"(against {other})"
            )
        if found.family.ordered:
            order = " < ".join(map(str, found.classes))
            return f"Ordinal {kind} regression of {found.outcome}: {order}"
        if found.coef_classes == found.classes:
            sides = f"{len(found.classes)} classes, each against their average"
        else:
            sides = f"each class against the reference class {found.classes[0]}"
        return f"Multinomial logistic regression of {found.outcome}: {sides}"

    def _preamble(self) -> list[str]:
        found, method = self.result, "maximum likelihood, no penalty"
        if found.firth:
            method = "Firth's penalised likelihood"
            method += "" if found.no_errors else ", with its own intervals and tests"
        if (penalty := found.penalty) is not None:
            kinds = {0.0: "ridge", 1.0: "lasso"}
            strength = 1 / (penalty.C * found.weight)
            kind = kinds.get(penalty.l1_ratio, f"elastic net (l1_ratio={penalty.l1_ratio:g})")
            method = (
                f"penalized, {kind} with C={penalty.C:g} (lambda={strength:.4g}) "
                f"on {_SCALES[penalty.scale]} columns"
            )
        intercept = "" if found.intercept else ", no intercept"
        lines = [*alerts(found), f"Method: {method}; {found.link} link{intercept}"]
        trials = f", with {count(found.weight)} trials" if found.grouping else ""
        lines.append(f"Observations: {count(found.n)}{trials}")
        if found.covariance.kind != "model":
            lines.append(f"Standard errors: {_kind_of_errors(found.covariance)}")
        if found.references:
            levels = ", ".join(f"{name} = {level}" for name, level in found.references.items())
            lines.append(f"Reference levels: {levels}")
        if penalty is not None and penalty.l1_ratio:
            terms = len(found.estimates.terms) - (found.intercept and not found.family.ordered)
            lines.append(f"Selected: {len(found.selected):,} of {terms:,} columns; the rest are 0")
        if found.aliased:
            lines.append(f"Dropped as redundant: {listing(found.aliased, 50)}")
        return [*lines, *sentences(found.notes)]

    def _sections(self) -> list[list[list[str]]]:
        """The tables as text cells, each led by its header."""
        found, columns = self.result, self._columns()
        terms = (*found.estimates.terms, *found.nonparallel_names)
        shown = {
            "estimate": "Estimate",
            "se": "Std. error",
            "z": "z" if found.covariance.df == inf else "t",
            "p_value": "p-value",
        }
        bounds = {"low": "95% low", "high": "95% high"}
        odds = {"odds_ratio": "Odds ratio", "odds_low": "95% low", "odds_high": "95% high"}
        groups = [
            (heading, terms, shown | (odds if "odds_ratio" in columns else bounds))
            for heading in [f"{found.outcome} = {label}" for label in found.coef_classes or ()]
            or ["Term"]
        ]
        groups.append((_THRESHOLDS, tuple(found.threshold_names), shown | bounds))
        sections, start = [], 0
        for heading, names, wanted in groups:
            keys = [key for key in wanted if key in columns]
            estimates = columns["estimate"][start : start + len(names)]
            for title, places in self._worth_showing(heading, names, estimates):
                rows = [
                    [
                        names[place],
                        *(cell(key, float(columns[key][start + place])) for key in keys),
                    ]
                    for place in places
                ]
                if rows:
                    sections.append([[title, *(wanted[key] for key in keys)], *rows])
            start += len(names)
        return sections

    def _worth_showing(
        self, heading: str, names: tuple[str, ...], estimates: Floats
    ) -> list[tuple[str, list[int]]]:
        """Under a penalty: the largest of what is not zero, and the words that matter most."""
        found = self.result
        if found.penalty is None or heading == _THRESHOLDS:
            return [(heading, list(range(len(names))))]
        prefixes = tuple(f"{name}[" for name in found.texts)
        words = np.array([name.startswith(prefixes) for name in names], bool)
        places = np.flatnonzero(~words & ((estimates != 0) | (not found.penalty.l1_ratio)))
        title = heading
        if len(places) > _MOST_ROWS:
            title = f"{heading} (largest {_MOST_ROWS} of {len(places):,})"
            places = np.sort(places[np.argsort(-abs(estimates[places]))[:_MOST_ROWS]])
        shown = [(title, places.tolist())]
        towards = [f"for {heading}", f"against {heading}"]
        if not found.family.by_class:
            towards = [f"for {found.classes[-1]}", f"for {found.classes[0]}"]
        for sign, direction in zip((1, -1), towards, strict=True):
            favouring = np.flatnonzero(words & (sign * estimates > 0))
            strongest = favouring[np.argsort(-abs(estimates[favouring]))[:_MOST_WORDS]]
            shown.append((f"Words {direction}", strongest.tolist()))
        return shown

    def _closing(self) -> list[str]:
        found, r2 = self.result, self.result.pseudo_r2
        lines = [
            f"Log-likelihood: {found.loglik:.6f} (null model: {found.null_loglik:.6f})",
            f"Mean log loss: {found.loss / found.weight:.8f}",
        ]
        if found.firth:
            lines.append(f"Penalised log-likelihood: {found.penalized_loglik:.6f}")
        if found.grouping:
            freedom = (
                f" on {found.df_residual:,.0f} degrees of freedom" if not found.no_errors else ""
            )
            lines.append(f"Deviance: {found.deviance:.4f}{freedom}")
        if isfinite(found.aic):
            lines.append(f"AIC: {found.aic:.4f}   BIC: {found.bic:.4f}")
        lines.append(
            f"Pseudo-R²: {r2['mcfadden']:z.4f} (McFadden), {r2['cox_snell']:z.4f} (Cox-Snell), "
            f"{r2['nagelkerke']:z.4f} (Nagelkerke)"
        )
        if found.family.ordered:
            lines.append("A positive estimate favours higher levels.")
        if found.link == "logit":
            lines += _on_odds_ratios(found)
        return [*lines, found.covariance.reason] if found.covariance.reason else lines

    def parts(self) -> list[Part]:
        """The summary as a document."""
        tables = map(Grid, self._sections())
        return [Heading(self._title()), Lines(self._preamble()), *tables, Lines(self._closing())]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON. What does not hold for this fit is None."""
        found, columns = self.result, self._columns()
        estimates = found.estimates

        def by_term(values: Floats | None) -> dict[str, Any] | None:
            if values is None:
                return None
            rows = values[: estimates.coef.size].reshape(*estimates.coef.shape, *values.shape[1:])
            tables = [dict(zip(estimates.terms, _listed(row), strict=True)) for row in rows]
            if found.coef_classes is None:
                return tables[0]
            return dict(zip(map(str, found.coef_classes), tables, strict=True))

        def by_threshold(values: Floats | None) -> dict[str, Any] | None:
            if values is None:
                return None
            listed = _listed(values[estimates.n_coef :])
            return dict(zip(found.threshold_names, listed, strict=True))

        ends = np.column_stack([columns["low"], columns["high"]]) if "low" in columns else None
        result = {
            "outcome": found.outcome,
            "family": found.family.name,
            "link": found.link,
            "method": found.method,
            "penalty": found.penalty
            and found.penalty._asdict() | {"lambda": 1 / (found.penalty.C * found.weight)},
            "classes": list(found.classes),
            "n": found.n,
            "coef": by_term(columns["estimate"]),
            **{key: by_term(columns.get(key)) for key in ("se", "z", "p_value")},
            "wald_ci": None if found.firth else by_term(ends),
            "odds_ratio": by_term(columns.get("odds_ratio")),
        }
        if found.family.ordered:
            result["thresholds"] = by_threshold(columns["estimate"])
            result["thresholds_se"] = by_threshold(columns.get("se"))
        for key, name in ("estimate", "nonparallel_coef"), ("se", "nonparallel_se"):
            if estimates.nonparallel.terms and key in columns:
                terms, _, rows = estimates.with_values(columns[key]).nonparallel
                tables = (dict(zip(found.threshold_names, _listed(r), strict=True)) for r in rows)
                result[name] = dict(zip(terms, tables, strict=True))
        if found.firth:
            result["profile_ci"], result["penalized_loglik"] = by_term(ends), found.penalized_loglik
            result["penalized_lr_p_value"] = result["p_value"]
        measures = (
            "deviance",
            "null_deviance",
            "df_residual",
            "events_per_parameter",
            "aic",
            "bic",
        )
        return result | {
            "se_type": None if found.no_errors else found.covariance.kind,
            "error_df": found.covariance.df if found.covariance.df < inf else None,
            "dispersion": found.covariance.dispersion,
            "n_clusters": found.covariance.n_clusters,
            "n_strata": found.n_strata,
            "n_trials": found.weight if found.grouping else None,
            "loglik": found.loglik,
            "null_loglik": found.null_loglik,
            "mean_log_loss": found.loss / found.weight,
            **{
                name: measure if isfinite(measure := getattr(found, name)) else None
                for name in measures
            },
            **{f"{name}_r2": value for name, value in found.pseudo_r2.items()},
            "selected": found.selected if found.penalty and found.penalty.l1_ratio else None,
            "separated": found.separated,
            "separating_columns": list(found.separating),
            "aliased": list(found.aliased),
            "reference_levels": found.references,
            "warnings": alerts(found),
            "nonproportional_terms": dict(found.nonproportional),
            "notes": sentences(found.notes),
        }


def _listed(values: Floats) -> list[Any]:
    listed: list[Any] = np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
    return listed


def alerts(result: FitResult) -> list[str]:
    """What leads the summary, the sentences and the report."""
    if not result.nonproportional:
        return sentences(result.notes, alerts=True)
    terms = ", ".join(f"{name} (p = {p_value(p)})" for name, p in result.nonproportional.items())
    assumption = "Proportional odds" if result.link == "logit" else "Parallel slopes"
    return [
        *sentences(result.notes, alerts=True),
        f"{assumption} fail for {terms}: the effect differs from one threshold to the next, so one "
        "slope and the probabilities from it mislead. List those terms in nonparallel, or fit a "
        "multinomial model.",
    ]


def _kind_of_errors(covariance: Covariance) -> str:
    text = f"robust ({covariance.kind.upper()})"
    if covariance.kind == "quasi":
        text = f"quasi-binomial, for a dispersion of {covariance.dispersion:.3g}"
    elif covariance.n_clusters and covariance.kind == "hc3":
        text = "cluster jackknife (Mancl-DeRouen)"
    if covariance.n_clusters:
        text += f", from {covariance.n_clusters:,} clusters"
    if covariance.df < inf:
        text += f"; tests use t on {covariance.df:,.0f} degrees of freedom"
    return text


def _on_odds_ratios(result: FitResult) -> list[str]:
    """What they mean where a variable has several terms."""
    names = dict(zip(result.estimates.columns.tolist(), result.estimates.terms, strict=True))
    shown = {c: each for c, each in result.comparisons.items() if each.weights == {c: 1.0}}
    stated = [
        f"{names[column]} at {each.at}"
        for column, each in shown.items()
        if column in names and each.at not in ("", RATIO_OF_RATIOS)
    ]
    lines = []
    if stated:
        more = f"; and {len(stated) - 10:,} more" if len(stated) > 10 else ""
        lines.append(f"Odds ratios that hold at one value only: {'; '.join(stated[:10])}{more}.")
    if any(each.at == RATIO_OF_RATIOS for each in shown.values()):
        lines.append(f"Beside an interaction stands {RATIO_OF_RATIOS}.")
    if len(shown) < len(result.comparisons):
        lines.append("An odds ratio is blank where a curve or an interaction makes it vary.")
    return lines
