"""How well a model describes its own rows, and which rows and columns strain it."""

from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from operator import add

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.errors import DataError, OptionError
from logitkit.formula.design import term_name
from logitkit.inference.covariance import Covariance
from logitkit.inference.distributions import chi2_columns
from logitkit.inference.hypotheses import term_values
from logitkit.inference.maximum import maximise
from logitkit.inference.residuals import Residuals, over_residuals
from logitkit.inference.result import FitResult


def _by_row(result: FitResult, task: Callable[[Residuals], Floats]) -> Floats:
    """Join a task's (anything, rows) over all rows."""
    result.require_probabilities()
    return np.hstack(over_residuals(result.fitted, result.rows(), lambda block: [task(block)], add))


def _row_frame(
    result: FitResult, values: Floats, columns: "list[str] | pd.Index[str]"
) -> pd.DataFrame:
    index = pd.Index(result.rows().index)
    return pd.DataFrame(values.T, index.rename(index.name or "row"), columns)


def influence(result: FitResult) -> pd.DataFrame:
    """Each row's measures. Only binary residuals have signs. A penalty leaves only residuals."""
    binary, size = result.family.has_event, float(result.n_parameters)
    size *= result.covariance.dispersion
    inferred = result.fitted.estimates.root is not None

    def measures(block: Residuals) -> Floats:
        observed = block.counts / block.total
        miss = observed[1] - block.probabilities[1]
        miss = miss if binary else 1 - (observed * block.probabilities).sum(0)
        lengths = np.sqrt([(block.pearson**2).sum(0), block.deviance()]) * np.sign(miss)
        if not inferred:
            return np.vstack([np.full((2, len(miss)), np.nan), miss, lengths])
        cooks_distance = np.square(block.whitened(block.scores(1.0))).sum(0) / size
        return np.vstack([block.leverage(), cooks_distance, miss, lengths])

    names = ["leverage", "cooks_distance", "residual", "pearson_residual", "deviance_residual"]
    return _row_frame(result, _by_row(result, measures), names)


def dfbetas(result: FitResult) -> pd.DataFrame:
    """The change in each value on leaving out each row, in standard errors, by one Newton step."""
    if (root := result.fitted.estimates.root) is None:
        root = result.top().root
    shown = np.isin(result.estimates.value_columns, result.parametric.estimates.value_columns)
    scaled = (root / result.estimates.errors).T[shown]
    changes = _by_row(result, lambda block: scaled @ block.whitened(block.scores(1.0)))
    return _row_frame(result, changes, result.parametric.index())


def vif(result: FitResult) -> pd.DataFrame:
    """Fox and Monette's (1992) variance inflation factors, from the slopes' correlations."""
    result = result.parametric
    estimates = result.estimates
    result.require_errors()
    plain = not result.covariance.is_robust and result.covariance.unmeasured is None
    root = estimates.root
    if not plain:  # GEE's columns are judged as those of the fit that ignores the correlation
        root = (maximise(result.rows()) if result.method == "gee" else result.top()).root
    assert root is not None
    slopes, masks = estimates.value_columns >= 0, term_values(result)
    spread = root[:, slopes] / Covariance(root).errors(len(slopes))[slopes]
    triangle = np.asarray(np.linalg.qr(spread, mode="r"))
    sides = triangle, np.linalg.inv(triangle).T

    def log_volume(part: Floats) -> float:
        return float(2 * np.log(abs(np.diagonal(np.linalg.qr(part, mode="r")))).sum())

    gvif = np.exp(
        [sum(log_volume(side[:, mask[slopes]]) for side in sides) for mask in masks.values()]
    )
    df = np.array([mask.sum() for mask in masks.values()], np.int64)
    index = pd.Index(list(map(term_name, masks)), name="term")
    return pd.DataFrame({"gvif": gvif, "df": df, "se_inflation": gvif ** (0.5 / df)}, index)


def _observed_and_expected(result: FitResult) -> tuple[Floats, Floats]:
    """Each (classes, rows): the counts, and the probabilities."""
    both = _by_row(
        result, lambda block: np.vstack([block.counts * block.repeats, block.probabilities])
    )
    return both[: len(both) // 2], both[len(both) // 2 :]


def hosmer_lemeshow(result: FitResult, groups: int) -> "pd.Series[float]":
    """The test of fit by groups of risk; with more classes, Fagerland, Hosmer and Bofin's."""
    result.require_likelihood(
        "The Hosmer-Lemeshow test is", "Look at the calibration curve instead."
    )
    if not isinstance(groups, Integral) or not 3 <= groups <= 1000:
        raise OptionError(f"groups must be a whole number from 3 to 1,000, not {groups!r}.")
    counts, probabilities = _observed_and_expected(result)
    classes, weights = len(counts), counts.sum(0)
    scores = result.family.risk_scores(classes)
    # Equal rows must fall in one group, whatever the rounding in their products.
    risk = (scores @ probabilities).astype(np.float32).astype(np.float64)
    order = np.argsort(risk)
    ends = weights[order].cumsum()
    places = (ends[-1] - 1) * np.arange(1, groups) / groups
    # No row lies between the two that a quantile is interpolated from, so the lower one decides.
    cuts = risk[
        order[np.minimum(ends.searchsorted(np.floor(places + 1e-9), "right"), len(ends) - 1)]
    ]
    homes = np.unique(cuts.searchsorted(risk), return_inverse=True)[1]
    if (used := int(homes.max()) + 1) < 3:
        raise DataError("The Hosmer-Lemeshow test needs at least 3 distinct fitted probabilities.")
    observed, expected = (
        np.array([np.bincount(homes, values) for values in part])
        for part in (counts, probabilities * weights)
    )
    chi2 = float(((observed - expected) ** 2 / np.maximum(expected, 1e-300)).sum())
    df, covariance = result.family.hosmer_lemeshow_df(used, classes), result.covariance
    columns = chi2_columns([chi2 / covariance.dispersion], [df], covariance.df)
    test = pd.Series({name: values[0] for name, values in columns.items()})
    test.attrs["group_sizes"] = observed.sum(0).tolist()
    return test


def _of_likelihood(result: FitResult) -> dict[str, float]:
    if result.random is not None:
        return {"loglik": result.loglik, "aic": result.aic, "bic": result.bic}
    if not result.covariance.has_likelihood:
        return {"df_residual": result.df_residual}
    measures = {
        "deviance": result.deviance,
        "null_deviance": result.null_deviance,
        "df_residual": result.df_residual,
        **{f"{name}_r2": value for name, value in result.pseudo_r2.items()},
    }
    if np.isfinite(result.aic):  # it charges for each parameter as AIC does
        charged = result.loss + result.n_parameters
        measures["mcfadden_adjusted_r2"] = 1 - charged / result.null_loss
    return measures


def diagnostics(result: FitResult) -> "pd.Series[float]":
    """The measures that hold for this fit."""
    measures = _of_likelihood(result) | {"events_per_parameter": result.events_per_parameter}
    if result.n_strata is None and result.random is None:
        counts, probabilities = _observed_and_expected(result)
        if result.family.has_event:
            measures["tjur_r2"] = float(np.diff(counts @ probabilities[1] / counts.sum(1))[0])
        squares = _by_row(result, lambda block: block.repeats * (block.pearson**2).sum(0))
        measures["pearson_chi2"] = float(squares.sum())
        with suppress(DataError, OptionError):
            test = hosmer_lemeshow(result, 10)
            measures |= {f"hosmer_lemeshow_{name}": value for name, value in test.items()}
    return pd.Series(measures, name="value").dropna().rename_axis("measure")
