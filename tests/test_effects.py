"""Effects on probability, diagnostics, and their words."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from known import MODELS, lattice, two_by_two
from numpy.testing import assert_allclose
from scipy.special import expit
from surveys import survey

import logitkit as lk

FORMULA = "y ~ bs(x, df=4) + x:z + z + log(w) * g"


def with_values(model, values):
    result = model._fitted
    return lk.Model(replace(result, estimates=result.estimates.with_values(values)))


@pytest.mark.parametrize(
    "options",
    [{"family": family, "link": link} for family, link in MODELS]
    + [{"family": "ordinal", "nonparallel": "z"}],
    ids=str,
)
def test_effects_and_errors_equal_finite_differences_of_predictions(options):
    data = survey(options["family"]).eval("o = 0.1 * c / 60")
    model = lk.fit(FORMULA, data, offset="o", weights="w", **options)

    def effects(model):
        def mean(**changes):
            return np.average(model.predict_proba(data.assign(**changes)), 0, data.w)

        slopes = [(mean(**{n: data[n] + 1e-5}) - mean(**{n: data[n] - 1e-5})) / 2e-5 for n in "xw"]
        jumps = mean(z=1) - mean(z=0), mean(g="b") - mean(g="a"), mean(g="c") - mean(g="a")
        return np.transpose([*slopes, *jumps])[int(model.family == "binary") :].ravel()

    table, values = model.marginal_effects(["x", "w", "z", "g"]), model.summary().table.estimate
    assert_allclose(table.estimate, effects(model), atol=1e-8)
    gradients = np.array(
        [
            effects(with_values(model, values.to_numpy() + step))
            - effects(with_values(model, values.to_numpy() - step))
            for step in 4e-4 * np.eye(len(values))
        ]
    )
    errors = np.sqrt((gradients * (model.covariance @ gradients)).sum(axis=0)) / 8e-4
    assert_allclose(table.se, errors, rtol=1e-5)


def test_a_variable_in_two_terms_has_one_effect():
    x, u = lattice().x1, (618 * (np.arange(200) + 1) % 1000 + 0.5) / 1000
    data = pd.DataFrame({"a": x + 3, "y": u < expit(1 + 0.5 * x - x**2)})
    for formula in "y ~ a + I(a**2)", "y ~ poly(a, 2)":
        assert lk.fit(formula, data).marginal_effects().estimate.to_dict() == {
            "a": pytest.approx(0.01726646, rel=1e-6)
        }


def test_timestamps_keep_their_errors():
    data = lattice()
    late = data.assign(x1=1.7e9 + 60 * data.x1)
    plain, stamped = (lk.fit("y ~ x1 + x2", own, se="hc3") for own in (data, late))
    assert_allclose(stamped.marginal_effects().z, plain.marginal_effects().z, rtol=1e-6)
    assert_allclose(stamped.predict_intervals(late), plain.predict_intervals(data), atol=1e-6)


@pytest.mark.parametrize("term", ["I(w > 2)", "sqrt(w - 1)", "floor(w / 2)"])
def test_a_term_without_a_derivative_gets_a_step(term):
    data = survey()
    model = lk.fit(f"y ~ {term}", data)
    rise = model.predict_proba(data.assign(w=data.w + 1)) - model.predict_proba(data)
    (effect,) = model.marginal_effects().itertuples()
    assert (effect.change, effect.estimate) == ("+1", pytest.approx(rise[:, 1].mean()))


def test_risks_of_a_two_by_two_table_are_the_textbook_ones():
    model = lk.fit("y ~ x", two_by_two())
    difference, ratio = model.risk_differences().loc["x"], model.risk_ratios().loc["x"]
    assert_allclose([ratio.risk_before, ratio.risk_after, ratio.risk_ratio], [0.25, 0.625, 2.5])
    assert_allclose(difference.se, np.sqrt((0.25 * 0.75 + 0.625 * 0.375) / 40))
    assert_allclose(np.log(2.5) / ratio.z, np.sqrt(1 / 10 + 1 / 25 - 2 / 40))


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_a_grid_over_every_column_is_a_prediction(family):
    model = lk.fit("y ~ x * C(w)", survey(family), family=family)
    grid = model.adjusted_predictions({"x": [-1, 40], "w": None})
    rows = model.predict_intervals({"x": np.repeat([-1, 40], 4), "w": [1, 2, 3, 4] * 2})
    assert_allclose(grid, rows[grid.columns], rtol=1e-6, atol=1e-12)
    assert (grid.low <= grid.probability).all()
    assert (grid.high <= 1).all()


def test_influence_matches_statsmodels():
    data = survey()
    model = lk.fit("y ~ x + z", data)
    theirs = smf.glm("y ~ x + z", data, family=sm.families.Binomial()).fit(tol=1e-13)
    assert_allclose(model.dfbetas(), theirs.get_influence().dfbetas, rtol=1e-5)
    assert_allclose(model.influence().residual, theirs.resid_response)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_dfbetas_foretell_leaving_a_row_out(family):
    data = survey(family, 1000).set_index(np.arange(1000) + 7)
    model = lk.fit("y ~ x + g", data, family=family)
    row, table = model.influence().cooks_distance.idxmax(), model.summary().table
    without = lk.fit("y ~ x + g", data.drop(row), family=family).summary().table
    assert_allclose(
        model.dfbetas().loc[row], (table.estimate - without.estimate) / table.se, atol=0.003
    )
    assert_allclose(model.influence().leverage.sum(), len(table), rtol=0.02)
    assert_allclose((model.influence().deviance_residual ** 2).sum(), model.deviance)


def test_coded_factors_give_what_dense_columns_give():
    data = survey(rows=9000).assign(c=np.arange(9000) % 150)
    dense = data.join(pd.get_dummies(data.c, "c", drop_first=True, dtype=int))
    coded = lk.fit("y ~ x + C(c)", data, method="firth")
    plain = lk.fit("y ~ . - z - g - w - c", dense, method="firth")
    assert_allclose(coded.coef, plain.coef, atol=1e-8)
    assert_allclose(coded.influence(), plain.influence(), rtol=1e-6)
    assert_allclose(coded.marginal_effects("x").se, plain.marginal_effects("x").se)


def test_the_explanation_gives_the_figures_and_claims_no_cause():
    data = survey(rows=2000).eval("pounds = 150 + 30 * x")
    model = lk.fit("y ~ pounds + g + z * w", data)
    lines = model.explain().split("\n")
    ratio = model.odds_ratios(per={"pounds": 10}).loc["pounds"]
    points = 100 * model.marginal_effects(per={"pounds": 10}).estimate["pounds"]
    assert lines[1] == (
        f"pounds 10 higher: odds \N{MULTIPLICATION SIGN} {ratio.odds_ratio:.2f}, 95% interval "
        f"{ratio.low:.2f} to {ratio.high:.2f}; on average {points:.1f} points more likely."
    )
    assert lines[2].startswith("g as a whole makes a difference (p = ")
    assert lines[3].startswith("  g b rather than a")
    (interacting,) = (line for line in lines if line.startswith("z "))
    assert "odds" not in interacting
    assert "less likely" in interacting
    assert "need not be causes" in lines[-1]


def test_names_stay_text_in_markdown_and_latex():
    data = survey().replace({"g": {"b": r"<b>|$5 & \input{x}_%"}})
    summary = lk.fit("y ~ g", data, reference={"g": "a"}).summary()
    assert r"| g\[T.\<b\>\|\$5 \& \\input{x}\_%\] |" in summary.to_markdown()
    assert (
        r"g{[}T.\textless{}b\textgreater{}\textbar{}\$5 \& \textbackslash{}input\{x\}\_\%{]} &"
    ) in summary.to_latex()


def test_a_penalised_multinomial_has_effects_without_errors():
    data = survey("multinomial")
    model = lk.fit("y ~ x + z", data, family="multinomial", C=0.1)
    rise = model.predict_proba(data.assign(z=1)) - model.predict_proba(data.assign(z=0))
    effects = model.marginal_effects().xs("z", level="term")
    assert_allclose(effects.estimate, rise.mean(0))
    assert effects.se.isna().all()
