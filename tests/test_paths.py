"""Paths of penalties: their fits, the active-set method, and the screening of idle columns."""

import numpy as np
import pytest
from generated import outcome
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from optimality import estimator
from scipy import sparse

import logitkit as lk
from logitkit.families import Binary, Softmax
from logitkit.matrices import Dense, Sparse, Stored
from logitkit.matrices.quantised import QuantisedColumns
from logitkit.optimize import PenaltyPath, Problem
from logitkit.optimize.proximal import active_columns, working_set
from logitkit.optimize.proximal.active_set import ActiveSetNewton
from logitkit.optimize.proximal.working_set import WorkingSet
from logitkit.penalties.elastic_net import PenaltyFactors
from logitkit.penalties.penalty import Penalty
from logitkit.runtime.threads import numerics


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
    monkeypatch.setattr("logitkit.optimize.proximal.screening.CACHED", 0)
    monkeypatch.setattr("logitkit.optimize.proximal.active_columns.CACHED", 10**5)
    rng = np.random.default_rng(0)
    X = np.asarray(rng.normal(2, 1, (90, 6000)) * rng.lognormal(0, 0.3, 6000), order=order)
    y = outcome(rng, family, "logit", X[:, :5] - 2, 3.0, 3)
    model = estimator(family, l1_ratio=0.9, tol=0)
    path = model.path(X, y, Cs=40)
    for C, coef in zip(path.Cs[3::6], path.coefs[3::6], strict=True):
        assert_allclose(coef, model.set_params(C=C).fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_a_path_in_two_stretches_is_the_path_in_one(store, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 400))
    y = rng.logistic(size=150) < X[:, :5].sum(1)
    whole = lk.LogisticRegression(l1_ratio=1, tol=1e-7).path(X, y, Cs=40)
    X = store(X)
    monkeypatch.setattr("logitkit.optimize.path._LARGE", 0)
    one, two = (
        lk.LogisticRegression(l1_ratio=1, tol=1e-7, n_jobs=jobs).path(X, y, Cs=40)
        for jobs in (1, 2)
    )
    assert np.array_equal(one.coefs, two.coefs)
    assert_allclose(two.coefs, whole.coefs, atol=1e-5)


_ENDS = [-np.inf, -np.inf, -0.3, 0, 0, 0.01], [np.inf, np.inf, 0.01, 0.4]


