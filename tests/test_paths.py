"""Paths of penalties: their fits, the active-set method, and the screening of idle columns."""

import numpy as np
import pytest
from generated import outcome
from numpy.testing import assert_allclose, assert_array_equal
from optimality import estimator

import logitkit as lk


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_path_equals_separate_fits(family, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 900))
    y = outcome(rng, family, "logit", X[:, :5], 3.0, 3)
    Cs, coefs, intercepts = estimator(family, l1_ratio=l1_ratio).path(X, y, Cs=30)
    assert (np.diff(Cs) > 0).all()
    if l1_ratio:
        assert (coefs[0] == 0).all()
        assert coefs[1].any()
    for place in 3, 17, 29:
        alone = estimator(family, C=Cs[place], l1_ratio=l1_ratio, tol=0).fit(X, y)
        assert_allclose(coefs[place], alone.coef_, atol=3e-3, strict=True)
        assert_allclose(
            intercepts[place],
            getattr(alone, "thresholds_", None) if family == "ordinal" else alone.intercept_,
            atol=3e-3,
        )
    backwards = estimator(family, l1_ratio=l1_ratio).path(X, y, Cs=Cs[::-1])
    assert_array_equal(backwards.coefs, coefs[::-1])


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.parametrize("order", "CF")
def test_a_wide_path_leaves_no_column_unchecked(family, order, monkeypatch):
    monkeypatch.setattr("logitkit.optimize.proximal.screening._MOST_KNOWN", 6)
    rng = np.random.default_rng(0)
    X = np.asarray(rng.normal(2, 1, (90, 6000)) * rng.lognormal(0, 0.3, 6000), order=order)
    y = outcome(rng, family, "logit", X[:, :5] - 2, 3.0, 3)
    model = estimator(family, l1_ratio=0.9, tol=0)
    path = model.path(X, y, Cs=40)
    for C, coef in zip(path.Cs[3::6], path.coefs[3::6], strict=True):
        assert_allclose(coef, model.set_params(C=C).fit(X, y).coef_, atol=1e-6)


def test_a_path_in_two_stretches_is_the_path_in_one(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 400))
    y = rng.logistic(size=150) < X[:, :5].sum(1)
    whole = lk.LogisticRegression(l1_ratio=1, tol=1e-7).path(X, y, Cs=40)
    monkeypatch.setattr("logitkit.optimize.path._LARGE", 0)
    one, two = (
        lk.LogisticRegression(l1_ratio=1, tol=1e-7, n_jobs=jobs).path(X, y, Cs=40)
        for jobs in (1, 2)
    )
    assert np.array_equal(one.coefs, two.coefs)
    assert_allclose(two.coefs, whole.coefs, atol=1e-5)
