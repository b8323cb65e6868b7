"""Records, the estimators' policies for new rows, and scikit-learn's own classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import logitkit as lk


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "z": rng.normal(size=300)})
    table["g"] = rng.choice(["b", "c", "a"], 300, p=[0.5, 0.3, 0.2])
    latent = table.x + (table.g == "b") + rng.logistic(size=300)
    table["y"] = np.where(latent > 0.5, "ill", "well")
    table["three"] = np.array(["low", "mid", "high"])[np.digitize(latent, [-0.5, 1])]
    return table


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ bs(x, df=4) * g"])
@pytest.mark.parametrize("count", [1, 5, 400])
def test_records_score_as_their_table(data, formula, count):
    model, rows = lk.fit(formula, data), data.sample(count, replace=True, random_state=0)
    expected = model.predict_proba(rows)
    assert_allclose(model.predict_proba(rows.to_dict("records")), expected, rtol=1e-12)
    assert_allclose(model.predict_proba(rows.iloc[0]), expected[:1], rtol=1e-12)
    assert_allclose(model.predict_proba(rows.iloc[0].to_dict()), expected[:1], rtol=1e-12)


def test_a_key_that_one_record_lacks_is_a_missing_value(data):
    with pytest.warns(lk.MissingDataWarning, match="'x'"):
        scores = lk.fit("y ~ x + g", data).predict_proba([{"x": 1, "g": "a"}, {"g": "a"}])
    assert np.isnan(scores).all(1).tolist() == [False, True]


@pytest.mark.parametrize("columns", [["x", "z"], ["x", "g"]])
def test_an_estimator_takes_records(data, columns):
    estimator = lk.LogisticRegression().fit(X := data[columns], data.y)
    expected = estimator.predict_proba(X[:3])
    assert_allclose(estimator.predict_proba(X[:3].to_dict("records")), expected)
    assert_allclose(estimator.predict_proba(X.iloc[0]), expected[:1])
    assert_allclose(estimator.predict_proba(X.iloc[0].to_dict()), expected[:1])


@pytest.mark.parametrize("unseen", ["average", "reference"])
@pytest.mark.parametrize("outcome", ["y", "three"])
def test_an_estimator_treats_an_unseen_level_as_a_model_does(data, outcome, unseen):
    X, new = data[["x", "g"]], pd.DataFrame({"x": [0.3, 1.0], "g": ["new", "a"]})
    estimator = lk.LogisticRegression(C=np.inf, unseen=unseen, tol=1e-10).fit(X, data[outcome])
    expected = lk.fit(f"{outcome} ~ x + g", data).predict_proba(new, unseen=unseen)
    assert_allclose(estimator.predict_proba(new), expected, rtol=1e-6)
    assert estimator.decision_function(new).shape[0] == 2
    with pytest.raises(lk.DataError, match="new"):
        estimator.set_params(unseen="error").predict(new)


@pytest.mark.parametrize("as_array", [True, False])
def test_an_estimator_imputes_as_scikit_learn_does(data, as_array, tmp_path):
    X = data[["x", "z"]].mask(np.arange(600).reshape(300, 2) % 14 == 0)
    X = X.to_numpy() if as_array else X
    ours = lk.LogisticRegression(missing="impute", tol=1e-10).fit(X, data.y)
    theirs = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True),
        sklearn.linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12),
    ).fit(X, data.y)
    ours.save(tmp_path / "model.json")
    for estimator in ours, lk.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(ours)):
        assert_allclose(estimator.predict_proba(X), theirs.predict_proba(X), rtol=1e-7)
    assert ours.n_features_in_ == 2
    assert ours.summary().table.filter(like="se").isna().all(axis=None)


def test_imputed_values_get_no_errors_and_sparse_ones_are_refused(data):
    X = data[["x", "g"]].assign(g=data.g.mask(data.z > 1))
    estimator = lk.LogisticRegression(C=np.inf, missing="impute")
    assert "imputed values" in str(estimator.fit(X, data.y).summary())
    assert "imputed values" not in str(estimator.fit(data[["x", "g"]], data.y).summary())
    with pytest.raises(lk.OptionError, match="sparse"):
        estimator.fit(sparse.eye(300, format="csr"), data.y)


@pytest.mark.parametrize("terms", ["x + z", "x + g", "g + z - 1"])
@pytest.mark.parametrize(("outcome", "options"), [("y", {"positive": "ill"}), ("three", {})])
def test_scikit_learns_own_classes_give_the_same_probabilities(data, outcome, options, terms):
    model = lk.fit(f"{outcome} ~ {terms}", data, **options)
    theirs = model.to_sklearn()
    assert type(theirs).__module__.startswith("sklearn.")
    X, order = data[list(theirs.feature_names_in_)], np.argsort(model.classes)
    assert_allclose(theirs.predict_proba(X), model.predict_proba(X)[:, order], rtol=1e-10)
    assert theirs.predict(X).tolist() == model.predict(X).tolist()


def test_an_estimator_becomes_scikit_learns_with_its_policy(data):
    array = data[["x", "z"]].to_numpy()
    estimator = lk.LogisticRegression().fit(array, data.three)
    theirs = estimator.to_sklearn()
    assert type(theirs) is sklearn.linear_model.LogisticRegression
    assert_allclose(theirs.predict_proba(array), estimator.predict_proba(array), rtol=1e-10)
    estimator = lk.LogisticRegression(unseen="average").fit(data[["x", "g"]], data.y)
    new = pd.DataFrame({"x": [0.3, 1.0], "g": ["new", "a"]})
    assert_allclose(estimator.to_sklearn().predict_proba(new), estimator.predict_proba(new))


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x * g", {}, "the term x:g"),
        ("y ~ x", {"link": "probit"}, "probit"),
        ("y ~ x", {"threshold": 0.3}, "threshold"),
        ("y ~ x", {"offset": "z"}, "offset"),
    ],
)
def test_what_scikit_learn_cannot_hold_is_refused_by_name(data, formula, options, cause):
    with pytest.raises(lk.ExportError, match=cause):
        lk.fit(formula, data, **options).to_sklearn()
