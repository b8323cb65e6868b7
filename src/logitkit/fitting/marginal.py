"""The estimation of models with random or smooth terms: their checks, their fit and their notes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from logitkit import notes
from logitkit.arrays import Floats, Integers
from logitkit.data.columns import row_place
from logitkit.data.faults import Faults
from logitkit.dataset import Training
from logitkit.errors import (
    DataError,
    FormulaError,
    OptionError,
    SeparationError,
    separation_message,
)
from logitkit.fitting.spec import FitSpec
from logitkit.formula.expressions import options_of
from logitkit.formula.smooths import read_options
from logitkit.formula.syntax import Call
from logitkit.inference import FitResult, SolutionSummary
from logitkit.inference.conclusion import conclude_with
from logitkit.inference.covariance import Bayesian, Covariance, QuasiBinomial
from logitkit.inference.maximum import Maximum, count_parameters, reported_change
from logitkit.inference.random_effects import RandomPart
from logitkit.inference.response import Response
from logitkit.inference.robust import is_overdispersed, pearson_chi2
from logitkit.inference.smooth_terms import Curve, CurveFit, curves_of, smooth_statistic
from logitkit.notes import grouped
from logitkit.notes.remedies import FactorPooled
from logitkit.optimize import Problem, Solution
from logitkit.optimize.marginal.criterion import Criterion
from logitkit.optimize.marginal.driver import SmoothFit, SmoothPenalty, fit_mixed, fit_smooth
from logitkit.optimize.marginal.grouping import GroupingFactor
from logitkit.optimize.marginal.likelihood import (
    LARGE_DEVIATION,
    Effort,
    MarginalLikelihood,
    is_scalar,
)
from logitkit.prediction.group_effects import GroupEffects

MOST_MIXED_COEFFICIENTS, MOST_SMOOTH_COEFFICIENTS, MOST_CURVES = 1000, 3000, 200
MOST_MIXED_CLASSES = 11

_FEW_GROUPS = 15
_MOST_DISPERSIONS = 10
_MOST_MODE_CHANGES = 2 * 10**7
_SEPARATED_CURVES = (
    "Curves that separate the classes have no errors or tests. Lower k, or drop them."
)
_NO_PROFILE = {
    "smooth": "Smooth terms are penalised, so likelihood ratios do not hold. Use Wald's method.",
    "prior": "This needs a finite maximum of the likelihood. Use Wald's method.",
}


def estimate_marginal(spec: FitSpec, training: Training) -> FitResult:
    """Fit random terms by maximum likelihood, or a model with any smooth term by REML."""
    curves, problem = list(curves_of(training.design)), training.dataset.problem
    most = MOST_MIXED_COEFFICIENTS if training.random else MOST_SMOOTH_COEFFICIENTS
    if (size := count_parameters(problem)) > most:
        raise DataError(
            f"The model has {size:,} coefficients, and the limit with these terms is {most:,}. "
            "Make a factor of many levels a random term, as in (1 | g), or lower k."
        )
    groupings = list(grouping_factors(training))
    if (spec.quadrature or 1) > 1 and (
        curves or not is_scalar(groupings, problem.likelihood.outputs)
    ):
        raise OptionError(
            "quadrature above 1 needs a binary or ordinal model with one random effect and no "
            "smooth term. Leave it out, and Laplace's approximation is used."
        )
    with np.errstate(all="ignore"):
        if curves:
            result = _smooth(spec, training, curves, groupings)
        else:
            result = _mixed(spec, training, groupings)
    return result.with_notes(*_variance_notes(result))


def grouping_factors(training: Training) -> Iterator[GroupingFactor]:
    """On the rows of the solver's problem. Those whose variance cannot be known are refused."""
    dataset, outcome = training.dataset, training.outcome.name
    problem, n_rows = dataset.problem, dataset.rows.source.n_rows
    for design, codes in training.random:
        if problem.likelihood.outputs > 1 and design.has_slopes:
            raise FormulaError(
                f"A multinomial model takes random intercepts only, not {design.spelling}. Write "
                f"(1 | {design.name}), or fit a binary model for each class."
            )
        if problem.likelihood.outputs >= MOST_MIXED_CLASSES:
            raise DataError(
                f"A multinomial model with random terms takes up to {MOST_MIXED_CLASSES} classes. "
                f"Merge some, or use cluster={design.name!r}."
            )
        made = design.columns(dataset.columns, Faults(n_rows, row_place, strict=True), n_rows)
        columns = [None if each is None else dataset.per_problem_row(each) for each in made]
        count = design.combinations.shape[1]
        factor = GroupingFactor(
            design.name, dataset.per_problem_row(codes), count, columns, design.sets
        )
        cause = None
        if count == 1:
            cause = f"{design.name} has only one group, so there is no variance between groups."
        elif count >= problem.totals().sum():
            cause = (
                f"Every row is its own group of {design.name}, so variance between groups cannot "
                "be told from chance."
            )
        elif (width := max(design.sets)) * count > problem.totals().sum() or width >= 2 * count:
            cause = (
                f"The {count:,} groups of {design.name} have {width} correlated effects each, "
                "which is more than the groups and their rows can determine."
            )
        elif factor.uniform_share(problem.labels) == 1:
            cause = (
                f"{outcome} never varies within a group of {design.name}, so the variance between "
                "groups is infinite. Fit one row for each group, or use cluster."
            )
        if cause:
            raise DataError(f"{cause} Leave out {design.spelling}.")
        yield factor


