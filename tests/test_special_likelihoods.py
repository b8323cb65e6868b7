"""Firth's method, matched sets and partial proportional odds."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from known import expand
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from surveys import survey

import logitkit as lk

pytestmark = pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning")


def test_firth_adds_a_half_to_each_cell():
    with pytest.warns(lk.SeparationWarning, match="'x'.*Firth"):
        model = lk.fit("y ~ x", expand([[30, 10], [0, 8]]))
    assert (model.method, model.separated) == ("firth", True)
    assert_allclose(model.coef, [-1.06635143, 3.89956477], rtol=1e-8)
    assert "z" not in model.summary().table
    with pytest.raises(lk.OptionError, match="method='lr'"):
        model.term_tests("wald")
    assert_allclose(model.term_tests().p_value, model.p_values.x)


def test_multinomial_firth_adds_a_half_to_each_cell():
    counts = np.array([[20, 12, 8], [0, 3, 0]])
    logs = np.log((counts[:, 1:] + 0.5) / (counts[:, :1] + 0.5))
    model = lk.fit("y ~ x", expand(counts), family="multinomial")
    assert_allclose(model.coef, [logs[0], logs[1] - logs[0]])
    assert np.isfinite(model.intervals()).all(axis=None)


@pytest.mark.parametrize(
    ("family", "link"),
    [("binary", "logit"), ("binary", "probit"), ("binary", "cloglog"), ("multinomial", "logit")],
)
def test_firth_maximises_its_objective(family, link):
    data = survey(family, 25).eval("o = w / 5")
    X, y, w = np.column_stack([np.ones(25), data.x, data.z]), data.y.to_numpy(), data.w.to_numpy()

    def penalised(values):
        eta = X @ values.reshape(-1, 3).T + data.o.to_numpy()[:, None]
        if family == "multinomial":
            p = softmax(np.pad(eta, [(0, 0), (1, 0)]), axis=1)
            W = [np.diag(own) - np.outer(own, own) for own in p[:, 1:]]
        else:
            law = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[link]
            p = np.hstack([law.sf(eta), law.cdf(eta)])
            W = law.pdf(eta) ** 2 / p.prod(1, keepdims=True)
        information = sum(
            k * np.kron(own, np.outer(x, x)) for k, own, x in zip(w, W, X, strict=True)
        )
        return w @ np.log(p[np.arange(25), y]) + np.linalg.slogdet(information)[1] / 2

    options = {"family": family, "link": link, "weights": "w", "offset": "o"}
    model = lk.fit("y ~ x + z", data, method="firth", **options)
    table = model.summary().table
    values = table.estimate.to_numpy()
    assert_allclose(model.summary().to_dict()["penalized_loglik"], penalised(values))
    slopes = [penalised(values + h) - penalised(values - h) for h in 1e-5 * np.eye(len(values))]
    assert_allclose(slopes, 0, atol=1e-11)
    held = minimize(
        lambda rest: -penalised(np.insert(rest, 1, table.high.iloc[1])), np.delete(values, 1)
    )
    assert_allclose(2 * (penalised(values) + held.fun), stats.chi2.ppf(0.95, 1), rtol=1e-6)


def test_firth_finds_the_higher_of_two_maxima():
    data = pd.DataFrame({"x": [-40, -0.3, -0.2, -0.1, 0.1, 0.2, 0.3, 40], "y": [0] * 4 + [1] * 4})
    slopes = np.geomspace(1e-3, 100, 4000)[:, None]
    p = stats.logistic.cdf(slopes * abs(data.x.to_numpy()))
    W = p * (1 - p)
    profile = np.log(p).sum(1) + np.log(W.sum(1) * (W @ data.x**2)) / 2
    assert np.count_nonzero(np.diff(np.sign(np.diff(profile))) < 0) == 2
    model = lk.fit("y ~ x", data)
    assert_allclose(model.coef.x, slopes[profile.argmax()], rtol=3e-3)
    assert "several maxima" in str(model.summary())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": "ordinal"}, "an ordinal model"),
        ({"sampling_weights": "w"}, "sampling weights"),
        ({"cluster": "c"}, "cluster"),
    ],
)
def test_where_firth_is_ruled_out_a_ridge_is_named(options, cause):
    data = survey(options.get("family", "binary"))
    with pytest.warns(lk.SeparationWarning, match=f"cross-validated ridge.*{cause}"):
        model = lk.fit("y ~ x + top", data.assign(top=data.y == data.y.max()), **options)
    assert (model.method, model.separating_columns) == ("penalized", ["top"])
    assert model.tuning is not None


def test_firth_does_not_overshoot_where_dummies_fix_a_rare_outcome():
    rng = np.random.default_rng(0)
    group = rng.choice(4, 1500, p=[0.02, *[0.98 / 3] * 3])
    data = pd.DataFrame({"y": group == 0, "x": rng.normal(size=1500)})
    data = data.assign(**{f"d{level}": 1.0 * (group == level) for level in (1, 2, 3)})
    with pytest.warns(lk.SeparationWarning):
        model = lk.fit("y ~ .", data)
    assert model.method == "firth"
    assert model.coef["Intercept"] == pytest.approx(np.log(2 * data.y.sum() + 1), abs=0.5)


def test_choices_have_the_likelihood_that_any_matched_sets_have():
    """Swapping cases and controls only turns the signs, but leaves three cases in a set."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x", "z", "o"])
    utility = (data.x + rng.gumbel(size=400)).to_numpy().reshape(-1, 4)
    data["y"], data["s"] = (utility == utility.max(1, keepdims=True)).ravel(), data.index // 4
    data["w"] = np.where(data.y, 1, 1 + data.index % 3)
    one, several = (
        lk.fit("y ~ x + z", each, strata="s", weights="w", offset="o")
        for each in (data, data.assign(y=~data.y, o=-data.o))
    )
    assert_allclose(one.coef, -several.coef, 1e-6)
    assert_allclose(one.se, several.se, 1e-6)
    assert one.loglik == pytest.approx(several.loglik)


