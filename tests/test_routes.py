"""Every way to a fit gives the same estimates, errors, notes, refusals and reasons."""

import json
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from surveys import survey

import logitkit as lk

ROUTES = ["file", "command line", "streamed", "dask", "saved"]


@pytest.fixture
def fit(tmp_path, run):
    """`y ~ .` by a route, with options that are also flags."""

    def fit(route, data, **options):
        data.to_csv(path := tmp_path / "table.csv", index=False)
        if route == "command line":
            flags = [part for name, value in options.items() for part in (f"--{name}", value)]
            status, _, errors = run("fit", path, "--target", "y", "--save", saved, *flags)
            if status:
                raise lk.DataError(errors)
            return lk.load(saved)
        if route == "saved":
            lk.fit("y ~ .", data, **options).save(saved)
            return lk.load(saved)
        if route == "dask":
            return lk.fit("y ~ .", dd.from_pandas(data, npartitions=3), **options)
        return lk.fit("y ~ .", path, memory="1MB" if route == "streamed" else None, **options)

    saved = tmp_path / "model.json"
    return fit


def skewed(family="binary", rows=3000):
    data = survey(family, rows)
    return data.assign(x=np.exp(2 * data.x).round(6))[["x", "z", "g", "c", "y"]]


def reasons(model, data, folder):
    data.to_csv(folder / "new.csv", index=False)
    model.predict_file(folder / "new.csv", folder / "scored.csv", reasons=2, direction="both")
    return pd.read_csv(folder / "scored.csv").filter(regex="reason|contribution")


def notes(model):
    found = json.loads(json.dumps(model.summary().to_dict()))
    # Flexible fits need their rows in memory, so only there are they suggested.
    of_one_route = re.compile("^Read in|flexible=True")
    return [note for note in found["warnings"] + found["notes"] if not of_one_route.search(note)]


@pytest.mark.filterwarnings("ignore::logitkit.MissingCodeWarning")
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("family", "options"), [("binary", {"cluster": "c"}), ("multinomial", {}), ("ordinal", {})]
)
def test_routes_agree_with_a_frame(route, family, options, fit, tmp_path):
    data = skewed(family).assign(
        age=lambda d: np.where(d.index % 30, 20 + d.index % 47, -99), site="north"
    )
    data.loc[::50, "z"], data.loc[5, "x"] = np.nan, 1e5
    found = fit(route, data, family=family, **options)
    expected = lk.fit("y ~ .", data, family=family, **options)
    assert_allclose((found.coef - expected.coef) / expected.se, 0, atol=1e-3)
    assert_allclose(found.se, expected.se, rtol=1e-3)
    assert notes(found) == notes(expected)
    assert len(notes(found)) >= 4
    new = data[100:200].dropna()
    assert_frame_equal(reasons(found, new, tmp_path), reasons(expected, new, tmp_path), atol=1e-3)


COUNTS = pd.DataFrame(
    [
        (a, b, y, 5 + 7 * y * (a == "u") + len(b))
        for a in "uvw"
        for b in ("p", "qq")
        for y in (0, 1)
    ],
    columns=["a", "b", "y", "Freq"],
)
TYPO = skewed().assign(y=lambda d: np.where(d.index == 9, "godo", np.where(d.y, "good", "bad")))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (COUNTS, "table of counts"),
        (COUNTS.rename(columns={"Freq": "people"}), "table of counts"),
        (TYPO, "'godo'"),
        (skewed().assign(y=1), "only one class"),
    ],
    ids=["counts", "unnamed counts", "typo", "one class"],
)
def test_routes_refuse_alike(route, data, message, fit):
    with pytest.raises(lk.DataError, match=message):
        fit(route, data)