def _concluded(
    spec: FitSpec, training: Training, solution: Solution, covariance: Covariance, remedy: Any
) -> FitResult:
    summary, outcome = SolutionSummary.of(solution), training.outcome.name
    columns = summary.separating_names(training.design.names())
    if columns and spec.method == "ml":
        cause = separation_message(columns, outcome)
        raise SeparationError(f"{cause} Use method='auto', or drop the columns.")
    result = conclude_with(summary, training, covariance, spec.needs_errors)
    return result.with_notes(notes.Separation(columns, outcome, remedy)) if columns else result


def _mixed(spec: FitSpec, training: Training, groupings: Sequence[GroupingFactor]) -> FitResult:
    pooled = any(isinstance(note, FactorPooled) for note in training.notes)
    effort = Effort.ONE_START if pooled else Effort.SEVERAL_STARTS
    effort = effort if spec.needs_errors else Effort.PREDICTION
    solution, criterion, within_groups = fit_mixed(
        training.dataset.problem, groupings, spec.quadrature, effort
    )
    (point, root, _), size = criterion.minimum, criterion.n_leading
    change = np.pad(reported_change(solution.workspace), [(0, len(root) - size), (0, 0)])
    remedy = "prior within groups" if within_groups else "prior"
    result = _concluded(spec, training, solution, Covariance(root @ change), remedy)
    groups = _group_effects(training, criterion, root[:, :size], root[:, size:], spec.needs_errors)
    result = replace(result, random=RandomPart(groups, criterion.points), criterion=criterion)
    if solution.separating:
        result = replace(result, no_rows=_NO_PROFILE["prior"])
    elif spec.needs_errors:
        null = np.append(solution.workspace.null_start(), point.theta[size:])
        summary = SolutionSummary.of(solution)
        result = replace(
            result, maximum=Maximum(summary, criterion, point.theta, null, lambda: change)
        )
    return result.with_notes(*_approximation_notes(criterion, spec))


def _group_effects(
    training: Training,
    criterion: Criterion,
    in_theta: Floats,
    in_scales: Floats,
    needs_errors: bool,
) -> list[GroupEffects]:
    """The last two arrays are the two sides of a root of all the parameters' covariance."""
    effects, designs = criterion.effects, [design for design, _ in training.random]
    counts = [design.combinations.shape[1] for design in designs]
    size = sum(len(change) * count for change, count in zip(effects.changes, counts, strict=True))
    affordable = size * len(in_theta) <= _MOST_MODE_CHANGES or not criterion.n_leading
    posteriors = effects.posteriors(sensitive=needs_errors and affordable)
    changes = np.zeros((len(in_scales), effects.ends[-1]))
    changes[:, effects.free] = in_scales
    groups, roots = [], effects.roots(criterion.entries)
    for place, (modes, covariances, sensitivity) in enumerate(posteriors):
        unit, entries = effects.changes[place], slice(*effects.ends[place : place + 2])
        groups.append(
            GroupEffects(
                designs[place],
                counts[place],
                unit @ roots[place],
                modes,
                covariances,
                unit @ changes[:, entries].reshape(-1, *unit.shape),
                np.tensordot(in_theta, sensitivity, 1) if len(sensitivity) else None,
            )
        )
    return groups


