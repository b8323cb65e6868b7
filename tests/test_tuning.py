"""Choosing a penalty by cross-validation, and text as a term."""

import io
import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from generated import outcome
from known import lattice
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import logitkit as lk
from logitkit.evaluation import make_folds
from logitkit.runtime import progress


def generated(family="binary", rows=200, columns=15):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns))
    return X, outcome(rng, family, "logit", X[:, :3], 2.0, 3)


@pytest.mark.parametrize("family", ["binary", "multinomial"])
@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_scores_equal_a_grid_search_that_scales_inside_each_fold(family, scoring):
    X, y = generated(family)
    X, Cs, ratios = X * np.logspace(-2, 2, 15), [0.01, 0.1, 3.0], [0.0, 1.0]
    model = lk.LogisticRegressionCV(Cs=Cs, l1_ratios=ratios, scale="standard", scoring=scoring).fit(
        X, y
    )
    grid = {"logisticregression__C": Cs, "logisticregression__l1_ratio": ratios}
    pipeline = make_pipeline(StandardScaler(), lk.LogisticRegression())
    search = GridSearchCV(pipeline, grid, scoring=scoring or "neg_log_loss").fit(X, y)
    assert_allclose(
        model.scores_.mean(0).T.ravel(), search.cv_results_["mean_test_score"], rtol=1e-4
    )
    assert [model.C_, model.l1_ratio_] == list(search.best_params_.values())
    assert_allclose(model.predict_proba(X), search.predict_proba(X), atol=1e-4)


def test_rare_events_are_scored_by_log_loss():
    data = lattice()
    u = (618 * np.arange(1, 201) % 1000 + 0.5) / 1000
    data["y"] = (u < expit(-3.5 + data.x1)).astype(int)
    assert 0.5 < lk.LogisticRegressionCV().fit(data[["x1", "x2"]], data.y).coef_[0, 0] < 1.02
    assert 0.5 < lk.fit("y ~ x1 + x2", data, penalty="cv").coef.x1 < 1.02


def test_grouped_folds_see_through_repeated_rows():
    X = np.tile(np.random.default_rng(0).normal(size=(40, 30)), (5, 1))
    y, groups = np.arange(200) % 2, np.arange(200) % 40
    assert -lk.LogisticRegressionCV().fit(X, y).scores_.mean(0).max() < 0.05
    honest = lk.LogisticRegressionCV().fit(X, y, groups=groups)
    assert -honest.scores_.mean(0).max() == pytest.approx(np.log(2), abs=0.03)
    data = pd.DataFrame(X).add_prefix("x").assign(y=y, person=groups)
    model = lk.fit("y ~ .", data, penalty="cv", cluster="person")
    assert "person" not in model.coef
    assert model.tuning.log_loss.min() == pytest.approx(np.log(2), abs=0.03)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_a_class_that_a_fold_lacks_is_named(scoring):
    data = lattice()
    data.loc[199, "y"] = 2
    with pytest.warns(lk.FoldWarning, match="no training rows of 2"):
        model = lk.LogisticRegressionCV(scoring=scoring).fit(data[["x1", "x2"]], data.y)
    assert np.isfinite(model.scores_).all()
    assert model.predict_proba(data[["x1", "x2"]]).shape == (200, 3)
    with pytest.warns(lk.FoldWarning, match="no training rows of 2"):
        lk.fit("y ~ x1", data, family="ordinal", penalty="cv", l1_ratio=1)
    with pytest.raises(lk.DataError, match="Too few rows of 2"):
        lk.fit("y ~ x1", data[data.y > 0], penalty="cv")


def test_the_grid_grows_until_its_best_is_inside():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 1)) + 1e-3 * rng.normal(size=(500, 2))
    y = rng.logistic(size=500) < 2000 * (X[:, 0] - X[:, 1]) + X[:, 0]
    model = lk.LogisticRegressionCV(Cs=5).fit(X, y)
    assert len(model.Cs_) == model.scores_.shape[2] > 5
    assert model.score(X, y) > 0.75
    assert len(lk.LogisticRegressionCV(Cs=[0.1, 1]).fit(X, y).Cs_) == 2


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_the_one_standard_error_rule(family):
    X, y = generated(family)
    data = pd.DataFrame(X).add_prefix("x").assign(y=y)
    options = {"family": family, "l1_ratio": 1}
    best, simple = (lk.fit("y ~ .", data, penalty="cv", rule=r, **options) for r in ("best", "1se"))
    table = best.tuning
    lowest = table.loc[table.log_loss.idxmin()]
    assert best.penalty == pytest.approx(lowest.penalty)
    assert simple.penalty == pytest.approx(
        table.penalty[table.log_loss <= lowest.log_loss + lowest.se].max()
    )
    assert len(simple.selected) < len(best.selected)
    assert_allclose(
        simple.coef, lk.fit("y ~ .", data, penalty=simple.penalty, **options).coef, atol=1e-9
    )
    assert "5-fold cross-validation" in str(best.summary())


