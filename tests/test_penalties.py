"""Lasso, elastic net, penalty factors and bounds, on every storage format."""

import tracemalloc
import warnings

import numpy as np
import oracles
import pandas as pd
import pytest
from generated import outcome
from hypothesis import given, settings
from hypothesis import strategies as st
from known import D_COEF, MODELS, expand, flat, lattice, two_by_two
from numpy.testing import assert_allclose
from optimality import assert_optimal, estimator
from scipy import sparse

import logitkit as lk
from logitkit.families import FAMILIES
from logitkit.formula import assembly
from logitkit.matrices import Dense, Sparse
from logitkit.matrices.quantised import QuantisedColumns
from logitkit.optimize import PenaltyPath, Problem, driver, solve
from logitkit.optimize.proximal import hessians
from logitkit.penalties.elastic_net import PenaltyFactors


def wide_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMATS = {
    "dense": np.asarray,
    "fortran": np.asfortranarray,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "csr int64": lambda X: wide_indices(sparse.csr_array(X)),
    "csc int64": lambda X: wide_indices(sparse.csc_array(X)),
}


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


@pytest.mark.parametrize("store", FORMATS.values())
def test_a_strong_lasso_leaves_the_intercept_free(store):
    data = two_by_two()
    model = lk.LogisticRegression(C=1e-3, penalty="l1").fit(store(data[["x"]].to_numpy()), data.y)
    assert model.coef_[0, 0] == 0
    assert model.intercept_[0] == pytest.approx(np.log(35 / 45), abs=1e-12)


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


def test_settings_by_name():
    data = lattice().assign(g=np.array(list("abcd"))[np.arange(200) % 4])
    model = lk.fit(
        "y ~ x1 + x2 + g", data, penalty=10, l1_ratio=1, penalty_factor={"x1": 0, "x2": 0}
    )
    assert_allclose(model.coef, [*D_COEF, 0, 0, 0], rtol=1e-7)
    assert model.selected == ["x1", "x2"]
    text = str(model.summary())
    assert "lasso" in text
    assert "Selected: 2 of 5" in text
    assert "g[T.b]" not in text
    assert "p-value" not in text
    held = lk.fit("y ~ x1 + x2 + g", data, bounds={"x2": (0, None), "g": (0, 0)})
    assert_allclose(held.coef[:2], lk.fit("y ~ x1", data).coef)
    assert (held.coef[2:] == 0).all()
    assert held.se.isna().all()
    table = lk.LogisticRegression(
        C=1e-4, l1_ratio=1, penalty_factor={"g[b]": 0}, bounds={"x1": (0.1, 2)}
    )
    assert (table.fit(data.drop(columns="y"), data.y).coef_[0] != 0).tolist() == [1, 0, 0, 1, 0, 0]
    with pytest.raises(lk.OptionError, match="Did you mean 'x1'"):
        lk.fit("y ~ x1", data, penalty=1, penalty_factor={"x11": 0})


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_free_columns_can_still_be_redundant_or_separate(l1_ratio):
    data = lattice().assign(copy=lambda d: 2 * d.x1, flag=lambda d: (d.y == 1) & (d.index < 20))
    options = {"penalty": 0.1, "l1_ratio": l1_ratio}
    model = lk.fit("y ~ x1 + x2 + copy", data, penalty_factor={"x1": 0, "copy": 0}, **options)
    assert model.aliased == ["copy"]
    with pytest.raises(lk.SeparationError, match="'flag'"):
        lk.fit("y ~ x1 + flag", data, penalty_factor={"flag": 0}, **options)
    with pytest.warns(lk.SeparationWarning, match="'flag'"):
        lk.LogisticRegression(C=np.inf, bounds=(0, None)).fit(data[["x1", "flag"]], data.y)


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


def test_nan_in_a_sparse_matrix_is_located():
    X = lattice()[["x1", "x2"]].to_numpy() + np.array([0, 2000])
    fitted = lk.LogisticRegression().fit(X, lattice().y)
    for column in 0, 1:
        bad = X.copy()
        bad[31, column] = np.nan
        for call in fitted.predict, lambda X: lk.LogisticRegression(l1_ratio=1).fit(X, lattice().y):
            with pytest.raises(lk.DataError, match=f"NaN at row 31, column {column}"):
                call(sparse.csc_array(bad))


