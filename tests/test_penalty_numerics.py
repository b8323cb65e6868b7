"""Penalised fits on far values, raw units and nearly equal columns."""

import warnings

import numpy as np
import oracles
import pytest
from generated import outcome
from known import expand, lattice
from numpy.testing import assert_allclose
from optimality import assert_optimal, estimator
from scipy import sparse
from storage import FORMATS

import logitkit as lk
from logitkit.optimize.proximal import hessians


def _hard(name):
    data, weights = lattice(), None
    if name == "rare events":
        data, weights = expand([[1, 1], [1, 1]]), np.array([999_990, 10, 999_950, 50.0])
    elif name == "timestamps":
        data.x1 = 1.7e9 + 60 * data.x1
    elif name == "float32 years":
        data = data.assign(x1=2015 + np.round(2 * data.x1)).astype(np.float32)
    elif name == "units":
        data = data.assign(x1=data.x1 * 1e-8, x2=data.x2 * 1e8)
    else:
        data.loc[200] = [9_999_999, 0, 1]
    return data.drop(columns="y").to_numpy(), data.y.to_numpy(int), weights


@pytest.mark.parametrize(
    "name", ["rare events", "timestamps", "float32 years", "units", "far value"]
)
@pytest.mark.parametrize("store", ["dense", "csr", "csc"])
@pytest.mark.parametrize(("C", "l1_ratio"), [(np.inf, 0), (1, 0), (1, 0.5), (1, 1), (1e18, 1)])
def test_hard_numerics_with_sparse_input_and_penalties(name, store, C, l1_ratio):
    X, y, weights = _hard(name)
    model = lk.LogisticRegression(C=C, l1_ratio=l1_ratio).fit(FORMATS[store](X), y, weights)
    # The oracle works on tame columns; the far row fits perfectly and changes nothing.
    X, y = X[:200].astype(float), y[:200]
    Z, sizes = (X - X.mean(0)) / X.std(0), X.std(0)
    expected = oracles.binary_elastic_net(
        Z, y, weights, l1_ratio / C / sizes, (1 - l1_ratio) / C / sizes**2
    )
    assert_allclose(model.coef_[0] * sizes, expected[1:], atol=1e-4)


def test_tall_collinear_data_with_a_rare_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 1)) + 0.01 * rng.normal(size=(100_000, 12))
    y = outcome(rng, "binary", "logit", X[np.arange(100_000), :2] * [1, 3])
    X[:, 5] = 0
    X[np.flatnonzero(y)[:7], 5] = 1
    model = lk.LogisticRegression(l1_ratio=1, tol=0).fit(X, y)
    assert_optimal(model, X, y, tolerance=1e-3)
    quick = lk.LogisticRegression(l1_ratio=1).fit(X, y)
    assert quick.loss_curve_[-1] <= model.loss_curve_[-1] * (1 + 1e-7)


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.parametrize("unit", [1e-40, 1.0, 1e40])
def test_a_dense_lasso_ignores_units_that_float32_cannot_hold(family, unit):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(1500, 200)) + 0.5 * rng.normal(size=(1500, 1))
    y = outcome(rng, family, "logit", X[:, :10], 2.0, 3)
    X[:, 0] *= rng.random(1500) < 0.03  # so rare that the solver does not rescale it
    plain = estimator(family, C=0.1, l1_ratio=1, tol=0).fit(X, y)
    assert_optimal(plain, X, y)
    weighted = estimator(family, C=0.1 / unit, l1_ratio=1).fit(X, y, np.full(1500, unit))
    units = np.r_[unit, np.ones(199)]
    scaled = estimator(family, C=0.1, l1_ratio=1, penalty_factor=units).fit(X * units, y)
    assert weighted.loss_curve_[-1] == pytest.approx(plain.loss_curve_[-1], rel=1e-6)
    assert_allclose(weighted.coef_, plain.coef_, atol=2e-3)
    assert_allclose(scaled.coef_ * units, plain.coef_, atol=2e-3)


def test_a_weak_lasso_with_more_columns_than_rows_needs_few_factorisations(monkeypatch):
    rng, factored = np.random.default_rng(0), []
    X = rng.normal(size=(200, 250)) + 5 * rng.normal(size=(200, 1))
    y, factor = rng.integers(4, size=200), hessians.Cholesky
    monkeypatch.setattr(hessians, "Cholesky", lambda own: factored.append(1) or factor(own))
    assert_optimal(estimator("ordinal", C=1000, l1_ratio=1, tol=0).fit(X, y), X, y)
    assert 0 < len(factored) < 3000


@pytest.mark.parametrize(("rows", "columns"), [(4000, 301), (500, 2000), (1000, 400)])
@pytest.mark.parametrize(("units", "gap"), [(1e5, 1e-4), (1e6, 1e-5), (1e4, 1e-3)])
def test_a_lasso_finds_the_difference_of_twin_columns(rows, columns, units, gap):
    rng = np.random.default_rng(4)
    X, change = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    y = rng.logistic(size=rows) < 1.5 * change + X[:, 2]
    X[:, 1] = X[:, 0] + gap * change
    X[:, :2] *= units
    found = lk.LogisticRegression(l1_ratio=1).fit(X, y)
    # The gradient along the twins' difference is at most the penalty's, which is 2.
    residuals = found.predict_proba(X)[:, 1] - y
    assert found.converged_
    assert abs(residuals @ (X[:, 1] - X[:, 0])) < 2.5


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_twin_columns_are_resolved_among_more_coefficients_than_a_hessian_holds(l1_ratio):
    rng = np.random.default_rng(5)
    words = sparse.random_array((30_000, 13_000), density=6e-4, random_state=rng, format="csr")
    balance, change = rng.normal(size=(2, 30_000))
    twins = 1e5 * np.c_[balance, balance + 1e-4 * change]
    X, y = sparse.hstack([twins, 4 * words], "csr"), rng.logistic(size=30_000) < 1.5 * change
    found = lk.LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    assert found.converged_
    assert np.count_nonzero(found.coef_) > 4000
    assert abs((found.predict_proba(X)[:, 1] - y) @ (twins[:, 1] - twins[:, 0])) < 20


def test_a_lasso_that_float64_cannot_prove_says_so():
    rng = np.random.default_rng(6)
    balance, change = rng.normal(size=(2, 500))
    X = 1e14 * np.c_[balance, balance + 1e-11 * change]
    y = rng.logistic(size=500) < 1.5 * change
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = lk.LogisticRegression(l1_ratio=1).fit(X, y)
    best = lk.LogisticRegression(C=np.inf).fit(change[:, None], y).loss_curve_[-1]
    assert found.converged_ == (not caught) == (found.loss_curve_[-1] < best + 1e-3)
