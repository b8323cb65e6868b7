"""Smooth terms: their bases, their storage, their constraints and their inference."""

import numpy as np
import pandas as pd
import pytest
from clinics import clinics
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import logitkit as lk
from logitkit.formula import assembly
from logitkit.formula.cubic_splines import CubicSplines
from logitkit.matrices.piecewise import Piecewise

DATA = clinics()


@given(st.integers(0, 10**6), st.integers(4, 12), st.booleans())
def test_the_splines_are_scipys_and_their_penalty_is_diagonal(seed, count, cyclic):
    rng = np.random.default_rng(seed)
    splines = CubicSplines(knots := 50 + rng.uniform(0.2, 3, count).cumsum(), cyclic)
    values, wiggliness = splines.eigenbasis()
    whole = np.vstack([values, values[:1]]) if cyclic else values
    oracle = CubicSpline(knots, whole, bc_type="periodic" if cyclic else "natural")
    x = np.linspace(knots[0], knots[-1], 101)
    assert pytest.approx(oracle(x), abs=1e-9) == splines.at(x, values).values().T
    nodes, weights = np.polynomial.legendre.leggauss(2)
    places = (knots[:-1, None] + np.diff(knots)[:, None] * (nodes + 1) / 2).ravel()
    gram = oracle(places, 2).T * np.outer(np.diff(knots), weights).ravel() @ oracle(places, 2)
    assert gram / gram.max() == pytest.approx(np.diag(wiggliness), abs=1e-9)
    beyond = oracle(knots[-1] + 4) if cyclic else oracle(knots[-1]) + 4 * oracle(knots[-1], 1)
    assert splines.at(knots[-1:] + 4, values).values()[:, 0] == pytest.approx(beyond, abs=1e-8)


@pytest.mark.parametrize("outcome", ["y", "kind"])
def test_pieces_give_what_columns_give(outcome, monkeypatch):
    formula = f"{outcome} ~ s(z) + arm + s(hour, period=24) + x + s(x, k=5)"
    plain = lk.fit(formula, DATA, weights="trials")
    expected = plain.predict_intervals(DATA).to_numpy(), plain.marginal_effects().se.tolist()
    monkeypatch.setattr(assembly, "_COMPACT_ROWS", 10)
    compact = lk.fit(formula, DATA, weights="trials")
    assert isinstance(compact._fitted.rows().rows.source, Piecewise)
    assert compact.edf.tolist() == pytest.approx(plain.edf.tolist(), abs=1e-4)
    assert compact.predict_intervals(DATA).to_numpy() == pytest.approx(expected[0], abs=1e-5)
    assert compact.marginal_effects().se.tolist() == pytest.approx(expected[1], rel=1e-4)
    assert compact._fitted.means() == pytest.approx(plain._fitted.means(), abs=1e-9)


@pytest.mark.parametrize("extra", ["", " + (1 | g)"])
@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
def test_a_monotone_curve_never_turns(direction, sign, extra):
    model = lk.fit(f"y ~ x + s(z, monotone='{direction}'){extra}", DATA)
    rows = pd.DataFrame({"z": np.linspace(-2, 5, 3000), "x": 0.0})
    assert (sign * np.diff(model.predict_linear(rows, population=True))).min() > -1e-10
    assert lk.fit(f"y ~ x{extra}", DATA).loglik - 0.5 < model.loglik
    assert model.edf.iloc[0] < lk.fit(f"y ~ x + s(z){extra}", DATA).edf.iloc[0]


def test_a_constraint_that_does_not_bind_changes_nothing():
    free, rising = (lk.fit(f"y ~ s(x{option})", DATA) for option in ("", ", monotone='up'"))
    assert rising.predict_proba(DATA) == pytest.approx(free.predict_proba(DATA))


def test_units_change_nothing_and_a_line_is_the_plain_fit():
    model, raw = (lk.fit("y ~ s(z)", d) for d in (DATA, DATA.assign(z=1.7e9 + 1e6 * DATA.z)))
    assert (raw.loglik, raw.edf.sum()) == pytest.approx((model.loglik, model.edf.sum()), abs=1e-4)
    two, plain = (lk.fit(f, DATA.assign(b=DATA.z > 1)) for f in ("y ~ s(b)", "y ~ b"))
    assert (two.loglik, two.aic, two.edf.sum()) == pytest.approx((plain.loglik, plain.aic, 1))
    assert two.term_tests().chi2.iloc[0] == pytest.approx(
        plain.term_tests("wald").chi2.iloc[0], rel=1e-4
    )
    assert "only 2 values, so it is a straight line" in str(two.summary())
    assert "only 3 values" in str(lk.fit("y ~ s(ward)", DATA).summary())


