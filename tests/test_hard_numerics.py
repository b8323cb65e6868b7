"""Data on which solvers stop in the wrong place, for every family and both ways in."""

import numpy as np
import oracles
import pandas as pd
import pytest
from generated import outcome
from known import D_COEF, D_LOGLIK, D_SE, MODELS, T_COEF, T_SE, expand, flat, lattice, two_by_two
from numpy.testing import assert_allclose

import logitkit as lk

every_model = pytest.mark.parametrize(("family", "link"), MODELS)


def unpenalised(X, y, **weights):
    return lk.LogisticRegression(C=np.inf).fit(X, y, **weights)


def table(family, link, rows=400):
    rng = np.random.default_rng(3)
    Z = rng.normal(size=(rows, 2)).round(2)
    return pd.DataFrame({"a": Z[:, 0], "b": Z[:, 1], "y": outcome(rng, family, link, Z, 1.5)})


def fit(data, family, link, formula="y ~ a + b", **options):
    return lk.fit(formula, data, family=family, link=link, **options)


@pytest.mark.parametrize(("size", "events"), [(20_000, (2, 10)), (1_000_000, (10, 50))])
def test_rare_events(size, events):
    counts = [[size - count, count] for count in events]
    odds = np.log([count / (size - count) for count in events])
    expected = [odds[0], odds[1] - odds[0]]
    rows = expand(counts)
    cells = expand([[1, 1], [1, 1]]).assign(w=np.ravel(counts))
    assert_allclose(lk.fit("y ~ x", cells, weights="w").coef, expected, rtol=1e-9)
    assert_allclose(lk.fit("y ~ x", rows).coef, expected, rtol=1e-5)
    assert_allclose(flat(unpenalised(cells[["x"]], cells.y, sample_weight=cells.w)), expected, 1e-6)
    estimator = unpenalised(rows[["x"]], rows.y)
    assert_allclose(flat(estimator), expected, rtol=1e-3)
    assert_allclose(estimator.summary().table.estimate, expected, rtol=1e-8)


@pytest.mark.parametrize("unit", [60, 86_400])
def test_timestamps(unit):
    data = lattice().assign(x1=lambda d: 1.7e9 + unit * d.x1)
    model = lk.fit("y ~ x1 + x2", data)
    assert model.loglik == pytest.approx(D_LOGLIK, abs=1e-6)
    assert_allclose([model.coef.x1 * unit, model.se.x1 * unit], [D_COEF[1], D_SE[1]], rtol=1e-6)
    assert_allclose(unpenalised(data[["x1", "x2"]], data.y).coef_[0] * [unit, 1], D_COEF[1:], 1e-6)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("copies", [1, 2000])
def test_float32_years(order, copies):
    data = lattice().assign(x1=lambda d: 2015 + np.round(2 * d.x1))
    X = np.array(np.tile(data[["x1", "x2"]], (copies, 1)), np.float32, order=order)
    summary = unpenalised(X, np.tile(data.y, copies)).summary()
    assert_allclose(summary.table.estimate, [-988.7707, 0.4904791, -0.7440874], rtol=1e-6)


@every_model
@pytest.mark.parametrize("rows", [400, 30_000])
@pytest.mark.parametrize(
    ("scale", "shift"), [((1e-6, 1), 0), ((1e-8, 1e8), 0), ((1e-90, 1e90), 0), ((6000, 1), 1.7e9)]
)
def test_units_and_origins_do_not_matter(family, link, rows, scale, shift):
    data = table(family, link, rows)
    plain = fit(data, family, link)
    moved = fit(data.assign(a=data.a * scale[0] + shift, b=data.b * scale[1]), family, link)
    assert moved.loglik == pytest.approx(plain.loglik, rel=1e-10)
    for column, factor in zip("ab", scale, strict=True):
        assert_allclose(moved.coef.loc[column] * factor, plain.coef.loc[column], rtol=1e-7)
        assert_allclose(moved.se.loc[column] * factor, plain.se.loc[column], rtol=1e-7)