def awkward_path(seed):
    """A problem of any storage and classes, perhaps with weights, twins, groups or bounds."""
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([40, 150, 700]), rng.choice([3, 30, 250])
    link, some = rng.choice(["logit", "probit", "cloglog"]), rng.random(9) < 0.35
    X = rng.normal(size=(rows, columns)) + rng.choice([0, 2]) * rng.normal(size=(rows, 1))
    likelihood = Softmax(rng.integers(2, 6)) if some[7] else Binary(link)
    count, family = likelihood.n_classes, likelihood.family.name
    y = np.r_[:count, outcome(rng, family, likelihood.link_name, X[:, :3], 2.0, count)[count:]]
    if some[0]:
        X[:, 1] = X[:, 0] * (1 + rng.choice([0, 1e-6, 1e-3]) * rng.normal(size=rows))
    if some[1]:
        X = (X + 3) * 10 ** rng.uniform(-2, 3, columns)
    weights = rng.lognormal(size=rows) if some[2] else None
    offset = rng.normal(size=rows) if some[3] and not some[7] else None
    factors = np.r_[rng.uniform(0.3, 3, columns - 1), 0] if some[4] else None
    source = Sparse.of(sparse.csr_array(X * (rng.random(X.shape) < 0.4))) if some[8] else Dense(X)
    groups = bounds = None
    if (extra := rng.choice(["groups", "bounds", "neither"])) == "groups":
        groups = rng.integers(1 + columns // rng.choice([1, 4]), size=columns)
    elif extra == "bounds":
        bounds = np.array([rng.choice(ends, columns) for ends in _ENDS]) / X.std(0)
        bounds[:, -1] = bounds[:, -1] if family == "binary" else (-np.inf, np.inf)
    rows = source, y, np.bincount(y), likelihood, weights, offset
    problem = Problem(*rows, not some[5], Penalty(bounds=bounds))
    return PenaltyPath(problem, None, PenaltyFactors(factors, None, groups)), 0.5 if some[
        6
    ] else 1.0


def objective(solution):
    problem, (intercepts, slopes, cuts) = solution.workspace.problem, solution.coefficients
    eta = problem.source.dot(slice(None), slopes) + intercepts[:, None]
    eta += 0 if problem.offset is None else problem.offset
    losses = -problem.likelihood.log_probabilities(eta, cuts)[problem.labels, range(eta.shape[1])]
    ridge, _, bounds, _ = problem.penalty
    assert bounds is None or ((bounds[0] <= slopes) & (slopes <= bounds[1])).all()
    penalty = (
        problem.penalty.lasso_value(slopes)
        + np.sum(slopes**2 * (0 if ridge is None else ridge)) / 2
    )
    return np.sum(losses * (1 if problem.weights is None else problem.weights)) + penalty


@settings(max_examples=30)
@given(seed=st.integers(0, 10**6), count=st.sampled_from([4, 40]), factored=st.booleans())
def test_the_active_set_method_and_proximal_newton_prove_one_optimum(seed, count, factored):
    path, l1_ratio = awkward_path(seed)
    Cs = path.grid([l1_ratio], count)
    with numerics(), pytest.MonkeyPatch.context() as patch:
        if not factored:
            patch.setattr(active_columns._Compressed, "most_members", 10)
        quick = list(path.solutions(Cs, l1_ratio))
        patch.setattr(ActiveSetNewton, "suits", staticmethod(lambda *_: False))
        exact = list(path.solutions(Cs, l1_ratio, accuracy=1e-12))
    for found, best in zip(quick, exact, strict=True):
        assert found.converged or not best.converged
        assert found.value == pytest.approx(objective(found), rel=1e-7)
        if found.converged:
            assert objective(found) <= objective(best) * (1 + 1e-7)


@pytest.mark.parametrize("shape", [(300, 40), (100, 1500), (300, 4000)])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.7])
def test_an_ordinary_path_needs_no_other_method(shape, l1_ratio, monkeypatch):
    rng = np.random.default_rng(1)
    X = rng.normal(size=shape)
    y = outcome(rng, "binary", "logit", X[:, :5], 3.0, 2)
    monkeypatch.delattr(WorkingSet, "_search")
    Cs, coefs, intercepts = lk.LogisticRegression(l1_ratio=l1_ratio).path(X, y, Cs=100)
    errors = 1 / (1 + np.exp(-coefs[:, 0] @ X.T - intercepts)) - y
    pulls = abs(errors @ X * Cs[:, None] + (1 - l1_ratio) * coefs[:, 0]) / l1_ratio
    assert_allclose(pulls[coefs[:, 0] != 0], 1, atol=5e-3)
    assert pulls.max() < 1 + 5e-3


