"""Tests, intervals and odds ratios."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from known import MODELS, T_COEF, T_SE, lattice, two_by_two
from numpy.testing import assert_allclose
from scipy import stats
from surveys import survey

import logitkit as lk
from logitkit.inference.distributions import chi2_columns

CHI2 = stats.chi2.ppf(0.95, 1)


@pytest.mark.parametrize(("family", "link"), [own for own in MODELS if own[0] != "multinomial"])
@pytest.mark.parametrize("level", [0.5, 0.999])
def test_a_profile_limit_costs_the_critical_deviance(family, link, level):
    data, options = survey(family), {"family": family, "link": link, "weights": "w"}
    model = lk.fit("y ~ x + z + g", data, **options)
    for limit in model.intervals(level, "profile", "x").loc["x"]:
        held = lk.fit("y ~ z + g", data.assign(o=limit * data.x), offset="o", **options)
        assert_allclose(2 * (model.loglik - held.loglik), stats.chi2.ppf(level, 1), rtol=1e-7)


def test_multinomial_profile_limits_of_a_saturated_table_are_those_of_two_classes():
    data = survey("multinomial")
    three = lk.fit("y ~ z", data, family="multinomial").intervals(method="profile")
    two = lk.fit("y ~ z", data[data.y != 1]).intervals(method="profile")
    assert_allclose(three.loc[2], two, rtol=1e-6)


def test_profiles_survive_near_separation_and_timestamps():
    data = pd.DataFrame({"x": [*range(1, 11), 5.49, 5.51], "y": [0] * 5 + [1] * 6 + [0]})
    model = lk.fit("y ~ x", data)
    limits = model.intervals(method="profile").loc["x"]
    for limit in limits:
        held = lk.fit("y ~ 1", data.assign(o=limit * data.x), offset="o")
        assert_allclose(2 * (model.loglik - held.loglik), CHI2, rtol=1e-6)
    late = lk.fit("y ~ x", data.assign(x=1.7e9 + 100 * data.x)).intervals(method="profile")
    assert_allclose(100 * late.loc["x"], limits, rtol=1e-5)


@pytest.mark.parametrize(("family", "link"), MODELS)
def test_term_tests_are_differences_of_refits(family, link):
    def loglik(terms):
        return lk.fit(f"y ~ {terms}", survey(family), family=family, link=link).loglik

    model = lk.fit("y ~ x * g + z", survey(family), family=family, link=link)
    tests = model.term_tests()
    assert_allclose(tests.chi2["x:g"], 2 * (model.loglik - loglik("x + g + z")))
    assert_allclose(tests.chi2["g"], 2 * (loglik("x + g + z") - loglik("x + z")))
    assert_allclose(tests.chi2["z"], 2 * (model.loglik - loglik("x * g")))
    assert tests.df["g"] == (4 if family == "multinomial" else 2)


def test_wald_tests_of_main_effects_ignore_the_reference_level():
    tests = [lk.fit("y ~ x * g", survey(), reference={"g": g}).term_tests("wald") for g in "ac"]
    assert_allclose(*tests)


def test_a_redundant_column_changes_no_test():
    data = lattice().eval("x3 = x1 + x2")
    with_it, without = (lk.fit(f, data) for f in ("y ~ x1 + x2 + x3", "y ~ x1 + x2"))
    for method in "term_tests", "marginal_effects", "vif", "influence":
        pd.testing.assert_frame_equal(getattr(with_it, method)(), getattr(without, method)())


@pytest.mark.parametrize("method", ["ml", "firth"])
def test_a_contrast_equals_a_change_of_reference(method):
    first, second = (lk.fit("y ~ x + g", survey(), reference={"g": g}, method=method) for g in "ab")
    table = first.contrast(
        ["g[T.c] - g[T.b]", {"g[T.c]": 1, "g[T.b]": -1}, "`g[T.c]` = 1e0 * g[T.b]"]
    )
    expected = second.summary().table.loc["g[T.c]", table.columns]
    assert_allclose(table, [expected] * 3, rtol=1e-6)
    joint = first.contrast(["g[T.b]", "g[T.c]"], joint=True)
    assert_allclose(joint.iloc[0], first.term_tests("wald" if method == "ml" else "lr").loc["g"])


def test_a_multinomial_contrast_compares_classes():
    data = survey("multinomial")
    first, second = (
        lk.fit("y ~ x", data, family="multinomial", levels=o) for o in ([0, 1, 2], [1, 0, 2])
    )
    table = first.contrast(["x for 2 - x for 1", {(2, "x"): 1, (1, "x"): -1}])
    assert_allclose(table[["estimate", "se"]], [[second.coef[2].x, second.se[2].x]] * 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [("x1 - x22", "Did you mean 'x2'"), ("x1 * x2", "sum of multiples"), ("x1 - x1", "weights")],
)
def test_bad_contrasts_are_named(text, message):
    with pytest.raises(lk.OptionError, match=message):
        lk.fit("y ~ x1 + x2", lattice()).contrast(text)


def test_odds_ratios_per_step_equal_a_change_of_units():
    data = lattice()
    stepped = lk.fit("y ~ x1 + x2", data).odds_ratios(method="profile", per={"x1": -10})
    scaled = lk.fit("y ~ x1 + x2", data.assign(x1=data.x1 / -10)).odds_ratios(method="profile")
    assert_allclose(stepped[scaled.columns], scaled, rtol=1e-6)
    assert stepped.per.tolist() == [1, -10, 1]


def test_crude_ratios_come_from_the_counts_beside_them():
    data = survey()
    data.loc[:9, "x"] = np.nan
    model = lk.fit("y ~ x + g + z", data, weights="w")
    table, used = model.odds_ratios(crude=True), data.dropna()
    assert table.index.tolist() == ["x", "g[a]", "g[T.b]", "g[T.c]", "z"]
    assert table.n.tolist() == [model.n, *used.groupby("g").w.sum(), used.w @ used.z]
    odds = table.events / (table.n - table.events)
    assert_allclose(table.crude_odds_ratio[1:4], odds[1:4] / odds["g[a]"])
    assert_allclose(table.odds_ratio.drop("g[a]"), np.exp(model.coef[1:]))


def test_compare_tests_nested_models_only():
    formulas = ["y ~ x + z", "y ~ bs(x, df=4) + z", "y ~ g", "y ~ 1"]
    models = [lk.fit(formula, survey()) for formula in formulas]
    table = lk.compare(*models)
    assert_allclose(table.aic, [model.aic for model in models])
    gains = 2 * abs(np.diff(table.loglik))
    assert_allclose(table.chi2, [np.nan, gains[0], np.nan, gains[2]])
    assert_allclose(table.p_value.iloc[1], stats.chi2.sf(gains[0], 3))


def test_compare_refuses_other_rows_and_methods():
    data = survey().sort_values("y", ignore_index=True)
    model = lk.fit("y ~ x", data[1:])
    for other, message in [
        (lk.fit("y ~ x + z", data), "different rows: 299 and 300"),
        (lk.fit("y ~ x + z", data.drop(5)), "values of 'x' differ"),
        (lk.fit("z ~ x", data[1:]), "outcomes differ"),
        (lk.fit("y ~ x + z", data[1:], method="firth"), "different methods"),
        (lk.fit("y ~ x + z", data[1:], cluster="c"), "Wald tests"),
        ("y ~ x", "not str"),
    ]:
        with pytest.raises(lk.LogitkitError, match=message):
            lk.compare(model, other)


def test_pool_follows_rubins_rules():
    data, rng = survey(), np.random.default_rng(0)
    fits = [lk.fit("y ~ x + z", data.assign(x=data.x + rng.normal(0, 0.5, 300))) for _ in range(5)]
    table = lk.pool(fits).loc["x"]
    within = np.mean([fit.se.x**2 for fit in fits])
    between = 1.2 * np.var([fit.coef.x for fit in fits], ddof=1)
    share = between / (within + between)
    old, observed = 4 / share**2, 298 / 300 * 297 * (1 - share)
    assert_allclose(table.estimate, np.mean([fit.coef.x for fit in fits]))
    assert_allclose([table.se**2, table.df], [within + between, old * observed / (old + observed)])
    assert_allclose(table.high, table.estimate + stats.t.ppf(0.975, table.df) * table.se)
    with pytest.raises(lk.DataError, match="same terms"):
        lk.pool(fits[0], lk.fit("y ~ x", data))
    with pytest.raises(lk.DataError, match="knots or scales"):
        lk.pool(lk.fit("y ~ scale(x)", data.assign(x=data.x + k)) for k in range(2))


def test_robust_errors_of_thirty_rows():
    errors = [
        lk.fit("y ~ x1 + x2", lattice()[:30], se=se).se.x1 for se in ("model", "hc0", "hc1", "hc3")
    ]
    assert_allclose(errors, [0.47349654, 0.61604415, 0.64936755, 0.73466529], rtol=1e-7)


def test_clusters_lose_the_rows_that_are_dropped():
    data = lattice().assign(c=np.arange(200) // 10)
    holed = lk.fit("y ~ x1 + x2", data.assign(x1=data.x1.drop([3, 50])), cluster="c")
    assert holed.n == 198
    assert_allclose(holed.se, lk.fit("y ~ x1 + x2", data.drop([3, 50]), cluster="c").se)


@pytest.mark.parametrize("se", ["model", "hc0", "hc1", "hc2", "hc3"])
@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_counts_equal_repeated_rows(family, se):
    data = survey(family)
    counted = lk.fit("y ~ x + g", data, family=family, weights="w", se=se)
    repeated = lk.fit("y ~ x + g", data.loc[data.index.repeat(data.w)], family=family, se=se)
    assert counted.n == repeated.n
    assert_allclose(counted.se, repeated.se)
    assert_allclose(counted.diagnostics(), repeated.diagnostics())
    assert_allclose(counted.influence(), repeated.influence().groupby("row").first(), rtol=1e-6)
    assert_allclose(counted.marginal_effects().se, repeated.marginal_effects().se)


@pytest.mark.parametrize(("family", "link"), MODELS)
def test_a_sandwich_sums_squared_numerical_scores(family, link):
    data, options = survey(family, 40), {"family": family, "link": link}
    if link != "logit" and family == "binary":  # the bread is then not the Hessian
        options = {"family": "ordinal", "link": link}
    pulls = []
    for group in range(8):
        ends = (data.assign(u=1 + step * (data.c == group)) for step in (1e-5, -1e-5))
        up, down = (lk.fit("y ~ x", own, weights="u", **options).coef for own in ends)
        pulls.append((up - down) / 2e-5)
    expected = np.sqrt(8 / 7 * np.square(pulls).sum(0))
    assert_allclose(lk.fit("y ~ x", data, cluster="c", se="hc0", **options).se, expected, rtol=1e-5)


def test_clusters_may_straddle_blocks_in_any_order():
    data = survey(rows=60_000).assign(c=np.random.default_rng(0).geometric(0.05, 60_000))
    theirs = smf.logit("y ~ x + z", data).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": data.c}
    )
    assert_allclose(lk.fit("y ~ x + z", data, cluster="c", se="hc1").se, theirs.bse)


def test_sampling_weights_have_no_scale():
    data = survey()
    small, large = (
        lk.fit("y ~ x", data.assign(w=k * data.w), sampling_weights="w") for k in (1, 999)
    )
    assert small.n == large.n == 300
    assert_allclose(small.se, large.se)
    assert_allclose(small.coef, lk.fit("y ~ x", data, weights="w").coef)
    assert np.isnan(small.aic)
    assert_allclose(small.term_tests().chi2, (small.coef.x / small.se.x) ** 2)


@pytest.mark.parametrize("events", [[10, 25, 0], [0.25, 0.625, 0]])
def test_trials_equal_single_rows(events):
    grouped = pd.DataFrame({"x": [0, 1, 5], "k": events, "n": [40, 40, 0]})
    model = lk.fit("k ~ .", grouped, trials="n")
    assert_allclose([model.coef, model.se], [T_COEF, T_SE])
    assert_allclose(model.loglik, stats.binom.logpmf([10, 25], 40, [0.25, 0.625]).sum())
    assert_allclose(
        model.risk_differences().se, lk.fit("y ~ x", two_by_two()).risk_differences().se
    )
    with pytest.raises(lk.DataError, match="41 events in 40 trials at row 1"):
        lk.fit("k ~ x", grouped.assign(k=[1, 41, 0]), trials="n")


@pytest.mark.parametrize("family", ["binary", "multinomial"])
def test_prevalence_restores_the_population(family):
    data = survey(family)
    population = data.assign(w=np.where(data.y == 0, 20, 1))
    shares = (population.groupby("y").w.sum() / population.w.sum()).to_dict()
    corrected = lk.fit("y ~ g", data, family=family, prevalence=shares)
    whole = lk.fit("y ~ g", population, family=family, weights="w")
    assert_allclose(corrected.coef, whole.coef)
    assert_allclose(corrected.predict_proba(data), whole.predict_proba(data))
    plain = lk.fit("y ~ g", data, family=family)
    assert_allclose(corrected.influence(), plain.influence())
    assert_allclose(*(np.diff(own.intervals(method="profile")) for own in (corrected, plain)))


@pytest.mark.parametrize(
    ("options", "ask", "message"),
    [
        ({"sampling_weights": "w"}, lambda m: m.term_tests("lr"), "sampling weights.*'wald'"),
        ({"cluster": "c"}, lambda m: m.intervals(method="profile"), "clustered.*'wald'"),
        ({"se": "hc1"}, lambda m: m.hosmer_lemeshow(), "robust errors.*calibration"),
        ({"penalty": 0.01, "l1_ratio": 1}, lambda m: m.term_tests("wald"), "without a penalty"),
        ({"penalty": 0.01}, lambda m: m.contrast("x"), "without a penalty"),
        ({"link": "probit"}, lambda m: m.odds_ratios(), "marginal effects"),
        ({"strata": "c"}, lambda m: m.marginal_effects(), "odds ratios"),
        ({}, lambda m: m.proportional_odds_test(), "ordinal"),
        ({"method": "firth", "sampling_weights": "w"}, id, "penalty='cv'"),
        ({"method": "firth", "penalty": 0.1}, id, "no penalty"),
        ({"se": "model", "sampling_weights": "w"}, id, "'hc1'"),
        ({"se": "quasi"}, id, "needs trials"),
        ({"se": "hc0", "penalty": 0.1}, id, "Fit without"),
        ({"prevalence": 0.1, "link": "probit"}, id, "logit link.*use sampling_weights"),
        ({"prevalence": 0.1, "sampling_weights": "w"}, id, "leave out prevalence"),
        ({"prevalence": 0.1, "strata": "c"}, id, "leave out prevalence"),
        ({"strata": "c", "link": "probit"}, id, "Leave out link"),
        ({"strata": "c", "family": "ordinal"}, id, "random term"),
        ({"strata": "c", "threshold": 0.3}, id, "your own rule"),
        ({"trials": "c", "positive": 1}, id, "its own row"),
        ({"prevalence": 10}, id, "between 0 and 1"),
        ({"strata": "c", "penalty": 0.1}, id, "no penalty"),
        ({"nonparallel": "x"}, id, "family='ordinal'"),
        ({"weights": "w", "sampling_weights": "w"}, id, "Multiply"),
    ],
)
def test_invalid_combinations_are_refused_with_an_alternative(options, ask, message):
    with pytest.raises(lk.OptionError, match=message):
        ask(lk.fit("y ~ x", survey(), **options))


def test_estimators_answer_as_the_formula_does():
    data = survey()
    model, X = lk.fit("y ~ x + z + g", data), data[["x", "z", "g"]]
    estimator = lk.LogisticRegression(C=np.inf).fit(X, data.y)
    for method in "term_tests", "marginal_effects", "influence", "risk_ratios", "vif":
        pd.testing.assert_frame_equal(getattr(estimator, method)(), getattr(model, method)())
    assert_allclose(estimator.predict_intervals(X), model.predict_intervals(data))
    assert estimator.explain() == model.explain()
    clustered = estimator.summary(cluster=data.c[::-1]).table
    assert_allclose(clustered.se, lk.fit("y ~ x + z + g", data, cluster="c").se)


def test_a_penalised_estimator_takes_its_rows_again():
    X, y = lattice()[["x1", "x2"]].to_numpy(), lattice().y
    estimator = lk.LogisticRegression().fit(X, y)
    with pytest.raises(lk.OptionError, match="data="):
        estimator.marginal_effects()
    expected = estimator.predict_proba(X).prod(1).mean() * estimator.coef_[0]
    assert_allclose(estimator.marginal_effects(data=X).estimate, expected)


def test_a_model_outlives_changes_to_its_table_and_a_pickle_holds_no_rows():
    data = survey(rows=5000)
    model = lk.fit("y ~ log(w) + x * g", data, method="firth")
    before, given = model.marginal_effects(), data.copy()
    data.loc[:, ["x", "w"]] = 1
    assert model.marginal_effects().equals(before)
    saved = pickle.dumps(model)
    assert len(saved) < 10_000
    loaded = pickle.loads(saved)
    assert str(loaded.summary()) == str(model.summary())
    assert loaded.intervals().equals(model.intervals())
    assert_allclose(loaded.marginal_effects(data=given).se, before.se)
    with pytest.raises(lk.OptionError, match="training rows"):
        loaded.influence()


@pytest.mark.parametrize("df", [1, 2, 3, 8, 51])
def test_the_tail_of_chi_square_is_scipys(df):
    statistics = [0.0, 1e-9, 0.7, df, 90.0, 1200.0, np.inf, np.nan]
    p_values = chi2_columns(statistics, [df] * len(statistics))["p_value"]
    np.testing.assert_allclose(p_values, stats.chi2.sf(statistics, df), rtol=1e-11)