def test_the_curve_is_the_terms_part_of_the_predictor():
    model = lk.fit("y ~ s(z, by=arm)", DATA)
    assert list(model.coef.index) == list(model.odds_ratios().index) == ["Intercept", "arm[T.b]"]
    assert list(model.edf.index) == ["s(z):arm[a]", "s(z):arm[b]"]
    curve = model.smooth_curve("z", points=7).loc["arm[b]"]
    rows = pd.DataFrame({"z": curve.index, "arm": "b"})
    assert curve.estimate.tolist() == pytest.approx(model.predict_linear(rows) - model.coef.sum())
    assert (curve.low < curve.estimate).all()
    assert model.term_tests().chi2["s(z):arm"] == pytest.approx(model.smooth_tests().chi2.sum())


def test_the_shape_is_put_into_words():
    text = lk.fit("y ~ s(z) + s(shift)", DATA).explain().split("\n")
    assert "rises" in text[1].partition("then falls")[0] != text[1]
    assert "compatible with no effect" in text[2]


def test_curves_that_are_alike_are_no_effect_of_their_factor():
    twice = pd.concat([DATA.assign(arm=arm) for arm in "ab"])
    assert "terms with arm" not in lk.fit("y ~ s(z, by=arm)", twice).explain()
    assert "terms with arm: p = 1.0" in lk.fit("y ~ s(z) + s(z, by=arm)", twice).explain()


def test_overdispersed_trials_count_for_less():
    model = lk.fit("events ~ x + s(z)", DATA, trials="trials")
    dispersion = model.summary().to_dict()["dispersion"]
    pearson = model.diagnostics()["pearson_chi2"]
    assert dispersion == pytest.approx(pearson / (len(DATA) - 2 - model.edf.sum()), rel=0.01)
    rows = [DATA.assign(y=1, w=DATA.events), DATA.assign(y=0, w=DATA.trials - DATA.events)]
    lighter = pd.concat(rows).query("w > 0").eval("w = w / @dispersion")
    same = lk.fit("y ~ x + s(z)", lighter, weights="w", se="model")
    assert [model.se["x"], *model.edf] == pytest.approx([same.se["x"], *same.edf], rel=1e-3)


@pytest.mark.parametrize("value", [1e6, 1e100])
@pytest.mark.parametrize("formula", ["y ~ s(z) + s(x)", "y ~ s(z, by=arm)", "y ~ te(z, x)"])
def test_one_far_value_leaves_the_curve_of_the_others(formula, value):
    model = lk.fit(formula, DATA.assign(z=DATA.z.where(DATA.index > 0, value)))
    shift = model.predict_proba(DATA[1:]) - lk.fit(formula, DATA).predict_proba(DATA[1:])
    assert abs(shift).mean() < 0.03
    assert "values far from the others" in " ".join(model.summary().to_dict()["notes"])


def test_a_curve_that_separates_is_named():
    data = DATA.assign(y=abs(DATA.x) > 1)
    with pytest.warns(lk.SeparationWarning, match=r"s\(x\)"):
        model = lk.fit("y ~ s(x)", data)
    assert model.evaluate().accuracy > 0.99
    assert model.se.isna().all()


def test_on_partitions(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    formula, parts = "grade ~ s(z, by=arm) + te(x, hour, k=4)", dask.from_pandas(DATA, 3)
    whole, split = (lk.fit(formula, d, family="ordinal") for d in (DATA, parts))
    assert split.edf.tolist() == pytest.approx(whole.edf.tolist(), abs=1e-3)
    assert split.predict_proba(DATA) == pytest.approx(whole.predict_proba(DATA), abs=1e-5)
    assert split.cross_validate().log_loss < 1.1 * whole.cross_validate().log_loss
    with pytest.raises(lk.OptionError, match="A random term cannot run on partitions"):
        lk.fit("y ~ (1 | g)", parts)
    with pytest.raises(lk.OptionError, match="correlation cannot run on partitions"):
        lk.fit("y ~ x", parts, cluster="g", correlation="exchangeable")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ s(one)", {}, "constant"),
        ("y ~ s(arm)", {}, "holds labels"),
        ("y ~ s(x, z)", {}, r"te\(x, z\)"),
        ("y ~ te(x)", {}, r"s\(x\)"),
        ("y ~ s(x):s(z)", {}, "two curves"),
        ("y ~ I(2 * s(x))", {}, "term of its own"),
        ("y ~ s(x, k=2)", {}, "from 3"),
        ("y ~ s(x, df=4)", {}, "no option 'df'"),
        ("y ~ s(x, bs='tp')", {}, "'cr' or 'cc'"),
        ("y ~ s(x, monotone='yes')", {}, "'up' or 'down'"),
        ("y ~ s(ward, cyclic=True)", {}, "factor"),
        ("y ~ s(log(x))", {}, "NaN"),
        ("y ~ te(x, z, k=30)", {}, "limit"),
        ("kind ~ s(x, monotone='up')", {}, "unordered"),
        ("y ~ s(x)", {"penalty": 0.1}, "fixed size"),
        ("y ~ s(x)", {"cluster": "g"}, r"\(1 \| g\)"),
    ],
)
def test_refusals_name_the_cause(formula, options, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(formula, DATA.assign(one=1), **options)
