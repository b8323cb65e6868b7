"""A ridge on many distinct columns, which compiled conjugate gradients fit."""

import numpy as np
import pytest
from generated import outcome
from numpy.testing import assert_allclose
from optimality import assert_optimal

import logitkit as lk
from logitkit.matrices import Dense
from logitkit.optimize import compiled_ridge
from logitkit.optimize.sampling import has_distinct_columns

FAMILIES = "binary", "multinomial"


def table(family):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 200))
    y = outcome(rng, family, "logit", X[:, :5])
    return (X + rng.uniform(0, 9, 200)) * rng.lognormal(size=200), y, rng.integers(1, 4, 900)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False, "C": 1e-3}, {"scale": "standard"}]
)
def test_it_gives_what_hessians_give(family, options, monkeypatch, tmp_path):
    X, y, weights = table(family)
    options = {"C": 0.05, "tol": 1e-5} | options
    found, solve = [], compiled_ridge.CompiledRidge.solve
    with monkeypatch.context() as patch:
        patch.setattr(
            compiled_ridge.CompiledRidge, "solve", lambda *a: found.append(solve(*a)) or found[-1]
        )
        quick = lk.LogisticRegression(**options).fit(X, y, weights)
    assert found[0] is not None
    monkeypatch.setattr(compiled_ridge, "_FEWEST_PRODUCTS", np.inf)
    exact = lk.LogisticRegression(**options | {"tol": 0}).fit(X, y, weights)
    assert quick.converged_
    assert quick.loss_curve_[-1] == pytest.approx(exact.loss_curve_[-1], rel=1e-9)
    assert (np.diff(quick.loss_curve_) <= 1e-12).all()
    assert_allclose(quick.decision_function(X), exact.decision_function(X), atol=1e-3)
    quick.save(tmp_path / "model.json")
    assert_allclose(lk.load(tmp_path / "model.json").predict_proba(X), quick.predict_proba(X))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("products", [600, 25, 1])
def test_newton_finishes_a_path_that_needs_too_many_products(family, products, monkeypatch):
    X, y, _ = table(family)
    monkeypatch.setattr(compiled_ridge, "_MOST_PRODUCTS", products)
    factors = np.r_[0, np.ones(199)]
    model = lk.LogisticRegression(tol=1e-5, penalty_factor=factors)
    for C, coef, intercept in zip(*model.path(X, y, np.geomspace(1e-4, 1, 5)), strict=True):
        alone = lk.LogisticRegression(C=C, tol=0, penalty_factor=factors).fit(X, y)
        assert_optimal(alone, X, y)
        assert_allclose(X @ coef.T + intercept, X @ alone.coef_.T + alone.intercept_, atol=5e-3)


def test_columns_are_distinct_unless_most_of_their_variance_is_shared():
    rng = np.random.default_rng(1)
    X, units = rng.normal(size=(500, 150)), rng.lognormal(0, 5, 150)
    assert has_distinct_columns(Dense((X + 100) * units))
    assert has_distinct_columns(Dense(X + 0.7 * X[:, :1]))
    assert not has_distinct_columns(Dense(X.cumsum(1) * units))
    with np.errstate(all="ignore"):
        assert not has_distinct_columns(Dense(np.ones((500, 150))))
