"""Conditional models of choices. test_surveys.py says where R's values are from."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from households import choices
from scipy.special import softmax

import logitkit as lk

(BY_R,) = json.loads(Path(__file__).with_name("households_by_r.json").read_text())["choices"]
DATA, FORMULA = choices(), "chosen ~ price + brand"
MODEL = lk.fit(FORMULA, DATA, strata="set")
CHANCES = softmax(MODEL.predict_linear(DATA).reshape(-1, 3), axis=1)


def test_public_choices_match_r(shared):
    case = json.loads((shared / "reference" / "models" / "travel_choice.json").read_text())
    model = lk.fit(case["formula"], path := shared / "data" / case["data"], **case["options"])
    expected = case["expected"]
    assert model.loglik == pytest.approx(expected["loglik"])
    assert model.se.to_dict() == pytest.approx(expected["se"], rel=1e-6)
    assert model.predict_proba(path)[:8, 1] == pytest.approx(expected["first_probabilities"])


def test_probabilities_are_within_sets_in_any_order_of_rows(tmp_path):
    MODEL.save(tmp_path / "model.json")
    model, mixed = lk.load(tmp_path / "model.json"), DATA.sample(frac=1, random_state=0)
    mixed["set"] = "new " + mixed["set"].astype(str)
    expected = CHANCES.ravel()[mixed.index]
    np.testing.assert_allclose(model.predict_proba(mixed), np.transpose([1 - expected, expected]))
    favourites = (CHANCES.max(1, keepdims=True) == CHANCES).ravel()
    np.testing.assert_array_equal(model.predict(mixed), favourites[mixed.index])
    mixed.to_csv(tmp_path / "new.csv", index=False)
    model.predict_file(tmp_path / "new.csv", tmp_path / "out.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").probability_1, expected)


def test_a_far_favourite_keeps_finite_logarithms():
    far = DATA[:2].assign(price=[0, 5000])
    gap = float(-np.diff(MODEL.predict_linear(far))[0])
    np.testing.assert_allclose(MODEL.predict_log_proba(far), [[-gap, 0], [0, -gap]])


def test_a_row_with_a_gap_takes_no_share():
    with pytest.warns(lk.MissingDataWarning):
        found = MODEL.predict_proba(DATA[:3].assign(price=[np.nan, *DATA.price[1:3]]))[:, 1]
    np.testing.assert_allclose(found, [np.nan, *CHANCES[0, 1:] / CHANCES[0, 1:].sum()])
    with pytest.raises(lk.DataError, match="no column 'set'"):
        MODEL.predict_proba(DATA.drop(columns="set"))


def test_shares_are_the_observed_ones_and_follow_a_change():
    shares = MODEL.choice_shares("brand")
    np.testing.assert_allclose(shares.share, DATA.groupby("brand").chosen.mean())
    dearer = DATA.assign(price=DATA.price + (DATA.brand == "c"))
    X = pd.get_dummies(dearer[["price", "brand"]], drop_first=True, dtype=float).to_numpy()

    def at(coef):
        return softmax((X @ coef).reshape(-1, 3), axis=1).mean(0)

    coef, found = MODEL.coef.to_numpy(), MODEL.choice_shares("brand", dearer)
    slopes = np.transpose([(at(coef + step) - at(coef - step)) / 2e-6 for step in 1e-6 * np.eye(3)])
    np.testing.assert_allclose(found.share, at(coef))
    variances = np.diag(slopes @ MODEL.covariance.to_numpy() @ slopes.T)
    np.testing.assert_allclose(found.se**2, variances, rtol=1e-6)


def test_clustered_errors_match_r():
    model = lk.fit(BY_R["formula"], DATA.sample(frac=1, random_state=0), **BY_R["options"])
    # survival leaves out the factor G / (G - 1).
    np.testing.assert_allclose(model.se, np.sqrt(40 / 39) * np.array(BY_R["se"]), rtol=1e-6)


def test_few_clusters_get_errors_close_to_the_jackknifes():
    data = choices(people=20)
    model = lk.fit(FORMULA, data, strata="set", cluster="person")
    refits = [lk.fit(FORMULA, data[data.person != each], strata="set").coef for each in range(20)]
    jackknife = np.sqrt(((np.array(refits) - model.coef.to_numpy()) ** 2).sum(0))
    np.testing.assert_allclose(model.se, jackknife, rtol=0.05)
    assert model.summary().to_dict()["error_df"] == 19


def test_a_set_must_lie_in_one_cluster():
    with pytest.raises(lk.DataError, match=r"write strata\(person, task\)"):
        lk.fit(FORMULA, DATA, strata="task", cluster="person")


@pytest.mark.parametrize("cluster", [None, "person"])
def test_accuracy_is_counted_by_set(cluster):
    model = lk.fit(FORMULA, DATA, strata="set", cluster=cluster)
    right = CHANCES.argmax(1) == DATA.chosen.to_numpy().reshape(-1, 3).argmax(1)
    assert model.evaluate()["accuracy"] == pytest.approx(right.mean())
    held_out = model.cross_validate()
    assert (held_out["n_sets"], held_out["baseline_accuracy"]) == pytest.approx((240, 1 / 3))
    assert held_out["accuracy"] == pytest.approx(right.mean(), abs=0.05)
    tied = model.evaluate(DATA.assign(price=1.0, brand="a"))
    assert tied["accuracy"] == pytest.approx(1 / 3)