def test_more_columns_than_rows_all_stay_in_the_ridge():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 40))).add_prefix("x")
    model = lk.fit("y ~ .", data.assign(y=np.arange(20) % 2))
    assert (model.method, model.separated, len(model.coef)) == ("penalized", True, 41)


def test_the_conditional_likelihood_sums_over_every_choice_of_cases():
    data = (
        survey(rows=120).assign(c=np.random.default_rng(1).integers(20, size=120)).eval("o = w / 3")
    )

    def loglik(coef):
        total = 0.0
        for _, own in data.groupby("c"):
            eta = own[["x", "z"]].to_numpy() @ coef + own.o.to_numpy()
            total += eta @ own.y - logsumexp([sum(s) for s in combinations(eta, own.y.sum())])
        return total

    model = lk.fit("y ~ x + z + I(c * 0.1)", data, strata="c", offset="o")
    assert model.aliased == ["I(c * 0.1)"]
    coef, steps = model.coef.to_numpy(), 1e-4 * np.eye(2)
    assert_allclose([model.loglik, model.null_loglik], [loglik(coef), loglik(0 * coef)])
    assert_allclose([loglik(coef + h) - loglik(coef - h) for h in steps], 0, atol=1e-10)
    bends = [(2 * model.loglik - loglik(coef + h) - loglik(coef - h)) / 1e-8 for h in steps]
    assert_allclose(np.linalg.inv(model.covariance).diagonal(), bends, rtol=1e-5)
    assert_allclose(np.bincount(data.c, model.predict_proba(data)[:, 1]), 1)
    assert_allclose(model.predict_linear(data), data[["x", "z"]] @ coef + data.o)


@pytest.mark.parametrize("counts", [[[30, 10], [15, 25]], [[9000, 3000], [2000, 4000]]])
def test_one_set_gives_fishers_conditional_odds_ratio(counts):
    expected = np.log(stats.contingency.odds_ratio(counts).statistic)
    rows = expand(counts).assign(s=1)
    assert_allclose(lk.fit("y ~ x", rows, strata="s").coef, expected)
    counted = rows.value_counts().reset_index()
    assert_allclose(lk.fit("y ~ x", counted, strata="s", weights="count").coef, expected)