@pytest.mark.parametrize("units", [0, 1.5])
def test_a_small_wide_ridge_is_proved_whichever_way_it_goes(units):
    """Raw units exhaust the conjugate gradients, and the n by n form takes over."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 700)) * 10 ** rng.uniform(-units, units, 700)
    y = 1 * (rng.logistic(size=120) < X[:, :5].sum(1))
    model = lk.LogisticRegression(C=1).fit(X, y)
    exact = model.path(X, y, Cs=[1.0]), lk.LogisticRegression(C=1, tol=0).fit(X, y)

    def value(coef, intercept):
        return np.logaddexp(0, (1 - 2 * y) * (X @ coef[0] + intercept)).sum() + (coef**2).sum() / 2

    found = value(model.coef_, model.intercept_)
    assert found == pytest.approx(value(exact[0].coefs[0], exact[0].intercepts[0]), rel=1e-7)
    assert found == pytest.approx(value(exact[1].coef_, exact[1].intercept_), rel=1e-7)
    assert 120 * model.loss_curve_[-1] == pytest.approx(found, rel=1e-7)


@pytest.mark.parametrize("kind", ["sparse", "bounded", "grouped"])
def test_a_sparse_bounded_or_grouped_path_needs_no_other_method(kind, monkeypatch):
    rng = np.random.default_rng(1)
    X = sparse.csr_array(rng.random((2000, 1200)) * (rng.random((2000, 1200)) < 0.01))
    y = 1 * (rng.logistic(size=2000) < X @ rng.normal(0, 1, 1200))
    X = X if kind == "sparse" else X[:, :120].toarray()
    groups = np.arange(X.shape[1]) // (4 if kind == "grouped" else 1)
    bounds = np.outer([0, np.inf], np.ones(120)) if kind == "bounded" else None
    source = Sparse.of(X) if kind == "sparse" else Dense(X)
    problem = Problem(source, y, np.bincount(y), Binary("logit"), penalty=Penalty(bounds=bounds))
    path = PenaltyPath(problem, None, PenaltyFactors(groups=groups if kind == "grouped" else None))
    Cs = path.span(1.0)[0] * np.geomspace(1, 30, 40)
    monkeypatch.delattr(WorkingSet, "_search")
    with numerics():
        *_, last = path.solutions(Cs, 1.0, accuracy=1e-12)
    (intercept,), (slopes,), _ = last.coefficients
    pulls = (y - 1 / (1 + np.exp(-X @ slopes - intercept))) @ X * Cs[-1]
    pulls = pulls.clip(0) if kind == "bounded" else pulls
    pulls = np.sqrt(np.bincount(groups, pulls**2) / np.bincount(groups))
    assert_allclose(pulls[np.bincount(groups, slopes != 0) > 0], 1, atol=1e-4)
    assert pulls.max() < 1 + 1e-4


def test_a_working_copy_with_sorted_rows_keeps_their_labels_and_weights(monkeypatch):
    rng = np.random.default_rng(2)
    X = rng.random((5000, 1500)) * (rng.random((5000, 1500)) < 0.03 * rng.random((5000, 1)))
    y, weights = 1 * (rng.logistic(size=5000) < X[:, :100] @ np.tile([8, -8], 50)), rng.random(5000)
    X[:, :100] += X[:, 100:200]  # the latter matter only once the former are in
    X[:, 7] = rng.normal(2000, 1, 5000) + y  # which is kept apart, as a dense column
    monkeypatch.setattr(ActiveSetNewton, "suits", staticmethod(lambda *_: False))
    monkeypatch.setattr(working_set, "_MOST_ROUNDS", 5)  # too few to end up with every column
    model = lk.LogisticRegression(C=0.6, l1_ratio=1, tol=0).fit(sparse.csr_array(X), y, weights)
    pulls = 0.6 * abs(weights * (y - model.predict_proba(X)[:, 1]) @ (X - X.mean(0)))
    assert model.converged_
    assert_allclose(pulls[model.coef_[0] != 0], 1, atol=1e-4)
    assert pulls.max() < 1 + 1e-4


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), rows=st.sampled_from([1, 31, 64, 1100]))
def test_a_16_bit_copy_misses_no_product_that_passes_its_limit(seed, rows):
    rng = np.random.default_rng(seed)
    columns = rng.standard_t(rng.choice([1, 30]), (41, rows)) * 10 ** rng.uniform(-9, 9, (41, 1))
    vector = rng.standard_t(rng.choice([1, 30]), rows)
    columns[0], columns[1] = np.sign(vector), 0  # the largest sum that there can be, and none
    if rng.random() < 0.3:
        vector = np.sign(vector)
    exact, scale = columns @ vector, (abs(columns).max(1) + 1e-30) * abs(vector).max() * rows
    limits = np.maximum(abs(exact) * rng.choice([0.5, 1 - 1e-9, 1.01, 9], 41), 1e-4 * scale)
    found = QuantisedColumns(Stored(columns)).screen(vector, limits)
    assert (found * np.sign(exact) > limits)[abs(exact) > limits].all()
    assert (abs(found - exact) <= 0.005 * scale).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_a_16_bit_copy_declines_what_it_cannot_hold(value):
    columns = np.ones((3, 50))
    with numerics():
        assert QuantisedColumns(Stored(columns)).screen(columns[0], np.full(3, 1e-9)) is None
        columns[1, 7] = value
        assert QuantisedColumns(Stored(columns)).screen(columns[0], np.full(3, 1e9)) is None
