"""The flags of `fit` that ask the fitted model for more than its summary."""

from collections.abc import Callable, Mapping
from typing import Any

from logitkit.cli.messages import tell
from logitkit.cli.output import Output
from logitkit.cli.values import items, number, pairs
from logitkit.errors import LogitkitError
from logitkit.fitting.conflicts import refuse_on_partitions
from logitkit.model import Model, compare
from logitkit.model.evaluation_methods import compare_auc
from logitkit.report import Evaluation

_MOST_INFLUENTIAL = 10
_CURVE_POINTS = 11
_NEEDING_ROWS = (
    *("crude", "effects", "risk_differences", "risk_ratios", "at", "proportional_odds"),
    *("diagnostics", "influence", "compare", "pool", "bootstrap", "out_of_fold"),
)


def _grid(settings: list[str]) -> dict[str, Any]:
    def value(text: str) -> float | str:
        try:
            return float(text)
        except ValueError:
            return text

    split = (setting.partition("=") for setting in settings)
    return {name: [*map(value, items([typed]))] if typed else None for name, _, typed in split}


def answer(model: Model, asked: Mapping[str, Any], output: Output) -> None:
    """`asked` holds the command's parameters by name."""
    level, method = asked["level"], asked["intervals"]
    per = pairs(asked["per"], "--per", "COLUMN=STEP", number)
    percent = f"{100 * level:g}% interval"
    stepped = ("explain", "effects", "risk_differences", "risk_ratios")
    by = _grid([asked["by"]]) if asked["by"] else None
    with_steps = any(asked[name] for name in stepped)
    if asked["explain"]:
        output.lines("explanation", model.explain(per=per))
    in_table = asked["table"]  # which then takes the steps, the intervals and the crude ratios
    if (method or level != 0.95) and not in_table:
        title = f"{'Profile-likelihood ' * (method == 'profile')}{percent}s"
        output.table("intervals", title, model.intervals(level, method))
        if model.random_covariance:
            table = model.variance_components(level, method or "profile")
            output.table("variance_intervals", f"Random effects, with {percent}s", table)
    if asked["random_effects"]:
        model._fitted.require_random()
        for name, table in model.random_effects.items():
            output.table(f"random_effects_{name}", f"Effects of the groups of {name}", table)
    if asked["curves"]:
        for name in model.smooth_tests().index:
            table = model.smooth_curve(name, _CURVE_POINTS, level)
            output.table(name, f"{name}, with a {percent}", table)
    others = ("effects", "risk_differences", "risk_ratios", "at", "pairwise")
    if by and (asked["odds_ratios"] or not any(asked[name] for name in others)):
        table = model.odds_ratios(level, method, per=per, crude=asked["crude"], by=by)
        output.table("odds_ratios", f"Odds ratios by subgroup, with {percent}s", table)
    elif asked["odds_ratios"] or (not in_table and (asked["crude"] or (per and not with_steps))):
        # A step meant for another table may be of a column that has no coefficient of its own.
        steps = {n: s for n, s in (per or {}).items() if n in model.selected or not with_steps}
        table = model.odds_ratios(level, method, per=steps, crude=asked["crude"])
        output.table("odds_ratios", f"Odds ratios, with {percent}s", table)
    if asked["tests"] or asked["test_method"]:
        table = model.term_tests(asked["test_method"])
        output.table("term_tests", f"{table.attrs['test']} tests of each term (type II)", table)
    if contrasts := asked["contrast"]:
        output.table("contrasts", f"Contrasts, with {percent}s", model.contrast(contrasts, level))
    if asked["joint"]:
        output.table("joint_test", "Joint test", model.contrast(contrasts or [], joint=True))
    for name, key, title in [
        ("effects", "marginal_effects", "Average marginal effects on probability"),
        ("risk_differences", "risk_differences", "Risk differences"),
        ("risk_ratios", "risk_ratios", "Risk ratios"),
    ]:
        if asked[name]:
            output.table(
                key, f"{title}, with {percent}s", getattr(model, key)(per=per, by=by, level=level)
            )
    if asked["at"]:
        table = model.adjusted_predictions(_grid(asked["at"]), by=by, level=level)
        output.table("adjusted_predictions", f"Adjusted predictions, with {percent}s", table)
    for name in asked["pairwise"] or ():
        table = model.pairwise(
            name, measure=asked["measure"], adjust=asked["adjust"], by=by, level=level
        )
        output.table(f"pairwise_{name}", f"Pairs of levels of {name}, with {percent}s", table)
    if name := asked["choice_shares"]:
        table = model.choice_shares(name, level=level)
        output.table("choice_shares", "Expected shares of the choices", table)
    if asked["ratio"]:
        table = model.ratio(asked["ratio"][0], asked["ratio"][1], level)
        output.table("ratio", f"Ratio of coefficients, with Fieller's {percent}", table)
    if test := asked["proportional_odds"]:
        table = model.proportional_odds_test(test)
        output.table("proportional_odds", f"Test of proportional odds ({test})", table)
    has_maximum = model.method == "firth" or (model.method == "ml" and not model.separated)
    has_maximum &= model._fitted.covariance.kind != "pooled"
    if asked["diagnostics"]:
        output.table("diagnostics", "Diagnostics", model.diagnostics())
        if has_maximum:
            output.table("vif", "Variance inflation", model.vif())
    if asked["influence"]:
        table = model.influence()
        pull = table.cooks_distance.fillna(table.deviance_residual.abs())
        rows = pull.nlargest(_MOST_INFLUENTIAL).index
        title = "The most influential rows, counted from 0"
        output.table("influence", title, table.loc[rows])
        if has_maximum:
            output.table("dfbetas", "Their DFBETAs", model.dfbetas().loc[rows])


def judge(model: Model, asked: Mapping[str, Any], output: Output) -> Evaluation | None:
    """Add held-out figures. Where the rows are too few for them, the fit still stands."""
    evaluation = model.test
    if evaluation is None and not asked["no_validation"]:
        try:
            evaluation = model.cross_validate()
        except LogitkitError as error:
            tell("Warning", f"There are no cross-validated figures. {error}")
            evaluation = model.evaluate()
    if evaluation is not None:
        output.add(evaluation.parts(), {"evaluation": evaluation.to_dict()})
        if asked["gains"]:
            output.add(evaluation.gains_parts(), {})
    if samples := asked["bootstrap"]:
        table = model.bootstrap(samples, asked["seed"] or 0)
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


def tabulate(models: list[Model], asked: Mapping[str, Any], output: Output) -> None:
    """Add the models side by side, as a journal takes them."""
    from logitkit.api.tables import regression_table

    table = regression_table(
        models,
        per=pairs(asked["per"], "--per", "COLUMN=STEP", number),
        crude=asked["crude"],
        level=asked["level"],
        method=asked["intervals"],
    )
    output.add(table.parts(), {"table": table.to_dict()})


def require_possible_on_partitions(asked: Mapping[str, Any]) -> None:
    """Refuse, before any work, the flags that need all the rows in one memory."""

    for name in _NEEDING_ROWS:
        if asked[name]:
            refuse_on_partitions(f"--{name.replace('_', '-')}")
    for name, value in ("intervals", "profile"), ("test_method", "lr"):
        if asked[name] == value:
            refuse_on_partitions(f"--{name.replace('_', '-')} {value}", "Use wald")
