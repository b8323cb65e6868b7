import pickle
import tracemalloc

import numpy as np
import oracles
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from generated import outcome
from hypothesis import given
from hypothesis import strategies as st
from known import D_COEF, D_SE, T_COEF, T_SE, expand, flat, lattice, three_classes, two_by_two
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import logitkit as lk


def plain():
    return lk.LogisticRegression(C=np.inf)


@pytest.fixture
def xy():
    data = lattice()
    return data[["x1", "x2"]].to_numpy(copy=True), data.y.to_numpy(copy=True)


@pytest.mark.filterwarnings(
    "ignore::logitkit.SeparationWarning", "ignore::logitkit.RedundancyWarning"
)
@parametrize_with_checks(
    [
        lk.LogisticRegression(),
        plain(),
        lk.OrdinalRegression(),
        lk.LogisticRegression(l1_ratio=0.5),
        lk.LogisticRegressionCV(Cs=3, cv=3),
    ],
    expected_failed_checks=lambda estimator: (
        {"check_classifiers_classes": "text labels are never sorted"}
        if isinstance(estimator, lk.OrdinalRegression)
        else {}
    ),
)
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.mark.oracle("scikit-learn", "1.8")
def test_parameters_and_defaults_are_scikit_learns():
    theirs = linear_model.LogisticRegression().get_params() | {"solver": "auto"}
    assert theirs.items() <= lk.LogisticRegression().get_params().items()


@pytest.mark.oracle("scikit-learn", "1.7")  # from which "balanced" counts the weights
@given(
    seed=st.integers(0, 10**6),
    classes=st.integers(2, 5),
    C=st.sampled_from([0.01, 1.0, 100.0]),
    fit_intercept=st.booleans(),
    class_weight=st.sampled_from([None, "balanced", {0: 3.0}]),
    weighted=st.booleans(),
)
def test_the_optimum_is_scikit_learns(seed, classes, C, fit_intercept, class_weight, weighted):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(1, 2, (90, 4)), rng.permutation(90) % classes
    weights = rng.uniform(0.1, 3, 90) if weighted else None
    options = {"C": C, "fit_intercept": fit_intercept, "class_weight": class_weight, "tol": 1e-12}
    ours = lk.LogisticRegression(**options).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", **options).fit(X, y, weights)
    for attribute in "coef_", "intercept_":
        assert_allclose(
            getattr(ours, attribute), getattr(theirs, attribute), atol=1e-7, strict=True
        )
    for method in "predict_proba", "predict_log_proba", "decision_function":
        assert_allclose(
            getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-7, strict=True
        )
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)


def _wide(classes, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, columns)) * rng.uniform(0.1, 10, columns) + 2
    return X, np.arange(150) % classes


@pytest.mark.parametrize(
    "data",
    [
        lambda: load_breast_cancer(return_X_y=True),
        lambda: load_wine(return_X_y=True),
        lambda: load_digits(return_X_y=True),
        lambda: _wide(2, 3000),
        lambda: _wide(6, 300),
        lambda: _wide(3, 7000),
    ],
)
def test_defaults_reach_the_optimum_on_raw_and_wide_data(data):
    X, y = data()
    model = lk.LogisticRegression().fit(X, y)
    # A ridge leaves the slopes in the span of the rows, where a dense Newton solver is quick.
    span = np.linalg.svd(X, full_matrices=False)[2]
    best = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-11).fit(X @ span.T, y)

    def objective(fitted, X):
        return (
            -np.log(fitted.predict_proba(X)[np.arange(len(y)), y]).sum()
            + (fitted.coef_**2).sum() / 2
        )

    assert objective(model, X) <= objective(best, X @ span.T) * (1 + 1e-7)
    assert model.summary().to_dict()["loglik"] == pytest.approx(
        model.predict_log_proba(X)[np.arange(len(y)), y].sum(), rel=1e-5
    )


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize(("C", "columns"), [(np.inf, 3), (0.05, 3), (0.05, 1500)])
def test_an_ordinal_fit_is_a_minimum_of_the_stated_objective(link, C, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, columns))
    y = outcome(rng, "ordinal", link, X)
    model = lk.OrdinalRegression(C=C, link=link).fit(X, y)
    span = np.linalg.svd(X, full_matrices=False)[2]

    def objective(theta):
        logs = oracles.log_probabilities("ordinal", link, X @ span.T @ theta[3:], theta[:3])
        return -logs[np.arange(100), y].sum() + theta[3:] @ theta[3:] / (2 * C)

    theta = np.r_[model.thresholds_, span @ model.coef_]
    assert objective(theta) <= minimize(objective, theta, options={"maxiter": 5}).fun * (1 + 1e-7)
    expected = oracles.log_probabilities("ordinal", link, X @ model.coef_, model.thresholds_)
    assert_allclose(model.predict_proba(X), np.exp(expected), atol=1e-12)


