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
from logitkit.notes import TermsGrouped
from logitkit.report.document import Document, Grid, Heading, Lines, Part, for_json
from logitkit.report.labels import CoefficientLabels, without_coding
from logitkit.report.notes import sentences
from logitkit.report.text import cell, count, p_value
from logitkit.report.topics import topics_of

if TYPE_CHECKING:
    import pandas as pd

_SCALES = {None: "unscaled", "standard": "standardised", "minmax": "min-max scaled"}
_MEASURES = (
    *("loglik", "null_loglik", "deviance", "null_deviance", "df_residual"),
    *("events_per_parameter", "aic", "bic"),
)
_THRESHOLDS = "Thresholds"
_MOST_ROWS = 200  # printed per class in a penalised fit
_MOST_WORDS = 10  # in each direction
_FEW_VALUES = 20  # a terminal shows no more unasked
_LABEL_WIDTH = 38


@dataclass(frozen=True, repr=False)
class Summary(Document):
    """A fit's estimates, tests and measures, as a document.

    Print it, show it in a notebook, or take its `table`.
    """

    result: FitResult

    def _columns(self) -> dict[str, Floats]:
        """Every statistic that holds for this fit, for each of the estimates' values."""
        result, estimates = self.result, self.result.estimates
        columns = {"estimate": estimates.values}
        if not result.no_errors:
            low, high = estimates.interval()
            columns |= {"se": estimates.errors, **({} if result.firth else {"z": estimates.z})}
            columns |= {"p_value": estimates.p_values, "low": low, "high": high}
        return columns | result.odds_columns(columns)

    @property
    def table(self) -> "pd.DataFrame":
        """One row per term and threshold; for a multinomial model, per class and term."""
        import pandas as pd

        return self.result.labelled(pd.DataFrame(self._columns(), self.result.index()))

    def _title(self) -> str:
        result = self.result
        outcome = result.design.label_of(result.outcome)
        kind = "logistic" if result.link == "logit" else result.link
        if result.family.has_event:
            (other, event), sort = result.classes, "Conditional" if result.n_strata else "Binary"
            if result.grouping is not None:
                return f"Binomial {kind} regression: {outcome} counts the events"
            return f"{sort} {kind} regression of {outcome}: the event is {event} (against {other})"
        if result.family.ordered:
            order = " < ".join(map(str, result.classes))
            return f"Ordinal {kind} regression of {outcome}: {order}"
        if result.coef_classes == result.classes:
            sides = f"{len(result.classes)} classes, each against their average"
        else:
            sides = f"each class against the reference class {result.classes[0]}"
        return f"Multinomial logistic regression of {outcome}: {sides}"

    def _preamble(self, plain: bool = False) -> list[str]:
        result = self.result
        topics = topics_of(result)
        method = "; ".join(filter(None, (topic.method(result) for topic in topics)))
        method, penalty = method or _usual_method(result), result.penalty
        intercept = "" if result.intercept else ", no intercept"
        lines = [*alerts(result), f"Method: {method}; {result.link} link{intercept}"]
        trials = f", with {count(result.weight)} trials" if result.grouping else ""
        lines.append(f"Observations: {count(result.n)}{trials}")
        lines += [line for topic in topics for line in topic.preamble(result)]
        errors = "; ".join(filter(None, (topic.errors(result) for topic in topics)))
        if errors or result.covariance.kind != "model":
            lines.append(f"Standard errors: {errors or _kind_of_errors(result.covariance)}")
        if result.references and not plain:
            levels = ", ".join(f"{name} = {level}" for name, level in result.references.items())
            lines.append(f"Reference levels: {levels}")
        if penalty is not None and penalty.l1_ratio:
            terms = len(result.estimates.terms) - (result.intercept and not result.family.ordered)
            rest = "; the rest are 0" if len(result.selected) < terms else ""
            lines.append(f"Selected: {len(result.selected):,} of {terms:,} columns{rest}")
        if result.aliased:
            lines.append(f"Dropped as redundant: {listing(result.aliased, 4 if plain else 50)}")
        lines += sentences(result.notes)
        if plain:
            return [*map(without_coding, lines)]
        labels = ((name, result.design.label_of(name)) for name in result.design.formats)
        return [*lines, *(f"{name}: {label}" for name, label in labels if label != name)]

    def _sections(self, plain: bool = False) -> list[list[list[str]]]:
        """The tables as text cells, each led by its header. `plain` ones have no odds ratios."""
        result, columns = self.result, self._columns()
        terms = (*result.estimates.terms, *result.nonparallel_names)
        shown = {
            "estimate": "Estimate",
            "se": "Std. error",
            "z": "z" if result.covariance.df == inf else "t",
            "p_value": "p-value",
        }
        bounds = {"low": "95% low", "high": "95% high"}
        odds = {"odds_ratio": "Odds ratio", "odds_low": "95% low", "odds_high": "95% high"}
        groups = [
            (heading, terms, shown | ({} if plain else odds if "odds_ratio" in columns else bounds))
            for heading in [f"{result.outcome} = {label}" for label in result.coef_classes or ()]
            or ["Term"]
        ]
        groups.append(
            (_THRESHOLDS, tuple(result.threshold_names), shown | ({} if plain else bounds))
        )
        sections, start = [], 0
        for heading, names, wanted in groups:
            keys = [key for key in wanted if key in columns]
            estimates = columns["estimate"][start : start + len(names)]
            for title, places in self._worth_showing(heading, names, estimates):
                rows = [
                    [names[at], *(cell(key, float(columns[key][start + at])) for key in keys)]
                    for at in places
                ]
                if rows:
                    sections.append([[title, *(wanted[key] for key in keys)], *rows])
            start += len(names)
        return sections

    def _worth_showing(
        self, heading: str, names: tuple[str, ...], estimates: Floats
    ) -> list[tuple[str, list[int]]]:
        """Under a penalty: the largest of what is not zero, and the words that matter most."""
        result = self.result
        if result.penalty is None or heading == _THRESHOLDS:
            return [(heading, list(range(len(names))))]
        prefixes = tuple(f"{name}[" for name in result.texts)
        words = np.array([name.startswith(prefixes) for name in names], bool)
        places = np.flatnonzero(~words & ((estimates != 0) | (not result.penalty.l1_ratio)))
        title = heading
        if len(places) > _MOST_ROWS:
            title = f"{heading} (largest {_MOST_ROWS} of {len(places):,})"
            places = np.sort(places[np.argsort(-abs(estimates[places]))[:_MOST_ROWS]])
        shown = [(title, places.tolist())]
        towards = [f"for {heading}", f"against {heading}"]
        if not result.family.by_class:
            towards = [f"for {result.classes[-1]}", f"for {result.classes[0]}"]
        for sign, direction in zip((1, -1), towards, strict=True):
            favouring = np.flatnonzero(words & (sign * estimates > 0))
            strongest = favouring[np.argsort(-abs(estimates[favouring]))[:_MOST_WORDS]]
            shown.append((f"Words {direction}", strongest.tolist()))
        return shown

    def _closing(self, with_odds: bool = True) -> list[str]:
        result, r2 = self.result, self.result.pseudo_r2
        lines = [
            f"Log-likelihood: {result.loglik:.6f} (null model: {result.null_loglik:.6f})",
            f"Mean log loss: {result.loss / result.weight:.8f}",
        ]
        if result.random is not None:
            kind = "at the fitted values" if result.smooths else "marginal"
            lines = [f"Log-likelihood: {result.loglik:.6f} ({kind})"]
        elif not result.covariance.has_likelihood:
            del lines[0]
        has_null_model = result.random is None and result.covariance.has_likelihood
        if result.firth:
            lines.append(f"Penalised log-likelihood: {result.penalized_loglik:.6f}")
        if result.grouping and has_null_model:
            freedom = (
                f" on {result.df_residual:,.0f} degrees of freedom" if not result.no_errors else ""
            )
            lines.append(f"Deviance: {result.deviance:.4f}{freedom}")
        if isfinite(result.aic):
            lines.append(f"AIC: {result.aic:.4f}   BIC: {result.bic:.4f}")
        if has_null_model:
            lines.append(
                f"Pseudo-R²: {r2['mcfadden']:z.4f} (McFadden), {r2['cox_snell']:z.4f} (Cox-Snell), "
                f"{r2['nagelkerke']:z.4f} (Nagelkerke)"
            )
        lines += [line for topic in topics_of(result) for line in topic.closing(result)]
        if result.family.ordered:
            lines.append("A positive estimate favours higher levels.")
        if result.link == "logit" and with_odds:
            lines += _on_odds_ratios(result)
        return [*lines, result.covariance.reason] if result.covariance.reason else lines

    def _with_tables(self, sections: list[list[list[str]]], plain: bool) -> list[Part]:
        topics, tables = topics_of(self.result), list[Part]()
        if shown := all(topic.shows_coefficients for topic in topics):
            tables += map(Grid, sections)
        tables += [part for topic in topics for part in topic.tables(self.result)]
        preamble, closing = Lines(self._preamble(plain)), Lines(self._closing(shown and not plain))
        return [Heading(self._title()), preamble, *tables, closing]

    def parts(self) -> list[Part]:
        """The summary as a document."""
        return self._with_tables(self._sections(), plain=False)

    def plain_parts(self, brief: bool = False) -> list[Part]:
        """The same with labels in place of the coefficients' names, to stand beside the effects.

        A `brief` one fits a terminal: it has the coefficients only if they are few.
        """
        sections = self._few_sections() if brief else self._sections(plain=True)
        parts = self._with_tables(sections, plain=True)
        if self.result.design.flexible or not any(isinstance(part, Grid) for part in parts):
            return parts
        labels = CoefficientLabels(self.result, _LABEL_WIDTH if brief else None)
        return [Grid(labels.apply(p.rows)) if isinstance(p, Grid) else p for p in parts]

    def _few_sections(self) -> list[list[list[str]]]:
        """The tables of coefficients if they are short, and otherwise only those of words."""
        result = self.result
        is_sparse = bool(result.penalty and result.penalty.l1_ratio)
        if len(result.estimates.values) > _FEW_VALUES and not (result.texts or is_sparse):
            return []
        sections = self._sections(plain=True)
        words = [rows for rows in sections if rows[0][0].startswith("Words ")]
        n_others = sum(len(rows) - 1 for rows in sections if rows not in words)
        return words[:4] if n_others > _FEW_VALUES else sections

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON. What does not hold for this fit is None."""
        result, columns = self.result, self._columns()
        estimates = result.estimates

        def by_term(values: Floats | None) -> dict[str, Any] | None:
            if values is None:
                return None
            rows = values[: estimates.coef.size].reshape(*estimates.coef.shape, *values.shape[1:])
            tables = [dict(zip(estimates.terms, _listed(row), strict=True)) for row in rows]
            if result.coef_classes is None:
                return tables[0]
            return dict(zip(map(str, result.coef_classes), tables, strict=True))

        def by_threshold(values: Floats | None) -> dict[str, Any] | None:
            if values is None:
                return None
            listed = _listed(values[estimates.n_coef :])
            return dict(zip(result.threshold_names, listed, strict=True))

        ends = np.column_stack([columns["low"], columns["high"]]) if "low" in columns else None
        data = {
            "outcome": result.outcome,
            "family": result.family.name,
            "link": result.link,
            "method": result.method,
            "penalty": result.penalty
            and result.penalty._asdict() | {"lambda": 1 / (result.penalty.C * result.weight)},
            "classes": list(result.classes),
            "n": result.n,
            "coef": by_term(columns["estimate"]),
            **{key: by_term(columns.get(key)) for key in ("se", "z", "p_value")},
            "wald_ci": None if result.firth else by_term(ends),
            "odds_ratio": by_term(columns.get("odds_ratio")),
        }
        if result.family.ordered:
            data["thresholds"] = by_threshold(columns["estimate"])
            data["thresholds_se"] = by_threshold(columns.get("se"))
        for key, name in ("estimate", "nonparallel_coef"), ("se", "nonparallel_se"):
            if estimates.nonparallel.terms and key in columns:
                terms, _, rows = estimates.with_values(columns[key]).nonparallel
                tables = (dict(zip(result.threshold_names, _listed(r), strict=True)) for r in rows)
                data[name] = dict(zip(terms, tables, strict=True))
        if result.firth:
            data["profile_ci"], data["penalized_loglik"] = (
                by_term(ends),
                result.penalized_loglik,
            )
            data["penalized_lr_p_value"] = data["p_value"]
        for topic in topics_of(result):
            data |= topic.data(result)
        return data | {
            "se_type": None if result.no_errors else result.covariance.kind,
            "error_df": result.covariance.df if result.covariance.df < inf else None,
            "dispersion": result.covariance.dispersion,
            "n_clusters": result.covariance.n_clusters,
            "n_strata": result.n_strata,
            "n_trials": result.weight if result.grouping else None,
            "mean_log_loss": result.loss / result.weight,
            **{name: for_json(getattr(result, name)) for name in _MEASURES},
            **{f"{name}_r2": value for name, value in result.pseudo_r2.items()},
            "selected": result.selected if result.penalty and result.penalty.l1_ratio else None,
            "separated": result.separated,
            "separating_columns": list(result.separating),
            "aliased": list(result.aliased),
            "reference_levels": result.references,
            "warnings": alerts(result),
            "nonproportional_terms": dict(result.nonproportional),
            "notes": sentences(result.notes),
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
        "slope and the probabilities from it mislead. Give each threshold its own slope with "
        f"nonparallel={[*result.nonproportional]}, or fit a multinomial model.",
    ]


def _usual_method(result: FitResult) -> str:
    """How a fit was made, unless a topic says otherwise."""
    if (penalty := result.penalty) is not None:
        kinds = {0.0: "ridge", 1.0: "lasso"}
        kind = kinds.get(penalty.l1_ratio, f"elastic net (l1_ratio={penalty.l1_ratio:g})")
        if any(note.is_a(TermsGrouped) for note in result.notes):
            kind = f"group {kind}"
        return (
            f"penalized, {kind} with C={penalty.C:g} (lambda={1 / (penalty.C * result.weight):.4g})"
            f" on {_SCALES[penalty.scale]} columns"
        )
    if not result.firth:
        return "maximum likelihood, no penalty"
    intervals = "" if result.no_errors else ", with its own intervals and tests"
    return f"Firth's penalised likelihood{intervals}"


def _kind_of_errors(covariance: Covariance) -> str:
    text = f"robust ({covariance.kind.upper()})"
    if covariance.kind == "survey":
        text = "design-based"
    elif covariance.kind == "quasi":
        text = f"quasi-binomial, for a dispersion of {covariance.dispersion:.3g}"
    elif covariance.kind == "bayesian":
        text = "Bayesian, given the chosen smoothness"
    elif covariance.n_clusters and covariance.kind == "hc3":
        text = "cluster jackknife (Mancl-DeRouen)"
    if covariance.n_clusters and covariance.kind != "survey":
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
    if any(column in names or not result.smooths for column in result.comparisons.keys() - shown):
        lines.append("An odds ratio is blank where a curve or an interaction makes it vary.")
    return lines
