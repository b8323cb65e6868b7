"""R's answers on public data."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_statistics import KEYWORDS, Statistics
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler

import logitkit as lk
from logitkit import LogisticRegression

CASES = """bacteria_robust bank_binary birthwt_interactions birthwt_main birthwt_offset
    endometrial_firth esoph_grouped housing_ordinal_weights hsb2_multinomial infert_conditional
    infert_conditional_pooled seed_admission seed_exams sex2_firth telco_aliased titanic_missing
    ucb_weights ucla_cloglog ucla_logit ucla_probit wine_ordinal wine_partial_odds""".split()  # noqa: SIM905


def load(shared, name):
    case = json.loads((shared / "reference" / f"{name}.json").read_text())
    return case, shared / "data" / case["data"]


def with_pandas(path, options):
    if path.suffix == ".xlsx":
        return pd.read_excel(path, options["sheet"], engine="openpyxl")
    return pd.read_csv(path, sep=options.get("separator", ","))


def assert_same(found, expected, where=""):
    if isinstance(expected, dict):
        assert set(found) == set(expected), where
        for key in expected:
            assert_same(found[key], expected[key], f"{where}/{key}")
    elif np.asarray(expected).dtype.kind in "Ub":
        assert found == expected, where
    else:
        assert_allclose(found, expected, rtol=1e-6, err_msg=where)


@pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning")
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("reader", ["file", "pandas"])
def test_every_statistic_matches_r(shared, name, reader):
    case, path = load(shared, name)
    frame = with_pandas(path, case["options"])
    if reader == "pandas":
        found = Statistics(case, frame, frame)
    else:
        found = Statistics(case, path, frame, sheet=case["options"].get("sheet"))
    for statistic, expected in case["expected"].items():
        assert_same(getattr(found, statistic), expected, statistic)
    assert_same(found.model.coef.to_dict(), case["expected"]["coef"])
    assert_same(found.model.se.to_dict(), case["expected"]["se"])


def test_the_admission_tutorial_needs_only_a_new_import(shared):
    case, path = load(shared, "seed_admission_tutorial")
    data = with_pandas(path, case["options"])
    X, X_test, y, y_test = train_test_split(
        data[["Exam1", "Exam 2"]], data["Admitted"], test_size=0.25, random_state=0
    )
    model = LogisticRegression().fit(X, y)
    assert_same([*model.intercept_, *model.coef_[0]], list(case["expected"]["coef"].values()))
    assert confusion_matrix(y_test, model.predict(X_test)).tolist() == [[13, 0], [2, 8]]
    assert round(100 * model.score(X_test, y_test), 2) == 91.30


def test_the_fish_tutorial_needs_only_a_new_import(shared):
    case, path = load(shared, "seed_fish_tutorial")
    data = with_pandas(path, case["options"])
    scaled = MinMaxScaler().fit_transform(data.iloc[:, 1:])
    X, X_test, y, y_test = train_test_split(scaled, data["Species"], test_size=0.2, random_state=42)
    model = LogisticRegression().fit(X, y)
    expected = case["expected"]
    coef = [list(expected["coef"][species].values()) for species in model.classes_]
    assert_allclose(np.column_stack([model.intercept_, model.coef_]), coef, atol=1e-6)
    assert model.score(X_test, y_test) == 0.8125
    assert_allclose(
        model.predict_proba(X_test)[:5], expected["test"]["first_probabilities"], atol=1e-6
    )


@pytest.mark.parametrize("name", ["bank", "fish", "hsb2_multinomial"])
def test_penalised_fits_match_glmnet(shared, name):
    case, path = load(shared, f"{name}_elastic_net")
    options = {KEYWORDS[key]: value for key, value in case["options"].items() if key in KEYWORDS}
    for expected in case["expected"]["fits"]:
        scale = "standard" if expected["standardize"] else None
        penalty = {"penalty": expected["lambda"], "l1_ratio": expected["l1_ratio"], "scale": scale}
        model = lk.fit(case["formula"], path, **penalty, **options)
        coef = type(model.coef)(expected["coef"]).loc[model.coef.index]
        assert_allclose(model.coef, coef, atol=1e-6, rtol=0)
        assert ((model.coef == 0) == (coef == 0)).all(axis=None)
        assert_same(model.loglik, expected["loglik"])
        (first,) = expected["first_rows"].values()
        assert_same(model.predict_proba(path)[:5, 1 if name == "bank" else slice(None)], first)


def test_spam_from_text(shared):
    case, path = load(shared, "sms_text")
    data = pd.read_csv(path, sep="\t", names=["label", "text"], quoting=3)
    test = data.index % 5 == 4
    for expected in case["expected"]["fits"]:
        model = lk.fit("label ~ text(text, min_df=1)", data[~test], C=expected["C"])
        assert len(model.coef) - 1 == case["expected"]["n_features"]
        coef = model.coef.rename(lambda name: name.rpartition("[")[2].removesuffix("]"))
        largest = pd.Series(expected["coef_largest"])
        assert_allclose(coef[largest.index], largest, atol=1e-6, rtol=0)
        assert_same(
            -expected["C"] * model.loglik + (coef[1:] ** 2).sum() / 2, expected["objective"]
        )
        found = confusion_matrix(data.label[test], model.predict(data[test]))
        assert found.tolist() == expected["test"]["confusion_matrix"]
