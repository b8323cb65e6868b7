"""Dense, sparse and coded columns give one fit."""

import numpy as np
import pandas as pd
import pytest
from generated import outcome
from hypothesis import given, settings
from hypothesis import strategies as st
from known import MODELS, flat, lattice
from numpy.testing import assert_allclose
from optimality import assert_optimal, estimator
from scipy import sparse
from storage import FORMATS

import logitkit as lk
from logitkit.formula import assembly


@pytest.mark.parametrize(("family", "link"), [MODELS[0], *MODELS[3:]])
@settings(max_examples=15)
@given(
    seed=st.integers(0, 10**6),
    columns=st.sampled_from([3, 12, 400]),
    C=st.sampled_from([0.03, 0.3, 5.0]),
    l1_ratio=st.sampled_from([0.0, 0.4, 1.0]),
    factors=st.booleans(),
    bounded=st.booleans(),
)
def test_every_format_reaches_one_optimum(
    family, link, seed, columns, C, l1_ratio, factors, bounded
):
    rng = np.random.default_rng(seed)
    X = rng.normal(0.5, 1, (120, columns)) * (rng.random((120, columns)) < 0.3)
    y = np.unique(outcome(rng, family, link, X[:, :3], 2.0, 3), return_inverse=True)[1]
    weights = rng.uniform(0.5, 2, 120)
    X[:, -1] = rng.normal(size=120)
    options = {"C": C, "l1_ratio": l1_ratio, "tol": 0}
    if factors:
        options["penalty_factor"] = np.r_[rng.uniform(0.3, 3, columns - 1), 0]
    if bounded:
        options["bounds"] = (
            rng.choice([-np.inf, -0.2, 0], columns),
            rng.choice([0.3, np.inf], columns),
        )
        if factors and family == "multinomial":  # there, bounds need a penalty
            options["bounds"][0][-1], options["bounds"][1][-1] = -np.inf, np.inf
    fits = [
        estimator(family, link, **options).fit(store(X), y, weights) for store in FORMATS.values()
    ]
    for fitted, store in zip(fits, FORMATS.values(), strict=True):
        assert_optimal(fitted, X, y, weights)
        assert_allclose(fitted.predict_proba(store(X)), fits[0].predict_proba(X), atol=1e-6)
    quick = estimator(family, link, **options | {"tol": 1e-4}).fit(X, y, weights)
    assert quick.loss_curve_[-1] < fits[0].loss_curve_[-1] * (1 + 1e-6)


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize("levels", [20, 3000])
def test_codes_and_sparse_columns_agree_with_dummies(family, l1_ratio, levels, monkeypatch):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, [levels, 4], (2000, 2)), rng.normal(size=2000)
    y = outcome(rng, family, "logit", np.column_stack([x, codes % 2]), 2.0, 3)
    table = pd.DataFrame(
        {"g": pd.Categorical(codes[:, 0]), "x": x + 50, "h": codes[:, 1].astype(str)}
    )
    dummies = pd.get_dummies(table, dtype=float).to_numpy()
    options = {"C": 2.0, "l1_ratio": l1_ratio, "tol": 0}
    expected = estimator(family, **options).fit(dummies, y)
    assert_optimal(expected, dummies, y, tolerance=1e-4)
    monkeypatch.setattr(assembly, "_SMALL_CELLS", 0)
    for X in table, sparse.csr_array(dummies):
        model = estimator(family, **options).fit(X, y)
        assert_allclose(model.predict_proba(X), expected.predict_proba(dummies), atol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ g + x", "y ~ g * x + h", "y ~ 0 + g:h"])
def test_a_formula_with_codes_has_the_same_errors(formula, monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, 25, 4000), "h": rng.integers(0, 2, 4000)}).astype(str)
    data = data.assign(x=rng.normal(9, 1, 4000), y=rng.integers(0, 3, 4000))
    expected = lk.fit(formula, data, family="multinomial").summary().table
    monkeypatch.setattr(assembly, "_SMALL_CELLS", 0)
    found = lk.fit(formula, data, family="multinomial").summary().table
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["csr", "csc", "csr int64", "csc int64"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int8, bool])
@pytest.mark.parametrize("options", [{"C": np.inf}, {"l1_ratio": 1}])
def test_sparse_input_of_any_type_is_read_only_and_never_dense(name, dtype, options):
    data = lattice()
    X = (np.round(2 * data[["x1", "x2"]].to_numpy())).astype(dtype)
    matrix = FORMATS[name](X)
    for part in matrix.data, matrix.indices, matrix.indptr:
        part.flags.writeable = False
    model = lk.LogisticRegression(**options).fit(matrix, data.y)
    assert_allclose(flat(model), flat(lk.LogisticRegression(**options).fit(X, data.y)), rtol=1e-5)


def test_nan_in_a_sparse_matrix_is_located():
    X = lattice()[["x1", "x2"]].to_numpy() + np.array([0, 2000])
    fitted = lk.LogisticRegression().fit(X, lattice().y)
    for column in 0, 1:
        bad = X.copy()
        bad[31, column] = np.nan
        for call in fitted.predict, lambda X: lk.LogisticRegression(l1_ratio=1).fit(X, lattice().y):
            with pytest.raises(lk.DataError, match=f"NaN at row 31, column {column}"):
                call(sparse.csc_array(bad))


@pytest.mark.parametrize("rate", ["auto", 1.0])
def test_gradient_descent_on_sparse_input(rate):
    X, y = lattice()[["x1", "x2"]].to_numpy().clip(0), lattice().y
    descent = lk.LogisticRegression(solver="gradient-descent", learning_rate=rate, max_iter=2000)
    expected = flat(lk.LogisticRegression().fit(X, y))
    assert_allclose(flat(descent.fit(sparse.csr_array(X), y)), expected, atol=3e-3)


@pytest.mark.parametrize("groups", [None, np.arange(600) // 3])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_lasso_adds_up_the_repeated_words_of_a_row(groups, n_classes):
    rng = np.random.default_rng(0)
    words = (600 * rng.random((500, 20)) ** 4).astype(int)
    X = sparse.csr_array((np.ones(words.size), words.ravel(), 20 * np.arange(501)), (500, 600))
    counts = X.toarray()
    y = (counts[:, :n_classes] + rng.gumbel(size=(500, n_classes))).argmax(1)
    model = lk.LogisticRegression(l1_ratio=0.9, penalty_groups=groups, tol=0)
    Cs = np.geomspace(0.02, 2, 12)
    assert_allclose(model.path(X, y, Cs).coefs, model.path(counts, y, Cs).coefs, atol=1e-7)
    assert X.nnz == words.size