def _approximation_notes(criterion: MarginalLikelihood, spec: FitSpec) -> Iterator[notes.Note]:
    deviation = criterion.deviation(criterion.minimum.point.theta)
    if not criterion.settled:
        yield grouped.QuadratureUnsettled(criterion.points, deviation)
    elif criterion.points == 1 or spec.quadrature is not None:
        if deviation > LARGE_DEVIATION and criterion.points < 10 * deviation:
            yield grouped.RoughApproximation(criterion.points, deviation, criterion.is_scalar)
        elif (rival := criterion.rival) is not None:
            yield grouped.RivalMaximum(criterion.deviation(rival.theta))


def _variance_notes(result: FitResult) -> Iterator[notes.Note]:
    if (random := result.random) is None:
        return
    for place, group in enumerate(random.groups):
        name, sizes = group.design.name, np.linalg.norm(group.root, axis=1)
        names = random.effect_names(place, result.coef_classes)
        if zero := tuple(names[effect] for effect in np.flatnonzero(sizes == 0)):
            yield grouped.ZeroVariance(name, zero, len(zero) == len(names))
        varying = group.root[sizes > 0] / sizes[sizes > 0, None]
        if len(varying) > 1 and np.linalg.svd(varying, compute_uv=False)[-1] < 1e-6:
            yield grouped.SingularCovariance(name, group.design.has_slopes)
        if group.n_groups < _FEW_GROUPS:
            yield grouped.FewGroups(name, group.n_groups)


def _penalties(curves: Sequence[Curve], problem: Problem) -> list[SmoothPenalty]:
    """Those of the curves, unless the model cannot have them."""
    if len(curves) * problem.likelihood.outputs > MOST_CURVES:
        raise DataError(
            f"The model has {len(curves) * problem.likelihood.outputs:,} curves, and the limit is "
            f"{MOST_CURVES}. Merge the levels of by, or give groups a slope with (1 + x | g)."
        )
    if problem.likelihood.outputs > 1 and any(curve.basis.direction for curve in curves):
        raise FormulaError(
            "monotone needs a binary or an ordinal outcome, as unordered classes have no up or "
            "down. Leave it out."
        )
    return [SmoothPenalty(c.columns, c.basis.penalties(), c.basis.rises()) for c in curves]


def _with_dispersion(
    fit: SmoothFit, training: Training, penalties: Sequence[SmoothPenalty]
) -> tuple[SmoothFit, float]:
    """Refit under the dispersion that the last fit shows, until that settles."""
    dispersion = 1.0
    for _ in range(_MOST_DISPERSIONS):
        measured = _dispersion(fit, training, dispersion)
        if abs(measured / dispersion - 1) < 0.005:
            break
        dispersion = measured
        fit = fit_smooth(training.dataset.problem, penalties, dispersion=dispersion)
    return fit, dispersion