def test_matched_pairs_give_mcnemars_ratio_or_name_the_separation():
    def pairs(only_case, only_control):
        x = [1, 0] * only_case + [0, 1] * only_control + [1, 1] * 5
        return pd.DataFrame({"x": x, "y": [1, 0] * (len(x) // 2), "s": np.arange(len(x)) // 2})

    model = lk.fit("y ~ x", pairs(12, 4), strata="s")
    assert_allclose([model.coef.x, model.se.x], [np.log(3), np.sqrt(1 / 12 + 1 / 4)])
    with pytest.raises(lk.SeparationError, match="'x'"):
        lk.fit("y ~ x + u", pairs(12, 0).eval("u = (s * 7 + y * 3) % 5"), strata="s")


def test_a_far_value_in_a_set_is_not_separation():
    data = survey()
    far = pd.concat([data, pd.DataFrame({"x": [9999999, 0], "z": 0, "y": [1, 0], "c": -1})])
    assert_allclose(*(lk.fit("y ~ x + z", own, strata="c").coef for own in (far, data)))


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_freeing_a_lone_factor_fits_each_threshold_apart(link):
    data = survey("ordinal")
    model = lk.fit("y ~ g", data, family="ordinal", link=link, nonparallel="g", weights="w")
    for place, name in enumerate(model.thresholds.index):
        alone = lk.fit("y ~ g", data.assign(y=data.y <= place), link=link, weights="w")
        assert_allclose(model.nonparallel_coef[name], -alone.coef[1:])
        assert_allclose(model.nonparallel_se[name], alone.se[1:])
        assert_allclose(model.thresholds[name], alone.coef.Intercept)
    parallel = lk.fit("y ~ g", data, family="ordinal", link=link, weights="w")
    assert_allclose(parallel.proportional_odds_test(), lk.compare(parallel, model).iloc[1:, -3:])


def test_crossed_thresholds_give_no_negative_probability():
    model = lk.fit("y ~ x + z", survey("ordinal"), family="ordinal", nonparallel="x")
    probabilities = model.predict_proba({"x": [-500, 0, 500], "z": 0})
    assert probabilities.min() == 0
    assert_allclose(probabilities.sum(1), 1)


def test_an_infinite_slope_at_one_threshold_is_named():
    data = expand([[9, 8, 7], [0, 8, 9]])
    with pytest.raises(lk.SeparationError, match=r"'x'.*nonparallel"):
        lk.fit("y ~ x", data, family="ordinal", nonparallel="x")
    with pytest.raises(lk.SeparationError, match=r"at 0\|1"):
        lk.fit("y ~ x", data, family="ordinal").proportional_odds_test("brant")


@pytest.mark.parametrize("seed", range(4))
def test_firth_on_nearly_collinear_columns_equals_that_on_orthogonal_ones(seed):
    rng = np.random.default_rng(seed)
    size = rng.lognormal(0, 2, 200)
    columns = np.column_stack([size, size + np.minimum(size, 1) / 30, size + np.log(size) / 30])
    y = rng.integers(3, size=200)

    def fitted(X):
        data = pd.DataFrame(X, columns=list("abc")).assign(y=y)
        return lk.fit("y ~ .", data, family="multinomial", method="firth").predict_proba(data)

    assert_allclose(fitted(columns), fitted(np.linalg.qr(columns)[0]), atol=1e-7)


def test_a_profile_out_of_reach_blanks_only_its_own_row(monkeypatch):
    from logitkit.inference.maximum import Maximum

    data, honest = expand([[30, 10], [0, 8]]), Maximum.restricted
    whole = lk.fit("y ~ x", data).p_values

    def failing(self, forms, targets):
        if not forms[0, 0]:
            raise lk.ConvergenceError
        return honest(self, forms, targets)

    monkeypatch.setattr(Maximum, "restricted", failing)
    model = lk.fit("y ~ x", data)
    assert "blank: 1" in str(model.summary())
    assert_allclose(model.p_values, [whole.Intercept, np.nan])
