"""Statistics that are left out or rescaled where the plain ones would not hold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitkit as lk

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=600), "g": RNG.choice(list("abcdef"), 600)})
DATA = DATA.assign(y=RNG.logistic(size=600) < DATA.x, w=RNG.integers(1, 4, 600), c=DATA.index // 3)


def test_a_term_with_more_coefficients_than_clusters_does_not_cost_the_others_their_tests():
    model = lk.fit("y ~ x + g", DATA.assign(c=DATA.c % 4), cluster="c")
    tests = model.term_tests()
    assert tests.p_value.x == pytest.approx(model.p_values.x)
    assert np.isnan(tests.p_value.g)
    assert "more clusters" in tests.attrs["notes"][0]


def test_hosmer_and_lemeshows_test_allows_for_overdispersion():
    chance = 1 / (1 + np.exp(-DATA.x - np.random.default_rng(1).normal(size=600)))
    data = DATA.assign(n=100, y=np.random.default_rng(2).binomial(100, chance))
    quasi, plain = (lk.fit("y ~ x", data, trials="n", se=se) for se in ("quasi", "model"))
    dispersion = (quasi.se.x / plain.se.x) ** 2
    assert quasi.hosmer_lemeshow().chi2 == pytest.approx(plain.hosmer_lemeshow().chi2 / dispersion)
    assert quasi.hosmer_lemeshow().p_value > 0.05 > plain.hosmer_lemeshow().p_value


def test_measures_that_need_a_likelihood_are_left_out_without_one():
    gee = lk.fit("y ~ x", DATA, cluster="c", correlation="exchangeable").diagnostics()
    assert {*gee.index} == {"df_residual", "events_per_parameter", "tjur_r2", "pearson_chi2"}
    assert "mcfadden_adjusted_r2" not in lk.fit("y ~ x", DATA, sampling_weights="w").diagnostics()


def test_weighted_alternatives_have_the_shares_of_repeated_ones():
    weighted = lk.fit("y ~ x + g", DATA, strata="c", weights="w")
    repeated = lk.fit("y ~ x + g", DATA.loc[DATA.index.repeat(DATA.w)], strata="c")
    assert_allclose(weighted.choice_shares("g"), repeated.choice_shares("g"), rtol=1e-6)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.contrast({"x": "a"}),
        lambda model: model.marginal_effects(per=3),
        lambda model: model.odds_ratios(per=3),
        lambda model: model.explain(per="x"),
        lambda model: model.with_threshold(None),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(ask):
    with pytest.raises(lk.OptionError, match=r"weight|per|threshold"):
        ask(lk.fit("y ~ x", DATA))


def test_crude_ratios_are_pooled_over_the_imputed_data_sets():
    gappy = DATA.assign(g=DATA.g.where(DATA.index % 7 > 0))
    model = lk.fit("y ~ x + g", gappy, missing="multiple", imputations=4)
    table, imputed = model.odds_ratios(crude=True), model.imputed_data()
    expected = lk.pool([lk.fit("y ~ g", each) for each in imputed]).iloc[1:]
    crude = table.loc[expected.index, ["crude_odds_ratio", "crude_low", "crude_p_value"]]
    assert_allclose(crude, expected[["odds_ratio", "odds_low", "p_value"]], rtol=1e-6)
    assert table.n["g[a]"] == pytest.approx(np.mean([(each.g == "a").sum() for each in imputed]))
    assert "Crude" in str(lk.regression_table(model, crude=True))