def _smooth(
    spec: FitSpec, training: Training, curves: Sequence[Curve], groupings: Sequence[GroupingFactor]
) -> FitResult:
    problem = training.dataset.problem
    penalties = _penalties(curves, problem)
    fit, dispersion = fit_smooth(problem, penalties, groupings), 1.0
    if not groupings and not spec.se:
        fit, dispersion = _with_dispersion(fit, training, penalties)
    root, criterion = fit.root, fit.criterion
    if criterion is not None:  # REML's variances are nearly independent of the coefficients
        root = np.pad(root, [(0, len(criterion.minimum.root)), (0, 0)])
    covariance: Covariance = Bayesian(root @ reported_change(fit.solution.workspace))
    if dispersion > 1:
        df = _residual_df(fit, training)
        covariance = QuasiBinomial(covariance.root, error_df=df, dispersion=dispersion)
    result = _concluded(spec, training, fit.solution, covariance, "prior")
    smooths = tuple(_curve_fit(fit, places) for places in fit.places)
    result = replace(result, smooths=smooths, no_rows=_NO_PROFILE["smooth"], criterion=criterion)
    if criterion is not None:
        in_scales = np.pad(criterion.minimum.root, [(len(fit.root), 0), (0, 0)])
        groups = _group_effects(training, criterion, root, in_scales, spec.needs_errors)
        result = replace(result, random=RandomPart(groups, 1, tuple(map(_random_edf, groups))))
    result = result.with_notes(*dict.fromkeys(note for c in curves for note in _basis_notes(c)))
    loose = [curves[place].name for place in fit.unrestrained]
    perfect = result.loss < np.log(2) * min(1.0, result.weight / problem.source.n_rows)
    if not result.separated and (loose or perfect):
        names = tuple(loose or (curve.name for curve in curves))
        if spec.method == "ml":
            raise SeparationError(f"{separation_message(names, result.outcome)} Use method='auto'.")
        result = replace(result, separating=names).without_errors(_SEPARATED_CURVES)
        result = result.with_notes(notes.Separation(names, result.outcome, "curves"))
    elif not fit.settled:
        result = result.with_notes(grouped.SmoothnessUnsettled())
    return result


def _residual_df(fit: SmoothFit, training: Training) -> float:
    return float(training.dataset.n_independent - fit.edf[0].sum())


def _dispersion(fit: SmoothFit, training: Training, current: float) -> float:
    """Pearson's, if rows of trials are overdispersed. Curves would otherwise follow that noise."""
    dataset, df = training.dataset, _residual_df(fit, training)
    if (
        dataset.grouping() is None
        or df < 1
        or dataset.n_independent == dataset.problem.totals().sum()
    ):
        return current
    estimates = SolutionSummary.of(fit.solution).estimates(training.design.names(), False)
    chi2 = pearson_chi2(
        Response(dataset.problem.likelihood, estimates, training.design.n_columns), dataset
    )
    return max(chi2 / df, 1.0) if current > 1 or is_overdispersed(chi2, df) else 1.0


def _curve_fit(fit: SmoothFit, places: Integers) -> CurveFit:
    once, twice = fit.edf[:, places].sum(1)
    information = fit.information[np.ix_(places, places)]
    chi2, df = smooth_statistic(fit.solution.theta[places], fit.root[:, places], information, twice)
    return CurveFit(max(float(once), 0.0), chi2, float(df))


def _random_edf(group: GroupEffects) -> float:
    """The effects' number, less the share of their variance that the data leave."""
    left = group.covariances.sum(2)
    if group.mode_changes is not None:
        left += np.einsum("vig,vjg->ij", group.mode_changes, group.mode_changes)
    sizes = np.maximum(np.linalg.norm(group.root, axis=1), 1e-300)
    inverse = np.linalg.pinv(group.root / sizes[:, None], 1e-6) * np.where(
        sizes > 1e-300, 1 / sizes, 0
    )
    total = group.n_groups * np.trace(inverse @ group.root)
    return max(float(total - np.trace(inverse @ left @ inverse.T)), 0.0)


def _basis_notes(curve: Curve) -> Iterator[notes.Note]:
    call = curve.variable.tree
    assert isinstance(call, Call)
    name, knots = curve.variable.name, curve.basis.knots
    margins, _ = read_options(name, len(knots), options_of(call).named)
    for margin, placed, flat in zip(margins, knots, curve.basis.flat, strict=True):
        if flat:
            yield grouped.FarValues(name, float(placed[0]), float(placed[-1]))
        if len(placed) < margin.size:
            yield grouped.FewKnots(name, len(placed))
        if margin.cyclic and margin.period is None:
            yield grouped.PeriodAssumed(name, float(placed[0]), float(placed[-1]))