@pytest.mark.parametrize("far", [9_999_999, 1e12, 9.97e36])
@pytest.mark.parametrize("both", [False, True])
def test_a_far_row_that_agrees_changes_nothing(far, both):
    data = pd.concat([lattice(), pd.DataFrame({"x1": [far], "x2": [-far * both], "y": [1]})])
    model = lk.fit("y ~ x1 + x2", data)
    assert not model.separated
    assert_allclose([model.coef, model.se], [D_COEF, D_SE], rtol=1e-6)
    assert "Check x1: it has an extreme value" in str(model.summary())
    assert_allclose(flat(unpenalised(data[["x1", "x2"]], data.y)), D_COEF, rtol=1e-3)


@every_model
@pytest.mark.parametrize("rows", [400, 30_000])
@pytest.mark.parametrize("penalty", [0, 1e-3])
def test_a_far_row_in_any_family(family, link, rows, penalty):
    data, far = table(family, link, rows), {"a": [1e7], "b": [0.0]}
    options = {"C": 1 / penalty if penalty else None}
    plain = fit(data, family, link, **options)
    agreeing = pd.concat([data, pd.DataFrame(far | {"y": plain.predict(far)})])
    assert_allclose(fit(agreeing, family, link, **options).coef, plain.coef, rtol=1e-6)


@pytest.mark.parametrize("copies", [1, 200])
def test_a_far_row_that_disagrees_pins_its_slope_near_zero(copies):
    rest = pd.concat([lattice()] * copies)
    model = lk.fit("y ~ x1 + x2", pd.concat([rest, pd.DataFrame({"x1": [1e9], "x2": 0, "y": 0})]))
    assert -1e-7 < model.coef.x1 < 0
    assert model.loglik == pytest.approx(lk.fit("y ~ x2", rest).loglik, rel=1e-7)


@pytest.mark.parametrize("offset", [3, 10, 40, -800])
def test_a_constant_offset_moves_only_the_intercept(offset):
    model = lk.fit("y ~ x", two_by_two().assign(o=offset), offset="o")
    assert_allclose([model.coef, model.se], [T_COEF - [offset, 0], T_SE], rtol=1e-9)
    assert model.null_loglik == pytest.approx(35 * np.log(35 / 80) + 45 * np.log(45 / 80))
    assert_allclose(model.predict_proba({"x": [0], "o": [offset]}), [[0.75, 0.25]])


@every_model
@pytest.mark.parametrize("slope", [0.5, 25])
def test_an_offset_takes_over_part_of_a_slope(family, link, slope):
    data = table(family, link)
    plain, shifted = (
        fit(data, family, link),
        fit(data.assign(o=slope * data.a), family, link, offset="o"),
    )
    assert_allclose(shifted.coef.loc["a"] + slope, plain.coef.loc["a"], rtol=1e-7)
    assert_allclose(shifted.se, plain.se, rtol=1e-7)
    assert shifted.null_loglik != plain.null_loglik


@every_model
def test_powers_of_a_year_fit_as_well_as_orthogonal_ones(family, link):
    data = table(family, link).assign(year=lambda d: 2010 + np.round(4 * d.a))
    raw = fit(data, family, link, "y ~ b + year + I(year^2) + I(year^3)")
    orthogonal = fit(data, family, link, "y ~ b + poly(year, 3)")
    assert raw.aliased == []
    assert raw.loglik == pytest.approx(orthogonal.loglik, rel=1e-9)
    assert_allclose(raw.se.loc["b"], orthogonal.se.loc["b"], rtol=1e-6)
    assert_allclose(raw.p_values.iloc[-1], orthogonal.p_values.iloc[-1], rtol=1e-6)


def _sorted_rows(X, y, rng):
    order = np.lexsort([X[:, 0], y])
    return X[order], y[order]


def _periodic(X, y, rng):
    for column, period in enumerate([2, 7, 24, 96]):
        X[:, column] = np.arange(len(y)) % period == 1
    y[::12] = 1
    return X, y


def _rare_column(X, y, rng):
    X[:, 3] = 0
    X[[11, 5003, 70_001], 3], y[[11, 5003, 70_001]] = 1, [1, 0, 1]
    return X, y