@pytest.mark.parametrize("estimator", [lk.LogisticRegression(), lk.OrdinalRegression()])
def test_pipeline_grid_search_and_pickle(estimator, xy):
    pipeline = make_pipeline(StandardScaler(), estimator)
    grid = {f"{pipeline.steps[-1][0]}__C": [1e-4, 1.0]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", n_jobs=2, cv=3).fit(*xy)
    assert list(search.best_params_.values()) == [1.0]
    assert_array_equal(
        pickle.loads(pickle.dumps(search)).predict_proba(xy[0]), search.predict_proba(xy[0])
    )


@pytest.mark.parametrize("solver", ["lbfgs", "liblinear", "newton-cg", "sag", "saga"])
def test_other_spellings_reach_the_same_optimum(solver, xy):
    assert_allclose(
        flat(lk.LogisticRegression(None, solver=solver, tol=0.5).fit(*xy)), D_COEF, 1e-6
    )
    assert_array_equal(
        lk.LogisticRegression("l2").fit(*xy).coef_, lk.LogisticRegression().fit(*xy).coef_
    )


def test_a_warm_start_continues_and_survives_new_shapes(xy):
    model = lk.LogisticRegression(warm_start=True).fit(*xy)
    first = model.n_iter_[0]
    assert model.fit(*xy).n_iter_[0] < first
    assert model.fit(xy[0][:, :1], xy[1]).coef_.shape == (1, 1)


def test_the_summary_has_errors_only_where_they_hold(xy):
    table = plain().fit(*xy).summary().table
    assert_allclose(table[["estimate", "se"]].T, [D_COEF, D_SE], rtol=1e-7)
    for model, cure in (
        (lk.LogisticRegression(), "C=np.inf"),
        (lk.LogisticRegression(C=np.inf, class_weight="balanced"), "class_weight=None"),
    ):
        summary = model.fit(*xy).summary()
        assert "se" not in summary.table
        assert cure in str(summary)
    assert "ridge with C=1 " in str(lk.LogisticRegression().fit(*xy).summary())


def test_multinomial_and_ordinal_summaries_equal_those_of_fit():
    data = three_classes()
    for estimator, family in (plain(), "multinomial"), (lk.OrdinalRegression(), "ordinal"):
        table = estimator.fit(data[["x"]], data.y).summary().table
        expected = lk.fit("y ~ x", data, family=family).summary().table
        pd.testing.assert_frame_equal(table, expected, atol=1e-9)


def test_weights_are_counts():
    cells = expand([[1, 1], [1, 1]])
    summary = plain().fit(cells[["x"]], cells.y, [30, 10, 15, 25]).summary()
    assert_allclose(summary.table[["estimate", "se"]].T, [T_COEF, T_SE], rtol=1e-9)
    assert summary.to_dict()["n"] == 80
    assert "counts" in str(summary)


def test_rows_of_zero_weight_are_absent(xy):
    X, y = np.vstack([xy[0], [np.nan, 1e30]]), np.r_[xy[1], 2]
    model = plain().fit(X, y, np.r_[np.ones(200), 0])
    assert list(model.classes_) == [0, 1]
    assert_allclose(flat(model), D_COEF, rtol=1e-6)


@pytest.fixture
def large():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 10))
    return X, outcome(rng, "binary", "logit", X)


@pytest.mark.parametrize("C", [1.0, np.inf])
def test_a_pickle_holds_the_summary_and_no_rows(large, C):
    model = lk.LogisticRegression(C=C).fit(*large)
    saved = pickle.dumps(model)
    assert len(saved) < 10_000
    assert str(pickle.loads(saved).summary()) == str(model.summary())