def test_weights_count_in_folds_and_zero_removes_a_row():
    X, y = generated()
    weights = np.arange(200) % 3
    folds = list(KFold(4).split(X))
    rows = np.arange(200).repeat(weights)
    repeated = [[np.flatnonzero(np.isin(rows, part)) for part in fold] for fold in folds]
    weighted = lk.LogisticRegressionCV(cv=folds).fit(X, y, weights)
    expected = lk.LogisticRegressionCV(cv=repeated).fit(X[rows], y[rows])
    assert_allclose(weighted.scores_, expected.scores_, rtol=1e-6)


def test_folds_are_stratified_and_seeded():
    labels = np.repeat([0, 1, 2], [90, 5, 25])
    folds = list(make_folds(labels, 5, 0))
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(120))
    assert all(np.bincount(labels[fold.test]).tolist() == [18, 1, 5] for fold in folds)
    assert set(next(make_folds(labels, 5, 1)).test) != set(folds[0].test)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    lk.LogisticRegressionCV().fit(*generated())
    assert ("Cross-validating" in stream.getvalue()) == terminal


@pytest.fixture
def mail():
    rng = np.random.default_rng(0)
    filler = [f"word{i}" for i in range(300)]
    spam = rng.random(400) < 0.3
    cues = np.where(spam ^ (rng.random(400) < 0.05), "WIN a Prize!", "see you at lunch")
    messages = [f"{cue} {' '.join(rng.choice(filler, 6))}" for cue in cues]
    messages[1::20] = messages[::20]
    return pd.DataFrame(
        {"label": np.where(spam, "spam", "ham"), "message": messages, "hour": rng.random(400)}
    )


def test_text_is_scikit_learns_tf_idf_and_stays_with_the_model(mail):
    vectoriser = TfidfVectorizer()
    expected = lk.LogisticRegression(C=3, tol=0).fit(
        vectoriser.fit_transform(mail.message), mail.label
    )
    model = pickle.loads(pickle.dumps(lk.fit("label ~ text(message)", mail, C=3)))
    assert_allclose(model.coef[1:], expected.coef_[0], atol=1e-8)
    new = ["prize prize never seen", "nothing known", "12345"]
    assert_allclose(
        model.predict_proba({"message": new}), expected.predict_proba(vectoriser.transform(new))
    )
    assert mail.message[0].encode() not in pickle.dumps(model)


def test_a_text_summary_shows_the_words_for_each_side(mail):
    model = lk.fit("label ~ hour + text(message)", mail, penalty="cv")
    for_spam, for_ham = str(model.summary()).split("Words for spam")[1].split("Words for ham")
    assert "[prize]" in for_spam
    assert "[lunch]" in for_ham
    assert len(str(model.summary()).splitlines()) < 50
    assert (model.predict(mail) == mail.label).mean() > 0.85


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("label ~ text(message)", {}, "needs a penalty"),
        ("label ~ text(hour)", {"C": 1}, "column of text"),
        ("label ~ text(message):hour", {"C": 1}, "interaction"),
        ("label ~ hour", {"l1_ratio": 1}, "there is none"),
        ("label ~ hour", {"l1_ratio": [0, 1], "C": 1}, "several"),
        ("label ~ hour", {"penalty": "cv", "folds": 1}, "folds must be"),
        ("label ~ hour", {"bounds": {"hour": (1, 0)}}, "at most its upper"),
    ],
)
def test_mistakes_name_their_cause(mail, formula, options, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(formula, mail, **options)


@pytest.mark.parametrize("Cs", [3, [0.1, 1.0]])
def test_nan_is_located_in_the_callers_rows(Cs):
    X, y = generated()
    X[150, 2] = np.nan
    with pytest.raises(lk.DataError, match="NaN at row 150, column 2"):
        lk.LogisticRegressionCV(Cs=Cs).fit(X, y)


@pytest.mark.parametrize("family", ["binary", "multinomial"])
@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.oracle("scikit-learn", "1.8")  # for use_legacy_attributes
def test_paths_and_averages_are_scikit_learns(family, refit):
    X, y = generated(family, columns=4)
    options = {"Cs": [0.01, 0.1, 1.0], "cv": 3, "refit": refit, "scoring": "neg_log_loss"}
    options |= {"tol": 1e-10, "solver": "newton-cholesky"}
    ours = lk.LogisticRegressionCV(**options).fit(X, y)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        theirs = LogisticRegressionCV(**options, use_legacy_attributes=False).fit(X, y)
    for name in ("coef_", "intercept_", "C_", "scores_", "coefs_paths_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=2e-3, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)
