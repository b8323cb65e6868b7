"""The default fit where the usual answers to separation would stall."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import logitkit as lk
from logitkit.fitting import marginal, remedies

pytestmark = pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning")


def shops(n=1500, n_levels=150, n_classes=2):
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(1.0, n_levels + 1)
    codes, x = rng.choice(n_levels, n, p=odds / odds.sum()), rng.normal(size=n)
    latent = x + rng.normal(size=n_levels)[codes] + rng.logistic(size=n)
    y = np.digitize(latent, np.quantile(latent, np.linspace(0, 1, n_classes + 1)[1:-1]))
    return pd.DataFrame({"x": x, "shop": [f"shop{c}" for c in codes], "code": codes, "y": y})


@pytest.mark.parametrize(
    ("term", "group", "family"),
    [("shop", "shop", "binary"), ("C(code)", "code", "ordinal"), ("shop", "shop", "multinomial")],
)
def test_a_large_factor_that_separates_is_a_random_intercept(term, group, family, tmp_path):
    data = shops(600, 80, 2 if family == "binary" else 3)
    with pytest.warns(lk.SeparationWarning, match=f"{group} is pooled") as raised:
        model = lk.fit(f"y ~ x + {term}", data, family=family)
    assert [each.filename for each in raised] == [__file__]
    mixed = lk.fit(f"y ~ x + (1 | {group})", data, family=family)
    assert np.asarray(model.se) == pytest.approx(np.asarray(mixed.se), rel=1e-3)
    new = pd.concat([data[:5], data[:5].assign(shop="new", code=999)])
    model.save(tmp_path / "model.json")
    for each in model, lk.load(tmp_path / "model.json"):
        assert each.predict_proba(new) == pytest.approx(mixed.predict_proba(new), abs=1e-5)


def test_a_pooled_factor_is_validated_on_rows_and_predicts_better_than_none():
    pooled, without = (lk.fit(f, shops()).cross_validate() for f in ("y ~ x + shop", "y ~ x"))
    assert pooled.log_loss < without.log_loss - 0.02


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + shop", {"reference": {"shop": "shop1"}}),
        ("y ~ x * shop", {}),
        ("y ~ x + shop - 1", {}),
    ],
)
def test_what_is_not_pooled(formula, options):
    assert not lk.fit(formula, shops(), **options).random_covariance


def test_the_remedy_is_announced_before_its_work(monkeypatch):
    monkeypatch.setattr(marginal, "estimate_marginal", None)
    monkeypatch.setattr(remedies, "solve_fully", None)
    for data, family in (shops(), "binary"), (shops(2000, 12, 30), "multinomial"):
        with warnings.catch_warnings(action="error"), pytest.raises(lk.SeparationWarning):
            lk.fit("y ~ x + shop", data, family=family)


def test_a_weak_prior_stands_in_for_a_slow_firth_fit():
    rng = np.random.default_rng(1)
    X = np.column_stack([np.ones(3000), rng.normal(size=(3000, 120)), np.arange(3000) < 6])
    y = (rng.logistic(size=3000) < X[:, 1]) | (X[:, -1] == 1)
    with pytest.warns(lk.SeparationWarning, match="'x120'.*weak normal prior"):
        model = lk.fit("y ~ .", pd.DataFrame(X[:, 1:]).add_prefix("x").assign(y=y, twin=X[:, 5]))
    assert list(model.aliased) == ["twin"]
    prior, p = np.diag([0] * 121 + [2.5**-2]), expit(X @ model.coef)
    assert X.T @ (y - p) == pytest.approx(prior @ model.coef, abs=1e-6)
    covariance = np.linalg.inv(X.T * (p * (1 - p)) @ X + prior)
    assert model.se.to_numpy() == pytest.approx(np.sqrt(covariance.diagonal()))
    assert np.isfinite(model.intervals()).all(axis=None)
    assert "weak prior" in str(model.summary())


def test_the_prior_narrows_where_columns_are_nearly_as_many_as_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1300, 200))).add_prefix("x")
    data["y"] = rng.logistic(size=1300) < data.sum(axis=1) / 7
    assert lk.fit("y ~ .", data[:300]).evaluate(data[300:]).log_loss < np.log(2) - 0.05


def test_a_prior_among_many_classes_does_not_depend_on_the_first():
    data = shops(2000, 12, 30)
    model, flipped = (
        lk.fit("y ~ x + shop", d, family="multinomial") for d in (data, data.assign(y=-data.y))
    )
    assert np.isfinite(model.se).all(axis=None)
    assert model.predict_proba(data) == pytest.approx(
        flipped.predict_proba(data)[:, ::-1], abs=1e-6
    )


def test_clustered_errors_keep_the_uncertainty_of_the_prior():
    data = shops(4000, 400).assign(town=np.arange(4000) % 1000)
    model = lk.fit("y ~ x + shop", data, cluster="town")
    pairs = data.groupby("shop").y.agg(["size", "nunique"]).query("size == 2 and nunique == 1")
    assert model.se[[f"shop[T.{shop}]" for shop in pairs.index]].min() > 1
    assert model.se["x"] == pytest.approx(lk.fit("y ~ x + shop", data).se["x"], rel=0.2)


def test_more_columns_than_rows_get_a_ridge_near_the_tuned_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1)) * 0.3 + rng.normal(size=(400, 500))
    data = pd.DataFrame(X).add_prefix("x").assign(y=rng.logistic(size=400) < 6 * X.mean(1))
    with pytest.warns(lk.SeparationWarning, match="501 coefficients can fit 80 rows"):
        model = lk.fit("y ~ .", data[:80])
    tuned = lk.fit("y ~ .", data[:80], penalty="cv")
    assert model.separated
    assert model.evaluate(data[80:]).log_loss < 1.05 * tuned.evaluate(data[80:]).log_loss
