"""Random terms: the integrals, the inference on them, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from clinics import clinics
from scipy import integrate, optimize, special, stats

import logitkit as lk
from logitkit.families import FAMILIES
from logitkit.matrices import Dense
from logitkit.optimize import Problem
from logitkit.optimize.marginal import elimination, grouping
from logitkit.optimize.marginal.likelihood import MarginalLikelihood
from logitkit.optimize.marginal.restricted import RestrictedLikelihood
from logitkit.optimize.problem import Workspace
from logitkit.runtime.threads import numerics, using_threads

DATA = clinics()
KINDS = [
    *(
        (family, link)
        for family in ("binary", "ordinal")
        for link in ("logit", "probit", "cloglog")
    ),
    ("multinomial", "logit"),
]


@pytest.fixture(scope="module")
def model():
    return lk.fit("y ~ x + arm + (1 | g)", DATA)


@pytest.mark.parametrize(("family", "link"), KINDS)
@pytest.mark.parametrize("layout", ["one", "four points", "slopes", "sparse", "dense", "reml"])
def test_the_gradient_is_exact(family, link, layout):
    rng, n = np.random.default_rng(0), 300
    X, count = rng.normal(size=(n, 3)), 2 if family == "binary" else 4
    labels, weights = rng.integers(count, size=n), rng.integers(1, 4, n).astype(float)
    likelihood = FAMILIES[family].likelihood(count, link)
    problem = Problem(Dense(X), labels, np.bincount(labels), likelihood, weights)
    space = Workspace(problem, problem.source.robust_basis(True))

    def factor(levels, *columns):
        codes = rng.permutation(n) % levels
        return grouping.GroupingFactor("g", codes, levels, columns, [len(columns)])

    factors = {
        "one": [factor(30, None)],
        "four points": [factor(30, X[:, 0])],
        "slopes": [factor(30, None, X[:, 0])],
        "sparse": [factor(60, None), factor(70, None, X[:, 1]), factor(50, None)],
    }.get(layout, [factor(5, None, X[:, 1]), factor(20, None, X[:, 0])])
    with numerics():
        if layout == "reml":
            penalty = np.eye(1, space.objective.size, 2)
            criterion = RestrictedLikelihood(space.objective, factors, penalty)
            theta = criterion.effects.diagonal(0.8)
            criterion.loss.use_entries(criterion.effects.entries(theta))
            criterion.smoothing.start(space.null_start())
        else:
            criterion = MarginalLikelihood(space.objective, factors)
            criterion.use_points(4 if layout == "four points" else 1)
            theta = np.append(space.null_start(), criterion.effects.diagonal(0.8))
        theta, step = theta + 0.05 * rng.normal(size=len(theta)), 1e-4 * rng.normal(size=len(theta))
        rise = criterion.evaluate(theta + step).value - criterion.evaluate(theta - step).value
        assert criterion.evaluate(theta).gradient @ step == pytest.approx(rise / 2, rel=2e-4)


def brute_force(data, intercept, slope, deviation):
    grid = np.linspace(-8, 8, 401)
    eta = intercept + slope * data.x.to_numpy()[:, None] + deviation * grid
    logs = pd.DataFrame(special.log_expit((2 * data.y.to_numpy()[:, None] - 1) * eta))
    by_group = logs.groupby(data.g.to_numpy()).sum().to_numpy() + stats.norm.logpdf(grid)
    return special.logsumexp(by_group, axis=1, b=grid[1] - grid[0]).sum()


def test_the_likelihood_and_its_profile_are_those_of_brute_force():
    data = DATA[:300]
    model = lk.fit("y ~ x + (1 | g)", data)
    row = model.variance_components(0.9).loc["g", "sd(Intercept)"]
    assert model.loglik == pytest.approx(brute_force(data, *model.coef, row.estimate), abs=3e-4)

    def deviance(deviation):
        best = optimize.minimize(lambda b: -brute_force(data, *b, deviation), model.coef)
        return 2 * (model.loglik + best.fun)

    assert [deviance(row.low), deviance(row.high)] == pytest.approx(
        [stats.chi2.ppf(0.9, 1)] * 2, abs=0.01
    )
    assert row.chi2 == pytest.approx(2 * (model.loglik - lk.fit("y ~ x", data).loglik), abs=1e-3)
    assert row.p_value == pytest.approx(stats.chi2.sf(row.chi2, 1) / 2)


def test_an_ordinal_likelihood_is_that_of_brute_force():
    model = lk.fit("grade ~ x + (1 | g)", DATA, family="ordinal", link="cloglog")
    grid, bounds = np.linspace(-7, 7, 281), np.r_[-np.inf, model.thresholds, np.inf]
    effects = np.sqrt(model.random_covariance["g"].iloc[0, 0]) * grid
    eta = model.coef["x"] * DATA.x.to_numpy()[:, None] + effects
    low, high = (stats.gumbel_l.sf(bounds[DATA.grade + end, None] - eta) for end in (0, 1))
    by_group = pd.DataFrame(low - high).groupby(DATA.g).prod().to_numpy() @ stats.norm.pdf(grid)
    assert model.loglik == pytest.approx(np.log(by_group * 0.05).sum(), abs=3e-4)


def test_a_multinomial_likelihood_is_laplaces_and_has_no_favourite_reference():
    model = lk.fit("kind ~ x + (1 | g)", DATA)
    covariance, total = model.random_covariance["g"].to_numpy(), 0.0
    for name, rows in DATA.groupby("g"):
        mode = model.random_effects["g"].loc[name].to_numpy()[:2]
        shares = model.predict_proba(rows)
        errors = pd.get_dummies(rows.kind).reindex(columns=[*"pqr"], fill_value=0) - shares
        assert covariance @ errors.sum().to_numpy(float)[1:] == pytest.approx(mode, abs=1e-5)
        information = np.diag(shares.sum(0))[1:, 1:] - (shares.T @ shares)[1:, 1:]
        total += np.log(shares[np.arange(len(rows)), rows.kind.map("pqr".index)]).sum()
        total -= mode @ np.linalg.solve(covariance, mode) / 2
        total -= np.linalg.slogdet(np.eye(2) + covariance @ information)[1] / 2
    assert model.loglik == pytest.approx(total, abs=1e-5)
    turned = lk.fit("kind ~ x + (1 | g)", DATA, levels=[*"rpq"])
    assert turned.loglik == pytest.approx(model.loglik, abs=1e-6)
    expected = model.predict_proba(DATA[:9], population=True)[:, [2, 0, 1]]
    assert turned.predict_proba(DATA[:9], population=True) == pytest.approx(expected, abs=1e-5)


def test_units_order_and_counts_change_nothing():
    data = DATA.assign(w=1 + DATA.index % 2)
    counted = lk.fit("y ~ x + (x | g)", data, weights="w")
    repeated = data.loc[data.index.repeat(data.w)].sample(frac=1, random_state=0)
    raw = lk.fit("y ~ x + (x | g)", repeated.assign(x=2e9 + 1e7 * repeated.x))
    assert raw.loglik == pytest.approx(counted.loglik, abs=1e-6)
    assert 1e7 * raw.se["x"] == pytest.approx(counted.se["x"], rel=1e-3)
    variances = [m.random_covariance["g"].loc["x", "x"] for m in (raw, counted)]
    assert 1e14 * variances[0] == pytest.approx(variances[1], rel=1e-3)


@pytest.mark.parametrize("term", ["(1 | g)", "(1 | h) + (x | g)", "(1 | g/ward)", "s(z) + (1 | g)"])
def test_parts_threads_and_storage_change_nothing(term, monkeypatch):
    whole = lk.fit(f"y ~ x + {term}", DATA)
    monkeypatch.setattr(grouping, "_PART_ROWS", 200)
    monkeypatch.setattr(elimination, "_DENSE_SHARE", 2.0)
    with using_threads(3):
        split = lk.fit(f"y ~ x + {term}", DATA)
    assert split.se.tolist() == pytest.approx(whole.se.tolist(), rel=1e-3)
    assert split.predict_proba(DATA) == pytest.approx(whole.predict_proba(DATA), abs=1e-4)


def test_a_new_group_gets_the_average_over_groups():
    model = lk.fit("y ~ x + (x | g)", DATA, link="cloglog")
    rows = pd.DataFrame({"x": [0.5, -9.0, 0.5], "g": ["new", "new", "clinic03"]})
    covariance, found = model.random_covariance["g"].to_numpy(), model.predict_proba(rows)[:, 1]
    for x, probability in zip(rows.x[:2], found, strict=False):
        normal = stats.norm(model.coef @ [1, x], np.sqrt([1, x] @ covariance @ [1, x]))
        mean = integrate.quad(lambda t, d=normal: stats.gumbel_l.pdf(t) * d.sf(t), -40, 5)[0]
        assert probability == pytest.approx(mean, abs=1e-7)
    own = model.coef + model.random_effects["g"].loc["clinic03", ["Intercept", "x"]]
    assert found[2] == pytest.approx(stats.gumbel_l.cdf(own @ [1, 0.5]))
    assert model.predict_proba(rows[["x"]], population=True)[2, 1] == pytest.approx(found[0])
    assert model.predict_log_proba(rows)[:, 1] == pytest.approx(np.log(found))
    with pytest.raises(lk.DataError, match="population=True"):
        model.predict_proba(rows[["x"]])


def test_effects_average_over_groups_and_their_errors_allow_for_the_variance():
    model = lk.fit("y ~ x + (1 | g)", DATA, link="probit")
    deviation = np.sqrt(model.random_covariance["g"].iloc[0, 0])

    def effect(values):
        scale = np.hypot(1, values[2])
        return np.mean(stats.norm.pdf((values[0] + values[1] * DATA.x) / scale)) * values[1] / scale

    values, result = np.append(model.coef, deviation), model._fitted
    root = np.column_stack([result.covariance.root, result.random.groups[0].root_changes[:, 0]])
    error = np.linalg.norm(root @ optimize.approx_fprime(values, effect))
    row = model.marginal_effects().loc["x"]
    assert (row.estimate, row.se) == pytest.approx((effect(values), error), rel=1e-4)
    point = model.adjusted_predictions({"x": [1.0]}).iloc[0]
    alone = model.predict_intervals({"x": [1.0]}, population=True).iloc[0]
    assert alone[["probability", "se"]].tolist() == pytest.approx(
        [point.probability, point.se], rel=1e-4
    )


def test_the_effect_of_a_variable_with_a_random_slope():
    model = lk.fit("y ~ x + (x | g)", DATA)
    low, high = (
        model.predict_proba(DATA.assign(x=DATA.x + d), population=True) for d in (-1e-3, 1e-3)
    )
    assert model.marginal_effects().estimate["x"] == pytest.approx(
        (high - low)[:, 1].mean() / 2e-3, rel=1e-4
    )


def test_summaries_of_a_variance(model):
    table = model.variance_components().loc["g"]
    deviation = table.loc["sd(Intercept)", ["estimate", "low", "high"]].to_numpy()
    assert table.iloc[1, :3].tolist() == pytest.approx(deviation**2 / (deviation**2 + np.pi**2 / 3))
    assert table.iloc[2, :3].tolist() == pytest.approx(
        np.exp(2**0.5 * stats.norm.ppf(0.75) * deviation)
    )
    # Near the top, the profile is a parabola.
    wald, profile = (model.variance_components(0.1, how).iloc[0] for how in ("wald", "profile"))
    assert wald.high - wald.low == pytest.approx(profile.high - profile.low, rel=2e-3)
    text = str(model.summary())
    assert f"adaptive quadrature with {model.quadrature} points" in text
    assert "within-group" in text
    assert "within groups" in model.odds_ratios().columns.name
    assert "Between two of them picked at random" in model.explain()
    assert model.aic == pytest.approx(8 - 2 * model.loglik)


def test_likelihood_ratios_are_those_of_refits(model):
    without = lk.fit("y ~ x + (1 | g)", DATA)
    chi2 = 2 * (model.loglik - without.loglik)
    assert model.term_tests().chi2["arm"] == pytest.approx(chi2, abs=1e-3)
    assert lk.compare(without, model).p_value.iloc[1] == pytest.approx(stats.chi2.sf(chi2, 1))
    high = model.intervals(method="profile").high["arm[T.b]"]
    held = lk.fit("y ~ x + (1 | g)", DATA.assign(o=high * (DATA.arm == "b")), offset="o")
    assert 2 * (model.loglik - held.loglik) == pytest.approx(3.8415, abs=2e-3)


def test_compare_uses_one_approximation_and_the_boundary_mixture(model):
    slopes = lk.fit("y ~ x + arm + (x | g)", DATA)
    table = lk.compare(lk.fit("y ~ x + arm", DATA), model, slopes, lk.fit("y ~ x + (1 | h)", DATA))
    assert table.loglik.iloc[1] == pytest.approx(
        lk.fit("y ~ x + arm + (1 | g)", DATA, quadrature=1).loglik
    )
    chi2 = table.chi2.iloc[2]
    assert table.p_value.iloc[2] == pytest.approx(stats.chi2.sf(chi2, [1, 2]).mean())
    assert slopes.variance_components().chi2["g", "sd(x)"] == pytest.approx(chi2, abs=1e-3)
    assert np.isnan(table.p_value.iloc[3])


@pytest.mark.parametrize("term", ["(1 | g)", "(x | g)", "(1 | g) + (1 | h)", "s(z) + (1 | g)"])
def test_a_variance_at_zero_is_an_answer(term):
    data = pd.concat([DATA[:60].assign(g=g, h=g % 16) for g in range(20)])
    model = lk.fit(f"y ~ x + {term}", data)
    assert not model.random_covariance["g"].to_numpy().any()
    assert "estimated at zero" in str(model.summary())
    row = model.variance_components().iloc[0]
    assert (row.low, row.p_value) == (0, 1)
    assert 0 < row.high < 0.3
    plain = lk.fit("y ~ x + s(z)" if "s(" in term else "y ~ x", data)
    assert model.se.tolist() == pytest.approx(plain.se.tolist(), rel=2e-3)


def test_a_maximum_at_zero_is_found_beyond_a_lower_one():
    """Large groups agree with the plain fit, and two small ones pull against it."""
    data = pd.DataFrame({"g": range(3), "events": [500, 0, 9], "trials": [1000, 9, 9]})
    data = pd.concat([data[:1].assign(g=g) for g in range(3, 6)] + [data])
    model, plain = (lk.fit(f, data, trials="trials") for f in ("events ~ (1 | g)", "events ~ 1"))
    assert model.loglik >= plain.loglik - 1e-9


def test_separation_is_named_and_answered():
    data = DATA.assign(rare=(DATA.y == 1) & (DATA.index < 30))
    with pytest.warns(lk.SeparationWarning, match="'rare'.*weak normal prior"):
        model = lk.fit("y ~ x + rare + (1 | g)", data)
    assert model.separating_columns == ["rare"]
    assert 1 < model.coef["rare"] < 6
    assert model.term_tests().attrs["test"] == "Wald"
    with pytest.raises(lk.SeparationError, match="rare"):
        lk.fit("y ~ x + rare + (1 | g)", data, method="ml")


def test_separation_within_groups():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(90) // 3, "x": rng.normal(size=90)})
    data["y"] = data.x > rng.normal(0, 2, 30)[data.g]
    with pytest.warns(lk.SeparationWarning, match="within groups"):
        assert lk.fit("y ~ x + (1 | g)", data).se["x"] < 5
    with pytest.warns(lk.ApproximationWarning, match="Laplace"):
        lk.fit("y ~ x + (1 | g)", data, quadrature=1)


def test_validation_says_what_it_predicts(model):
    groups, rows = model.cross_validate(), model.cross_validate(hold_out="rows")
    assert groups.title.endswith("predicting new groups of g")
    assert rows.title.endswith("predicting new rows of known groups")
    assert rows.auc > groups.auc + 0.03
    assert groups.training.auc == model.without_groups().evaluate(DATA).auc
    assert "known groups" in lk.fit("y ~ (1 | g) + (1 | h)", DATA).cross_validate(2).title
    split = lk.fit("y ~ x + (1 | g)", DATA, test_size=0.2)
    assert len(split.random_effects["g"]) == 36


def test_the_spellings_of_random_terms():
    def loglik(right, **options):
        return lk.fit(f"y ~ {right}", DATA[["y", "x", "g", "ward"]], **options).loglik

    assert loglik("x + (x || g)") == pytest.approx(loglik("(1 | g) + x + (0 + x | C(g))"))
    assert loglik(". + (1 | g/ward)") == pytest.approx(loglik("x + (1 | ward:g) + (1 | g)"))
    assert loglik("(1 | g)") == pytest.approx(loglik("1 + (1 | g)"))
    assert loglik("(0 + C(ward) | g)") == pytest.approx(loglik("(C(ward) | g)"), abs=1e-5)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | one)", {}, "only one group"),
        ("y ~ x + (1 | row)", {}, "Every row is its own group"),
        ("y ~ (C(ward) + x | arm)", {}, "correlated effects each"),
        ("y ~ x + (1 | same)", {}, "never varies within"),
        ("y ~ (one | g)", {}, "constant"),
        ("y ~ x + 1 | g", {}, "brackets"),
        ("y ~ x * (1 | g)", {}, "only be added"),
        ("y ~ x + (1 | 1)", {}, "must name columns"),
        ("y ~ (1 | g) + (x | g)", {}, r"\(x \|\| g\)"),
        ("y ~ (s(x) | g)", {}, "random slope"),
        ("y ~ (C(hour) | g)", {}, "limit is 20"),
        ("y ~ (1 | y)", {}, "outcome"),
        ("kind ~ (x | g)", {}, "intercepts only"),
        ("y ~ (x | g)", {"quadrature": 5}, "one random effect"),
        ("y ~ x", {"quadrature": 5}, "needs a random term"),
        ("y ~ (1 | g)", {"quadrature": 0}, "whole number"),
        ("y ~ (1 | g)", {"hold_out": "h"}, "'rows', 'g'"),
        ("y ~ x + (1 | g)", {"C": 1}, "plain factor"),
        ("y ~ x + (1 | g)", {"cluster": "h"}, "leave out one"),
        ("y ~ x + (1 | g)", {"weights": "z"}, "Use cluster"),
    ],
)
def test_refusals_name_the_cause(formula, options, message):
    data = DATA.assign(one=1, row=DATA.index, same=DATA.h * 2 + DATA.y)
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(formula, data, **options)


def test_a_group_for_each_row_of_trials_is_overdispersion():
    model = lk.fit("events ~ x + (1 | row)", DATA.assign(row=DATA.index), trials="trials")
    assert 1 < model.random_covariance["row"].iloc[0, 0] < 6


def test_a_vast_crossing_is_refused_but_a_nesting_is_not():
    rng, n = np.random.default_rng(0), 48_000
    data = pd.DataFrame({"a": np.arange(n) // 8, "b": rng.integers(7000, size=n)})
    data = data.assign(c=np.arange(n) % 2, y=rng.logistic(size=n) < rng.normal(size=n)[data.a])
    with pytest.raises(lk.DataError, match="6,000 x 6,000"):
        lk.fit("y ~ (1 | a) + (1 | b)", data)
    assert 0.6 < lk.fit("y ~ (1 | a/c)", data).random_covariance["a"].iloc[0, 0] < 1.2


def test_a_factor_with_only_a_random_slope_takes_a_reference():
    model = lk.fit("y ~ x + (arm | g)", DATA, reference={"arm": "b"})
    assert list(model.random_covariance["g"]) == ["Intercept", "arm[T.a]"]


@pytest.mark.parametrize("term", ["(1 | g)", "s(z)"])
def test_proportional_odds_are_not_tested_in_another_model(term):
    with pytest.raises(lk.OptionError, match="multinomial"):
        lk.fit(f"grade ~ x + {term}", DATA, family="ordinal").proportional_odds_test()


@pytest.mark.parametrize("method", ["influence", "dfbetas", "hosmer_lemeshow", "bootstrap"])
def test_what_ignores_the_groups_is_refused(model, method):
    with pytest.raises(lk.OptionError, match="random terms"):
        getattr(model, method)()