def test_data_changed_after_fit_gives_no_wrong_summary(large):
    model = plain().fit(*large)
    large[0][7, 3] += 1
    with pytest.raises(lk.DataError, match="changed in place"):
        model.summary()
    assert "se" not in pickle.loads(pickle.dumps(model)).summary().table


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_tall_array_is_not_copied(order, dtype):
    rng = np.random.default_rng(0)
    X = np.array(rng.standard_normal((1_000_000, 50), np.float32), dtype, order=order)
    y = rng.logistic(size=len(X)) < X[:, 0]
    plain().fit(X, y)
    tracemalloc.start()
    lk.LogisticRegression(C=np.inf, n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("estimator", [plain(), lk.OrdinalRegression()])
@pytest.mark.parametrize("copies", [1, 1500])
def test_read_only_inputs_stay_untouched(estimator, xy, copies):
    arrays = np.tile(xy[0], (copies, 1)), np.tile(xy[1], copies), np.ones(200 * copies)
    for array in arrays:
        array.flags.writeable = False
    slopes = estimator.fit(*arrays).summary().table.estimate[["x0", "x1"]]
    assert_allclose(slopes, D_COEF[1:], rtol=1e-7)


FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.mark.parametrize("frame", FRAMES)
def test_columns_are_matched_by_name(frame, xy):
    columns = {"x1": xy[0][:, 0], "x2": xy[0][:, 1]}
    model = plain().fit(frame(columns), xy[1])
    assert list(model.feature_names_in_) == ["x1", "x2"]
    swapped = frame(dict(reversed(columns.items())))
    assert_allclose(model.predict_proba(swapped), model.predict_proba(frame(columns)))
    with pytest.raises(lk.DataError, match="no column 'x2'"):
        model.predict(frame({"x1": columns["x1"], "z": columns["x2"]}))
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(xy[0])


def test_rows_in_different_orders_are_refused():
    data = lattice()
    X = data[["x1", "x2"]].sort_values("x1")
    with pytest.raises(lk.DataError, match=r"y\.loc\[X\.index\]"):
        plain().fit(X, data.y)
    with pytest.raises(lk.DataError, match="sample_weight"):
        plain().fit(X, data.y.loc[X.index], data.x2 + 2)
    model = plain().fit(X, data.y.loc[X.index])
    assert_allclose(flat(model), D_COEF, rtol=1e-6)
    with pytest.raises(lk.DataError, match="different orders"):
        model.score(X, data.y)


@pytest.mark.parametrize("frame", FRAMES)
def test_text_columns_are_encoded_and_unseen_levels_refused(frame):
    data = two_by_two()
    X = frame({"g": np.where(data.x, "b", "a").tolist(), "z": np.arange(80) % 5 * 1.0})
    model = plain().fit(X, data.y)
    assert list(model.coef_names_) == ["g[T.b]", "z"]
    assert_allclose(flat(model), [*T_COEF, 0], atol=1e-6)
    assert list(lk.LogisticRegression().fit(X, data.y).coef_names_) == ["g[a]", "g[b]", "z"]
    assert_allclose(model.predict_proba(frame({"z": [1], "g": ["b"]})), [[0.375, 0.625]], atol=1e-6)
    with pytest.raises(lk.DataError, match="g has the unseen level 'q'"):
        model.predict(frame({"z": [1.0], "g": ["q"]}))


@pytest.mark.parametrize(
    "labels", [(False, True), ("no", "yes"), (1, 2), (-1, 1), (0.0, 1.0), (5, 10**12)]
)
@pytest.mark.parametrize("container", [np.array, list, pd.Series, pl.Series, pd.Categorical])
def test_the_last_label_is_the_event(labels, container):
    data = two_by_two()
    model = plain().fit(data[["x"]], container([labels[label] for label in data.y]))
    assert_allclose(flat(model), T_COEF, rtol=1e-6)
    assert model.predict(pd.DataFrame({"x": [0, 1]})).tolist() == list(labels)
    assert f"the event is {labels[1]}" in str(model.summary()).splitlines()[0]


def test_ordinal_text_is_never_sorted():
    data, levels = three_classes(), ["low", "medium", "high"]
    X, text = data[["x"]], np.array(levels)[data.y]
    for y in text, pd.Series(text, dtype="category"):
        with pytest.raises(lk.DataError, match="levels"):
            lk.OrdinalRegression().fit(X, y)
    for model in (
        lk.OrdinalRegression(levels=levels).fit(X, text),
        lk.OrdinalRegression().fit(X, pd.Series(pd.Categorical(text, levels, ordered=True))),
        lk.OrdinalRegression().fit(X, pl.Series(text, dtype=pl.Enum(levels))),
    ):
        assert list(model.classes_) == levels
        assert_allclose([*model.coef_, *model.thresholds_], np.log([4, 1, 4]), atol=1e-6)
        assert list(model.predict(X.iloc[[0, -1]])) == ["low", "high"]


@pytest.mark.parametrize("estimator", [lk.LogisticRegression(), plain(), lk.OrdinalRegression()])
@pytest.mark.parametrize(
    ("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")]
)
@pytest.mark.parametrize("rows", [50, 100_000])
@pytest.mark.parametrize("row", [0, 37])
def test_nan_and_infinity_are_located(estimator, bad, word, rows, row, large):
    X, y = large[0][:rows], large[1][:rows]
    fitted = clone(estimator).set_params(C=1.0).fit(X, y)
    fitted.coef_[..., 4] = 0
    X[row, 4] = bad
    for call in lambda: estimator.fit(X, y), lambda: fitted.predict_proba(X):
        with pytest.raises(lk.DataError, match=f"{word} at row {row}, column 4"):
            call()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, 0 * y), "only one class, 0"),
        (lambda X, y: (X, y, y), "only one class, 1"),
        (lambda X, y: (X[:0], y[:0]), "no rows"),
        (lambda X, y: (X, y[1:]), "200 rows but y has 199"),
        (lambda X, y: (X, y, np.ones(3)), "200 rows but sample_weight has 3"),
        (lambda X, y: (X, y, np.where(np.arange(200) == 9, -1, 1)), "is -1 at row 9"),
        (lambda X, y: (X, y, np.where(np.arange(200) == 9, np.nan, 1)), "NaN.* at row 9"),
        (lambda X, y: (X, np.where(np.arange(200) == 9, np.nan, y)), "NaN.* at row 9"),
        (lambda X, y: (X, [None] + ["a", "b"] * 99 + ["a"]), "missing.* at row 0"),
        (lambda X, y: (X, X[:, 0]), "continuous"),
        (lambda X, y: (X[:, 0], y), "2D"),
        (lambda X, y: (np.ma.masked_greater(X, 1.9), y), "NaN"),
        (
            lambda X, y: (pd.DataFrame({"age": np.r_[1, np.nan, X[2:, 0]]}), y),
            "row 1, column 'age'",
        ),
    ],
)
def test_bad_data_names_its_cause(change, message, xy):
    with pytest.raises(lk.DataError, match=message):
        lk.LogisticRegression().fit(*change(*xy))