def _rare_reference_level(X, y, rng):
    X[:, 1] = X[:, 0] > 0
    X[:, 2] = 1 - X[:, 1]
    X[[77, 78, 90_001], 1:3], y[[77, 78, 90_001]] = 0, [0, 0, 1]
    return X, y


def _rare_class(X, y, rng):
    return X, np.isin(np.arange(len(y)), rng.choice(len(y), 30)).astype(int)


def _heavy_tails(X, y, rng):
    X[:, 5:] = rng.standard_cauchy(X[:, 5:].shape)
    return X, y


def _collinear_but_for_a_few_rows(X, y, rng):
    X[:, 7] = X[:, 0] - X[:, 1]
    X[[5, 6, 99_000], 7] += [1, -2, 3]
    y[[5, 6, 99_000]] = 1
    return X, y


@pytest.mark.parametrize(
    "spoil",
    [
        _sorted_rows,
        _periodic,
        _rare_column,
        _rare_reference_level,
        _rare_class,
        _heavy_tails,
        _collinear_but_for_a_few_rows,
    ],
)
@pytest.mark.parametrize("C", [np.inf, 10.0])
def test_a_sample_never_decides_the_answer(spoil, C):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(120_000, 8))
    X, y = spoil(X, outcome(rng, "binary", "logit", X), rng)
    theta, errors = oracles.binary_newton(X, y, ridge=1 / C)

    def objective(theta):
        loss = np.logaddexp(0, (1 - 2 * y) * (theta[0] + X @ theta[1:])).sum()
        return loss + theta[1:] @ theta[1:] / (2 * C)

    estimator = lk.LogisticRegression(C=C).fit(X, y)
    assert objective(flat(estimator)) <= objective(theta) * (1 + 1e-7)
    data = pd.DataFrame(X).add_prefix("x").assign(y=y)
    model = lk.fit("y ~ .", data, C=C)
    assert (abs(model.coef - theta) < 0.01 * errors).all()
    if np.inf == C:
        assert_allclose(model.se, errors, rtol=1e-3)
        assert_allclose(estimator.summary().table[["estimate", "se"]].T, [theta, errors], rtol=1e-6)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_a_rare_class_in_sorted_rows_matches_the_table_of_counts(family):
    counts = [[30_000, 2, 20_000, 9_000], [10_000, 3, 25_000, 40_000]]
    cells = expand(np.ones((2, 4), int)).assign(w=np.ravel(counts))
    small, large = (
        lk.fit("y ~ x", cells, family=family, weights="w"),
        lk.fit("y ~ x", expand(counts), family=family),
    )
    assert (abs(large.coef - small.coef) < 0.01 * small.se).all(axis=None)
    assert_allclose(large.se, small.se, rtol=1e-3)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_extreme_rows_get_finite_predictions(link):
    far = {"x": [30, 1000, -1000]}
    for family, data in ("binary", two_by_two()), ("ordinal", expand([[20, 12, 8], [8, 12, 20]])):
        model = lk.fit("y ~ x", data, family=family, link=link)
        assert np.isfinite(model.predict_log_proba(far)).all()
        assert_allclose(model.predict_proba(far).sum(1), 1)


def test_extreme_rows_keep_their_digits():
    far, data = np.array([[30.0], [1000], [-1000]]), two_by_two()
    logs = unpenalised(data[["x"]].to_numpy(), data.y).predict_log_proba(far)
    assert_allclose(logs[:2, 0], [-47.18452508, -1608.33930015], rtol=1e-8)
    assert logs[0, 1] == pytest.approx(-np.exp(-47.18452508), rel=1e-6)
    data = expand([[20, 12, 8], [8, 12, 20]])
    model = unpenalised(data[["x"]].to_numpy(), data.y)
    assert_allclose(model.predict_proba(far)[1:], [[0, 0, 1], [1, 0, 0]], atol=1e-300)
    assert model.predict_log_proba(far)[1, 0] == pytest.approx(np.log(2.5) - 2000 * np.log(2.5))