@pytest.mark.parametrize("C", [1.0, np.inf])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("form", ["frame", "rows", "columns", "dask"])
def test_an_estimator_agrees_with_fit(form, weighted, C, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(0, 1.5, (40_001, 12))).add_prefix("x")
    data = X.assign(y=rng.logistic(size=len(X)) < (X.x0 - X.x1 + X.x2 - X.x3) / 20)
    weights = rng.integers(1, 4, len(X)) if weighted else None
    given = {
        "frame": lambda: X,
        "rows": lambda: np.ascontiguousarray(X),
        "columns": lambda: np.asfortranarray(X),
        "dask": lambda: dd.from_pandas(X, npartitions=3).to_dask_array(lengths=True),
    }[form]()
    found = lk.LogisticRegression(C=C, tol=0).fit(given, data.y.to_numpy(), weights)
    counts = {"weights": "w"} if weighted else {}
    expected = lk.fit("y ~ .", data.assign(w=weights) if weighted else data, C=C, **counts)
    assert_allclose(found.coef_[0], expected.coef[1:], atol=1e-6)
    assert_allclose(found.summary().table.get("se", expected.se), expected.se, rtol=1e-4)
    new = X[:300]
    assert_frame_equal(reasons(found, new, tmp_path), reasons(expected, new, tmp_path), atol=1e-4)


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.parametrize("weights", [None, "w", "fraction"])
def test_an_estimator_is_evaluated_as_a_model_is(family, weights):
    train, test = (survey(family, 500, seed).eval("fraction = w / 3") for seed in (0, 1))
    kind = lk.OrdinalRegression if family == "ordinal" else lk.LogisticRegression
    estimator = kind(C=np.inf, tol=0).fit(train[["x", "g"]], train.y, train.get(weights))
    expected = lk.fit("y ~ x + g", train, family=family, weights=weights).evaluate(test)
    found = estimator.evaluate(test[["x", "g"]], test.y, test.get(weights))
    assert found.scores == pytest.approx(expected.scores, rel=1e-5)


@pytest.mark.parametrize("C", [1.0, np.inf])
@pytest.mark.parametrize("form", [pd.DataFrame, np.array, sparse.csr_array])
def test_an_estimator_plots_and_reports(form, C):
    data = survey(rows=300)
    X = form(data[["x", "z"]].astype(float))
    estimator = lk.LogisticRegression(C=C).fit(X, data.y)
    held_out = estimator.evaluate(X, data.y)
    assert estimator.plot.roc(data=held_out).lines
    assert estimator.plot.forest().get_yticklabels()
    page = estimator.report(None, X, data.y)
    assert f"{held_out.auc:.4f}" in page
    assert "LogisticRegression(" in page
    with pytest.raises(lk.OptionError, match="evaluate"):
        estimator.plot.roc()
    with pytest.raises(lk.DataError, match="y has 2"):
        estimator.evaluate(X, data.y + 1)


@pytest.mark.parametrize("C", [1e-5, 0.02])
def test_a_sparse_lasso_gives_the_reasons_that_fit_does(C, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.exponential(size=(500, 200))).add_prefix("x")
    y = rng.logistic(size=500) < 2 * (X.x0 - X.x1)
    found = lk.LogisticRegression(C=C, l1_ratio=1, tol=0).fit(X, y)
    expected = lk.fit("y ~ .", X.assign(y=y), C=C, l1_ratio=1)
    assert_frame_equal(reasons(found, X, tmp_path), reasons(expected, X, tmp_path), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"C": 0.1, "l1_ratio": 1}])
def test_reasons_on_partitions_rest_on_all_the_rows(options, tmp_path, monkeypatch):
    monkeypatch.setattr("logitkit.partitions.sampling._SAMPLE_ROWS", 400)
    data = skewed().assign(w=np.arange(3000) % 3 + 1)
    found, expected = (
        reasons(lk.fit("y ~ x + z + g", rows, **options), data[:50], tmp_path)
        for rows in (dd.from_pandas(data, npartitions=3), data)
    )
    assert_frame_equal(found, expected, rtol=1e-3)


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1, "C": 0.05}, {"fit_intercept": False}])
def test_a_tiny_estimators_reasons_are_measured_from_the_mean_row(options, tmp_path):
    data = skewed(rows=200)
    X, weights = data[["x", "z"]], np.arange(200) % 3 + 1
    estimator = lk.LogisticRegression(**options).fit(X, data.y, weights)
    moves = (X - np.average(X, axis=0, weights=weights)) * estimator.coef_
    total = reasons(estimator, X, tmp_path).filter(like="contribution").sum(axis=1)
    assert_allclose(total, moves.sum(axis=1), atol=1e-9)
