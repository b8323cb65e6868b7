"""Answering the `Questions` of `fit`, each with a table."""

from collections.abc import Callable
from typing import Any

from logitkit.cli.messages import tell
from logitkit.cli.output import Output
from logitkit.cli.questions import Questions
from logitkit.cli.values import grid
from logitkit.errors import LogitkitError
from logitkit.model.evaluation_methods import compare_auc
from logitkit.model.inference_methods import compare
from logitkit.model.model import Model
from logitkit.report import Evaluation

_MOST_INFLUENTIAL = 10
_CURVE_POINTS = 11


def answer(model: Model, asked: Questions, output: Output) -> None:
    """Add all that the model can say without being fitted again."""
    if asked.explain:
        output.lines("explanation", model.explain(per=asked.steps))
    for add in _intervals, _groups_and_curves, _odds_ratios, _tests, _effects, _checks:
        add(model, asked, output)


def _intervals(model: Model, asked: Questions, output: Output) -> None:
    if asked.table or not (asked.intervals or asked.level != 0.95):
        return  # a journal's table takes the level and the method itself
    title = f"{asked.interval}s"
    if asked.intervals == "profile":
        title = f"Profile-likelihood {title}"
    output.table("intervals", title, model.intervals(asked.level, asked.intervals))
    if model.random_covariance:
        table = model.variance_components(asked.level, asked.intervals or "profile")
        output.table("variance_intervals", f"Random effects, with {asked.interval}s", table)


def _groups_and_curves(model: Model, asked: Questions, output: Output) -> None:
    if asked.random_effects:
        model._fitted.require_random()
        for name, table in model.random_effects.items():
            output.table(f"random_effects_{name}", f"Effects of the groups of {name}", table)
    if asked.curves:
        for name in model.smooth_tests().index:
            table = model.smooth_curve(name, _CURVE_POINTS, asked.level)
            output.table(name, f"{name}, with a {asked.interval}", table)


def _odds_ratios(model: Model, asked: Questions, output: Output) -> None:
    """They are also the answer to --by, --per and --crude, where nothing else takes those."""
    level, method, per, by = asked.level, asked.intervals, asked.steps, asked.subgroups
    on_risks = asked.effects or asked.risk_differences or asked.risk_ratios
    if by and (asked.odds_ratios or not (on_risks or asked.at or asked.pairwise)):
        table = model.odds_ratios(level, method, per=per, crude=asked.crude, by=by)
        output.table("odds_ratios", f"Odds ratios by subgroup, with {asked.interval}s", table)
        return
    steps_are_taken = on_risks or asked.explain
    if asked.odds_ratios or (not asked.table and (asked.crude or (per and not steps_are_taken))):
        if per and steps_are_taken:  # some may be of columns that have no coefficient of their own
            per = {name: step for name, step in per.items() if name in model.selected}
        table = model.odds_ratios(level, method, per=per, crude=asked.crude)
        output.table("odds_ratios", f"Odds ratios, with {asked.interval}s", table)


def _tests(model: Model, asked: Questions, output: Output) -> None:
    if asked.tests or asked.test_method:
        table = model.term_tests(asked.test_method)
        output.table("term_tests", f"{table.attrs['test']} tests of each term (type II)", table)
    if asked.contrast:
        table = model.contrast(asked.contrast, asked.level)
        output.table("contrasts", f"Contrasts, with {asked.interval}s", table)
    if asked.joint:
        output.table("joint_test", "Joint test", model.contrast(asked.contrast or [], joint=True))


def _effects(model: Model, asked: Questions, output: Output) -> None:
    level, by, intervals = asked.level, asked.subgroups, f"with {asked.interval}s"
    for wanted, method, title in (
        (asked.effects, "marginal_effects", "Average marginal effects on probability"),
        (asked.risk_differences, "risk_differences", "Risk differences"),
        (asked.risk_ratios, "risk_ratios", "Risk ratios"),
    ):
        if wanted:
            table = getattr(model, method)(per=asked.steps, by=by, level=level)
            output.table(method, f"{title}, {intervals}", table)
    if asked.at:
        table = model.adjusted_predictions(grid(asked.at), by=by, level=level)
        output.table("adjusted_predictions", f"Adjusted predictions, {intervals}", table)
    for name in asked.pairwise or ():
        table = model.pairwise(name, measure=asked.measure, adjust=asked.adjust, by=by, level=level)
        output.table(f"pairwise_{name}", f"Pairs of levels of {name}, {intervals}", table)
    if asked.choice_shares:
        table = model.choice_shares(asked.choice_shares, level=level)
        output.table("choice_shares", "Expected shares of the choices", table)
    if asked.ratio:
        table = model.ratio(*asked.ratio, level)
        output.table("ratio", f"Ratio of coefficients, with Fieller's {asked.interval}", table)


def _checks(model: Model, asked: Questions, output: Output) -> None:
    if test := asked.proportional_odds:
        table = model.proportional_odds_test(test)
        output.table("proportional_odds", f"Test of proportional odds ({test})", table)
    has_maximum = model.method == "firth" or (model.method == "ml" and not model.separated)
    has_maximum &= model._fitted.covariance.kind != "pooled"
    if asked.diagnostics:
        output.table("diagnostics", "Diagnostics", model.diagnostics())
        if has_maximum:
            output.table("vif", "Variance inflation", model.vif())
    if asked.influence:
        table = model.influence()
        distance = table.cooks_distance.fillna(table.deviance_residual.abs())
        rows = distance.nlargest(_MOST_INFLUENTIAL).index
        output.table("influence", "The most influential rows, counted from 0", table.loc[rows])
        if has_maximum:
            output.table("dfbetas", "Their DFBETAs", model.dfbetas().loc[rows])


def validate(model: Model, asked: Questions, seed: int, output: Output) -> Evaluation | None:
    """Add held-out figures. Where the rows are too few for them, the fit still stands."""
    evaluation = model.test
    if evaluation is None and not asked.no_validation:
        try:
            evaluation = model.cross_validate()
        except LogitkitError as error:
            tell("Warning", f"There are no cross-validated figures. {error}")
            evaluation = model.evaluate()
    if evaluation is not None:
        output.add(evaluation.parts(), {"evaluation": evaluation.to_dict()})
        if asked.gains:
            output.add(evaluation.gains_parts(), {})
    if samples := asked.bootstrap:
        table = model.bootstrap(samples, seed)
        output.table("bootstrap", f"Optimism, from {samples:,} bootstrap samples", table)
    return evaluation


def compare_with(model: Model, others: list[Model], validated: bool, output: Output) -> None:
    """By likelihood, and by held-out AUC. Either may be refused if the other stands."""
    tables: list[tuple[str, str, Callable[..., Any]]] = [
        ("comparison", "Each model against the one before", compare)
    ]
    if validated and len(model.classes) == 2:
        tables.append(("auc_comparison", "Each model's AUC against the first", compare_auc))
    refusals = []
    for key, title, comparison in tables:
        try:
            output.table(key, title, comparison(model, *others))
        except LogitkitError as error:
            refusals.append(error)
    if len(refusals) == len(tables):
        raise refusals[0]
    for refusal in refusals:
        tell("Warning", refusal)


def tabulate(models: list[Model], asked: Questions, output: Output) -> None:
    """Add the models side by side, as a journal takes them."""
    from logitkit.api.tables import regression_table

    table = regression_table(
        models, per=asked.steps, crude=asked.crude, level=asked.level, method=asked.intervals
    )
    output.add(table.parts(), {"table": table.to_dict()})
