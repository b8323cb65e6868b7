"""A fit's summary, for a terminal, a notebook or a program."""

from dataclasses import dataclass
from html import escape
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import listing
from logitkit.inference import Findings
from logitkit.printable import plain
from logitkit.report.text import aligned, count, number, p_value

if TYPE_CHECKING:
    import pandas as pd

_SCALES = {None: "unscaled", "standard": "standardised", "minmax": "min-max scaled"}
_THRESHOLDS = "Thresholds"
_MOST_ROWS = 200  # printed per class in a penalised fit
_MOST_WORDS = 10  # in each direction


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it, show it in a notebook, or take its `table`."""

    findings: Findings

    def _columns(self) -> dict[str, Floats]:
        """Every statistic that holds for this fit, per coefficient and then per threshold."""
        estimates = self.findings.estimates
        columns = {"estimate": estimates.values}
        if inferred := estimates.covariance is not None:
            low, high = estimates.interval()
            columns |= {"se": estimates.errors, "z": estimates.z, "p_value": estimates.p_values}
            columns |= {"low": low, "high": high}
        if self.findings.link == "logit":
            ends = {"odds_low": "low", "odds_high": "high"} if inferred else {}
            for name, source in {"odds_ratio": "estimate", **ends}.items():
                with np.errstate(over="ignore"):
                    columns[name] = np.exp(columns[source])
                columns[name][estimates.coef.size :] = np.nan
        return columns

    @property
    def table(self) -> "pd.DataFrame":
        """One row per term and threshold; for a multinomial model, per class and term."""
        import pandas as pd

        found = self.findings
        index = pd.Index([*found.estimates.terms, *found.threshold_names], name="term")
        if found.coef_classes is not None:
            index = pd.MultiIndex.from_product([found.coef_classes, index], names=["class", "term"])
        return pd.DataFrame(self._columns(), index)

    def _title(self) -> str:
        found = self.findings
        kind = "logistic" if found.link == "logit" else found.link
        if found.family == "binary":
            other, event = found.classes
            return (
                f"Binary {kind} regression of {found.outcome}: the event is {event} "
                f"(against {other})"
            )
        if found.family == "ordinal":
            order = " < ".join(map(str, found.classes))
            return f"Ordinal {kind} regression of {found.outcome}: {order}"
        if found.coef_classes == found.classes:
            sides = f"{len(found.classes)} classes, each against their average"
        else:
            sides = f"each class against the reference class {found.classes[0]}"
        return f"Multinomial logistic regression of {found.outcome}: {sides}"

    def _preamble(self) -> list[str]:
        found, method = self.findings, "maximum likelihood, no penalty"
        if (penalty := found.penalty) is not None:
            kinds = {0.0: "ridge", 1.0: "lasso"}
            kind = kinds.get(penalty.l1_ratio, f"elastic net (l1_ratio={penalty.l1_ratio:g})")
            method = (
                f"penalized, {kind} with C={penalty.C:g} (lambda={1 / (penalty.C * found.n):.4g}) "
                f"on {_SCALES[penalty.scale]} columns"
            )
        intercept = "" if found.intercept else ", no intercept"
        lines = [*found.warnings, f"Method: {method}; {found.link} link{intercept}"]
        lines.append(f"Observations: {count(found.n)}")
        if found.references:
            levels = ", ".join(f"{name} = {level}" for name, level in found.references.items())
            lines.append(f"Reference levels: {levels}")
        if penalty is not None and penalty.l1_ratio:
            terms = len(found.estimates.terms) - (found.intercept and found.family != "ordinal")
            lines.append(f"Selected: {len(found.selected):,} of {terms:,} columns; the rest are 0")
        if found.aliased:
            lines.append(f"Dropped as redundant: {listing(found.aliased, 50)}")
        return [*lines, *found.notes]

    def _sections(self) -> list[list[list[str]]]:
        """The tables as text cells, each led by its header."""
        found, columns = self.findings, self._columns()
        terms = found.estimates.terms
        shown = {"estimate": "Estimate", "se": "Std. error", "z": "z", "p_value": "p-value"}
        bounds = {"low": "95% low", "high": "95% high"}
        odds = {"odds_ratio": "Odds ratio", "odds_low": "95% low", "odds_high": "95% high"}
        groups = [
            (heading, terms, shown | (odds if "odds_ratio" in columns else bounds))
            for heading in [f"{found.outcome} = {own}" for own in found.coef_classes or ()]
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
                        plain(names[place]),
                        *(_cell(key, columns[key][start + place]) for key in keys),
                    ]
                    for place in places
                ]
                if rows:
                    sections.append([[plain(title), *(wanted[key] for key in keys)], *rows])
            start += len(names)
        return sections

    def _worth_showing(
        self, heading: str, names: tuple[str, ...], estimates: Floats
    ) -> list[tuple[str, list[int]]]:
        """Under a penalty: the largest of what is not zero, and the words that matter most."""
        found = self.findings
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
        if found.family != "multinomial":
            towards = [f"for {found.classes[-1]}", f"for {found.classes[0]}"]
        for sign, direction in zip((1, -1), towards, strict=True):
            own = np.flatnonzero(words & (sign * estimates > 0))
            strongest = own[np.argsort(-abs(estimates[own]))[:_MOST_WORDS]]
            shown.append((f"Words {direction}", strongest.tolist()))
        return shown

    def _closing(self) -> list[str]:
        found, r2 = self.findings, self.findings.pseudo_r2
        lines = [
            f"Log-likelihood: {found.loglik:.6f} (null model: {found.null_loglik:.6f})",
            f"Mean log loss: {-found.loglik / found.n:.8f}",
        ]
        if isfinite(found.aic):
            lines.append(f"AIC: {found.aic:.4f}   BIC: {found.bic:.4f}")
        lines.append(
            f"Pseudo-R²: {r2['mcfadden']:z.4f} (McFadden), {r2['cox_snell']:z.4f} (Cox-Snell), "
            f"{r2['nagelkerke']:z.4f} (Nagelkerke)"
        )
        if found.family == "ordinal":
            lines.append("A positive estimate favours higher levels.")
        return [*lines, found.no_errors] if found.no_errors else lines

    def __str__(self) -> str:
        sections = self._sections()
        width = max((len(section[0]) for section in sections), default=0)
        rows = [row + [""] * (width - len(row)) for part in sections for row in [[""], *part]]
        head = map(plain, [self._title(), *self._preamble()])
        return "\n".join([*head, *aligned(rows), "", *map(plain, self._closing())])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def cells(tag: str, row: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

        def paragraph(lines: list[str]) -> str:
            return "<p>" + "<br>".join(escape(plain(line)) for line in lines) + "</p>"

        tables = "".join(
            f"<table><thead>{cells('th', header)}</thead>"
            f"<tbody>{''.join(cells('td', row) for row in rows)}</tbody></table>"
            for header, *rows in self._sections()
        )
        # The classes keep a notebook from typesetting names that have dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(plain(self._title()))}</strong></p>"
            f"{paragraph(self._preamble())}{tables}{paragraph(self._closing())}</div>"
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON. What does not hold for this fit is None."""
        found, columns = self.findings, self._columns()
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
            own = _listed(values[estimates.coef.size :])
            return dict(zip(found.threshold_names, own, strict=True))

        ends = np.column_stack([columns["low"], columns["high"]]) if "low" in columns else None
        result = {
            "outcome": found.outcome,
            "family": found.family,
            "link": found.link,
            "method": found.method,
            "penalty": found.penalty
            and found.penalty._asdict() | {"lambda": 1 / (found.penalty.C * found.n)},
            "classes": list(found.classes),
            "n": int(found.n) if found.n == round(found.n) else found.n,
            "coef": by_term(columns["estimate"]),
            **{key: by_term(columns.get(key)) for key in ("se", "z", "p_value")},
            "wald_ci": by_term(ends),
            "odds_ratio": by_term(columns.get("odds_ratio")),
        }
        if found.family == "ordinal":
            result["thresholds"] = by_threshold(columns["estimate"])
            result["thresholds_se"] = by_threshold(columns.get("se"))
        return result | {
            "loglik": found.loglik,
            "null_loglik": found.null_loglik,
            "mean_log_loss": -found.loglik / found.n,
            "aic": found.aic if isfinite(found.aic) else None,
            "bic": found.bic if isfinite(found.bic) else None,
            **{f"{name}_r2": value for name, value in found.pseudo_r2.items()},
            "selected": found.selected if found.penalty and found.penalty.l1_ratio else None,
            "separated": found.separated,
            "separating_columns": list(found.separating),
            "aliased": list(found.aliased),
            "reference_levels": found.references,
            "warnings": list(found.warnings),
            "notes": list(found.notes),
        }


def _cell(statistic: str, value: float) -> str:
    if statistic == "p_value":
        return p_value(value)
    if statistic == "z":
        return f"{value:.2f}"
    return number(value, 6 if statistic in ("estimate", "se") else 4)


def _listed(values: Floats) -> list[Any]:
    listed: list[Any] = np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
    return listed