def test_multinomial_bounds_need_a_penalty():
    with pytest.raises(lk.OptionError, match="needs a penalty"):
        lk.fit("y ~ x", expand([[5, 4, 3], [3, 4, 5]]), family="multinomial", bounds={"x": (0, 9)})


@pytest.mark.parametrize("rate", ["auto", 1.0])
def test_gradient_descent_on_sparse_input(rate):
    X, y = lattice()[["x1", "x2"]].to_numpy().clip(0), lattice().y
    descent = lk.LogisticRegression(solver="gradient-descent", learning_rate=rate, max_iter=2000)
    expected = flat(lk.LogisticRegression().fit(X, y))
    assert_allclose(flat(descent.fit(sparse.csr_array(X), y)), expected, atol=3e-3)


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


def grouped_fit(family, X, y, groups, C, l1_ratio=1.0, store=Dense, factors=None):
    likelihood = FAMILIES[family].likelihood(y.max() + 1, "logit")
    problem = Problem(store(X), y, np.bincount(y), likelihood)
    path = PenaltyPath(problem, None, PenaltyFactors(factors, None, groups))
    return solve(path.at(C or path.span(1.0)[0], l1_ratio))


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.parametrize("shape", [(300, 12), (200, 900), (30_000, 24)])
@pytest.mark.parametrize("store", [Dense, lambda X: Sparse.of(sparse.csr_array(X))])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.6])
def test_a_group_lasso_meets_its_optimality_conditions(family, shape, store, l1_ratio):
    rng = np.random.default_rng(1)
    groups = np.arange(shape[1]) // 4 * 2 + (np.arange(shape[1]) % 4 == 3)  # threes and ones
    X = rng.normal(size=shape) + 2 * rng.normal(size=(shape[0], groups.max() + 1))[:, groups]
    X *= rng.random(shape) < (0.05 if shape[1] > 100 and store is not Dense else 1)
    y, C = outcome(rng, family, "logit", X[:, :4], 1.5, 3), 4 / shape[0] ** 0.5 / X.std() ** 1.5 / 3
    solution = grouped_fit(family, X, y, groups, C, l1_ratio, store)
    intercepts, slopes, cuts = solution.coefficients
    likelihood = solution.workspace.problem.likelihood
    terms = likelihood.terms(slopes @ X.T + intercepts[:, None], cuts, likelihood.encode(y), None)
    gradient = C * terms.residual @ X + (1 - l1_ratio) * slopes
    used = [slopes[:, groups == group].any() for group in np.unique(groups)]
    assert solution.converged
    assert 0 < sum(used) < len(used)
    for group, is_used in enumerate(used):
        members = groups == group
        weight, values = l1_ratio * members.sum() ** 0.5, slopes[:, members]
        if is_used:
            assert values[:, X[:, members].any(0)].all()
            pull = -weight * values / np.linalg.norm(values)
            assert_allclose(gradient[:, members], pull, atol=1e-5)
        else:
            assert np.linalg.norm(gradient[:, members]) <= weight * (1 + 1e-9)


def test_groups_of_one_are_the_plain_lasso_and_a_path_starts_where_the_first_group_enters():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(400, 9))
    y = outcome(rng, "binary", "logit", X[:, :3])
    plain = lk.LogisticRegression(C=0.1, l1_ratio=1, tol=0).fit(X, y)
    alone = grouped_fit("binary", X, y, np.arange(9), 0.1)
    assert_allclose(alone.coefficients.slopes, plain.coef_, atol=1e-8)
    groups = np.arange(9) // 3
    first = 3**0.5 / np.linalg.norm((X.T @ (y - y.mean())).reshape(3, 3), axis=1).max()
    strongest = grouped_fit("binary", X, y, groups, None)
    assert not strongest.coefficients.slopes.any()
    assert strongest.workspace.problem.penalty.lasso == pytest.approx(3**0.5 / first, rel=1e-5)
    assert (
        np.count_nonzero(grouped_fit("binary", X, y, groups, 1.01 * first).coefficients.slopes) == 3
    )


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


