"""Fits with very many columns: their optimum, their memory and their routes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from generated import outcome
from numpy.testing import assert_allclose
from optimality import assert_optimal, estimator
from scipy import sparse

import logitkit as lk
from logitkit.matrices.quantised import QuantisedColumns
from logitkit.optimize import driver


def _words(rows, columns, per_row=20):
    rng = np.random.default_rng(0)
    indices = (columns * rng.random(rows * per_row) ** 4).astype(np.int32)
    starts = np.arange(0, rows * per_row + 1, per_row, dtype=np.int32)
    X = sparse.csr_array((rng.random(len(indices)), indices, starts), (rows, columns))
    return X, (rng.logistic(size=rows) < X @ rng.normal(size=columns)).astype(int)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_million_columns(l1_ratio):
    X, y = _words(3000, 1_000_000)
    model = lk.LogisticRegression(l1_ratio=l1_ratio, tol=1e-8).fit(X, y)
    assert_optimal(model, X, y, tolerance=1e-4)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_summary_of_a_wide_fit_is_short(l1_ratio):
    model = lk.LogisticRegression(l1_ratio=l1_ratio).fit(*_words(3000, 50_000))
    assert len(str(model.summary())) < 20_000


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("form", ["csr", "csc"])
def test_sparse_fits_need_little_extra_memory(l1_ratio, form):
    X, y = _words(100_000, 30_000, 60)
    X = X.asformat(form)
    lk.LogisticRegression(C=0.3, l1_ratio=l1_ratio).fit(X, y)
    tracemalloc.start()
    lk.LogisticRegression(C=0.3, l1_ratio=l1_ratio, n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes)


def test_an_unpenalised_fit_too_wide_for_a_hessian():
    levels = np.arange(15_000).repeat(4)
    y = (np.arange(60_000) % 4 <= levels % 3).astype(int)
    data = pd.DataFrame({"g": pd.Categorical(levels)})
    model = lk.LogisticRegression(C=np.inf, tol=1e-6).fit(data, y)
    assert_allclose(model.predict_proba(data)[:, 1], (levels % 3 + 1) / 4, atol=1e-4)
    for request in model.summary, lambda: lk.fit("y ~ g", data.assign(y=y)):
        with pytest.raises(lk.DataError, match=r"15,000 x 15,000 Hessian of 1\.8 GB"):
            request()
    y[levels == 77] = 1
    with pytest.warns(lk.SeparationWarning, match=r"Separation: 'g\[T.77\]' can"):
        model.fit(data, y)


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.parametrize("units", [0, 3])
def test_a_ridge_with_few_rows_is_the_same_in_its_small_form(family, units):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(60, 400))
    y, weights = outcome(rng, family, "logit", X[:, :5], 2.0, 3), rng.uniform(0.5, 2, 60)
    X = (X + 3) * 10 ** rng.uniform(-units, units, 400)
    model = estimator(family, tol=0, penalty_factor=np.r_[0, rng.uniform(0.5, 2, 399)])
    small, plain = (model.path(each, y, [0.01, 1], weights) for each in (X, sparse.csr_array(X)))
    assert_allclose(small.coefs * X.std(0), plain.coefs * X.std(0), atol=1e-6)


@pytest.mark.parametrize("shared", [0, 3])
def test_a_wide_ridge_takes_its_small_form_only_if_products_are_slow(shared, monkeypatch):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(300, 1200))
    y = (rng.logistic(size=300) < X[:, :9].sum(1)).astype(int)
    X += shared * (rng.normal(size=(300, 60)) / np.arange(1, 61)) @ rng.normal(size=(60, 1200))
    made, small_form = [], driver.RowSpace
    monkeypatch.setattr(driver, "RowSpace", lambda problem: made.append(1) or small_form(problem))
    model = lk.LogisticRegression(C=0.1, tol=1e-7).fit(X, y)
    assert bool(made) == bool(shared)
    assert_optimal(model, X, y, tolerance=1e-4)


@pytest.mark.parametrize(("twins", "n_classes"), [(None, 2), (1e-3, 2), (1e-5, 2), (None, 3)])
def test_a_ridge_on_8_bit_products_reaches_the_exact_optimum(twins, n_classes, monkeypatch):
    rng = np.random.default_rng(3)
    X = rng.standard_t(3, size=(1600, 1300)) * rng.lognormal(size=1300)
    hidden = rng.normal(size=1600)
    if twins:  # their difference matters, and is far below one step of 8 bits
        X[:, 0] = 1e5 * rng.normal(size=1600)
        X[:, 1] = X[:, 0] + 1e5 * twins * hidden
    y = rng.logistic(size=1600) < 2 * hidden + X[:, 2:9].sum(1) / 3
    y = y + (n_classes - 2) * (rng.logistic(size=1600) < X[:, 9])
    used, product = [], QuantisedColumns.rough_dot
    monkeypatch.setattr(QuantisedColumns, "rough_dot", lambda *a: used.append(1) or product(*a))
    rough = lk.LogisticRegression(C=0.001).fit(X, y)
    assert used
    monkeypatch.setattr("logitkit.optimize.newton.conjugate_gradients.LARGE", np.inf)
    exact = lk.LogisticRegression(C=0.001, tol=1e-8).fit(X, y)
    assert rough.loss_curve_[-1] == pytest.approx(exact.loss_curve_[-1], rel=1e-7)
    if n_classes == 2:
        assert_allclose(rough.decision_function(X), exact.decision_function(X), atol=5e-3)
