"""Metrics, validation and thresholds."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from kinds import FORMULAS, fitted, table
from known import lattice
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn import metrics
from sklearn.model_selection import GroupShuffleSplit, train_test_split
from surveys import survey

import logitkit as lk
from logitkit.evaluation import make_folds


@pytest.mark.parametrize("weights", [None, "w", "o"])
@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.oracle("scikit-learn", "1.7")  # for the Brier score of several classes
def test_metrics_equal_scikit_learns(family, weights):
    model, test = (
        lk.fit("y ~ g + z + w", table(family, 400), family=family, weights=weights),
        table(family, 400, 1),
    )
    found, y, p, called = (
        model.evaluate(test),
        test.y,
        model.predict_proba(test),
        model.predict(test),
    )
    scale = test.o.mean() if weights == "o" else 1  # fractions are sampling weights
    given = {"sample_weight": test[weights] / scale if weights else None}
    own, rates = np.eye(p.shape[1])[y], {**given, "zero_division": 0}
    shown = slice(int(family == "binary"), None)
    assert_allclose(found.confusion_matrix, metrics.confusion_matrix(y, called, **given))
    for row, average in (
        ("macro average", "macro"),
        ("weighted average", "weighted"),
        (slice(0, -2), None),
    ):
        expected = metrics.precision_recall_fscore_support(y, called, average=average, **rates)[:3]
        table_ = found.per_class[["precision", "recall", "f1"]]
        assert_allclose(table_.loc[row] if average else table_.iloc[row].T, expected)
    expected = {
        "accuracy": metrics.accuracy_score(y, called, **given),
        "f1": metrics.f1_score(
            y, called, average="binary" if family == "binary" else "macro", **rates
        ),
        "log_loss": metrics.log_loss(y, p, **given),
        "brier": metrics.brier_score_loss(y, p, **given),
        "auc": metrics.roc_auc_score(own[:, shown], p[:, shown], **given),
        "average_precision": metrics.average_precision_score(own[:, shown], p[:, shown], **given),
    }
    if family == "ordinal":
        expected["mean_absolute_error"] = metrics.mean_absolute_error(y, called, **given)
        expected["weighted_kappa"] = metrics.cohen_kappa_score(
            y, called, weights="quadratic", **given
        )
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("rows", [500, 60_000])
def test_calibration_lift_and_net_benefit(rows):
    model, test = lk.fit("y ~ x + g", survey(rows=40)), survey(rows=rows, seed=1)
    found, p = model.evaluate(test), model.predict_proba(test)[:, 1]
    line = sm.Logit(test.y, sm.add_constant(logit(p))).fit(disp=0).params
    level = sm.Logit(test.y, np.ones(rows), offset=logit(p)).fit(disp=0).params
    assert_allclose(
        [found.calibration_slope, found.calibration_intercept], [line.x1, level.const], rtol=1e-5
    )
    assert_allclose(found.lift, test.y[np.argsort(-p)[: rows // 10]].mean() / test.y.mean())
    by_tenth = test.y.groupby(pd.qcut(p, 10), observed=True).mean()
    assert_allclose(found.calibration_curve().observed, by_tenth)
    benefit = np.mean((p >= 0.2) * np.where(test.y, 1, -0.25))
    assert_allclose(found.decision_curve().net_benefit[19], benefit)
    assert len(found.curve()) <= 400


def test_counts_and_trials_are_evaluated_as_their_rows():
    data = survey()
    counts = data.value_counts(["y", "g", "z"]).reset_index()
    grouped = data.groupby(["g", "z"]).y.agg(y="sum", n="size").reset_index()
    whole, counted = lk.fit("y ~ g + z", data), lk.fit("y ~ g + z", counts, weights="count")
    for model in counted, lk.fit("y ~ g + z", grouped, trials="n"):
        assert model.evaluate().scores == pytest.approx(whole.evaluate().scores, abs=1e-9)
    assert counted.cross_validate().n == 300
    assert counted.cross_validate().log_loss == pytest.approx(
        whole.cross_validate().log_loss, abs=0.015
    )


def test_each_fold_repeats_the_whole_fit():
    data, formula = table(rows=200), "y ~ bs(m, df=4) + h + text(note)"
    data.loc[0, "h"] = "rare"
    options = {"missing": "impute", "penalty": "cv", "threshold": "f1", "folds": 3, "seed": 4}
    data["note"] = data.note.str.split().str[1:].str.join(" ")
    found, p, called = (
        lk.fit(formula, data, **options).cross_validate(),
        np.zeros(200),
        np.zeros(200),
    )
    for train, test, *_ in make_folds(data.y.to_numpy(), 3, 4):
        own, held = lk.fit(formula, data.iloc[train], **options), data.iloc[test]
        p[test], called[test] = (
            own.predict_proba(held, unseen="average")[:, 1],
            own.predict(held, unseen="average"),
        )
    assert_allclose(
        [found.log_loss, found.accuracy], [metrics.log_loss(data.y, p), (called == data.y).mean()]
    )
    assert "average effect: 1." in str(found)


@pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning")
@pytest.mark.parametrize("options", [{}, {"penalty": "cv"}, {"penalty": "cv", "l1_ratio": 1}])
def test_noise_scores_near_a_half(options):
    rng = np.random.default_rng(0)
    data = (
        pd.DataFrame(rng.normal(size=(400, 100)))
        .add_prefix("x")
        .assign(y=rng.integers(2, size=400))
    )
    model = lk.fit("y ~ .", data, **options)
    assert abs(model.cross_validate().auc - 0.5) < 0.07
    if not options:
        corrected = model.bootstrap(10).loc["auc"]
        assert corrected.training > 0.75 > corrected.corrected


def test_clusters_stay_together():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 30))).add_prefix("x")
    data = pd.concat([noise.assign(y=np.arange(40) % 2, c=range(40))] * 5, ignore_index=True)
    assert lk.fit("y ~ . - c", data, C=1).cross_validate().auc > 0.95
    assert lk.fit("y ~ .", data, C=1, cluster="c").cross_validate().auc < 0.7


@pytest.mark.parametrize("kind", FORMULAS)
@pytest.mark.filterwarnings("ignore::logitkit.FoldWarning")
def test_every_kind_is_validated_and_evaluated_after_loading(kind, tmp_path):
    model, data = fitted(kind), table(FORMULAS[kind][0])
    found = model.cross_validate()
    assert found.training.log_loss < found.log_loss < np.inf
    assert np.isfinite(model.bootstrap(3).loc["auc"]).all()
    model.save(tmp_path / "model.json")
    if kind != "grouped":  # its own rows are reweighted to the prevalence, and new ones are not
        again = lk.load(tmp_path / "model.json").evaluate(data).scores
        assert again == pytest.approx(found.training.scores, nan_ok=True, abs=1e-9)


def test_a_class_that_a_fold_lacks_is_named():
    data = lattice()
    data.loc[199, "y"] = 2
    model = lk.fit("y ~ x1 + x2", data, family="multinomial", C=1)
    with pytest.warns(lk.FoldWarning, match="no training rows of 2"):
        found = model.cross_validate()
    assert (found.n, found.log_loss < 1) == (200, True)
    assert "never predicts 2" in str(found)


def test_large_data_gets_one_holdout():
    found = lk.fit("y ~ x", survey(rows=100_005)).cross_validate()
    assert (found.kind, found.n, found.training.n) == ("holdout", 20_001, 100_005)


def test_a_test_split_is_scikit_learns():
    data = survey(rows=303)
    train, test = train_test_split(data, test_size=0.2, random_state=42)
    model, by_hand = lk.fit("y ~ x + g", data, test_size=0.2, seed=42), lk.fit("y ~ x + g", train)
    assert_allclose(model.coef, by_hand.coef)
    assert model.test.scores == pytest.approx(by_hand.evaluate(test).scores)
    rows, _ = next(GroupShuffleSplit(1, test_size=0.2, random_state=0).split(data, groups=data.c))
    assert (
        lk.fit("y ~ x", data, test_size=0.2, cluster="c").influence().index.tolist()
        == rows.tolist()
    )


def test_thresholds_meet_their_aims_on_new_rows(tmp_path):
    data, test = survey(rows=20_000), survey(rows=20_000, seed=1)
    recall, costs, f1 = (
        lk.fit("y ~ x + g", data, threshold=t) for t in ("recall=0.9", "costs=1:4", "f1")
    )
    assert recall.evaluate(test).recall == pytest.approx(0.9, abs=0.01)
    assert costs.threshold == pytest.approx(0.2, abs=0.04)
    assert f1.evaluate(test).f1 > f1.with_threshold(0.5).evaluate(test).f1
    f1.save(tmp_path / "model.json")
    expected = f1.predict_proba(test)[:, 1] >= f1.threshold
    assert (lk.load(tmp_path / "model.json").predict(test) == expected).all()
    with pytest.raises(lk.OptionError, match="recall=0"):
        lk.fit("y ~ x", data, threshold="recall=90")


def test_the_command_line_evaluates(run, tmp_path):
    survey().to_csv(path := tmp_path / "a.csv", index=False)
    saved = tmp_path / "model.json"
    found = json.loads(
        run("fit", path, "--target", "y", "--save", saved, "--bootstrap", 3, "--json")[1]
    )
    assert found["evaluation"]["auc"] == lk.fit("y ~ .", path).cross_validate().auc
    assert found["bootstrap"]["auc"]["training"] == found["evaluation"]["training"]["auc"]
    again = json.loads(run("evaluate", saved, path, "--json", "--threshold", 0)[1])
    assert (again["recall"], again["auc"]) == (1, found["evaluation"]["training"]["auc"])
    survey().assign(y=7).to_csv(path, index=False)
    assert "not one of the model's classes" in run("evaluate", saved, path)[2]


def test_too_few_rows_to_validate_still_give_the_fit(run, tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n1,0\n2,1\n3,0\n")
    status, out, err = run("fit", path, "--target", "y")
    assert (status, "Log-likelihood" in out, "no cross-validated figures" in err) == (0, True, True)


def test_a_split_that_takes_a_whole_class_is_refused():
    data = pd.DataFrame({"x": np.arange(20) % 7, "y": list("ab") * 10})
    data.loc[train_test_split(data.index, test_size=0.25, random_state=3)[1][0], "y"] = "rare"
    with pytest.raises(lk.DataError, match="no training rows of 'rare'"):
        lk.fit("y ~ x", data, test_size=0.25, seed=3)