@pytest.mark.parametrize("twins", [None, 1e-3, 1e-5])
def test_a_ridge_on_8_bit_products_reaches_the_exact_optimum(twins, monkeypatch):
    rng = np.random.default_rng(3)
    X = rng.standard_t(3, size=(1600, 1300)) * rng.lognormal(size=1300)
    hidden = rng.normal(size=1600)
    if twins:  # their difference matters, and is far below one step of 8 bits
        X[:, 0] = 1e5 * rng.normal(size=1600)
        X[:, 1] = X[:, 0] + 1e5 * twins * hidden
    y = rng.logistic(size=1600) < 2 * hidden + X[:, 2:9].sum(1) / 3
    used, product = [], QuantisedColumns.rough_product
    monkeypatch.setattr(QuantisedColumns, "rough_product", lambda *a: used.append(1) or product(*a))
    rough = lk.LogisticRegression(C=0.001).fit(X, y)
    assert used
    monkeypatch.setattr("logitkit.optimize.newton.conjugate_gradients.LARGE", np.inf)
    exact = lk.LogisticRegression(C=0.001, tol=1e-8).fit(X, y)
    assert rough.loss_curve_[-1] == pytest.approx(exact.loss_curve_[-1], rel=1e-7)
    assert_allclose(rough.decision_function(X), exact.decision_function(X), atol=5e-3)


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_terms_enter_a_group_lasso_whole(family, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.choice(list("abcde"), 900) for name in "gh"})
    data = data.assign(x=rng.normal(size=900), z=rng.normal(size=900))
    data["y"] = outcome(rng, family, "logit", np.c_[data.x, 3.0 * (data.g == "b")], 3.0, 3)
    options = {"family": family, "penalty": 0.04, "l1_ratio": 1}
    formula = "y ~ g + h + bs(x, df=4) + bs(z, df=4)"
    plain, grouped = (lk.fit(formula, data, penalty_groups=g, **options) for g in (None, "terms"))
    wanted = [name for name in grouped.coef.index if name.startswith(("g[", "bs(x"))]
    assert grouped.selected == wanted != plain.selected
    grouped.save(tmp_path / "model.json")
    assert "group lasso" in str(lk.load(tmp_path / "model.json").summary())
    with pytest.raises(lk.OptionError, match="cannot have bounds"):
        lk.fit(formula, data, penalty_groups="terms", bounds={"g": (0, None)}, **options)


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


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_an_estimator_takes_groups_by_term_by_label_or_by_name(family, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(list("abcde"), 900) for name in "gh"})
    X = X.assign(x=rng.normal(size=900), z=rng.normal(size=900))
    y = outcome(rng, family, "logit", np.c_[X.x, 3.0 * (X.g == "b")], 3.0, 3)
    model = estimator(family, C=0.08, l1_ratio=1, tol=0, penalty_groups="terms").fit(X, y)
    assert np.atleast_2d(model.coef_).any(0).tolist() == [True] * 5 + [False] * 5 + [True, False]
    for groups in list("ggggghhhhhxz"), np.repeat([7, 1, 2, 3], [5, 5, 1, 1]), {"g": 0, "h": 1}:
        other = estimator(family, C=0.08, l1_ratio=1, tol=0, penalty_groups=groups).fit(X, y)
        assert_allclose(other.coef_, model.coef_, atol=1e-7)
        other.save(tmp_path / "model.json")
        loaded = lk.load(tmp_path / "model.json")
        assert np.array_equal(loaded.penalty_groups, groups)
        assert "group lasso" in str(loaded.summary())
    assert_allclose(model.path(X, y, Cs=[0.01, 0.08]).coefs[1], model.coef_, atol=1e-7)


def test_cross_validation_keeps_groups_whole():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 60))
    y = rng.logistic(size=300) < 2 * X[:, 0] - 2 * X[:, 7]
    options = {"l1_ratios": [1.0], "rule": "1se", "penalty_groups": np.arange(60) // 3}
    used = lk.LogisticRegressionCV(**options).fit(X, y).coef_.reshape(20, 3) != 0
    assert (used.all(1) == used.any(1)).all()
    assert used[[0, 2]].all()
    assert used.mean() < 0.5


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lk.LogisticRegression(penalty_groups=[0, 0, 1]), "needs a lasso"),
        (lk.OrdinalRegression(l1_ratio=1, penalty_groups=[0, 0, 1]), "needs a lasso"),
        (lk.LogisticRegressionCV(penalty_groups=[0, 0, 1]), "needs a lasso"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups=[0, 1]), "each of the 3 columns"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups="abc"), "takes 'terms'"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups=3), "takes 'terms'"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups=[0, None, 2]), "a number or text"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups=[0, np.nan, 1]), "a number or text"),
    ],
)
def test_groups_that_mean_nothing_are_refused(model, message):
    X = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.raises(lk.OptionError, match=message):
        model.fit(X, np.arange(40) % 2)