@pytest.mark.parametrize(
    "option",
    [{"C": 0}, {"C": "1"}, {"C": np.nan}, {"solver": "adam"}, {"max_iter": 1.5}, {"tol": -1}],
)
def test_bad_parameters_are_named(option, xy):
    with pytest.raises(lk.OptionError, match=next(iter(option))):
        lk.LogisticRegression(**option).fit(*xy)


@pytest.mark.parametrize("solver", ["auto", "gradient-descent"])
def test_a_fit_cut_short_says_so(solver, xy):
    with pytest.warns(ConvergenceWarning, match="ran out of iterations after 2 steps"):
        model = lk.LogisticRegression(C=np.inf, solver=solver, max_iter=2).fit(*xy)
    assert (model.converged_, model.n_iter_[0]) == (False, 2)
    assert "did not converge" in str(model.summary())
    assert "se" not in model.summary().table


@pytest.mark.parametrize("classes", [2, 3])
def test_gradient_descent_takes_the_textbooks_steps(classes, xy):
    X, y = xy[0], xy[1] if classes == 2 else xy[1] + (np.arange(200) % 3 == 0)
    with pytest.warns(ConvergenceWarning):
        model = lk.LogisticRegression(solver="gradient-descent", learning_rate=0.3, max_iter=7).fit(
            X, y
        )
    A, targets = np.column_stack([np.ones(200), X]), np.eye(classes)[y][:, int(classes == 2) :]
    theta = np.zeros((3, targets.shape[1]))
    for _ in range(7):
        chances = expit(A @ theta) if classes == 2 else softmax(A @ theta, axis=1)
        theta -= 0.3 * (A.T @ (chances - targets) + theta * [[0], [1], [1]]) / 200
    assert_allclose(np.column_stack([model.intercept_, model.coef_]), theta.T, atol=1e-12)
    assert model.loss_curve_[0] == pytest.approx(np.log(classes))
    assert len(model.loss_curve_) == 8


@pytest.mark.parametrize("estimator", [plain(), lk.LogisticRegression(), lk.OrdinalRegression()])
def test_gradient_descent_reaches_the_optimum_on_raw_columns(estimator, xy):
    X, y = xy[0] * [1000, 0.01] + 50, xy[1] + (np.arange(200) % 3 == 0)
    descent = clone(estimator).set_params(solver="gradient-descent", max_iter=2000).fit(X, y)
    assert (np.diff(descent.loss_curve_) < 0).all()
    assert_allclose(descent.predict_proba(X), estimator.fit(X, y).predict_proba(X), atol=1e-3)


def test_sparse_coefficients_predict_the_same():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 6)), np.arange(90) % 3
    fitted = lk.LogisticRegression(l1_ratio=1, C=0.5).fit(X, y)
    coef, expected = fitted.coef_, fitted.predict_proba(X)
    assert fitted.sparsify().coef_.nnz == np.count_nonzero(coef) < coef.size
    assert_allclose(fitted.predict_proba(X), expected)
    assert_allclose(fitted.densify().coef_, coef)


def test_a_C_that_is_ignored_is_pointed_out():
    with pytest.warns(UserWarning, match="will ignore the C"):
        lk.LogisticRegression(penalty=None, C=4).fit([[0], [1], [0], [1]], [0, 0, 1, 1])
