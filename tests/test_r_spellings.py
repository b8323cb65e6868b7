"""Formulas as R users write them. test_surveys.py says where R's values are from."""

import json
import pickle
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from households import choices, households

import logitkit as lk

BY_R = json.loads(Path(__file__).with_name("households_by_r.json").read_text())["spellings"]
DATA = households().loc[:, :"spiked"]


@pytest.mark.parametrize("case", BY_R, ids=lambda case: case["id"])
def test_each_gives_rs_fit(case):
    se = "model" if "events" in case["formula"] else None
    model = lk.fit(case["formula"], DATA, family="binomial", se=se, **case["options"])
    assert model.coef.tolist() == pytest.approx(case["coef"], rel=1e-6, abs=1e-7)
    assert model.se.tolist() == pytest.approx(case["se"], rel=1e-5)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ ns(x, 3) + offset(log(t))",
        "y ~ rcs(x, 4) + relevel(band, 'b') + offset(x / 2)",
        "cbind(events, others) ~ (band %in% c('a', 'c')) + as.factor(dose) + as.numeric(x > 0)",
    ],
)
def test_they_are_saved_scored_and_exported(formula, tmp_path):
    model, new = lk.fit(formula, DATA), DATA[:40].assign(x=DATA.x[:40] * 3)
    model.save(tmp_path / "model.json")
    loaded, expected = lk.load(tmp_path / "model.json"), model.predict_proba(new)[:, 1]
    np.testing.assert_allclose(loaded.predict_proba(new)[:, 1], expected)
    assert loaded.predict_proba(new.iloc[0].to_dict())[0, 1] == pytest.approx(expected[0])
    assert loaded.evaluate(DATA)["log_loss"] == pytest.approx(model.evaluate()["log_loss"])
    new.to_sql("data", database := sqlite3.connect(":memory:"))
    found = pd.read_sql(loaded.to_sql(dialect="sqlite"), database).probability_1
    database.close()
    np.testing.assert_allclose(found, expected, rtol=1e-7)


def test_an_offset_is_computed_for_new_rows():
    computed = lk.fit("y ~ . + offset(log(t))", DATA[["y", "x", "t"]])
    given = lk.fit("y ~ x", data := DATA.assign(o=np.log(DATA.t)), offset="o")
    np.testing.assert_allclose(computed.predict_proba(DATA), given.predict_proba(data))
    assert computed.cross_validate()["auc"] == pytest.approx(given.cross_validate()["auc"])


def test_an_outcome_cannot_be_the_scores_of_levels():
    data = DATA.assign(answer=np.where(DATA.y, "yes", "no"))
    with pytest.raises(lk.FormulaError, match="would change on other rows"):
        lk.fit("I(as.numeric(answer) - 1) ~ x", data)
    np.testing.assert_allclose(lk.fit("as.numeric(y) ~ x", data).coef, lk.fit("y ~ x", data).coef)


def test_scores_of_levels_follow_the_training_order(tmp_path):
    data = DATA.assign(band=pd.Categorical(DATA.band, ["c", "a", "b"]))
    model = lk.fit("y ~ as.numeric(band)", data)
    model.save(tmp_path / "model.json")
    eta = lk.load(tmp_path / "model.json").predict_linear({"band": ["b", "c"]})
    np.testing.assert_allclose(eta, model.coef.iloc[0] + model.coef.iloc[1] * np.array([3, 1]))
    assert "c = 1, a = 2, b = 3" in str(model.summary())
    assert len(model.marginal_effects()) == 2
    with pytest.raises(lk.ExportError):
        model.to_sql()


def test_strata_and_cluster_are_their_keywords():
    data = choices()
    spelled = lk.fit("chosen ~ price + strata(person, task) + cluster(person)", data)
    named = lk.fit("chosen ~ price", data, strata="set", cluster="person")
    np.testing.assert_allclose(spelled.summary().table, named.summary().table)
    np.testing.assert_allclose(spelled.predict_proba(data), named.predict_proba(data))
    assert spelled.evaluate(data)["accuracy"] == named.evaluate()["accuracy"]


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ x", ". ~ . + band", "y ~ x + band"),
        ("y ~ x * band", "~ . - x:band", "y ~ x + band"),
        ("y ~ x + band", ". ~ .^2", "y ~ x * band"),
        ("y ~ x - 1", "adult ~ t + .", "adult ~ 0 + t + x"),
        ("grade > 1 ~ x > 0.5", ". ~ . + t", "I(grade > 1) ~ (x > 0.5) + t"),
        ("y ~ x + offset(t)", ". ~ band + . - offset(t)", "y ~ band + x"),
        ("y ~ x + (1 | stratum)", ". ~ . - (1 | stratum)", "y ~ x"),
        ("y ~ 1", ".~.+I(t * .5)", "y ~ I(t * 0.5)"),
    ],
)
def test_update_changes_the_formula(old, change, new):
    found, expected = lk.fit(old, DATA).update(change).coef, lk.fit(new, DATA).coef
    pd.testing.assert_series_equal(found, expected)


def test_update_keeps_the_data_and_the_options(tmp_path):
    DATA.to_csv(path := tmp_path / "data.csv", sep=";", index=False)
    expected = lk.fit("y ~ x + band", DATA, cluster="district", link="probit").se
    for source in lambda: path, DATA.copy:
        model = lk.fit("y ~ x", source(), cluster="district")
        np.testing.assert_allclose(model.update(". ~ . + band", link="probit").se, expected)
    assert model.update(data=DATA[:500]).n == 500
    with pytest.raises(lk.OptionError, match="Did you mean 'link'"):
        model.update(lnik="probit")
    with pytest.raises(lk.OptionError, match="saved, pickled"):
        pickle.loads(pickle.dumps(model)).update(". ~ . + band")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ pmin(x, 1)", r"Write clip\(x"),
        ("y ~ pspline(x)", r"Write s\(x\)"),
        ("y ~ ifelse(x > 0, 1, 0)", "Multiply by a comparison"),
        ("y ~ as.facter(band)", r"Did you mean as.factor\(\)"),
        ("y ~ t + x > 0", "needs its own brackets"),
        ("y ~ x * offset(t)", "can only be added"),
        ("y ~ offset(scale(t))", r"cannot call scale\(\)"),
        ("y ~ offset(log(x))", r"log\(x\) is not a number"),
        ("y ~ x + strata(x > 0)", "names of columns"),
        ("cbind(y, n, dose) ~ x", "two counts"),
        ("cbind(n, events - n) ~ x", "no more events than trials"),
        ("y ~ factor(dose, labels=1)", "has no option 'labels'"),
        ("y ~ splines::nsx(x)", r"Did you mean ns\(\)"),
        ("y ~ rcs(y)", "3 distinct knots"),
        ("y ~ ns(x, df=0)", "whole number from 1"),
        ("y ~ relevel(band, 7)", "place from 1 to 3"),
    ],
)
def test_a_mistake_gets_its_cure(formula, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(formula, DATA)
